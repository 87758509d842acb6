"""Compares the shapes and the errors of /match/v1 with those of the real server."""

import json
import subprocess
import sys
import urllib.error
from pathlib import Path
from typing import Any

import osrm
from harness import SAN_FRANCISCO, call, cluster, wait_until
from matching import osrm_graph

TRACE = "-122.41405,37.77925;-122.41155,37.7812;-122.40905,37.7832"
REQUESTS = [
    TRACE,
    f"{TRACE}?timestamps=1;40;80&radiuses=20;20;20&geometries=geojson&overview=full&annotations=true&tidy=true",
    f"{TRACE}?steps=true&geometries=polyline6&overview=false&annotations=nodes&gaps=ignore",
    "polyline(ivqeFx_djVeKsNoKsN)",
    "-122.41405,37.77925",
    "1,1;1.001,1",
    "500,1;1,1",
    "nonsense",
    f"{TRACE}?timestamps=3;2;1",
    f"{TRACE}?timestamps=1;2",
    f"{TRACE}?geometries=svg",
    f"{TRACE}?colour=red",
]


def shape(value: Any, path: str = "") -> set[str]:
    """Every field, with its kind."""
    if isinstance(value, dict):
        return {part for name, inner in value.items() for part in shape(inner, f"{path}.{name}")}
    if isinstance(value, list):
        return {part for inner in value for part in shape(inner, f"{path}[]")}
    return {f"{path}: {type(value).__name__.replace('int', 'float')}"}


def answer(server: str, request: str) -> tuple[int, Any]:
    try:
        return 200, call(f"{server}/match/v1/driving/{request}")
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def main() -> None:
    routed = [str(Path(osrm.__file__).parent / "bin/osrm-routed"), "-a", "mld", "-i", "127.0.77.9", "-p", "7400"]
    with cluster(1) as nodes, subprocess.Popen([*routed, osrm_graph(SAN_FRANCISCO)], stdout=subprocess.DEVNULL) as real:
        try:
            nodes.ask("roads", "load", SAN_FRANCISCO)
            wait_until(lambda: answer("http://127.0.77.9:7400", TRACE))
            pairs = [(answer("http://127.0.77.9:7400", r), answer(nodes.urls[0], r)) for r in REQUESTS]
        finally:
            real.kill()
    for request, ((status, theirs), (_, ours)) in zip(REQUESTS, pairs, strict=True):
        print(
            request.replace(TRACE, "…"),
            status,
            theirs["code"],
            ours["code"],
            "lacks:",
            sorted(shape(theirs) - shape(ours)),
        )
    sys.exit(any((theirs[0], theirs[1]["code"]) != (ours[0], ours[1]["code"]) for theirs, ours in pairs))


if __name__ == "__main__":
    main()
