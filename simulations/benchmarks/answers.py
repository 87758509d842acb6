"""A digest of what a cluster answers, to compare sizes of cluster, or releases: BINARY names the one to run."""

import hashlib
import json
from functools import cache
from typing import Any

from harness import BINARY, SAN_FRANCISCO, Cluster, cabs, call, cluster, printed

TRIPS = 300


@cache
def some_trips() -> list[Any]:
    lines = printed(BINARY, "match", "--roads", SAN_FRANCISCO, min(cabs().glob("new_*"))).splitlines()
    return [trip for trip in map(json.loads, lines) if len(trip["edges"]) > 4][:TRIPS]


def answers(url: str) -> list[Any]:
    """The checksum and the weights; and from half of each trip, its next edges, its routes and its times."""
    found = [call(f"{url}/v1/counts/checksum"), call(f"{url}/v1/model")["weights"]]
    for trip in some_trips():
        half = trip["edges"][: len(trip["edges"]) // 2]
        query = {"edges": half, "vehicle": trip["vehicle"], "at": trip["start"], "from_start": True, "geometry": False}
        for asked in (query, query | {"to_edge": trip["edges"][-1]}):
            body = json.dumps(asked).encode()
            found.append(call(f"{url}/v1/predict", body)["next"])
            found.append(call(f"{url}/v1/predict/route", body)["routes"])
            found.append(call(f"{url}/v1/predict/destination", body)["destinations"])
        found.append(call(f"{url}/v1/edges/{half[-1]}")["seconds_by_hour"])
    return found


def digest(nodes: Cluster) -> str:
    return hashlib.sha256(json.dumps(answers(nodes.urls[-1])).encode()).hexdigest()[:16]


if __name__ == "__main__":
    with cluster(1) as one:
        one.ask("roads", "load", SAN_FRANCISCO)
        one.ask("ingest", *sorted(cabs().glob("new_*"))[:20])
        print(f"the answers on 20 cabs: {digest(one)}")
