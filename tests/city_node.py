"""A real node that has learned a small synthetic city, for the tests in Python."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BINARY = os.environ.get("BINARY", ROOT / "target/release/wayahead")


class CityNode(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        log = self.enterContext((self.folder / "log").open("w"))
        words = "node --with-parent --data-dir data --http 127.0.0.1:0 --listen 127.0.0.1:0".split()
        self.node = self.enterContext(
            subprocess.Popen([BINARY, *words], cwd=self.folder, stdin=subprocess.PIPE, stderr=log)
        )
        while not (self.folder / "data/node.json").exists():
            self.assertIsNone(self.node.poll())
            time.sleep(0.02)
        self.url = "http://" + json.loads((self.folder / "data/node.json").read_text())["http"]
        for words in (
            "city . --side 10 --drives 4",
            "roads load roads.osm",
            "zones load 0 districts.geojson",
            "ingest traces.csv",
        ):
            subprocess.run([BINARY, *words.split()], cwd=self.folder, env={"WAYAHEAD_NODE": self.url}, check=True)
