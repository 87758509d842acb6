"""Routes and times beside OSRM's, on the fares of the first 200 cabs. Each cab's last fifth is the test."""

import http.client
import json
import math
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import osrm
from harness import (
    BINARY,
    DATA,
    SAN_FRANCISCO,
    WORK,
    Cluster,
    cabs,
    call,
    cluster,
    cpu_seconds,
    fetch,
    main,
    printed,
    run,
    wait_until,
)
from matching import osrm_graph

SPLIT = WORK / "split"
OSRM_HOST = "127.0.77.9"
FARES = 2000
TABLE_SIDE = 100


def evaluate(*words: object) -> tuple[object, ...]:
    return (BINARY, "evaluate", "--fares", "--roads", SAN_FRANCISCO, *words)


def first_cabs() -> list[Path]:
    return sorted(cabs().glob("new_*.txt"))[:200]


@cache
def test_fares() -> list[Any]:
    if not (SPLIT / "test.jsonl").exists():
        run(*evaluate(*first_cabs(), "--export", SPLIT, "--predictions", "/dev/null"))
    fares = [json.loads(line) for line in (SPLIT / "test.jsonl").read_text().splitlines()]
    return fares[:: len(fares) // FARES][:FARES]


@cache
def nodes() -> dict[int, tuple[float, float]]:
    everything: Any = osmium.FileProcessor(str(SAN_FRANCISCO), osmium.osm.NODE)
    return {node.id: (node.lon, node.lat) for node in everything}


def near_end(edge: str) -> tuple[str, str]:
    """A coordinate just before an edge's end, and the bearing there. The map's ways are straight."""
    ids = [int(part) for part in edge.split("_")]
    (x0, y0), (x1, y1) = nodes()[ids[0]], nodes()[ids[-1]]
    degrees = math.degrees(math.atan2((x1 - x0) * math.cos(math.radians(y0)), y1 - y0)) % 360
    return f"{x0 + 0.9 * (x1 - x0):.6f},{y0 + 0.9 * (y1 - y0):.6f}", f"{int(degrees)},45"


def ends(fare: Any) -> list[tuple[str, str]]:
    return [near_end(fare["edges"][0]), near_end(fare["edges"][-1])]


class Server:
    def __init__(self, host: str, pid: int) -> None:
        self.connection = http.client.HTTPConnection(host, 7400)
        self.pid = pid

    def get(self, path: str) -> Any:
        """OSRM closes a connection after some hundred requests, or a few idle seconds."""
        try:
            return self.ask(path)
        except OSError:
            return self.ask(path)

    def ask(self, path: str) -> Any:
        try:
            self.connection.request("GET", path)
            return json.loads(self.connection.getresponse().read())
        except OSError:
            self.connection.close()
            raise

    def milliseconds(self, paths: list[str]) -> str:
        """For each request, one after another, after a round to warm up."""
        for path in paths:
            self.get(path)
        cpu, wall = cpu_seconds(self.pid), time.monotonic()
        for path in paths:
            self.get(path)
        cpu, wall = cpu_seconds(self.pid) - cpu, time.monotonic() - wall
        return f"{1000 * cpu / len(paths):.2f} ms of CPU, {1000 * wall / len(paths):.2f} ms in all"


def as_pbf(extract: Path) -> Path:
    if extract.suffix == ".pbf":
        return extract
    converted = WORK / f"{extract.stem}.pbf"
    if not converted.exists():
        with osmium.SimpleWriter(str(converted)) as writer:
            for element in osmium.FileProcessor(str(extract)):
                writer.add(element)
    return converted


@contextmanager
def real_osrm(roads: Path = SAN_FRANCISCO) -> Iterator[Server]:
    routed = Path(osrm.__file__).parent / "bin/osrm-routed"
    words = [str(routed), *f"-a mld -t 1 -i {OSRM_HOST} -p 7400 --max-table-size 1000".split()]
    with subprocess.Popen([*words, osrm_graph(roads)], stdout=subprocess.DEVNULL) as process:
        try:
            server = Server(OSRM_HOST, process.pid)
            wait_until(lambda: server.get("/nearest/v1/car/-122.41,37.78"))
            yield server
        finally:
            process.kill()


def accuracy() -> None:
    zones = ("--zones", DATA / "zones/sf-neighborhoods.geojson", "--id", "name")
    cost = run(*evaluate(*first_cabs(), *zones, "--export", SPLIT), out=WORK / "evaluation")
    print((WORK / "evaluation").read_text(), f"with matching and the forecast: {cost.cpu:.0f} CPU-s")
    both = WORK / "fares.jsonl"
    both.write_text((SPLIT / "training.jsonl").read_text() + (SPLIT / "test.jsonl").read_text())
    print(f"from matched trips: {run(*evaluate(both)).cpu:.0f} CPU-s")


def osrm_routes(server: Server) -> Iterator[tuple[Any, Any]]:
    """Each test fare that it finds a route for, with that route."""
    for fare in test_fares():
        places, bearings = zip(*ends(fare), strict=True)
        answer = server.get(f"/route/v1/car/{';'.join(places)}?bearings={';'.join(bearings)}&annotations=nodes")
        if answer["code"] == "Ok":
            yield fare, answer["routes"][0]


def osrm_accuracy() -> None:
    """OSRM's times are scaled by the factor that fits the test itself best."""
    with real_osrm() as server:
        found = list(osrm_routes(server))
    took = np.array([sum(fare["edge_seconds"][1:]) for fare, _ in found])
    given = np.array([route["duration"] for _, route in found])
    scale = min(np.arange(1, 3, 0.01), key=lambda factor: np.abs(factor * given - took).mean())
    with (WORK / "osrm.jsonl").open("w") as file:
        for fare, route in found:
            driven = route["legs"][0]["annotation"]["nodes"]
            edges = [f"{a}_{b}" for a, b in zip(driven[1:], driven[2:], strict=False)]
            print(
                json.dumps({"id": fare["id"], "given": 1, "edges": edges, "seconds": scale * route["duration"]}),
                file=file,
            )
    print(f"OSRM, with its times scaled by {scale:.2f}; unscaled they are off by {np.abs(given - took).mean():.0f} s")
    print(printed(*evaluate(SPLIT / "training.jsonl", SPLIT / "test.jsonl", "--predictions", WORK / "osrm.jsonl")))


@contextmanager
def trained() -> Iterator[Cluster]:
    test_fares()
    with cluster(1, "--threads 1") as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        nodes.ask("ingest", SPLIT / "training.jsonl")
        nodes.await_quiet()
        yield nodes


def table_places() -> list[str]:
    return [ends(fare)[0][0] for fare in test_fares()[:TABLE_SIDE]]


def speed() -> None:
    routes = ["/route/v1/car/" + ";".join(place for place, _ in ends(fare)) for fare in test_fares()]
    table = f"/table/v1/car/{';'.join(table_places())}"
    with real_osrm() as theirs, trained() as own:
        ours = Server("127.0.77.1", own.processes[0].pid)
        contestants = [("OSRM", theirs, ""), ("likeliest", ours, "")]
        if ours.get(f"{routes[0]}?prefer=fastest")["code"] == "Ok":
            contestants.append(("fastest", ours, "?prefer=fastest"))
        for _, server, option in contestants:
            own.await_quiet()
            server.get(table + option)
        own.await_quiet()
        for name, server, option in contestants * 2:
            print(f"{name}: a route {server.milliseconds([route + option for route in routes])}", end="; ")
            print(f"a table {server.milliseconds([table + option] * 3)}")
        print(f"the model has {own.status()['nodes'][0]['model_bytes'] >> 20} MB")


def tables() -> None:
    """How a table's times differ from routes', and how often a third stop is much quicker."""
    places = table_places()
    with trained() as own:
        ours = Server("127.0.77.1", own.processes[0].pid)
        for prefer in ("likeliest", "fastest"):
            table = np.array(ours.get(f"/table/v1/car/{';'.join(places)}?prefer={prefer}")["durations"], dtype=float)
            pairs = [
                (row, column)
                for row in range(TABLE_SIDE)
                for column in range(0, TABLE_SIDE, 5)
                if table[row, column] > 0
            ]
            paths = [f"/route/v1/car/{places[row]};{places[column]}?prefer={prefer}" for row, column in pairs]
            by_route = np.array([ours.get(path)["routes"][0]["duration"] for path in paths])
            off = 100 * np.abs(np.array([table[pair] for pair in pairs]) / by_route - 1)
            through_third = np.nanmin(table[:, :, None] + table[None, :, :], axis=1)
            print(
                f"{prefer}: off by {np.percentile(off, [50, 90, 99, 100]).round(1)}% (median, p90, p99, most)", end="; "
            )
            print(f"{100 * np.mean(table - through_third > 90):.2f}% of pairs are 90 s quicker through a third stop")


def at_the_door() -> None:
    """Each cab has just sent 20 of its fixes, and is asked for the time to the last."""
    with trained() as own:
        last = {}
        for file in first_cabs():
            rows = [line.split() for line in file.read_text().splitlines()[:20]]
            shift = int(time.time()) - int(rows[0][3])
            fixes = [
                {"vehicle": file.stem, "lat": float(y), "lon": float(x), "time": int(t) + shift} for y, x, _, t in rows
            ]
            call(f"{own.urls[0]}/v1/fixes?wait=true", json.dumps({"fixes": fixes}).encode())
            last[file.stem] = f"to_lat={rows[0][0]}&to_lon={rows[0][1]}"
        ours = Server("127.0.77.1", own.processes[0].pid)
        cards = [ours.get(f"/v1/vehicles/{cab}?{place}") for cab, place in last.items()]
        seconds = [card["route"]["seconds"] for card in cards if "route" in card]
        print(
            f"{sum(each > 60 for each in seconds)} of {len(seconds)} cabs get over a minute; at most {max(seconds)} s"
        )
        edges = json.loads(fetch(f"{own.urls[0]}/v1/export/edges"))["features"]
        timed = [edge["properties"] for edge in edges if edge["properties"].get("seconds")]
        fast = sum(3.6 * edge["length"] / (edge["seconds"] + 0.05) > 131 for edge in timed)
        print(f"{fast} of {len(timed)} timed edges are served at over 130 km/h")


def customized(roads: Path, own: Cluster) -> Path:
    """A copy of the roads, whose OSRM graph has the cluster's speeds."""
    speeds, copy = WORK / "speeds.csv", WORK / f"learned-{roads.name}"
    own.ask("export", "speeds", "--output", speeds)
    copy.write_bytes(roads.read_bytes())
    said = printed(sys.executable, "-m", "osrm", "customize", osrm_graph(copy), "--segment-speed-file", speeds)
    print(f"{len(speeds.read_text().splitlines())} lines;", *(line for line in said.splitlines() if "speeds" in line))
    return copy


def exported_speeds() -> None:
    porto = DATA / "roads/porto.osm.pbf"
    with cluster(1) as own:
        own.ask("roads", "load", porto)
        own.ask("ingest", DATA / "porto/train_1500.csv")
        customized(porto, own)
    with trained() as own:
        learned = customized(SAN_FRANCISCO, own)
    for name, roads in (("its own", SAN_FRANCISCO), ("exported", learned)):
        with real_osrm(roads) as server:
            errors = [abs(route["duration"] - sum(fare["edge_seconds"][1:])) for fare, route in osrm_routes(server)]
        print(f"with {name} speeds, OSRM is off by {np.mean(errors):.0f} s on {len(errors)} test fares")


if __name__ == "__main__":
    main(accuracy, osrm_accuracy, speed, tables, at_the_door, exported_speeds)
