"""A feed from a real Mosquitto, and an export of all the cab fixes that a fresh cluster ingests."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import BINARY, SAN_FRANCISCO, WORK, Cluster, cabs, call, cluster, main, printed, run, wait_until

BROKER = "127.0.77.9"
FED_CABS = 25


@contextmanager
def running(*words: object) -> Iterator[None]:
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(1)
            yield
        finally:
            process.kill()


def messages() -> Iterator[str]:
    for file in sorted(cabs().glob("new_*"))[:FED_CABS]:
        for line in reversed(file.read_text().splitlines()):
            lat, lon, occupied, second = line.split()
            fix = {"lat": float(lat), "lon": float(lon), "occupied": occupied == "1", "time": int(second)}
            yield json.dumps({"vehicle": file.stem, **fix})


def feed() -> None:
    """One fix a message. They wait in the broker, so that the publisher's speed plays no part."""
    lines = list(messages())
    config = WORK / "mosquitto.conf"
    config.write_text(f"listener 1883 {BROKER}\nallow_anonymous true\nmax_queued_messages 0\nmax_inflight_messages 0\n")
    with running("mosquitto", "-c", config), cluster(3) as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        feeder = (BINARY, "feed", f"mqtt://{BROKER}:1883/fixes", "--node", ",".join(nodes.urls))
        with running(*feeder):
            print("subscribed")
        for start in range(0, len(lines), 20_000):
            publish = ["mosquitto_pub", "-h", BROKER, "-t", "fixes", "-q", "1", "-l"]
            subprocess.run(publish, input="\n".join(lines[start : start + 20_000]) + "\n", text=True, check=True)
        began = time.monotonic()
        with running(*feeder):
            wait_until(lambda: nodes.status()["nodes"][0]["fixes"] >= len(lines), pause=0.2)
        print(f"{len(lines)} fixes, {len(lines) / (time.monotonic() - began):.0f} a second")


def results(nodes: Cluster) -> list[object]:
    report = (BINARY, "fleet", "report", "--node", nodes.urls[0], "--by")
    return [call(f"{nodes.urls[0]}/v1/counts/checksum"), printed(*report, "vehicle"), printed(*report, "day")]


def export() -> None:
    exported = WORK / "fixes.csv"
    with cluster(3) as nodes:
        nodes.ask("roads", "load", SAN_FRANCISCO)
        nodes.ask("ingest", cabs())
        nodes.await_quiet()
        resident = [nodes.resident_megabytes(node) for node in range(3)]
        for process in nodes.processes:
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        cost = run(BINARY, "export", "fixes", "--node", nodes.urls[0], out=exported)
        peaks = [report["peak_memory_bytes"] >> 20 for report in nodes.status()["nodes"]]
        print(
            f"exported in {cost.wall:.0f} s by a client of {cost.megabytes:.0f} MB; MB before {resident}, at most {peaks}"
        )
        expected = results(nodes)
    with cluster(1) as fresh:
        fresh.ask("roads", "load", SAN_FRANCISCO)
        fresh.ask("ingest", exported)
        print("the same checksum and reports:", results(fresh) == expected)


if __name__ == "__main__":
    main(feed, export)
