"""Times with today's traffic, on the San Francisco cabs. BINARY names another release for `fix_cost`."""

import csv
import json
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from harness import BINARY, SAN_FRANCISCO, WORK, Cluster, cabs, call, cluster, main, printed, run, wait_until

WEEK = 7 * 86400
JAMMED = "-122.4194,37.7755;-122.4243,37.8003"
ACROSS_TOWN = "-122.4750,37.7655;-122.4640,37.7440"
# A Tuesday at eight in the morning there.
REPLAY_START = 1212505200
# The midnight there that begins the first Tuesday after the cabs' last fix.
JAM_DAY = 1213686000
JAM_HOURS = (3, 8, 12, 18, 22)


def some_cabs(count: int) -> list[Path]:
    return sorted(cabs().glob("new_*.txt"))[:count]


def accuracy() -> None:
    print(printed(BINARY, "evaluate", "--live", "--roads", SAN_FRANCISCO, cabs()))


def not_begun() -> None:
    folder = WORK / "varied"
    run(BINARY, "city", folder, "--taxis", 0, "--commuters", 60, "--varied-habits", "--drives", 150)
    commuters = (folder / "roads.osm", folder / "traces.csv")
    for name, words in {"cabs": (SAN_FRANCISCO, "--fares", *some_cabs(200)), "synthetic commuters": commuters}.items():
        zone = "America/Los_Angeles" if name == "cabs" else "UTC"
        scores = json.loads(printed(BINARY, "evaluate", "--json", "--timezone", zone, "--roads", *words))
        print(name, scores["not_begun"])


def few_commuters(drives: int, number: int) -> list[object]:
    folder = WORK / "few"
    run(BINARY, "city", folder, "--taxis", 0, "--commuters", 3, "--drives", drives, "--seed", number)
    return [folder / "roads.osm", folder / "traces.csv"]


def few_cabs(fixes: int, number: int) -> list[object]:
    """The fares of three real cabs, each with only so many fixes. The twenty fleets' days are spread over the month."""
    files = []
    for place, cab in enumerate(some_cabs(3 * number + 3)[-3:]):
        rows = cab.read_text().splitlines(keepends=True)
        first = max(0, len(rows) - fixes) * number // 20
        files.append(WORK / f"new_few{place}.txt")
        files[-1].write_text("".join(rows[first : first + fixes]))
    return [SAN_FRANCISCO, "--fares", *files]


def few_vehicles() -> None:
    """How often the 80% interval holds where there is little to fit it on. Each figure is the mean of twenty fleets."""
    for make, size in ((few_commuters, 50), (few_cabs, 500), (few_cabs, 2500)):
        fleets = [json.loads(printed(BINARY, "evaluate", "--json", "--roads", *make(size, n))) for n in range(20)]
        trips = statistics.mean(scores["training_trips"] for scores in fleets)
        for kind in ("ends", "destination_known"):
            held = statistics.mean(scores[kind]["within_interval"]["value"] for scores in fleets)
            print(f"{make.__name__}, {trips:.0f} trips learned, {kind}: {held:.1%}")


def post(url: str, fixes: list[dict[str, Any]], query: str = "") -> None:
    call(f"{url}/v1/fixes{query}", json.dumps({"fixes": fixes}).encode())


def route(url: str, coordinates: str, at: object) -> Any:
    options = f"at={at}&geometries=geojson&annotations=duration"
    return call(f"{url}/route/v1/car/{coordinates}?{options}")["routes"][0]


def crawl(usual: Any, until: float) -> list[dict[str, Any]]:
    """Twenty cabs take three times as long over a route, 20 s apart, with a fix every 10 s."""
    line = np.array(usual["geometry"]["coordinates"])
    metres = np.r_[0, np.cumsum(np.hypot(*(np.diff(line, axis=0) * [0.79, 1]).T))]
    seconds = 3 * usual["duration"]
    fixes = []
    for cab in range(20):
        for elapsed in np.arange(0, seconds, 10):
            lon, lat = (np.interp(elapsed / seconds * metres[-1], metres, line[:, axis]) for axis in (0, 1))
            fixes.append(
                {"vehicle": f"jam-{cab}", "time": until - 20 * cab - seconds + elapsed, "lat": lat, "lon": lon}
            )
    return fixes


