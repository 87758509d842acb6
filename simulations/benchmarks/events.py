"""The log of events: that it is exact through faults, how well it tells detours, and what zones cost."""

import csv
import json
import random
import statistics
import time
from collections import defaultdict
from typing import Any
from urllib.request import Request

import numpy as np
from harness import BINARY, DATA, DIRECT, SAN_FRANCISCO, WORK, Cluster, call, cluster, main, printed, run, wait_until
from today import REPLAY_START, post, recorded, some_cabs

Fix = dict[str, Any]
NEIGHBOURHOODS = DATA / "zones/sf-neighborhoods.geojson"


class Reader:
    def __init__(self) -> None:
        self.cursor = ""
        self.events: list[Any] = []

    def catch_up(self, url: str) -> bool:
        while True:
            page = call(f"{url}/v1/events?after={self.cursor}")
            self.cursor = page["cursor"]
            self.events += page["events"]
            if not page["more"]:
                return True

    def standing(self) -> set[tuple[str, ...]]:
        withdrawn = {event["of"] for event in self.events if event["kind"] == "withdrawn"}
        crossings = (event for event in self.events if event["kind"] in ("entered", "left"))
        return {(e["vehicle"], e["zone"], e["kind"], e["time"]) for e in crossings if e["id"] not in withdrawn}


def replay(url: str, fixes: list[Fix]) -> bool:
    post(url, fixes, "?replay=true")
    return True


def crossings_of_visits(fixes: list[Fix]) -> set[tuple[str, ...]]:
    with (WORK / "day.csv").open("w") as file:
        table = csv.DictWriter(file, fixes[0].keys())
        table.writeheader()
        table.writerows(fixes)
    visits = json.loads(
        printed(BINARY, "fleet", "visits", WORK / "day.csv", "--zones", NEIGHBOURHOODS, "--format", "json")
    )
    return {(v["vehicle"], v["zone"], kind, v[kind]) for v in visits for kind in ("entered", "left") if v[kind]}


def exact() -> None:
    """A day of all the cabs in requests of five minutes. One fix in twenty is up to an hour late, and as many come twice."""
    fixes = recorded(REPLAY_START, REPLAY_START + 86400)
    rng = random.Random(1)
    requests = defaultdict(list)
    for fix in fixes:
        turn, luck = (fix["time"] - REPLAY_START) // 300, rng.random()
        if luck >= 0.05:
            requests[turn].append(fix)
        if luck < 0.1:
            requests[turn + rng.randint(1, 12)].append(fix)
    reader = Reader()
    with cluster(3) as nodes:
        nodes.ask("zones", "load", "hoods", NEIGHBOURHOODS)
        for turn in sorted(requests):
            victim = turn // 60 % 3
            url = nodes.urls[(victim + 1 + turn % 2) % 3]
            wait_until(lambda: replay(url, requests[turn]))  # noqa: B023
            if turn % 60 == 10:
                nodes.kill(victim)
            if turn % 60 == 40:
                nodes.processes[victim] = nodes.start(victim)
            wait_until(lambda: reader.catch_up(url))  # noqa: B023
            time.sleep(0.1)
        wait_until(lambda: nodes.status()["settled"])
        reader.catch_up(nodes.urls[0])
    expected, found = crossings_of_visits(fixes), reader.standing()
    kinds = [event["kind"] for event in reader.events]
    repeats = len(kinds) - len({event["id"] for event in reader.events})
    print(
        f"{len(fixes)} fixes, {len(expected)} crossings; {len(expected - found)} missing, {len(found - expected)} false"
    )
    print(f"{kinds.count('withdrawn')} withdrawn, {repeats} read twice; the cursor has {len(reader.cursor)} characters")


def drive_all(nodes: Cluster, drives: list[list[Fix]]) -> list[bool]:
    """Each is a vehicle that is sent to its last fix, and all drive side by side. Says which got `detour` before they arrived."""
    url = nodes.urls[0]
    names = [f"drive-{random.random()}" for _ in drives]
    start = int(time.time()) - 3000
    for step in range(max(map(len, drives)) - 1):
        under_way = [(name, drive) for name, drive in zip(names, drives, strict=True) if step < len(drive) - 1]
        post(
            url, [{**d[step], "vehicle": name, "time": start + d[step]["time"] - d[0]["time"]} for name, d in under_way]
        )
        for name, drive in under_way if step == 0 else []:
            place = json.dumps({"lat": drive[-1]["lat"], "lon": drive[-1]["lon"]}).encode()
            DIRECT.open(Request(f"{url}/v1/vehicles/{name}/destination", place, method="PUT")).close()
        time.sleep(0.7 + len(under_way) / 600)
    reader = Reader()
    reader.catch_up(url)
    told = {event["vehicle"] for event in reader.events if event["kind"] == "detour"}
    return [name in told for name in names]


def route(url: str, places: list[Fix]) -> Any:
    coordinates = ";".join(f"{place['lon']},{place['lat']}" for place in places)
    try:
        return call(
            f"{url}/route/v1/car/{coordinates}?geometries=geojson&overview=full&radiuses={';'.join(['100'] * len(places))}"
        )["routes"][0]
    except OSError:
        return None


