"""How the work of building the model divides, on all the cab fixes. REPEATS clusters are run of each size."""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import SAN_FRANCISCO, WORK, cabs, call, cluster, main

REPEATS = int(os.environ.get("REPEATS", "3"))
STAGES = ("learn", "shuffle", "count", "fit", "store")
MONTH = 30 * 86_400


def build(size: int, replicas: int, traces: Path) -> tuple[float, float]:
    """The CPU-seconds of the busiest node, and of all."""
    with cluster(size, f"--replicas {replicas} --threads 1") as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        before = [nodes.cpu(node) for node in range(size)]
        nodes.ask("ingest", traces)
        used = [nodes.cpu(node) - before[node] for node in range(size)]
        reports = nodes.status()["nodes"]
        busiest = max(reports, key=lambda report: report["cpu_seconds"]["total"])
        stages = {stage: round(busiest["cpu_seconds"].get(stage, 0), 1) for stage in STAGES}
        memory = max(report["peak_memory_bytes"] for report in reports) >> 20
        shuffled = sum(report["shuffled_bytes"] for report in reports) >> 20
        checksum = call(f"{nodes.urls[0]}/v1/counts/checksum")
        print(f"{size} nodes: busiest {max(used):.1f} {stages}, all {sum(used):.1f}", end="; ")
        print(f"at most {memory} MB; shuffled {shuffled} MB; {checksum}", flush=True)
        return max(used), sum(used)


def compare(small: int, large: int, replicas: int, traces: Path) -> None:
    busiest, together = {}, {}
    for size in (small, large):
        runs = [build(size, replicas, traces) for _ in range(REPEATS)]
        busiest[size] = statistics.median(most for most, _ in runs)
        together[size] = statistics.median(total for _, total in runs)
    print(f"the busiest of {large} against that of {small}: 1/{busiest[small] / busiest[large]:.2f}")
    print(f"all {large} against all {small}: {together[large] / together[small]:.2f}")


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


def three_replicas() -> None:
    compare(3, 12, 3, cabs())


def one_large_vehicle() -> None:
    traces = WORK / "skewed.csv"
    with traces.open("w") as file:
        file.write("vehicle,lat,lon,occupied,time\n")
        file.writelines(rows_with_one_large_vehicle())
    compare(1, 6, 3, traces)


if __name__ == "__main__":
    main(one_node, one_replica, three_replicas, one_large_vehicle)