def jam_at(now: int) -> None:
    with cluster(1) as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        nodes.ask("ingest", *some_cabs(60))
        url = nodes.urls[0]
        usual = route(url, JAMMED, now)
        line = usual["geometry"]["coordinates"]
        same_way = ";".join(
            f"{(a[0] + b[0]) / 2},{(a[1] + b[1]) / 2}" for a, b in zip(line[::3], line[1::3], strict=False)
        )
        asked = {"now": (same_way, now), "a week later": (same_way, now + WEEK), "across town": (ACROSS_TOWN, now)}
        before = {name: route(url, *query)["duration"] for name, query in asked.items()}
        post(url, crawl(usual, now), "?replay=true")
        call(f"{url}/v1/settle", b"{}")
        for name, query in asked.items():
            print(f"{name}: {route(url, *query)['duration'] / before[name]:.2f} times the usual {before[name]:.0f} s")
        print(f"the way that it now takes: {route(url, JAMMED, now)['duration'] / usual['duration']:.2f} times")


def jam() -> None:
    """The longer the route usually takes, the older is the news of its start. So the jam is replayed at several hours."""
    for hour in JAM_HOURS:
        print(f"at {hour}:00")
        jam_at(JAM_DAY + 3600 * hour)


def recorded(first: int, last: int) -> list[dict[str, Any]]:
    fixes = []
    for file in some_cabs(536):
        for line in file.read_text().splitlines():
            lat, lon, occupied, second = line.split()
            if first <= int(second) < last:
                place = {"lat": float(lat), "lon": float(lon)}
                fixes.append({"vehicle": file.stem[4:], "time": int(second), "occupied": int(occupied), **place})
    return sorted(fixes, key=lambda fix: fix["time"])


def widest_gap(nodes: Cluster) -> float:
    """Between the nodes' times for a few routes."""
    gaps = []
    for coordinates in (
        JAMMED,
        ACROSS_TOWN,
        "-122.3950,37.7940;-122.4340,37.7620",
        "-122.4080,37.7880;-122.3860,37.6160",
    ):
        seconds = [route(url, coordinates, "now")["duration"] for url in nodes.urls]
        gaps.append(max(seconds) / min(seconds) - 1)
    return float(max(gaps))


def agreement() -> None:
    with (WORK / "replayed.csv").open("w") as file:
        fixes = recorded(REPLAY_START, REPLAY_START + 7200)
        table = csv.DictWriter(file, fixes[0].keys())
        table.writeheader()
        table.writerows(fixes)
    with cluster(3) as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        nodes.ask("ingest", *some_cabs(60))
        words = [str(BINARY), "replay", str(WORK / "replayed.csv"), "--speed", "240", "--node", nodes.urls[0]]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL):
            gaps = defaultdict(list)
            for stage in ("before", "after"):
                for _ in range(20):
                    time.sleep(0.5)
                    gaps[stage].append(widest_gap(nodes))
                if stage == "before":
                    nodes.kill(2)
                    nodes.processes[2] = nodes.start(2)
                    wait_until(lambda: call(f"{nodes.urls[2]}/v1/vehicles"))
        for stage, found in gaps.items():
            print(f"{stage} a restart, nodes differ by {statistics.median(found):.2%}, and at most {max(found):.2%}")


def fix_cost() -> None:
    """Fifty minutes of all the cabs, moved to the present, in requests of ten seconds' fixes."""
    fixes = recorded(REPLAY_START, REPLAY_START + 3000)
    with cluster(3) as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        nodes.ask("ingest", *some_cabs(60))
        nodes.await_quiet()
        shift = int(time.time()) - REPLAY_START - 3000
        requests = defaultdict(list)
        for fix in fixes:
            requests[fix["time"] // 10].append({**fix, "time": fix["time"] + shift})
        before = nodes.cpu()
        for number, some in enumerate(requests.values()):
            post(nodes.urls[number % 3], some)
            time.sleep(0.05)
        nodes.await_quiet()
        print(f"{1e6 * (nodes.cpu() - before) / len(fixes):.0f} µs of the cluster's CPU for each of {len(fixes)} fixes")


if __name__ == "__main__":
    main(accuracy, not_begun, few_vehicles, jam, agreement, fix_cost)