def doubled(url: str, fare: list[Fix], rng: random.Random) -> list[Fix] | None:
    """A synthetic drive between a fare's ends by some third place, about twice as long as usual, with a fix a minute."""
    usual = route(url, [fare[0], fare[-1]])
    for _ in range(40 if usual and usual["distance"] > 0 else 0):
        reach = usual["distance"] / 111_000
        by = {axis: (fare[0][axis] + fare[-1][axis]) / 2 + rng.uniform(-reach, reach) for axis in ("lat", "lon")}
        way = route(url, [fare[0], by, fare[-1]])
        if way and 1.9 < way["distance"] / usual["distance"] < 2.1 and way["duration"] < 2400:
            line = np.array(way["geometry"]["coordinates"])
            metres = np.r_[0, np.cumsum(np.hypot(*(np.diff(line, axis=0) * [0.79, 1]).T))]
            seconds = np.r_[np.arange(0, way["duration"], 60), way["duration"]]
            lon, lat = (np.interp(seconds / seconds[-1] * metres[-1], metres, line[:, axis]) for axis in (0, 1))
            return [{"time": t, "lat": y, "lon": x, "occupied": 1} for t, y, x in zip(seconds, lat, lon, strict=True)]
    return None


def detours() -> None:
    """The model has sixty cabs. The fares are a sample of other cabs', of up to forty minutes, with both ends on the map."""
    rng = random.Random(1)
    learned = {file.stem[4:] for file in some_cabs(60)}
    fares: list[list[Fix]] = []
    open_fares: dict[str, list[Fix]] = defaultdict(list)
    for fix in recorded(REPLAY_START, REPLAY_START + 86400):
        fare = open_fares[fix["vehicle"]]
        if fix["occupied"]:
            fare.append(fix)
        elif fare and fix["vehicle"] not in learned:
            fares.append([*open_fares.pop(fix["vehicle"]), fix])
    fares = [fare for fare in fares if len(fare) > 2 and fare[-1]["time"] - fare[0]["time"] < 2400]
    with cluster(1) as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        nodes.ask("ingest", *some_cabs(60))
        real = [fare for fare in rng.sample(fares, 1100) if route(nodes.urls[0], [fare[0], fare[-1]])][:1000]
        synthetic = [drive for fare in real[:330] if (drive := doubled(nodes.urls[0], fare, rng))]
        told = drive_all(nodes, real + synthetic)
    print(f"told on {statistics.mean(told[: len(real)]):.1%} of {len(real)} real fares")
    print(f"told before arrival on {statistics.mean(told[len(real) :]):.1%} of {len(synthetic)} synthetic doubled ones")


def write_grid(points: Any) -> None:
    """1,000 zones that tile the synthetic city."""
    lats, lons = (np.linspace(points[:, axis].min(), points[:, axis].max(), n) for axis, n in ((0, 26), (1, 41)))
    features: list[dict[str, Any]] = []
    for south, north in zip(lats, lats[1:], strict=False):
        for west, east in zip(lons, lons[1:], strict=False):
            ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
            geometry = {"type": "Polygon", "coordinates": [ring]}
            features.append({"type": "Feature", "properties": {"name": str(len(features))}, "geometry": geometry})
    (WORK / "grid.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def cost() -> None:
    """10,000 synthetic vehicles at one fix a second through three nodes, for a minute after ten seconds' start."""
    run(BINARY, "city", WORK / "live", "--side", 60, "--taxis", 0, "--commuters", 1, "--drives", 1500, "--interval", 1)
    points = np.loadtxt(WORK / "live/traces.csv", delimiter=",", skiprows=1, usecols=(2, 3))
    write_grid(points)
    places = [f'"lat":{lat:.6f},"lon":{lon:.6f}' for lat, lon in points]
    for has_zones in (False, True):
        with cluster(3) as nodes:
            nodes.ask("roads", "load", WORK / "live/roads.osm")
            if has_zones:
                nodes.ask("zones", "load", "grid", WORK / "grid.geojson")
            start, before = int(time.time()) + 1, 0.0
            for second, first in ((second, first) for second in range(70) for first in range(0, 10_000, 2000)):
                time.sleep(max(0, start + second + first / 10_000 - time.time()))
                if (second, first) == (10, 0):
                    before = nodes.cpu()
                fix = f'{{{{"vehicle":"v{{}}","time":{start + second},{{}}}}}}'
                fixes = (fix.format(v, places[(v * 7919 + second) % len(places)]) for v in range(first, first + 2000))
                call(f"{nodes.urls[first // 2000 % 3]}/v1/fixes", f'{{"fixes":[{",".join(fixes)}]}}'.encode())
            used, late = nodes.cpu() - before, time.time() - start - 70
            print(
                f"{'1,000' if has_zones else 'no'} zones: {used:.1f} CPU-seconds, and the feed ended {late:.1f} s late"
            )
            print([node["cpu_seconds"] for node in nodes.status()["nodes"]][0])
            if has_zones:
                print_delays(nodes)


def print_delays(nodes: Cluster) -> None:
    """From a crossing's fix to its writing, which includes the wait for the fix that is 25 m beyond the border."""
    reader = Reader()
    reader.catch_up(nodes.urls[2])
    written, crossed = (
        np.array([event[f][:-1] for event in reader.events], "datetime64[ms]") for f in ("written", "time")
    )
    print(f"{len(reader.events)} events, written a median of {np.median(written - crossed)} after their first fix")


if __name__ == "__main__":
    main(exact, detours, cost)
