"""10,000 synthetic vehicles at 20,000 fixes a second through three nodes. The argument is the seconds to run."""

import re
import socket
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
from harness import BINARY, WORK, call, cluster, fetch, run

VEHICLES, PER_REQUEST, RATE = 10_000, 2000, 20_000
SECONDS = int(sys.argv[1]) if sys.argv[1:] else 300


def positions() -> list[str]:
    """Commuters' drives end to end, at two fixes a second. Each vehicle starts at its own place in them."""
    run(BINARY, "city", WORK / "live", "--side", 60, "--taxis", 0, "--commuters", 1, "--drives", 1500, "--interval", 1)
    fixes = np.loadtxt(WORK / "live/traces.csv", delimiter=",", skiprows=1, usecols=(2, 3))
    halves = np.arange(2 * len(fixes) - 1) / 2
    lat, lon = (np.interp(halves, np.arange(len(fixes)), fixes[:, axis]) for axis in (0, 1))
    return [f'"lat":{y:.6f},"lon":{x:.6f}' for y, x in zip(lat, lon, strict=True)]


def percentiles(values: list[float]) -> str:
    return "median {:.1f} ms, p99 {:.1f} ms".format(*(1000 * np.percentile(values, [50, 99])))


def stolen_seconds() -> float:
    """CPU time that the host has withheld from this virtual machine. Latencies mean little where it is large."""
    return int(Path("/proc/stat").read_text().split()[8]) / 100


def watch(host: str, until: float) -> list[float]:
    """The age of the first whole event of each read."""
    ages = []
    with socket.create_connection((host, 7400)) as stream:
        stream.sendall(b"GET /v1/vehicles/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        while time.time() < until:
            if found := re.search(rb'"time":"([^"\r]+)"', stream.recv(1 << 16)):
                ages.append(time.time() - datetime.fromisoformat(found[1].decode()).timestamp())
    return ages


def probe(url: str, until: float) -> list[float]:
    times = []
    while (start := time.time()) < until:
        fetch(f"{url}/v1/vehicles/nearest?lat=40.04&lon=-29.95")
        times.append(time.time() - start)
        time.sleep(0.05)
    return times


def main() -> None:
    places = positions()
    with cluster(3) as nodes, ThreadPoolExecutor(16) as pool, ProcessPoolExecutor(2) as watchers:
        nodes.ask("roads", "load", WORK / "live/roads.osm")
        start, stolen = time.time(), stolen_seconds()

        def post(number: int) -> float:
            """How long after it was due the request was acknowledged. Fixes carry the time at which they were due."""
            due, (beat, first) = start + number * PER_REQUEST / RATE, divmod(number * PER_REQUEST, VEHICLES)
            fixes = (
                f'{{"vehicle":"v{v}","time":{due:.3f},{places[(v * 7919 + beat) % len(places)]},"occupied":{(v + beat) // 400 % 2}}}'
                for v in range(first, first + PER_REQUEST)
            )
            receipt = call(
                f"{nodes.urls[first // PER_REQUEST % 2]}/v1/fixes", f'{{"fixes":[{",".join(fixes)}]}}'.encode()
            )
            assert receipt["accepted"] == PER_REQUEST
            return time.time() - due

        ages, nearest = (
            watchers.submit(watch, "127.0.77.3", start + SECONDS),
            watchers.submit(probe, nodes.urls[2], start + SECONDS),
        )
        posts = []
        for number in range(SECONDS * RATE // PER_REQUEST):
            time.sleep(max(0, start + number * PER_REQUEST / RATE - time.time()))
            posts.append(pool.submit(post, number))
        for at, fifth in enumerate(np.array_split([done.result() for done in posts], 5)):
            print(f"acknowledged, in fifth {at + 1}: {percentiles(list(fifth))}")
        print(f"on the third node's stream: {percentiles(ages.result())}; nearest: {percentiles(nearest.result())}")
        print(f"the host withheld {stolen_seconds() - stolen:.0f} CPU-seconds")
        shown = call(f"{nodes.urls[2]}/v1/vehicles")["vehicles"]
        print(f"{len(shown)} vehicles, {sum(vehicle['edge'] is not None for vehicle in shown)} on an edge")
        for node in nodes.status()["nodes"]:
            print(
                node["name"],
                node["fixes"],
                "fixes,",
                node["entries"],
                "counts,",
                node["peak_memory_bytes"] >> 20,
                "MB,",
                node["cpu_seconds"],
            )
        start = time.time()
        call(f"{nodes.urls[0]}/v1/settle", b"{}")
        print(f"all finished trips are learned {time.time() - start:.0f} s after the feed ends")


if __name__ == "__main__":
    main()
