"""Map matching beside OSRM and Valhalla."""

import csv
import json
import math
import re
import sys
from datetime import datetime
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import osmium
import osrm
import valhalla
from harness import BINARY, DATA, SAN_FRANCISCO, SIMULATE, WORK, cabs, cpu_of, main, printed, run

Fix = tuple[int, float, float]
TRACKS = sorted((DATA / "ground-truth").iterdir())
CABS = 20


def osrm_graph(roads: Path) -> str:
    base, profile = WORK / f"osrm-{roads.name}", Path(osrm.__file__).parent / "share/profiles/car.lua"
    graph = str(base).removesuffix(".osm.pbf") + ".osrm"
    if not Path(f"{graph}.mldgr").exists():
        base.write_bytes(roads.read_bytes())
        run(sys.executable, "-m", "osrm", "extract", "-p", profile, base)
        for step in ("partition", "customize"):
            run(sys.executable, "-m", "osrm", step, graph)
    return graph


def fares(files: list[Path]) -> list[list[Fix]]:
    """Unbroken occupied stretches, as time, longitude and latitude."""
    found = []
    for file in files:
        rows = sorted((int(t), float(x), float(y), o) for y, x, o, t in map(str.split, file.read_text().splitlines()))
        found += [[row[:3] for row in same] for occupied, same in groupby(rows, lambda row: row[3]) if occupied == "1"]
    return [fare for fare in found if len(fare) > 1]


def write_traces(path: Path, traces: list[list[Fix]]) -> Path:
    rows = (f"{number},{t},{x},{y}\n" for number, trace in enumerate(traces) for t, x, y in trace)
    path.write_text("vehicle,time,lon,lat\n" + "".join(rows))
    return path


def cab_fares() -> None:
    """Both get the same fares. OSRM's time is that of its Match calls alone; ours is the whole process."""
    traces = fares(sorted(cabs().glob("new_*"))[:CABS])
    engine = osrm.OSRM(storage_config=osrm_graph(SAN_FRANCISCO), algorithm="MLD", use_shared_memory=False)
    fixes, matched, seconds = sum(map(len, traces)), 0, 0.0
    for trace in traces:
        asked = osrm.MatchParameters(
            coordinates=[fix[1:] for fix in trace],
            timestamps=[fix[0] for fix in trace],
            radiuses=[10.0] * len(trace),
            annotations=["nodes"],
            overview="false",
            generate_hints=False,
        )

        def attempt(asked: Any = asked) -> Any:
            try:
                return engine.Match(asked)["tracepoints"]
            except RuntimeError:
                return []

        points, cost = cpu_of(attempt)
        matched, seconds = matched + sum(p is not None and p["distance"] <= 50 for p in points), seconds + cost
    file = write_traces(WORK / "fares.csv", traces)
    costs = [run(BINARY, "match", "--no-split", "--threads", 1, "--roads", SAN_FRANCISCO, file) for _ in range(3)]
    ours = sorted(costs, key=lambda cost: cost.cpu)[1]
    print(f"{fixes} fixes; OSRM {fixes / seconds:.0f} a second, {100 * matched / fixes:.1f}% matched")
    print(f"wayahead {fixes / ours.cpu:.0f} a second, {seconds / ours.cpu:.1f} times; {ours.stderr.splitlines()[-1]}")


def track(folder: Path) -> list[Fix]:
    def seconds(text: str) -> int:
        return int(text) if text.isdigit() else int(datetime.fromisoformat(text).timestamp())

    with (folder / "track.csv").open() as file:
        return [(seconds(row["time"]), float(row["lon"]), float(row["lat"])) for row in csv.DictReader(file)]


def dense() -> None:
    """Every fifth track, with loading left out on both sides."""
    seconds, tracks = 0.0, TRACKS[::5]
    for folder in tracks:
        tiles = WORK / f"valhalla-{folder.name}"
        tiles.mkdir(exist_ok=True)
        config = valhalla.get_config(tile_extract="", tile_dir=tiles, verbose=False)
        config["service_limits"]["trace"].update(max_shape=10**6, max_distance=10**7)
        (WORK / "valhalla.json").write_text(json.dumps(config))
        if not any(tiles.iterdir()):
            builder = Path(valhalla.__file__).parent / "bin/valhalla_build_tiles"
            run(builder, "-c", WORK / "valhalla.json", folder / "roads.osm.pbf")
        shape = [{"time": t, "lon": x, "lat": y} for t, x, y in track(folder)]
        wanted = {"attributes": ["edge.way_id"], "action": "include"}
        asked = json.dumps({"shape": shape, "costing": "auto", "shape_match": "map_snap", "filters": wanted})
        actor = valhalla.Actor(config)
        # The first call loads the tiles.
        seconds += min(cpu_of(lambda a=actor, q=asked: a.trace_attributes(q))[1] for _ in range(2))  # type: ignore[misc]
    ours = json.loads(printed(SIMULATE, "matching", *tracks))
    rates = f"Valhalla {ours['fixes'] / seconds:.0f} a second; wayahead {ours['fixes'] / ours['seconds']:.0f}"
    print(f"{ours['fixes']} fixes; {rates}, {seconds / ours['seconds']:.1f} times")


