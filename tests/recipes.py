"""Runs the code of docs/python.md against a real node."""

import contextlib
import os
import re
import subprocess
import unittest
from pathlib import Path
from unittest import mock

from city_node import BINARY, ROOT, CityNode


class Recipes(CityNode):
    def test_every_recipe_runs_and_the_tables_agree(self):
        blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
        self.enterContext(contextlib.chdir(self.folder))
        path = f"{Path(BINARY).parent}:{os.environ['PATH']}"
        self.enterContext(mock.patch.dict(os.environ, PATH=path, WAYAHEAD_NODE=self.url, no_proxy="127.0.0.1"))
        names = {}
        for block in blocks:
            exec(block, names)
        edges, fixes = names["edges"], names["fixes"]
        self.assertEqual(len(fixes), len(Path("traces.csv").read_text().splitlines()) - 1)
        self.assertTrue((fixes.geometry.y == fixes.lat).all() and fixes.crs.is_geographic)
        self.assertEqual(names["steps"].edges.value_counts().to_dict(), edges["count"][edges["count"] > 0].to_dict())
        self.assertTrue(names["turns"].next.dropna().isin(edges.index).all())
        self.assertEqual(names["predictions"].trip.nunique(), len(names["some"]))
        self.assertTrue(names["routes"].geometry.is_valid.all())

        subprocess.run(["wayahead", "export", "edges", "--output", "edges.geojson"], check=True)
        self.assertEqual(list(names["geopandas"].read_file("edges.geojson").edge), list(edges.index))
        fixes.drop(columns=["lat", "lon"]).to_parquet("by-geopandas.parquet")
        trips = [
            subprocess.check_output(["wayahead", "trips", name]) for name in ("by-geopandas.parquet", "traces.csv")
        ]
        self.assertEqual(*trips)


if __name__ == "__main__":
    unittest.main()
