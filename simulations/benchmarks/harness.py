"""What the benchmarks share: where things are, CPU clocks, and node processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("BINARY", ROOT / "target/release/wayahead"))
SIMULATE = BINARY.with_name("simulate")
DATA = Path(os.environ.get("REAL_DATA", ROOT.parent / "shared/data")).resolve()
WORK = ROOT / "target/benchmarks"
SAN_FRANCISCO = DATA / "roads/san-francisco.osm.pbf"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
WORK.mkdir(parents=True, exist_ok=True)


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float
    stderr: str


def run(*words: object, out: Path = Path(os.devnull)) -> Cost:
    """Runs a program that must succeed. GNU time measures it, since a child of this process inherits its memory peak."""
    with out.open("wb") as stdout:
        command = ["time", "-f", "%U %S %e %M", *map(str, words)]
        done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command} failed: {done.stderr}")
    stderr, _, figures = done.stderr.rstrip().rpartition("\n")
    user, system, wall, kilobytes = map(float, figures.split())
    return Cost(user + system, wall, kilobytes / 1024, stderr)


def printed(*words: object) -> str:
    run(*words, out=WORK / "stdout")
    return (WORK / "stdout").read_text()


def cpu_of(work: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def cpu_seconds(pid: int) -> float:
    """So far, from the process's own clock."""
    return time.clock_gettime(~pid << 3 | 2)


def cabs() -> Path:
    run(DATA / "unpack", WORK)
    return WORK / "cabspotting"


def fetch(url: str, body: bytes | None = None) -> bytes:
    with DIRECT.open(url, body, timeout=120) as response:
        return bytes(response.read())


def call(url: str, body: bytes | None = None) -> Any:
    return json.loads(fetch(url, body))


def wait_until(done: Callable[[], object], pause: float = 0.02) -> None:
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        try:
            if done():
                return
        except OSError:
            pass
        time.sleep(pause)
    sys.exit("timed out")


class Cluster:
    def __init__(self, folder: str, size: int, flags: str) -> None:
        self.folder, self.flags = folder, f"{flags} --expect-nodes {size}"
        self.urls: list[str] = []
        self.processes: list[subprocess.Popen[bytes]] = []
        for _ in range(size):
            self.add()

    def add(self) -> None:
        self.processes.append(self.start(len(self.urls)))
        self.urls.append(f"http://127.0.77.{len(self.processes)}:7400")

    def start(self, node: int) -> subprocess.Popen[bytes]:
        host, join = f"127.0.77.{node + 1}", "--join 127.0.77.1:7401" if node else ""
        words = f"node --with-parent --name n{node} --data-dir n{node} --http {host}:7400 --listen {host}:7401"
        command = [str(BINARY), *f"{words} {join} {self.flags}".split()]
        return subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def kill(self, node: int) -> None:
        self.processes[node].kill()
        self.processes[node].wait()

    def ask(self, *words: object) -> Cost:
        return run(BINARY, *words, "--node", self.urls[0])

    def status(self) -> Any:
        return call(f"{self.urls[0]}/v1/status")

    def cpu(self, node: int | None = None) -> float:
        """The CPU-seconds of one node so far, or of all that run."""
        chosen = self.processes if node is None else [self.processes[node]]
        return sum(cpu_seconds(process.pid) for process in chosen if process.poll() is None)

    def await_quiet(self) -> None:
        """Until nothing is pending, and the nodes' CPU use has stopped falling."""
        wait_until(lambda: self.status()["settled"], pause=0.5)
        last = float("inf")
        while True:
            before = self.cpu()
            time.sleep(2)
            used = self.cpu() - before
            if used > 0.8 * last and used < 1:
                return
            last = used

    def resident_megabytes(self, node: int) -> int:
        return int(Path(f"/proc/{self.processes[node].pid}/statm").read_text().split()[1]) * 4096 >> 20


@contextmanager
def cluster(size: int, flags: str = "") -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        nodes = Cluster(folder, size, flags)
        try:
            wait_until(lambda: nodes.status()["settled"], pause=size / 100)
            yield nodes
        finally:
            for node in range(len(nodes.processes)):
                nodes.kill(node)


def main(*parts: Callable[[], None]) -> None:
    """Runs the parts that the command line names, or all."""
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"-- {part.__name__}", flush=True)
            part()