def true_segments(folder: Path) -> set[tuple[int, ...]]:
    rows = (folder / "truth.csv").read_text().splitlines()[1:]
    return {tuple(map(int, row.split(","))) for row in rows}


def accuracy() -> None:
    """Length missed plus length added, over true length. The constants were chosen on the tracks divisible by four."""
    steps, halves = (1, 10, 30, 60), ("tuning", "held out")
    wrong, total = dict.fromkeys(((h, s) for h in halves for s in steps), 0.0), dict.fromkeys(halves, 0.0)
    for folder in TRACKS:
        fixes, roads, half = track(folder), folder / "roads.osm.pbf", halves[int(folder.name) % 4 // 2]
        truth = true_segments(folder)
        file = write_traces(WORK / "thinned.csv", [sorted({*fixes[::step], fixes[-1]}) for step in steps])
        found: dict[int, set[tuple[int, ...]]] = {step: set() for step in steps}
        for piece in map(json.loads, printed(BINARY, "match", "--no-split", "--roads", roads, file).splitlines()):
            found[steps[int(piece["vehicle"])]].update(pairwise(piece["nodes"]))
        ids = osmium.filter.IdFilter({node for pair in truth.union(*found.values()) for node in pair})
        nodes: Any = osmium.FileProcessor(str(roads), osmium.osm.NODE).with_filter(ids)
        flat = {node.id: (node.lon, node.lat) for node in nodes}
        scale = math.cos(math.radians(fixes[0][2]))
        length = {
            pair: math.hypot((flat[pair[0]][0] - flat[pair[1]][0]) * scale, flat[pair[0]][1] - flat[pair[1]][1])
            for pair in truth.union(*found.values())
        }
        total[half] += sum(length[pair] for pair in truth)
        for step in steps:
            wrong[half, step] += sum(length[pair] for pair in truth ^ found[step])
    for group in (halves, halves[:1], halves[1:]):
        shares = (sum(wrong[half, step] for half in group) / sum(total[half] for half in group) for step in steps)
        print(" and ".join(group), *(f"{step} s: {share:.2%}" for step, share in zip(steps, shares, strict=True)))


def confidence() -> None:
    """The tracks are cut into stretches of six fixes, 30 s apart. A piece is wrong if a quarter of its segments are."""
    right: list[float] = []
    wrong: list[float] = []
    for folder in TRACKS:
        fixes = track(folder)[::30]
        truth = true_segments(folder)
        file = write_traces(WORK / "stretches.csv", [fixes[at : at + 6] for at in range(0, len(fixes) - 5, 6)])
        lines = printed(BINARY, "match", "--no-split", "--roads", folder / "roads.osm.pbf", file).splitlines()
        for piece in map(json.loads, lines):
            segments = list(pairwise(piece["nodes"]))
            is_wrong = sum(segment not in truth for segment in segments) >= len(segments) / 4
            (wrong if is_wrong else right).append(piece["confidence"])
    ranked_lower = sum((bad < good) + (bad == good) / 2 for bad in wrong for good in right)
    print(f"{len(wrong)} wrong pieces and {len(right)} right ones")
    print(f"a wrong one has the lower confidence in {ranked_lower / len(wrong) / len(right):.0%} of pairs")


def scaling() -> None:
    files = sorted(cabs().glob("new_*"))[:60]
    match = (BINARY, "match", "--roads", SAN_FRANCISCO)
    one, two = (run(*match, "--threads", n, *files, out=WORK / f"threads-{n}") for n in (1, 2))
    same = (WORK / "threads-1").read_bytes() == (WORK / "threads-2").read_bytes()
    print(f"two threads: {one.wall / two.wall:.2f} times one; same output: {same}")
    costs = {}
    for shape in (
        "--taxis 20 --drives 200",
        "--taxis 200 --drives 200",
        "--taxis 1 --drives 4000",
        "--taxis 1 --drives 40000",
    ):
        run(BINARY, "city", WORK / "city", "--commuters", 0, *shape.split())
        whole = ["--no-split"] * shape.startswith("--taxis 1 ")
        costs[shape] = run(
            BINARY, "match", "--threads", 1, *whole, "--roads", WORK / "city/roads.osm", WORK / "city/traces.csv"
        ).cpu
    few, many, short, long = costs.values()
    print(f"ten times the fixes: {many / few:.1f} times the time; one trace ten times as long: {long / short:.1f}")


def large_map() -> None:
    run(BINARY, "city", WORK / "large", "--side", 1300, "--taxis", 4, "--commuters", 0, "--drives", 4)
    cost = run(BINARY, "match", "--roads", WORK / "large/roads.osm", WORK / "large/traces.csv")
    ways = re.findall(r"<way.*", (WORK / "large/roads.osm").read_text())
    edges = sum((way.count("<nd") - 1) * (2 if 'v="no"' in way else 1) for way in ways)
    print(f"{edges} edges: {cost.wall:.0f} s, {cost.megabytes:.0f} MB; {cost.stderr.splitlines()[-1]}")


if __name__ == "__main__":
    main(accuracy, confidence, cab_fares, dense, scaling, large_map)
