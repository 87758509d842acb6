"""Routes and times beside OSRM's, on the fares of the first 200 cabs. Each cab's last fifth is the test."""

import http.client
import json
import math
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import osrm
from harness import BINARY, DATA, SAN_FRANCISCO, WORK, cabs, cluster, cpu_seconds, main, printed, run, wait_until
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


@contextmanager
def real_osrm() -> Iterator[Server]:
    routed = Path(osrm.__file__).parent / "bin/osrm-routed"
    words = [str(routed), *f"-a mld -t 1 -i {OSRM_HOST} -p 7400 --max-table-size 1000".split()]
    with subprocess.Popen([*words, osrm_graph(SAN_FRANCISCO)], stdout=subprocess.DEVNULL) as process:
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


def osrm_accuracy() -> None:
    """OSRM's times are scaled by the factor that fits the test itself best."""
    found = []
    with real_osrm() as server:
        for fare in test_fares():
            places, bearings = zip(*ends(fare), strict=True)
            answer = server.get(f"/route/v1/car/{';'.join(places)}?bearings={';'.join(bearings)}&annotations=nodes")
            if answer["code"] == "Ok":
                found.append((fare, answer["routes"][0]))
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


def speed() -> None:
    routes = ["/route/v1/car/" + ";".join(place for place, _ in ends(fare)) for fare in test_fares()]
    places = ";".join(ends(fare)[0][0] for fare in test_fares()[:TABLE_SIDE])
    with real_osrm() as theirs, cluster(1, "--threads 1") as own:
        own.ask("roads", "load", SAN_FRANCISCO)
        own.ask("ingest", SPLIT / "training.jsonl")
        own.await_quiet()
        ours = Server("127.0.77.1", own.processes[0].pid)
        for name, server in (("OSRM", theirs), ("wayahead", ours)) * 2:
            print(
                f"{name}: a route {server.milliseconds(routes)}; a table {server.milliseconds([f'/table/v1/car/{places}'])}"
            )
        print(f"the model has {own.status()['nodes'][0]['model_bytes'] >> 20} MB")


if __name__ == "__main__":
    main(accuracy, osrm_accuracy, speed)
