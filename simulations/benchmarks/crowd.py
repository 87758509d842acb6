"""Many real nodes on this machine: balance, messages and time to converge. The argument is how many."""

import re
import sys
import time
from collections.abc import Callable
from statistics import mean

from harness import SAN_FRANCISCO, cabs, call, cluster, fetch, wait_until

NODES = int(sys.argv[1]) if sys.argv[1:] else 32


def messages(urls: list[str]) -> int:
    pages = (fetch(f"{url}/metrics").decode() for url in urls)
    return sum(int(re.findall(r"^wayahead_peer_messages_total (\d+)", page, re.MULTILINE)[0]) for page in pages)


def main() -> None:
    files, start = sorted(cabs().glob("new_*"))[:100], time.monotonic()
    with cluster(NODES, "--replicas 3 --threads 1") as nodes:
        print(f"forming: {time.monotonic() - start:.1f} s, {messages(nodes.urls) / NODES:.0f} messages a node")

        def phase(name: str, work: Callable[[], object]) -> None:
            before, start = messages(nodes.urls), time.monotonic()
            work()
            seconds, sent = time.monotonic() - start, messages(nodes.urls) - before
            print(f"{name}: {seconds:.1f} s, {sent / len(nodes.urls):.0f} messages a node")

        def join() -> None:
            nodes.add()
            wait_until(lambda: (status := nodes.status())["settled"] and len(status["nodes"]) > NODES, pause=1)

        nodes.ask("roads", "load", SAN_FRANCISCO)
        phase("an ingest", lambda: nodes.ask("ingest", *files))
        for figure in ("partitions", "fixes", "entries"):
            values = [node[figure] for node in nodes.status()["nodes"]]
            print(f"{figure}: from {min(values) / mean(values):.2f} to {max(values) / mean(values):.2f} of the mean")
        before = call(f"{nodes.urls[0]}/v1/counts/checksum")
        phase("a join", join)
        print("the same counts after it:", before == call(f"{nodes.urls[-1]}/v1/counts/checksum"))
        phase("at rest", lambda: time.sleep(20))


if __name__ == "__main__":
    main()
