"""What one sick node, one heavy client or one odd input costs everyone else."""

import json
import math
import os
import random
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any
from urllib.parse import urlsplit

from harness import ROOT, SAN_FRANCISCO, WORK, Cluster, cabs, call, cluster, main, run


def post(url: str, **body: object) -> Any:
    return call(url, json.dumps(body).encode())


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def send_fixes(url: str, vehicles: range, query: str = "") -> None:
    fixes = [{"vehicle": f"cab-{number}", "time": time.time(), "lat": 37.77, "lon": -122.42} for number in vehicles]
    post(f"{url}/v1/fixes{query}", fixes=fixes)


def send_trips(url: str, edges: list[list[str]]) -> None:
    post(f"{url}/v1/trips?wait=true", trips=[{"id": " ".join(each), "edges": each} for each in edges])


def open_request(url: str, path: str) -> socket.socket:
    address = urlsplit(url)
    client = socket.create_connection((str(address.hostname), address.port or 80))
    client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return client


def cores(nodes: Cluster, duration: float) -> float:
    before = nodes.cpu()
    time.sleep(duration)
    return (nodes.cpu() - before) / duration


def hung_disk() -> None:
    library, flag = WORK / "hung_sync.so", WORK / "hung"
    flag.unlink(missing_ok=True)
    run("cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/hung_sync.c")
    with cluster(3) as nodes:
        nodes.kill(2)
        os.environ.update(LD_PRELOAD=str(library), HUNG_SYNC=str(flag))
        nodes.processes[2] = nodes.start(2)
        del os.environ["LD_PRELOAD"]
        nodes.await_quiet()
        flag.touch()
        with ThreadPoolExecutor() as pool:
            waits = [pool.submit(seconds, send_fixes, url, range(30), "?wait=true") for url in nodes.urls[1:]]
            times = []
            for number in range(40):
                times.append([seconds(send_fixes, url, range(number, number + 1)) for url in nodes.urls[::2]])
                time.sleep(0.25)
        flag.unlink()
        for place, name in enumerate(("a healthy node", "the sick node")):
            slowest = max(each[place] for each in times)
            print(f"through {name}: the slowest fix {slowest:.3f} s; wait=true {waits[place].result():.1f} s")


def abandoned_tables() -> None:
    lines = min(cabs().glob("new_*")).read_text().splitlines()[::40][:500]
    points = [",".join(line.split()[1::-1]) for line in lines]
    with cluster(3) as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        with ExitStack() as clients:
            for _ in range(100):
                clients.enter_context(open_request(nodes.urls[0], "/table/v1/car/" + ";".join(points)))
            time.sleep(2)
            routes = [seconds(call, f"{url}/route/v1/car/{points[0]};{points[1]}") for url in nodes.urls]
        time.sleep(1)
        print(f"a route meanwhile: {max(routes):.3f} s; a second after the clients left: {cores(nodes, 2):.2f} cores")


def wide_fork() -> None:
    with cluster(1) as nodes:
        before = nodes.cpu()
        send_trips(nodes.urls[0], [["hub", f"stop-{number}"] for number in range(5000)])
        post(f"{nodes.urls[0]}/v1/settle")
        peak = nodes.status()["nodes"][0]["peak_memory_bytes"] >> 20
        print(f"5,000 trips from one id: {nodes.cpu() - before:.1f} CPU-seconds, {peak} MB at most")


def idle_streams() -> None:
    with cluster(1) as nodes, ExitStack() as clients:
        send_fixes(nodes.urls[0], range(100_000), "?wait=true")
        nodes.await_quiet()
        print(f"100,000 vehicles: {cores(nodes, 3):.3f} cores, {nodes.resident_megabytes(0)} MB")
        for _ in range(64):
            client = clients.enter_context(open_request(nodes.urls[0], "/v1/vehicles/stream"))
            lines = clients.enter_context(client.makefile("rb"))
            shown = 0
            while shown < 100_000:
                shown += lines.readline().startswith(b"data:")
        print(f"with 64 idle streams: {cores(nodes, 3):.3f} cores, {nodes.resident_megabytes(0)} MB")


def new_ids() -> None:
    with cluster(1, "--model ppm-c") as nodes:
        known = 0
        for ids in (25_000, 500_000):
            send_trips(nodes.urls[0], [[str(first + at) for at in range(10)] for first in range(known, ids, 10)])
            known = ids
            nodes.await_quiet()
            before = nodes.cpu()
            for number in range(100):
                send_trips(nodes.urls[0], [[f"a-{ids}-{number}", f"b-{ids}-{number}"]])
            print(f"one more trip at {ids} ids: {10 * (nodes.cpu() - before):.1f} ms")


def long_drive() -> None:
    """A synthetic vehicle circles the city, with a fix each second."""

    def fix(vehicle: str, second: int) -> dict[str, object]:
        lat = 37.76 + 0.02 * math.sin(second / 200) + random.uniform(0, 2e-5)
        return {"vehicle": vehicle, "time": second, "lat": lat, "lon": -122.44 + 0.025 * math.cos(second / 200)}

    with cluster(1) as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        url = f"{nodes.urls[0]}/v1/fixes?wait=true"
        for hours in (1, 22):
            end = int(time.time()) - 100
            post(url, fixes=[fix(str(hours), second) for second in range(end - 3600 * hours, end)])
            before = nodes.cpu()
            for second in range(end, end + 100):
                post(url, fixes=[fix(str(hours), second)])
            print(f"one more fix after {hours} hours: {10 * (nodes.cpu() - before):.1f} ms")


if __name__ == "__main__":
    main(hung_disk, abandoned_tables, wide_fork, idle_streams, new_ids, long_drive)
