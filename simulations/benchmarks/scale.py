"""How the work of building the model divides, on all the cab fixes. REPEATS clusters are run of each size."""

import json
import os
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from answers import digest
from harness import SAN_FRANCISCO, WORK, Cluster, cabs, call, cluster, main

REPEATS = int(os.environ.get("REPEATS", "3"))
STAGES = ("learn", "shuffle", "count", "fit", "store")
MONTH = 30 * 86_400
LIVE_VEHICLES = 50


@dataclass
class Build:
    """CPU-seconds until the nodes are at rest, and the MB that the largest then holds."""

    busiest: float
    together: float
    resident: float
    answers: str


def feed_once(nodes: Cluster, rows: list[list[str]], second: int) -> None:
    """Each vehicle sends its next fix, as an earlier day's cab did. So about five trips end in each second."""
    fixes = []
    for vehicle in range(LIVE_VEHICLES):
        lat, lon, occupied, stamp = rows[100 * vehicle + second]
        fix = {"time": int(stamp), "lat": float(lat), "lon": float(lon), "occupied": int(occupied)}
        fixes.append({"vehicle": f"live-{vehicle}"} | fix)
    call(f"{nodes.urls[-1]}/v1/fixes", json.dumps({"fixes": fixes}).encode())


def ingest(nodes: Cluster, traces: Path, is_fed: bool) -> None:
    rows = [line.split() for line in reversed(min(cabs().glob("new_*")).read_text().splitlines())]
    with ThreadPoolExecutor(1) as pool:
        ingesting = pool.submit(nodes.ask, "ingest", traces)
        second = 0
        while is_fed and not ingesting.done():
            feed_once(nodes, rows, second)
            second += 1
            time.sleep(1)
        ingesting.result()


def build(size: int, replicas: int, traces: Path, is_fed: bool = False) -> Build:
    with cluster(size, f"--replicas {replicas} --threads 1") as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        before = [nodes.cpu(node) for node in range(size)]
        ingest(nodes, traces, is_fed)
        nodes.await_quiet()
        used = [nodes.cpu(node) - before[node] for node in range(size)]
        resident = max(nodes.resident_megabytes(node) for node in range(size))
        reports = nodes.status()["nodes"]
        busiest = max(reports, key=lambda report: report["cpu_seconds"]["total"])
        stages = {stage: round(busiest["cpu_seconds"].get(stage, 0), 1) for stage in STAGES}
        parts = {part: amount >> 20 for part, amount in busiest.get("memory", {}).items()}
        peak, disk = (max(report[name] for report in reports) >> 20 for name in ("peak_memory_bytes", "stored_bytes"))
        shuffled = sum(report["shuffled_bytes"] for report in reports) >> 20
        found = Build(max(used), sum(used), resident, "" if is_fed else digest(nodes))
        print(f"{size} nodes: busiest {max(used):.1f} {stages}, all {sum(used):.1f}; {resident} MB {parts}", end=", ")
        print(f"at most {peak}; disk {disk}; shuffled {shuffled}; answers {found.answers}", flush=True)
        return found


def compare(small: int, large: int, replicas: int, traces: Path, is_fed: bool = False) -> None:
    busiest, together, answers = {}, {}, set()
    for size in (small, large):
        builds = [build(size, replicas, traces, is_fed) for _ in range(REPEATS)]
        busiest[size] = statistics.median(each.busiest for each in builds)
        together[size] = statistics.median(each.together for each in builds)
        print(f"the largest of {size} holds {statistics.median(each.resident for each in builds)} MB at rest")
        answers |= {each.answers for each in builds}
    print(f"the busiest of {large} against that of {small}: 1/{busiest[small] / busiest[large]:.2f}")
    print(f"all {large} against all {small}: {together[large] / together[small]:.2f}")
    if len(answers) > 1:
        sys.exit("the clusters' answers differ")


def rows_with_one_large_vehicle() -> Iterator[str]:
    """Every fifth cab becomes an earlier month of one vehicle."""
    for number, file in enumerate(sorted(cabs().glob("new_*"))):
        is_merged = number % 5 == 0
        vehicle = "large" if is_merged else file.stem
        shift = MONTH * (number // 5) if is_merged else 0
        for line in file.read_text().splitlines():
            lat, lon, occupied, time = line.split()
            yield f"{vehicle},{lat},{lon},{occupied},{int(time) - shift}\n"


def one_node() -> None:
    """To set beside another release's, which BINARY names."""
    build(1, 1, cabs())


def one_replica() -> None:
    compare(1, 6, 1, cabs())


def during_a_feed() -> None:
    compare(1, 6, 1, cabs(), is_fed=True)


def three_replicas() -> None:
    compare(3, 12, 3, cabs())


def one_large_vehicle() -> None:
    traces = WORK / "skewed.csv"
    with traces.open("w") as file:
        file.write("vehicle,lat,lon,occupied,time\n")
        file.writelines(rows_with_one_large_vehicle())
    compare(1, 6, 3, traces)


if __name__ == "__main__":
    main(one_node, one_replica, during_a_feed, three_replicas, one_large_vehicle)
