"""Cost follows change: what a fix, a trip, a leave or a `forget` costs on a cluster that holds much already.

Set BINARY to measure another build. All traces but the cabs' are synthetic.
"""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from harness import BINARY, SAN_FRANCISCO, WORK, Cluster, cabs, call, cluster, main, run
from numpy.typing import NDArray

CITY = WORK / "costs"
VEHICLES = 20
DAY = 86_400
# A vehicle's occupancy changes this often, in seconds, which ends a trip.
FARE = 400


@cache
def path() -> NDArray[np.float64]:
    """A commuter's drives end to end, at one fix a second, as rows of latitude and longitude."""
    run(BINARY, "city", CITY, "--side", 60, "--taxis", 0, "--commuters", 1, "--drives", 300, "--interval", 1)
    return np.loadtxt(CITY / "traces.csv", delimiter=",", skiprows=1, usecols=(2, 3))


def fix(vehicle: int, second: int) -> dict[str, object]:
    lat, lon = path()[(vehicle * 7919 + second) % len(path())]
    occupied = (second + 20 * vehicle) // FARE % 2
    return {"vehicle": f"v{vehicle}", "time": second, "lat": lat, "lon": lon, "occupied": occupied}


def post(nodes: Cluster, fixes: list[dict[str, object]], query: str = "") -> None:
    assert call(f"{nodes.urls[0]}/v1/fixes{query}", json.dumps({"fixes": fixes}).encode())["accepted"] == len(fixes)


def load_city(nodes: Cluster) -> None:
    path()
    nodes.ask("roads", "load", CITY / "roads.osm")


def ingest_history(nodes: Cluster, vehicles: int, seconds: NDArray[np.int64]) -> None:
    with (CITY / "history.csv").open("w") as file:
        file.write("vehicle,time,lat,lon,occupied\n")
        places = [f"{lat:.6f},{lon:.6f}" for lat, lon in path()]
        for v in range(vehicles):
            file.writelines(
                f"v{v},{s},{places[(v * 7919 + s) % len(places)]},{(s + 20 * v) // FARE % 2}\n"
                for s in seconds.tolist()
            )
    nodes.ask("ingest", CITY / "history.csv")


def ingest_cabs(nodes: Cluster) -> None:
    nodes.ask("roads", "load", SAN_FRANCISCO)
    nodes.ask("ingest", cabs())
    nodes.await_quiet()


def feed(nodes: Cluster, seconds: int, query: str = "", late: int = 0) -> None:
    """One request a second, with a fix of each vehicle."""
    start = int(time.time()) + 1
    for second in range(start, start + seconds):
        time.sleep(max(0, second - time.time()))
        post(nodes, [fix(vehicle, second - late) for vehicle in range(VEHICLES)], query)


def cpu_of_each(nodes: Cluster, times: int, act: Callable[[int], object]) -> float:
    before = nodes.cpu()
    for number in range(times):
        act(number)
    return (nodes.cpu() - before) / times


def live_feed() -> None:
    for days in (0, 90):
        with cluster(3) as nodes:
            load_city(nodes)
            if days:
                # An hour's driving a day, the last of it two hours ago.
                ends = int(time.time()) - 7200 - DAY * np.arange(days)
                ingest_history(nodes, VEHICLES, (ends[:, None] - np.arange(3600)).ravel())
            feed(nodes, 3)
            nodes.await_quiet()
            for query in ("", "?wait=true"):
                before = nodes.cpu()
                feed(nodes, 40, query)
                print(f"{days} days of history, /v1/fixes{query}: {(nodes.cpu() - before) / 40 * 1000:.1f} ms a second")


def one_more_fix() -> None:
    with cluster(1) as nodes:
        load_city(nodes)
        end = int(time.time()) - 100
        ingest_history(nodes, 1, end - np.arange(5_000_000))
        post(nodes, [fix(0, end + 1)], "?wait=true")
        nodes.await_quiet()
        cpu = cpu_of_each(nodes, 20, lambda number: post(nodes, [fix(0, end + 2 + number)], "?wait=true"))
        print(f"one more fix of a vehicle that has 5 million: {1000 * cpu:.1f} ms")


