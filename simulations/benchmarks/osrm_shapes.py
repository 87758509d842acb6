"""Compares the shapes and the errors of the OSRM services with those of the real server."""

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
SERVICES = ("match", "route", "table", "nearest")
OF_ANY_SERVICE = [
    TRACE,
    f"{TRACE}?skip_waypoints=true&generate_hints=false",
    f"{TRACE}?radiuses=20;20",
    f"{TRACE}?bearings=45,90;;",
    "polyline(ivqeFx_djVeKsNoKsN)",
    "polyline(ivqeFx_djV?sNoKsN)?generate_hints=true",
    "-122.41405,37.77925",
    "1,1;1.001,1?radiuses=10;10",
    "500,1;1,1",
    "nonsense",
    f"{TRACE}?colour=red",
]
OF_ROUTES = [
    "steps=true&geometries=polyline6&overview=false&annotations=nodes",
    "geometries=geojson&overview=full&annotations=true",
    "alternatives=2&continue_straight=false&overview=by_legs",
    "waypoints=0;2&steps=true",
    "waypoints=1;2",
    "waypoints=0;9",
    "geometries=svg",
]
OF_MATCHES = ["timestamps=1;40;80&radiuses=20;20;20&tidy=true&gaps=ignore", "timestamps=3;2;1", "timestamps=1;2"]
OF_TABLES = [
    "sources=0&destinations=1;2&annotations=duration,distance",
    "sources=9",
    "fallback_speed=5",
    "scale_factor=0",
]
REQUESTS = [
    *(f"{service}/v1/driving/{request}" for service in SERVICES for request in OF_ANY_SERVICE),
    *(f"{service}/v1/driving/{TRACE}?{options}" for service in SERVICES[:2] for options in OF_ROUTES),
    *(f"match/v1/driving/{TRACE}?{options}" for options in OF_MATCHES),
    *(f"table/v1/driving/{TRACE}?{options}" for options in OF_TABLES),
    "nearest/v1/driving/-122.41405,37.77925?number=3",
]
# The status and the code that are due where they are not OSRM's. These are released, and the manual lists them.
OUR_OWN = {
    "table/v1/driving/500,1;1,1": (400, "InvalidValue"),
    "nearest/v1/driving/500,1;1,1": (400, "InvalidValue"),
    f"match/v1/driving/{TRACE}?alternatives=2&continue_straight=false&overview=by_legs": (200, "Ok"),
}


def shape(value: Any, path: str = "") -> set[str]:
    """Every field, with its kind."""
    if isinstance(value, dict):
        return {part for name, inner in value.items() for part in shape(inner, f"{path}.{name}")}
    if isinstance(value, list):
        return {part for inner in value for part in shape(inner, f"{path}[]")}
    return {f"{path}: {type(value).__name__.replace('int', 'float')}"}


def answer(server: str, request: str) -> tuple[int, Any]:
    try:
        return 200, call(f"{server}/{request}")
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def main() -> None:
    routed = [str(Path(osrm.__file__).parent / "bin/osrm-routed"), "-a", "mld", "-i", "127.0.77.9", "-p", "7400"]
    with cluster(1) as nodes, subprocess.Popen([*routed, osrm_graph(SAN_FRANCISCO)], stdout=subprocess.DEVNULL) as real:
        try:
            nodes.ask("roads", "load", SAN_FRANCISCO)
            wait_until(lambda: answer("http://127.0.77.9:7400", REQUESTS[0]))
            pairs = [(answer("http://127.0.77.9:7400", r), answer(nodes.urls[0], r)) for r in REQUESTS]
        finally:
            real.kill()
    wrong = []
    for request, ((status, theirs), (our_status, ours)) in zip(REQUESTS, pairs, strict=True):
        print(
            request.replace(TRACE, "…"),
            status,
            theirs["code"],
            ours["code"],
            "lacks:",
            sorted(shape(theirs) - shape(ours)),
        )
        due = OUR_OWN.get(request, (status, theirs["code"]))
        if (our_status, ours["code"]) != due:
            wrong.append(request)
    if wrong:
        sys.exit(f"these have another status or code than is due: {wrong}")


if __name__ == "__main__":
    main()
