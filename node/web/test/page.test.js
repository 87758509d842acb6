// Drives the page in headless Chromium against a real node. SCREENSHOTS names a folder to save pictures in.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const BINARY = process.env.BINARY ?? path.resolve(import.meta.dirname, "../../../target/release/wayahead");
const TOKEN = "a-token-for-the-page-test";
const MARKUP = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>";
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "wayahead-page-"));
let node, address, browser, page;
const errors = [];

async function start(http) {
  const running = path.join(folder, "data/node.json");
  fs.rmSync(running, { force: true });
  const flags = ["node", "--with-parent", "--name", "first", "--data-dir", "data", "--http", http, "--listen", "127.0.0.1:0"];
  node = spawn(BINARY, flags, { cwd: folder, env: { WAYAHEAD_TOKENS__ADMIN: TOKEN }, stdio: ["pipe", "ignore", "ignore"] });
  while (!fs.existsSync(running) && node.exitCode === null) await sleep(20);
  address = JSON.parse(fs.readFileSync(running)).http;
}

const run = (...words) => execFileSync(BINARY, words, { cwd: folder, env: { WAYAHEAD_NODE: address, WAYAHEAD_TOKEN: TOKEN }, stdio: "pipe" });
const open = (view) => page.getByRole("link", { name: view }).click();
const see = (text) => page.getByText(text).first().waitFor();
const picture = (name) => process.env.SCREENSHOTS && page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}.png`) });

before(async () => {
  await start("127.0.0.1:0");
  const args = ["--disable-background-networking", "--disable-quic"];
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args, chromiumSandbox: process.getuid() !== 0 });
  page = await browser.newPage({ viewport: { width: 1280, height: 760 } });
  page.on("pageerror", (error) => errors.push(error));
  page.on("request", (request) => request.url().startsWith(`http://${address}/`) || errors.push(request.url()));
  await page.goto(`http://${address}/`);
});

after(async () => {
  await browser?.close();
  node.kill("SIGKILL");
  await once(node, "exit");
  fs.rmSync(folder, { recursive: true });
});

test("a wrong token is asked for again", async () => {
  for (const [token, outcome] of [["wrong", "The last one was refused"], [TOKEN, "No roads are loaded"]]) {
    await page.getByLabel("Token").fill(token);
    await page.getByRole("button", { name: "Continue" }).click();
    await see(outcome);
  }
});

test("an empty cluster says what to do", async () => {
  for (const [view, text] of [["Fleet", "No vehicle has reported"], ["Trends", "No fixes are stored"], ["Cluster", "1 of 1 nodes up"]]) {
    await open(view);
    await see(text);
  }
});

test("clicking a street predicts, and following a prediction goes on", async () => {
  run("city", ".", "--drives", "200");
  const zones = JSON.parse(fs.readFileSync(path.join(folder, "districts.geojson")));
  zones.features[0].properties.name = MARKUP;
  fs.writeFileSync(path.join(folder, "districts.geojson"), JSON.stringify(zones));
  run("roads", "load", "roads.osm");
  run("zones", "load", "districts", "districts.geojson");
  run("ingest", "traces.csv");
  await open("Predict");
  await see("Click a street");
  await page.locator("#map").click({ position: { x: 440, y: 250 } });
  await see("Destinations");
  const before = await page.locator("#panel").innerText();
  await page.locator("table button").first().click();
  await page.waitForFunction((text) => document.querySelector("#panel").innerText !== text, before);
  await picture("predict");
});

test("the fleet moves, and a name with markup stays text", async () => {
  await open("Fleet");
  await see("60 silent");
  const rows = fs.readFileSync(path.join(folder, "traces.csv"), "utf8").split("\n").slice(1, 7);
  const fixes = rows.map((row, at) => ({ vehicle: MARKUP, time: Date.now() - 15_000 * (6 - at), lat: +row.split(",")[2], lon: +row.split(",")[3], occupied: false }));
  await fetch(`http://${address}/v1/fixes?token=${TOKEN}`, { method: "POST", body: JSON.stringify({ fixes }) });
  await see("1 free");
  await page.locator("#map").click({ position: { x: 60, y: 300 } });
  await page.getByRole("button", { name: MARKUP }).click();
  await see("Probably going");
  assert.equal(await page.locator("#panel h2").innerText(), MARKUP);
  await picture("fleet");
});

test("trends show the fleet, one vehicle and the zones", async () => {
  await open("Trends");
  await page.getByRole("cell", { name: MARKUP }).waitFor();
  await picture("trends");
  await page.getByLabel("Vehicle").selectOption("taxi-1");
  await see(/^100 pickups/);
});

test("nothing is wider than a phone", async () => {
  await page.setViewportSize({ width: 375, height: 720 });
  for (const [view, text] of [["Fleet", "1 free"], ["Trends", "Busiest zones"], ["Cluster", "first"]]) {
    await open(view);
    await see(text);
    await picture(`phone-${view}`);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  }
});

test("a lost connection is shown until the node is back", async () => {
  node.kill("SIGKILL");
  await see("The connection to the node is lost");
  await start(address);
  await page.locator("#notice").waitFor({ state: "hidden" });
});

test("no script failed or ran from a name, and nothing came from elsewhere", async () => {
  assert.deepEqual([errors, await page.evaluate(() => window.hacked)], [[], undefined]);
});
