// Drives the page in headless Chromium, on three nodes with San Francisco's roads and real cabs.
// SCREENSHOTS names a folder to save pictures in.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { DATA, Nodes, Proxy, TOKEN, openBrowser, runProgram } from "./lab.js";

const MARKUP = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>";
const HEBREW = "מונית 7";
const CABS = ["abboip", "abcoij", "abdremlu", "abgibo", "abjoolaw", "abmuyawm"];
/** Up Market Street from 8th Street, and then round the corner into 5th. */
const CLICKS = [[37.77925, -122.41405], [37.7812, -122.41155], [37.7832, -122.40905], [37.78213, -122.40578]];
const CENTRE = [37.7812, -122.4105];
const ZOOM = 16;
const MAP = `map=${CENTRE},${ZOOM}`;

const nodes = new Nodes();
const proxy = new Proxy();
const errors = [];
let browser, page;

const go = (address) => page.evaluate((hash) => (location.hash = hash), address);
const open = (view) => page.getByRole("link", { name: view, exact: true }).click();
const press = (name) => page.getByRole("button", { name, exact: true }).first().click();
const see = (text, within = "body") => page.locator(within).getByText(text).filter({ visible: true }).first().waitFor();
const seeNo = (text, within = "body") => page.locator(within).getByText(text).first().waitFor({ state: "detached" });
const picture = (name) => process.env.SCREENSHOTS && page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}.png`) });
const clicks = () => new URLSearchParams(page.url().split("?")[1]).get("trip")?.split(";") ?? [];

async function clickMap(spot, how = {}) {
  const position = await page.evaluate(([lat, lon]) => {
    const [centreLat, centreLon, zoom] = new URLSearchParams(location.hash.split("?")[1]).get("map").split(",").map(Number);
    const pixel = (...at) => window.L.CRS.EPSG3857.latLngToPoint(window.L.latLng(at), zoom);
    const { clientWidth, clientHeight } = document.querySelector("#map");
    const { x, y } = pixel(lat, lon).subtract(pixel(centreLat, centreLon));
    return { x: x + clientWidth / 2, y: y + clientHeight / 2 };
  }, spot);
  await page.locator("#map").click({ position, ...how });
}

/** Fixes up Market Street that end now. */
function drive(vehicle, occupied) {
  const fixes = CLICKS.slice(0, 3).map(([lat, lon], at) => ({ vehicle, time: Date.now() - 40_000 * (2 - at), lat, lon, occupied }));
  return nodes.post("/v1/fixes", { fixes });
}

const hasData = fs.existsSync(DATA);
assert(hasData || !process.env.RUN_EVERY_TEST, "these tests must run, but there is no real data");

describe("the page", { skip: !hasData && "SKIPPED: there is no real data; REAL_DATA names its folder" }, () => {
  before(async () => {
    await nodes.start(0);
    await proxy.start(nodes.addresses[0].http);
    ({ browser, page } = await openBrowser());
    page.on("pageerror", (error) => errors.push(error));
    page.on("request", (request) => request.url().startsWith(proxy.url) || errors.push(request.url()));
    await page.goto(`${proxy.url}#cluster`);
  });

  after(async () => {
    await browser?.close();
    proxy.close();
    await nodes.close();
  });

  test("the token dialog can be left, starts empty after a refusal, and signs out", async () => {
    const signIn = async (token) => {
      await page.getByLabel("Token").pressSequentially(token);
      await page.keyboard.press("Enter");
    };
    await press("Not now");
    await press("Sign in");
    await signIn("wrong");
    await see("The last one was refused");
    await signIn(TOKEN);
    await see("Waiting for 2 more of 3 nodes");
    await press("Sign out");
    await seeNo("n0", "#panel");
    await press("Sign in");
    await go("fleet");
    await page.goBack();
    await page.getByLabel("Token").waitFor({ state: "hidden" });
    await press("Sign in");
    await signIn(TOKEN);
    await see("n0", "#panel");
  });

  test("an empty cluster says what to do", async () => {
    await nodes.start(1);
    await nodes.start(2);
    await see("Settled: 3 of 3 nodes up");
    for (const [view, text] of [["Fleet", "No vehicle has reported"], ["Trends", "No fixes are stored"], ["Predict", "No roads are loaded"]]) {
      await open(view);
      await see(text);
    }
    await nodes.run("roads", "load", path.join(DATA, "roads/san-francisco.osm.pbf"));
    await see("Click a street");
    await runProgram(path.join(DATA, "unpack"), [nodes.folder]);
    await nodes.run("ingest", ...CABS.map((cab) => `cabspotting/new_${cab}.txt`));
    const zones = JSON.parse(fs.readFileSync(path.join(DATA, "zones/sf-neighborhoods.geojson")));
    zones.features.find((zone) => zone.properties.name === "South of Market").properties.name = MARKUP;
    fs.writeFileSync(path.join(nodes.folder, "zones.geojson"), JSON.stringify(zones));
    await nodes.run("zones", "load", "neighbourhoods", "zones.geojson");
  });

  test("clicks along a street and round a corner are joined, and Back undoes each", async () => {
    await go(`predict?${MAP}`);
    await clickMap(CLICKS[0]);
    await see("Market Street", "#trip");
    await clickMap(CLICKS[1], { clickCount: 2 });
    await clickMap(CLICKS[2]);
    await clickMap(CLICKS[2]);
    await see("on that stretch already");
    await clickMap(CLICKS[3]);
    await see(/^Market Street → .*5th Street$/, "#trip");
    assert.equal(clicks().length, 5);
    await see(/learned trips? (that )?drove this stretch/);
    assert.doesNotMatch(await page.locator("#panel").innerText(), /\d+_\d+|order \d/);
    await picture("predict");
    await press("Back");
    await see(/^Market Street$/, "#trip");
    await press("Clear");
    await seeNo("Market Street", "#panel");
    await press("Back");
    await see(/^Market Street$/, "#trip");
  });

  test("a destination and an hour give an arrival, which a reload and another view keep", async () => {
    await press("Set destination");
    await clickMap([37.7785, -122.4056]);
    await page.getByLabel("Time (any").fill("2008-06-02T08:00");
    await see(/It arrives in about .* at 08:\d\d PDT/, "#arrival");
    await seeNo("on that stretch already");
    assert.match(page.url(), /tz=America\/Los_Angeles/);
    await page.getByLabel("Time (any").focus();
    for (const key of ["ArrowRight", "ArrowRight", "ArrowRight", "0"]) await page.keyboard.press(key);
    await sleep(300);
    await page.keyboard.press("3");
    await see(/at 03:\d\d PDT/, "#arrival");
    const before = [page.url(), await page.locator("#route").innerText()];
    await picture("destination");
    await open("Cluster");
    await open("Predict");
    await page.reload();
    await see("It arrives");
    assert.deepEqual([page.url(), await page.locator("#route").innerText()], before);
    await press("Back");
    await see("Likely destinations");
  });

  test("a trip can be made by keyboard alone, and no chance is claimed where nothing was learned", async () => {
    await press("Clear");
    await page.getByLabel("Find a street").fill("la grande");
    await page.keyboard.press("Enter");
    await see("No learned trip has driven");
    assert.doesNotMatch(await page.locator("#panel table").innerText(), /%/);
    await page.locator("#panel table button").first().press("Enter");
    await page.locator("#map").press("ArrowLeft");
    await page.locator("#map").press("Enter");
    assert.equal(clicks().length, 3);
  });

  test("two clicks along a divided street keep to it, and no pin is covered or off the map", async () => {
    const VAN_NESS = [[37.78305, -122.42085], [37.79045, -122.42235]];
    for (const east of [[0, 0], [0, 0.00025], [0.00025, 0], [-0.0002, 0.0002]]) {
      const ends = VAN_NESS.map(([lat, lon], at) => [lat, lon + east[at]]);
      for (const trip of [ends, ends.toReversed()]) {
        await go("predict");
        await seeNo("The trip so far");
        await go(`predict?map=37.787,-122.4216,15&trip=${trip.join(";")}`);
        await see(/^Van Ness Avenue$/, "#trip");
      }
    }
    await see("Likely destinations");
    const frame = await page.locator("#map").boundingBox();
    const pins = await Promise.all((await page.locator("#map .badge").all()).map((pin) => pin.boundingBox()));
    assert(pins.length >= 4 && pins.every(({ x, y }) => x >= frame.x && y >= frame.y && x < frame.x + frame.width && y < frame.y + frame.height));
    assert(pins.every((one, at) => pins.slice(0, at).every((other) => Math.hypot(one.x - other.x, one.y - other.y) >= 18)));
  });

  test("a vehicle is found by name, with its trip and its track, and its name stays text", async () => {
    await open("Fleet");
    await see(`${CABS.length} silent`);
    await drive(MARKUP, true);
    await see("1 occupied");
    await seeNo(CABS[0], "#vehicles");
    await press(MARKUP);
    await see("The trip should end in about");
    await see("the chance that it takes just these turns");
    await see("Anywhere else");
    assert.equal(await page.locator("#selected").innerText(), MARKUP);
    await picture("vehicle");
    await page.getByLabel("Find a vehicle").fill("BBOI");
    await press("abboip");
    await page.getByLabel("Its track on").fill("2008-05-20");
    await see(/\d+ trips, from [\d,]+ fixes/);
    await see("PDT", ".card table");
    await see(/km with a fare/);
    await page.locator("#track table button").nth(2).click();
    await page.locator("#track table b").waitFor();
    await picture("track");
    await page.getByLabel("Find a vehicle").fill("");
    await press(MARKUP);
    await seeNo("with a fare");
    assert.equal(await page.evaluate(() => document.activeElement.id), "selected");
  });

  test("a vehicle that is late says so on its card and among the events, which lead to a zone's visits", async () => {
    await drive(HEBREW, true);
    await nodes.post(`/v1/vehicles/${encodeURIComponent(HEBREW)}/destination`, { lat: 37.7648, lon: -122.4631, due: Date.now() + 60_000 }, "PUT");
    await see("is late", "#events");
    await page.locator("#events").getByRole("button", { name: HEBREW }).first().click();
    await see(/Late by \d+/);
    await see("It should arrive in about");
    await picture("late");
    await nodes.post("/v1/fixes", { fixes: [{ vehicle: HEBREW, time: Date.now() + 60_000, lat: 37.7925, lon: -122.4015, occupied: true }] });
    await page.locator("#events").getByRole("link", { name: "Financial District" }).first().click();
    await see("1 visit by 1 vehicle", "#visits");
    await picture("visits");
    await press("Close");
    await page.getByLabel("From").fill("");
    await page.getByLabel("To", { exact: true }).fill("");
  });

  test("a closure is drawn on the map, and opened again", async () => {
    await go(`fleet?${MAP}&traffic=yes`);
    await press("Draw a closure");
    for (const corner of [[37.7805, -122.4115], [37.7815, -122.4115], [37.781, -122.4095]]) await clickMap(corner);
    await page.getByLabel("Name").fill("parade");
    await press("Close these roads");
    await see("parade", "#closures");
    await picture("closure");
    await press("Open parade");
    await seeNo("parade", "#closures");
    assert.equal(await page.evaluate(() => document.activeElement.id), "panel");
  });

  test("a place gives the nearest free vehicles, and zones their forecast", async () => {
    await go(`fleet?${MAP}`);
    await drive("free-cab", false);
    await clickMap(CLICKS[3]);
    await see("free-cab", "#nearest");
    await see(/^\d+\s(s|min)$/, "#nearest");
    await nodes.post("/v1/fixes", { fixes: [{ vehicle: "at-sea", time: Date.now(), lat: 37.75, lon: -122.6, occupied: false }] });
    await page.getByLabel("Forecast by zone").check();
    await see("In no zone", "#forecast");
    await picture("forecast");
  });

  test("trends never show one choice's figures under another's name", async () => {
    await open("Trends");
    await see("By weekday");
    await page.getByRole("cell", { name: MARKUP, exact: true }).waitFor();
    await picture("trends");
    proxy.slow = "vehicle=abboip";
    for (const cab of CABS.slice(0, 2)) {
      await page.getByLabel("Vehicle").fill(cab === CABS[0] ? cab : `${cab.toUpperCase()} `);
      await page.keyboard.press("Enter");
    }
    await see(CABS[1], "#summary");
    await sleep(1500);
    proxy.slow = null;
    const [{ pickups }] = JSON.parse(await nodes.run("fleet", "report", "--only", CABS[1], "--format", "json"));
    await see(`${CABS[1]}: ${pickups.toLocaleString("en-US")} pickups`);
    await page.getByLabel("From").fill("2008-05-20");
    await page.getByLabel("To", { exact: true }).fill("2008-05-21");
    await page.getByLabel("Unit").selectOption("miles");
    await see("miles in 2 days");
    await page.getByLabel("Measure").selectOption("distance");
    await see(/Busiest: \d+:00 to \d+:00/);
    await page.getByLabel("Measure").selectOption("pickups");
    await page.getByLabel("Time zone").fill("Asia/Tokyo");
    await page.keyboard.press("Enter");
    await page.getByRole("img", { name: "hour in Asia/Tokyo" }).waitFor();
  });

  const VIEWS = {
    [`predict?${MAP}&trip=${CLICKS[0]};${CLICKS[1]}`]: "Likely route",
    [`fleet?${MAP}&near=${CLICKS[3]}`]: "Away",
    trends: "By weekday",
    cluster: "3 of 3 nodes up",
  };

  for (const [address, text] of Object.entries(VIEWS)) {
    const view = address.split("?")[0];

    test(`${view} marks what is old under each fault, and recovers by itself`, async () => {
      await drive("free-cab", false);
      await go(address);
      for (const [fault, notice] of [[429, "busy"], [503, "catching up"], [504, "does not answer"], ["hang", "does not answer"], ["lost", "is lost"]]) {
        await see(text);
        if (fault === "lost") await nodes.kill(0);
        else proxy.fail(fault);
        await see(notice, "#notice");
        await see("Old: as of");
        await seeNo(/^Settled|^Away$/);
        if (fault === 503) await picture(`trouble-${view}`);
        if (fault === "lost") await nodes.start(0);
        else proxy.fault = null;
        await page.locator("#notice").waitFor({ state: "hidden" });
        await seeNo("Old: as of");
      }
    });

    test(`${view} fits 320 pixels`, async () => {
      await drive("free-cab", false);
      await page.setViewportSize({ width: 320, height: 700 });
      await see(text);
      await picture(`narrow-${view}`);
      const widths = await page.evaluate(() => [document.documentElement, document.querySelector("#panel")].map((part) => part.scrollWidth));
      await page.setViewportSize({ width: 1280, height: 800 });
      assert.deepEqual(widths, [320, 320]);
    });
  }

  test("a table keeps a selection while its figures change, and a lost member is told", async () => {
    await page.getByRole("cell", { name: "n1" }).selectText();
    await nodes.kill(2);
    await see(/partitions are not served/);
    await see("Partly served: 2 of 3");
    assert.equal(await page.evaluate(() => getSelection().toString()), "n1");
    await picture("cluster");
    await nodes.start(2);
    await see("Settled: 3 of 3");
  });

  test("a vehicle that is forgotten during an outage is gone after it", async () => {
    await drive("free-cab", false);
    await go("fleet");
    await see("free-cab", "#vehicles");
    proxy.fail(503);
    await see("Old: as of");
    await nodes.run("forget", "free-cab");
    proxy.fault = null;
    await seeNo("free-cab", "#vehicles");
  });

  test("no script failed or ran from a name, and nothing came from elsewhere", async () => {
    assert.deepEqual([errors, await page.evaluate(() => window.hacked)], [[], undefined]);
  });
});