def one_more_trip() -> None:
    with cluster(1) as nodes:
        ingest_cabs(nodes)
        first = call(f"{nodes.urls[0]}/v1/predict")["next"][0]["edge"]
        edges = [first, *call(f"{nodes.urls[0]}/v1/predict/route?edges={first}")["routes"][0]["edges"]]

        def add_trip(number: int) -> None:
            trips = {"trips": [{"id": str(number), "vehicle": "abboip", "edges": edges}]}
            assert call(f"{nodes.urls[0]}/v1/trips?wait=true", json.dumps(trips).encode())["accepted"] == 1

        def add_and_settle(number: int) -> None:
            add_trip(100 + number)
            call(f"{nodes.urls[0]}/v1/settle", b"{}")

        print(f"one more trip of {len(edges)} edges, after all the cabs': {cpu_of_each(nodes, 5, add_trip):.3f} s")
        print(f"the same and /v1/settle: {cpu_of_each(nodes, 3, add_and_settle):.2f} s")


def late_feed() -> None:
    for name, late in (("timely", 0), ("six minutes late", 360)):
        with cluster(1) as nodes:
            load_city(nodes)
            # Each vehicle is in the middle of a trip.
            start = int(time.time()) - late
            post(nodes, [fix(v, second) for v in range(VEHICLES) for second in range(start - 200, start)])
            feed(nodes, 5, late=late)
            before = nodes.status()["nodes"][0]["stored_bytes"]
            feed(nodes, 60, late=late)
            print(
                f"{name}: the store grows by {(nodes.status()['nodes'][0]['stored_bytes'] - before) >> 10} KiB a minute"
            )


def leave() -> None:
    with cluster(5) as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        nodes.ask("ingest", *sorted(cabs().glob("new_*.txt"))[:180])
        nodes.await_quiet()
        before = nodes.status()["nodes"]
        resident = [nodes.resident_megabytes(node) for node in range(4)]
        for process in nodes.processes:
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        nodes.ask("remove", "n4")
        nodes.await_quiet()
        for old, new, megabytes in zip(before, nodes.status()["nodes"], resident, strict=False):
            share = new["partitions"] / old["partitions"] - 1
            rows, batches = ((new[figure] - old[figure]) / 1e6 for figure in ("repaired_bytes", "shuffled_bytes"))
            counting = [node["cpu_seconds"]["count"] for node in (old, new)]
            print(
                f"{new['name']}: share +{share:.0%}; fetched {rows:.1f} MB of rows and {batches:.1f} MB to count; "
                f"counting took {counting[1] - counting[0]:.1f} CPU-s, and {counting[0]:.1f} at first; "
                f"memory {megabytes} MB, then at most {new['peak_memory_bytes'] >> 20}"
            )


def forget() -> None:
    with cluster(1) as nodes, ThreadPoolExecutor(1) as pool:
        ingest_cabs(nodes)
        stored = nodes.status()["nodes"][0]["stored_bytes"]
        forgetting = pool.submit(nodes.ask, "forget", "abboip")
        waits = []
        while not forgetting.done():
            start = time.time()
            post(nodes, [{"vehicle": "phone", "time": start, "lat": 37.77, "lon": -122.42}])
            waits.append(time.time() - start)
            time.sleep(0.01)
        print(
            f"`forget` on a store of {stored / 1e6:.0f} MB took {forgetting.result().wall:.1f} s; of {len(waits)} writes "
            f"meanwhile the median took {1000 * np.median(waits):.0f} ms, and the slowest {1000 * max(waits):.0f} ms"
        )


def at_rest() -> None:
    with cluster(3) as nodes:
        load_city(nodes)
        ingest_history(nodes, 100_000, int(time.time()) - DAY + np.arange(5))
        nodes.await_quiet()
        before = [nodes.cpu(node) for node in range(3)]
        time.sleep(20)
        shares = [f"{(nodes.cpu(node) - before[node]) / 20:.1%}" for node in range(3)]
        print(f"at rest with 100,000 vehicles, each node takes {', '.join(shares)} of a core")


if __name__ == "__main__":
    main(live_feed, one_more_fix, one_more_trip, late_feed, leave, forget, at_rest)
