"""Synthetic phones that send one fix a request to three nodes, each on a connection of its own.

The argument is the seconds of the steady load. Set BINARY to measure another build.
"""

import selectors
import socket
import sys
import time
from collections import Counter

import numpy as np
from costs import load_city, path
from harness import Cluster, cluster

SECONDS = int(sys.argv[1]) if sys.argv[1:] else 300
RATE = 3000
TICK_PHONES = 2000


class Phones:
    def __init__(self, hosts: list[str], count: int) -> None:
        self.sockets = [socket.create_connection((hosts[phone % len(hosts)], 7400)) for phone in range(count)]
        self.selector = selectors.DefaultSelector()
        for phone, connection in enumerate(self.sockets):
            self.selector.register(connection, selectors.EVENT_READ, phone)
        self.places = [f"lat={lat:.6f}&lon={lon:.6f}" for lat, lon in path()]
        self.sent: dict[int, float] = {}
        self.statuses: Counter[str] = Counter()
        self.waits: list[float] = []

    def send(self, phone: int) -> None:
        """A phone that still waits for its last answer skips its turn."""
        now = time.time()
        if phone in self.sent:
            self.statuses["skipped"] += 1
            return
        self.sent[phone] = now
        place = self.places[(phone * 7919 + int(now)) % len(self.places)]
        query = f"id=p{phone}&{place}&timestamp={now:.3f}&occupied={(phone + int(now)) // 400 % 2}"
        self.sockets[phone].sendall(f"GET /v1/osmand?{query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())

    def receive(self, patience: float) -> None:
        for key, _ in self.selector.select(patience):
            answer = self.sockets[key.data].recv(4096)
            if answer.startswith(b"HTTP"):
                self.statuses[answer[9:12].decode()] += 1
                self.waits.append(time.time() - self.sent.pop(key.data))

    def finish(self) -> str:
        while self.sent:
            self.receive(1)
        for connection in self.sockets:
            connection.close()
        median, p99, longest = 1000 * np.percentile(self.waits, [50, 99, 100])
        return f"{dict(self.statuses)}; median {median:.0f} ms, p99 {p99:.0f} ms, longest {longest:.0f} ms"


def hosts(nodes: Cluster) -> list[str]:
    return [url.removeprefix("http://").removesuffix(":7400") for url in nodes.urls]


def main() -> None:
    with cluster(3) as nodes:
        load_city(nodes)
        phones = Phones(hosts(nodes)[:1], TICK_PHONES)
        for phone in range(TICK_PHONES):
            phones.send(phone)
        print(f"{TICK_PHONES} phones on one tick, at one node: {phones.finish()}")

        phones = Phones(hosts(nodes), RATE)
        before = nodes.cpu()
        start = time.time()
        for number in range(RATE * SECONDS):
            while (wait := start + number / RATE - time.time()) > 0:
                phones.receive(wait)
            phones.send(number % RATE)
            if number % 100 == 0:
                phones.receive(0)
        print(f"{RATE} a second for {time.time() - start:.0f} s: {phones.finish()}")
        print(
            f"{1000 * (nodes.cpu() - before) / phones.statuses['200']:.3f} ms of cluster CPU for each that was stored"
        )
        for node in nodes.status()["nodes"]:
            print(node["name"], node["fixes"], "fixes,", node["peak_memory_bytes"] >> 20, "MB,", node["cpu_seconds"])


if __name__ == "__main__":
    main()
