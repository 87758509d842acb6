"""Whether three nodes give the answers that `evaluate` scores, on the fares of the first 200 cabs."""

import json
import math
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from statistics import mean
from typing import Any

from harness import SAN_FRANCISCO, call, cluster, printed
from routing import SPLIT, evaluate, first_cabs

# As in `evaluate`.
SAMPLE = 4000
STEP_STRIDE = 5
# Nodes round their times, and `evaluate` does not.
SECONDS_APART = 0.05
SHARES_APART = 1e-9


@dataclass
class Fare:
    vehicle: str
    start_milliseconds: int
    edges: list[str]
    edge_seconds: list[float]

    @property
    def half(self) -> int:
        return (len(self.edges) - 1) // 2

    def query(self, at: int, **more: object) -> dict[str, object]:
        """Of the cab at the end of the edge at this place."""
        time = self.start_milliseconds + round(1000 * sum(self.edge_seconds[: at + 1]))
        history = {"edges": self.edges[: at + 1], "vehicle": self.vehicle, "from_start": True, "at": time}
        return history | {"geometry": False} | more

    def seconds_left(self, at: int) -> float:
        return sum(self.edge_seconds[at + 1 :])


def sampled_fares() -> list[Fare]:
    lines = (SPLIT / "test.jsonl").read_text().splitlines()
    fares = []
    for trip in map(json.loads, lines[:: math.ceil(len(lines) / SAMPLE)]):
        start = round(1000 * datetime.fromisoformat(trip["start"]).timestamp())
        fares.append(Fare(trip["vehicle"], start, trip["edges"], trip["edge_seconds"]))
    return fares


def ask(url: str, query: object) -> Any:
    return call(url, json.dumps(query).encode())


def f1(predicted: list[str], true: list[str]) -> float:
    shared = (Counter(predicted) & Counter(true)).total()
    return 2 * shared / (len(predicted) + len(true))


@cache
def line_of(url: str, edge: str) -> Any:
    return call(f"{url}/v1/edges/{edge}")["geometry"]["coordinates"]


def forks_right(url: str, fares: list[Fare]) -> Iterator[bool]:
    """With the destination known."""
    for number, fare in enumerate(fares):
        steps = range(number % STEP_STRIDE, len(fare.edges) - 1, STEP_STRIDE)
        queries = [fare.query(at, to_edge=fare.edges[-1], top=20) for at in steps]
        answers = ask(f"{url}/v1/predict/batch", {"queries": queries})["results"]
        for at, answer in zip(steps, answers, strict=True):
            ways = [way["edge"] for way in answer["next"]]
            back = line_of(url, fare.edges[at])[::-1]
            if sum(line_of(url, way) != back for way in ways) > 1:
                yield ways[0] == fare.edges[at + 1]


def agrees(name: str, of_nodes: float, of_evaluate: Any, most_apart: float = SHARES_APART) -> bool:
    print(f"{name}: {of_nodes:.9f} by the nodes, {of_evaluate['value']:.9f} by evaluate", flush=True)
    return bool(abs(of_nodes - of_evaluate["value"]) <= most_apart)


def compare_unbound(url: str, fares: list[Fare], scores: Any) -> Iterator[bool]:
    overlaps, hits, errors = [], [], []
    for fare in fares:
        routes = ask(f"{url}/v1/predict/route", fare.query(fare.half, steps=1000))["routes"]
        overlaps.append(f1(routes[0]["edges"] if routes else [], fare.edges[fare.half + 1 :]))
        ends = ask(f"{url}/v1/predict/destination", fare.query(fare.half))
        hits.append(any(place["edge"] == fare.edges[-1] for place in ends["destinations"][:1]))
        if (seconds := ends.get("best_guess", {}).get("seconds")) is not None:
            errors.append(abs(seconds - fare.seconds_left(fare.half)))
    blend = next(method for method in scores["methods"] if method["method"] == "blend-with-time")
    yield agrees("route F1 from half a trip", mean(overlaps), blend["route"]["f1"])
    yield agrees("ends on the first place's edge", mean(hits), scores["ends"]["destination_edge_top1"])
    yield agrees("error of the best guess's time", mean(errors), scores["ends"]["arrival_seconds"], SECONDS_APART)


def compare_bound(url: str, fares: list[Fare], scores: Any) -> Iterator[bool]:
    overlaps, errors = [], []
    for fare in fares:
        route = ask(f"{url}/v1/predict/route", fare.query(0, to_edge=fare.edges[-1]))["routes"][0]
        overlaps.append(f1(route["edges"], fare.edges[1:]))
        errors.append(abs(route["seconds"] - fare.seconds_left(0)))
    yield agrees("route F1, destination known", mean(overlaps), scores["likeliest"]["whole"]["f1"])
    yield agrees("error of a fare's time", mean(errors), scores["time_seconds"], SECONDS_APART)
    yield agrees("top-1 at forks, destination known", mean(forks_right(url, fares)), scores["top1_forks"])


def main() -> None:
    scores = json.loads(printed(*evaluate(*first_cabs(), "--export", SPLIT, "--json")))
    fares = sampled_fares()
    with cluster(3, "--replicas 1") as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        nodes.ask("ingest", SPLIT / "training.jsonl")
        has_same_weights = call(f"{nodes.urls[0]}/v1/model")["weights"] == scores["weights"]
        print(f"the same weights: {has_same_weights}")
        unbound = list(compare_unbound(nodes.urls[1], fares, scores))
        bound = list(compare_bound(nodes.urls[2], fares, scores["destination_known"]))
    if not all([has_same_weights, *unbound, *bound]):
        sys.exit("the nodes and evaluate differ")


if __name__ == "__main__":
    main()
