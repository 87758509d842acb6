"""Routes on large synthetic maps, and beside OSRM's on untouched extracts."""

import random
import re
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import Any

import osmium
from harness import BINARY, DATA, WORK, Cluster, cluster, fetch, main, run
from routing import Server, as_pbf, real_osrm

EXTRACTS = ("andorra.osm.pbf", "monaco.osm.gz", "north-bayreuth.osm.gz", "sf-mission.osm.gz")
ROUTES = 1000
# Two routes differ by much if one is so many times as long, and so many metres longer.
LARGE_RATIO, LARGE_METRES = 1.25, 300
STREETS = {"primary", "secondary", "tertiary", "unclassified", "residential", "service"}


def metric(nodes: Cluster, name: str) -> float:
    found = re.search(rf"^wayahead_{name} (\S+)", fetch(f"{nodes.urls[0]}/metrics").decode(), re.MULTILINE)
    return float(found[1]) if found else 0.0


def prepare(nodes: Cluster, server: Server, path: str, preferences: int) -> None:
    """Asks once, and waits for what that sets off. A release with no hierarchy is not waited for."""
    start, first = time.monotonic(), nodes.cpu()
    server.get(path)
    print(f"the first table: {time.monotonic() - start:.1f} s")
    has_hierarchy = b"wayahead_hierarchy" in fetch(f"{nodes.urls[0]}/metrics")
    while has_hierarchy and metric(nodes, "hierarchy_updates_total") < preferences and time.monotonic() - start < 3600:
        time.sleep(0.5)
    sizes = {name: int(metric(nodes, f"{name}_bytes")) >> 20 for name in ("hierarchy", "resident", "peak_memory")}
    print(f"ready after {time.monotonic() - start:.0f} s and {nodes.cpu() - first:.0f} CPU-s; MB: {sizes}", flush=True)


def large_map(side: int) -> None:
    folder = WORK / f"city-{side}"
    if not folder.exists():
        run(BINARY, "city", folder, "--side", side, "--taxis", 0, "--commuters", 1, "--drives", 1)
    chance = random.Random(side)

    def place(west: float, east: float) -> str:
        return f"{-30 + 0.0018 * side * chance.uniform(west, east):.6f},{40 + 0.00135 * side * chance.random():.6f}"

    across = [f"/route/v1/car/{place(0, 0.1)};{place(0.9, 1)}?overview=false" for _ in range(10)]
    tables = [f"/table/v1/car/{';'.join(place(0, 1) for _ in range(10))}?" for _ in range(3)]
    with cluster(1, "--threads 1") as nodes:
        nodes.ask("roads", "load", folder / "roads.osm")
        print(f"side {side}: the map alone takes {nodes.resident_megabytes(0)} MB")
        server = Server("127.0.77.1", nodes.processes[0].pid)
        for preferences, option in enumerate(("", "&prefer=fastest"), 1):
            if option and not metric(nodes, "hierarchy_updates_total"):
                break
            prepare(nodes, server, tables[0] + option, preferences)
            print(f"{option}: a route {server.milliseconds([path + option for path in across])}", end="; ")
            print(f"a table of 10 by 10 {server.milliseconds([path + option for path in tables])}", flush=True)


def side_350() -> None:
    large_map(350)


def side_700() -> None:
    large_map(700)


def houses(extract: Path, count: int) -> list[str]:
    """Places up to about 30 m from the nodes of streets, whoever may drive those."""
    ways: Any = osmium.FileProcessor(str(extract)).with_locations()
    streets = (way for way in ways if way.is_way() and way.tags.get("highway") in STREETS)
    nodes = [(node.lon, node.lat) for way in streets for node in way.nodes if node.location.valid()]
    chance = random.Random(1)
    return [
        ",".join(f"{at + chance.uniform(-3e-4, 3e-4):.6f}" for at in node) for node in chance.choices(nodes, k=count)
    ]


def kind_of_difference(path: str, ours: Server, theirs: Server) -> str:
    own, other = ours.get(f"{path}&prefer=fastest"), theirs.get(path)
    if "Ok" != own["code"] or "Ok" != other["code"]:
        return "neither has a route" if own["code"] == other["code"] else f"ours {own['code']}, OSRM's {other['code']}"
    own_metres, other_metres = own["routes"][0]["distance"], other["routes"][0]["distance"]
    shorter, longer = sorted((own_metres, other_metres))
    if longer < LARGE_RATIO * shorter or longer - shorter < LARGE_METRES:
        return "alike"
    length = "shorter" if own_metres < other_metres else "longer"
    moves = [abs(a["distance"] - b["distance"]) for a, b in zip(own["waypoints"], other["waypoints"], strict=True)]
    if max(moves) > 1:
        return f"ours is {length}: an end is on another road"
    own_nodes = own["routes"][0]["legs"][0]["annotation"]["nodes"]
    if any(a == b for a, b in zip(own_nodes, own_nodes[2:], strict=False)):
        return f"ours is {length}: it turns round"
    return f"ours is {length}: another way"


def beside_osrm() -> None:
    """The requests with large differences go to a file, to be looked at."""
    with (WORK / "differences.txt").open("w") as listing:
        for name in EXTRACTS:
            extract = as_pbf(DATA / "roads" / name)
            places = houses(extract, 2 * ROUTES)
            with real_osrm(extract) as theirs, cluster(1) as nodes:
                nodes.ask("roads", "load", DATA / "roads" / name)
                ours = Server("127.0.77.1", nodes.processes[0].pid)
                kinds: Counter[str] = Counter()
                ratios = []
                for start, end in zip(places[::2], places[1::2], strict=True):
                    path = f"/route/v1/car/{start};{end}?overview=false&annotations=nodes"
                    kind = kind_of_difference(path, ours, theirs)
                    kinds[kind] += 1
                    if kind != "alike":
                        print(name, kind, path, sep="\t", file=listing)
                        continue
                    own, other = (server.get(path)["routes"][0]["duration"] for server in (ours, theirs))
                    ratios.append((own + 1) / (other + 1))
            print(f"{name}: {dict(kinds)}; our time is {statistics.median(ratios):.2f} of OSRM's", flush=True)


if __name__ == "__main__":
    main(side_350, side_700, beside_osrm)
