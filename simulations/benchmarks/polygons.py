"""Point-in-polygon joins beside shapely."""

import csv
import gzip
import json
from collections import Counter
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import shapely
from harness import BINARY, DATA, WORK, cpu_of, main, printed, run

SETS = {"nyc-boroughs.geojson.gz": "name", "world-states.geojson.gz": "adm1_code", "sf-neighborhoods.geojson": "name"}
WORLD = "world-states.geojson.gz"


def shapes(text: bytes | str, key: str) -> list[tuple[str, Any]]:
    return [(f["properties"][key], shapely.geometry.shape(f["geometry"])) for f in json.loads(text)["features"]]


def load(name: str) -> list[tuple[str, Any]]:
    raw = (DATA / "zones" / name).read_bytes()
    return shapes(gzip.decompress(raw) if name.endswith(".gz") else raw, SETS[name])


def points(zones: list[tuple[str, Any]], kind: str, count: int) -> Any:
    random, geometries = np.random.default_rng(1), [zone for _, zone in zones]
    box = shapely.total_bounds(geometries).reshape(2, 2)
    if kind == "uniform":
        return random.uniform(box[0], box[1], (count, 2))
    vertices = shapely.get_coordinates(geometries)
    at = random.integers(len(vertices) - 1, size=count)
    if kind == "on borders":
        chosen = (vertices[at] + vertices[at + np.arange(count) % 2]) / 2
    else:
        chosen = vertices[at] + random.normal(0, (box[1, 0] - box[0, 0]) / 10_000, (count, 2))
    return chosen.clip([-180, -90], [180, 90])


def write(xy: Any) -> Path:
    columns = {"n": np.arange(len(xy)), "lon": xy[:, 0].copy(), "lat": xy[:, 1].copy()}
    duckdb.register("columns", columns)
    duckdb.sql(f"copy columns to '{WORK}/points.csv'")
    return WORK / "points.csv"


def peer(zones: list[tuple[str, Any]], xy: Any) -> list[tuple[str, Any]]:
    """Prepared geometries behind a box filter. Sorting by x first keeps that filter from being the cost."""
    order = np.argsort(xy[:, 0])
    x, y, hits = xy[order, 0], xy[order, 1], []
    for name, zone in zones:
        west, south, east, north = zone.bounds
        start, end = np.searchsorted(x, west), np.searchsorted(x, east, "right")
        near = start + np.flatnonzero((y[start:end] >= south) & (y[start:end] <= north))
        hits.append((name, order[near[shapely.intersects_xy(zone, x[near], y[near])]]))
    return hits


def join(name: str, file: Path, *flags: object) -> Any:
    cost = run(
        BINARY,
        "zones",
        "join",
        DATA / "zones" / name,
        file,
        "--id",
        SETS[name],
        "--threads",
        1,
        "--stats",
        *flags,
        out=WORK / "joined.csv",
    )
    return json.loads(cost.stderr.splitlines()[-1]) | {"cpu": cost.cpu, "megabytes": cost.megabytes}


def beside_shapely() -> None:
    for name in SETS:
        zones = load(name)
        shapely.prepare([zone for _, zone in zones])
        for kind in ("uniform", "near borders", "on borders"):
            xy = points(zones, kind, 1_000_000)
            hits, seconds = min((cpu_of(lambda z=zones, p=xy: peer(z, p)) for _ in range(2)), key=lambda r: r[1])  # type: ignore[misc]
            join(name, write(xy))
            with (WORK / "joined.csv").open() as file:
                ours = {(int(row[0]), row[3]) for row in list(csv.reader(file))[1:] if row[3]}
            differences = len(ours ^ {(at, zone) for zone, found in hits for at in found.tolist()})
            stats = sorted(
                (join(name, WORK / "points.csv", "--count") for _ in range(3)), key=lambda s: s["join_seconds"]
            )[1]
            rates = f"shapely {1 / seconds:.2f} M/s, wayahead {1 / stats['join_seconds']:.1f} M/s, {seconds / stats['join_seconds']:.1f} times"
            print(
                f"{name}, {kind}: {rates}; {differences} differences; index {stats['index_seconds']:.2f} s, {stats['megabytes']:.0f} MB"
            )


def methods() -> None:
    file = write(points(load(WORLD), "uniform", 1_000_000))
    for method in ("filter-refine", *(f"decomposed --max-vertices {n}" for n in (400, 100, 25)), "index"):
        stats = join(WORLD, file, "--count", "--method", *method.split())
        print(
            f"{method}: {stats.get('pieces')} pieces, built in {stats['index_seconds']:.2f} s, joined in {stats['join_seconds']:.3f} s"
        )


def pieces() -> None:
    for name, key in SETS.items():
        cut, areas = shapes(printed(BINARY, "zones", "decompose", DATA / "zones" / name), key), Counter[str]()
        for zone, piece in cut:
            areas[zone] += piece.area
        errors = [(abs(areas[zone] / whole.area - 1), whole.is_valid) for zone, whole in load(name)]
        most, invalid = (
            max(shapely.get_num_coordinates(piece) for _, piece in cut),
            sum(not piece.is_valid for _, piece in cut),
        )
        worst = [max((error for error, valid in errors if valid == wanted), default=0) for wanted in (True, False)]
        print(
            f"{name}: {len(cut)} pieces ({invalid} invalid) of at most {most} vertices; area error {worst[0]:.1e}, in self-intersecting zones {worst[1]:.1e}"
        )


def many_points() -> None:
    stats = join(WORLD, write(points(load(WORLD), "uniform", 37_000_000).round(6)), "--count")
    print(f"37 M points: {stats['cpu']:.1f} CPU-seconds, {stats['megabytes']:.0f} MB")


if __name__ == "__main__":
    main(beside_shapely, methods, pieces, many_points)
