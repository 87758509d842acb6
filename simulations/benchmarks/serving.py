"""Three nodes with all the cab fixes: ingest, queries over HTTP, reports, a node down, a restart, and overload."""

import json
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

from harness import BINARY, DATA, SAN_FRANCISCO, WORK, Cluster, cabs, call, cluster, fetch, main, printed, wait_until

NEIGHBOURHOODS = DATA / "zones/sf-neighborhoods.geojson"
SCRIPT = """
local requests, at = {{}}, 0
function init() for line in io.lines("{file}") do requests[#requests + 1] = {request} end end
function request() at = at % #requests + 1; return requests[at] end
"""


def wrk(
    url: str, lines: list[str], connections: int, post_to: str = "", pause: int = 0, seconds: int = 4
) -> tuple[float, str, int]:
    """Requests a second, the 99th percentile, and the answers that were not 2xx. `pause` is in milliseconds."""
    (WORK / "requests").write_text("\n".join(lines))
    request = f'wrk.format("POST", "{post_to}", nil, line)' if post_to else 'wrk.format("GET", line)'
    delay = f"function delay() return {pause} end" if pause else ""
    (WORK / "wrk.lua").write_text(SCRIPT.format(file=WORK / "requests", request=request) + delay)
    text = printed(
        "wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", 10, "--latency", "-s", WORK / "wrk.lua", url
    )
    rate, p99 = (re.findall(pattern, text)[0] for pattern in (r"Requests/sec:\s+(\S+)", r"99%\s+(\S+)"))
    return float(rate), p99, sum(map(int, re.findall(r"responses: (\d+)", text)))


def histories() -> list[list[str]]:
    trips = [
        json.loads(line)["edges"]
        for line in printed(BINARY, "match", "--roads", SAN_FRANCISCO, *sorted(cabs().glob("new_*"))[:3]).splitlines()
    ]
    return [trip[:at][-8:] for trip in trips for at in range(1, len(trip), 5)]


def ingest(nodes: Cluster) -> None:
    nodes.ask("roads", "load", SAN_FRANCISCO)
    client = nodes.ask("ingest", cabs())
    print(
        f"ingest: {client.wall:.0f} s; client {client.cpu:.1f} CPU-seconds, {client.megabytes:.0f} MB; {client.stderr.splitlines()[-1]}"
    )
    for node in nodes.status()["nodes"]:
        sizes = {name: node[f"{name}_bytes"] >> 20 for name in ("peak_memory", "model", "stored")}
        print(node["name"], node["cpu_seconds"], "MB:", sizes, f"{node['fix_bytes'] / node['fixes']:.1f} bytes a fix")


def queries(nodes: Cluster) -> None:
    asked, url = histories(), nodes.urls[0]
    random.Random(1).shuffle(asked)
    paths = [f"/v1/predict?edges={','.join(history)}" for history in asked]
    health, most = wrk(url, ["/healthz"], 64)[0], wrk(url, paths, 64)
    print(f"/healthz {health:.0f} a second; /v1/predict {most}, or {most[0] / health:.2f} of that")
    # Each connection waits 5 ms between requests.
    half = int(most[0] / 2 * 0.0055)
    print("at half that load:", wrk(url, paths, half, pause=5))
    for geometry in (True, False):
        queries = [{"edges": history, "geometry": geometry} for history in asked]
        bodies = [json.dumps({"queries": queries[at : at + 1000]}) for at in range(0, len(asked) - 1000, 1000)]
        print(f"in batches, geometry {geometry}: {1000 * wrk(url, bodies, 6, '/v1/predict/batch')[0]:.0f} a second")
    more = WORK / "more.csv"
    rows = (
        f"more-{file.stem} {line}"
        for file in sorted(cabs().glob("new_*"))[:40]
        for line in file.read_text().splitlines()
    )
    more.write_text("vehicle lat lon occupied time\n" + "\n".join(rows))
    with ThreadPoolExecutor() as pool:
        ingesting = pool.submit(nodes.ask, "ingest", more)
        print(
            "during an ingest:",
            wrk(url, paths, half, pause=5, seconds=8),
            "which was still running:",
            ingesting.running(),
        )


def reports(nodes: Cluster) -> None:
    def compare() -> None:
        for by in ("total", "weekday-hour", "vehicle"):
            report = (BINARY, "fleet", "report", "--by", by, "--timezone", "America/Los_Angeles")
            print(f"by {by} equals files:", printed(*report, cabs()) == printed(*report, "--node", nodes.urls[0]))
        counted = printed(BINARY, "zones", "join", "sf", "--node", nodes.urls[0])
        print(
            "zone counts equal files:", counted == printed(BINARY, "zones", "join", NEIGHBOURHOODS, cabs(), "--count")
        )

    for by in ("total", "hour", "weekday", "weekday-hour", "day", "vehicle", "zone&zones=sf"):
        start = time.monotonic()
        call(f"{nodes.urls[0]}/v1/fleet/report?timezone=America/Los_Angeles&by={by}")
        print(f"by {by}: {1000 * (time.monotonic() - start):.0f} ms")
    before = call(f"{nodes.urls[0]}/v1/counts/checksum")
    print(
        f"repeated ingest: {nodes.ask('ingest', cabs()).wall:.0f} s; same counts:",
        before == call(f"{nodes.urls[0]}/v1/counts/checksum"),
    )
    nodes.kill(2)
    compare()
    start, nodes.processes[2] = time.monotonic(), nodes.start(2)
    wait_until(lambda: fetch(f"{nodes.urls[2]}/readyz"))
    print(f"restart: serving in {time.monotonic() - start:.1f} s")
    wait_until(lambda: nodes.status()["settled"])


def three_replicas() -> None:
    with cluster(3, "--replicas 3") as nodes:
        nodes.ask("zones", "load", "sf", NEIGHBOURHOODS)
        ingest(nodes)
        reports(nodes)
        queries(nodes)


def one_replica() -> None:
    with cluster(3, "--replicas 1") as nodes:
        ingest(nodes)
        queries(nodes)


def overload() -> None:
    """Batches of fixes from 4 connections fill the node; then come 400."""
    with cluster(1) as nodes:
        fixes = [
            {"vehicle": f"v{at % 500}", "time": 1_700_000_000 + at, "lat": 1 + at / 1e6, "lon": 1} for at in range(5000)
        ]
        for connections in (4, 400, 400, 400, 4):
            rate, p99, refused = wrk(nodes.urls[0], [json.dumps({"fixes": fixes})], connections, "/v1/fixes")
            print(
                f"{connections} connections: {rate:.0f} requests a second, {refused} refused, p99 {p99}; {nodes.resident_megabytes(0)} MB"
            )


if __name__ == "__main__":
    main(three_replicas, one_replica, overload)
