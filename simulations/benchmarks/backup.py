"""A backup of all the cabs from three nodes, restored into two."""

from answers import digest
from harness import BINARY, DATA, SAN_FRANCISCO, WORK, Cluster, Cost, cabs, cluster, main, printed

FILE = WORK / "cabs.backup"
GROUPINGS = ("total", "vehicle", "weekday-hour", "zone --zones sf")


def contents(nodes: Cluster) -> list[str]:
    """The digest of the counts, weights, routes and times, and some reports."""
    report = (BINARY, "fleet", "report", "--node", nodes.urls[0], "--by")
    return [digest(nodes), *(printed(*report, *by.split()) for by in GROUPINGS)]


def print_cost(job: str, cost: Cost) -> None:
    print(f"{job}: {cost.wall:.0f} s, and the command holds {cost.megabytes:.0f} MB", flush=True)


def round_trip() -> None:
    FILE.unlink(missing_ok=True)
    with cluster(3) as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        nodes.ask("zones", "load", "sf", DATA / "zones/sf-neighborhoods.geojson")
        nodes.ask("ingest", cabs())
        before = contents(nodes)
        print_cost("backup", nodes.ask("backup", FILE))
    print(f"the file has {FILE.stat().st_size >> 20} MB")
    with cluster(2) as nodes:
        for job in ("restore", "the same restore again"):
            print_cost(job, nodes.ask("restore", FILE))
            print("counts, weights, routes, times and reports are equal:", contents(nodes) == before)


if __name__ == "__main__":
    main(round_trip)
