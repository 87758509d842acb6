"""Fleet history and counting beside DuckDB, which also checks every figure."""

import json

import duckdb
from harness import BINARY, SAN_FRANCISCO, SIMULATE, WORK, cabs, cpu_of, main, printed, run

ZONE = "America/Los_Angeles"
STEPS = """
create table steps as
with fixes as (
    select regexp_extract(filename, 'new_(.*).txt', 1) as vehicle, lat, lon, occupied, t
    from read_csv('{cabs}/new_*.txt', delim = ' ', filename = true,
        columns = {{'lat': 'double', 'lon': 'double', 'occupied': 'int', 't': 'bigint'}})
), pairs as (
    select *, lag(occupied) over w as was, t - lag(t) over w as seconds,
        2 * 6371008.8 * asin(sqrt(sin(radians(lat - lag(lat) over w) / 2) ** 2
            + cos(radians(lat)) * cos(radians(lag(lat) over w)) * sin(radians(lon - lag(lon) over w) / 2) ** 2)) as metres
    from fixes window w as (partition by vehicle order by t, lat, lon, occupied)
)
select vehicle, t, (was = 0 and occupied = 1)::int as pickup, (was = 1 and occupied = 0)::int as dropoff, was,
    if(seconds <= 600, seconds, 0) as counted, if(seconds <= 600 and metres <= 55 * seconds, metres, 0) as metres
from pairs
"""
SUMS = "count(*), sum(pickup), sum(dropoff), sum(metres) / 1000, sum(counted * was) / sum(counted)"
GROUPS = {
    "total": ["'total'"],
    "hour": ["hour(here)"],
    "weekday": ["dayname(here)"],
    "weekday-hour": ["dayname(here)", "hour(here)"],
    "day": ["here::date::text"],
    "vehicle": ["vehicle"],
}
FARES = """
create table fares as
select vehicle, t as start, ended, t - before as idle from (
    select *, lead(t) over w as ended, lag(t) over w as before
    from steps where pickup = 1 or dropoff = 1 window w as (partition by vehicle order by t)
) where pickup = 1 and ended is not null
"""
SHIFTS = """
select vehicle, min(start), max(ended), count(*) from (
    select *, sum(if(idle > 10800, 1, 0)) over (partition by vehicle order by start) as shift from fares
) group by vehicle, shift
"""


def fleet() -> None:
    """Fractions may differ by 1e-5, since wayahead rounds each step to a millimetre."""
    folder, database = cabs(), duckdb.connect()
    _, seconds = cpu_of(
        lambda: database.sql(
            f"with steps as ({STEPS.format(cabs=folder).split('as', 1)[1]}) select {SUMS} from steps"
        ).fetchall()
    )
    ours = sorted(run(BINARY, "fleet", "report", folder).cpu for _ in range(3))[1]
    print(f"totals from text: DuckDB {seconds:.1f} CPU-seconds, wayahead {ours:.1f}, or {ours / seconds:.2f} of that")
    database.sql(STEPS.format(cabs=folder))
    database.sql(f"create table local as select *, timezone('{ZONE}', to_timestamp(t)) as here from steps; {FARES}")
    for by, keys in GROUPS.items():
        theirs = database.sql(
            f"select {', '.join(keys)}, {SUMS}, count(distinct here::date) from local group by all"
        ).fetchall()
        rows = json.loads(
            printed(BINARY, "fleet", "report", folder, "--by", by, "--timezone", ZONE, "--format", "json")
        )
        found = sorted([*list(row.values())[: len(keys) + 5], row["days"]] for row in rows)
        cells = (pair for both in zip(found, sorted(theirs), strict=True) for pair in zip(*both, strict=True))
        print(
            f"by {by}: {len(found)} rows, equal:",
            all(a == b or abs(a - b) <= 1e-5 * max(1, b) * isinstance(b, float) for a, b in cells),
        )
    for listing, last, query in (("fares", "idle_before", "from fares"), ("shifts", "fares", SHIFTS)):
        run(BINARY, "fleet", listing, folder, out=WORK / "listing.csv")
        listed = database.sql(
            f"""select vehicle, epoch(start)::bigint, epoch("end")::bigint, {last} from '{WORK}/listing.csv'"""
        ).fetchall()
        print(f"{listing}: {len(listed)} rows, equal:", set(listed) == set(database.sql(query).fetchall()))


def counting() -> None:
    """Orders 1 to 8 on one thread. wayahead also counts by vehicle and by origin, and keeps destinations and times."""
    files, trips, database = (
        sorted(cabs().glob("new_*"))[:20],
        WORK / "trips.jsonl",
        duckdb.connect(config={"threads": 1}),
    )
    run(BINARY, "match", "--roads", SAN_FRANCISCO, *files, out=trips)
    database.sql(f"""
        create table edges as select trip, place, dense_rank() over (order by id)::int as edge from (
            select trip, unnest(edges) as id, generate_subscripts(edges, 1) as place
            from (select row_number() over () as trip, edges from read_json('{trips}')))""")
    lags = ", ".join(f"lag(edge, {n}) over w as c{n}" for n in range(1, 9))
    windows = f"create table windows as select edge, {lags} from edges window w as (partition by trip order by place);"
    groups = (
        f"create table order{k} as select edge, {', '.join(f'c{n}' for n in range(1, k + 1))}, count(*) from windows where c{k} is not null group by all;"
        for k in range(1, 9)
    )
    _, seconds = cpu_of(lambda: database.sql(windows + "".join(groups)))
    ours = json.loads(printed(SIMULATE, "model", SAN_FRANCISCO, trips))
    print(
        f"DuckDB {ours['edges'] / seconds / 1e6:.2f} M edges a second; wayahead {seconds / ours['counting_seconds']:.1f} times that"
    )


def whole_model() -> None:
    run(BINARY, "match", "--roads", SAN_FRANCISCO, cabs(), out=WORK / "trips.jsonl")
    print(printed(SIMULATE, "model", SAN_FRANCISCO, WORK / "trips.jsonl"))


if __name__ == "__main__":
    main(fleet, counting, whole_model)
