"""Other people's programs against a real node: an OSRM client library, and schemathesis on the OpenAPI file."""

import json
import subprocess
import sys
import unittest
from pathlib import Path

import osrm
from city_node import CityNode


class Clients(CityNode):
    def test_an_osrm_client_needs_only_a_new_url(self):
        rows = [row.split(",") for row in (self.folder / "traces.csv").read_text().splitlines()[1:5]]
        points, client = [[float(row[3]), float(row[2])] for row in rows], osrm.Client(host=self.url)
        answer = client.match(
            coordinates=points, timestamps=[int(row[1]) for row in rows], annotations=True, steps=True
        )
        truth = json.loads((self.folder / "truth.jsonl").read_text().splitlines()[0])["edges"]
        self.assertEqual([point["waypoint_index"] for point in answer["tracepoints"]], [0, 1, 2, 3])
        first_leg = answer["matchings"][0]["legs"][0]
        self.assertEqual("{}_{}".format(*first_leg["annotation"]["nodes"]), truth[0])
        self.assertEqual(len(first_leg["annotation"]["nodes"]), len(first_leg["annotation"]["distance"]) + 1)
        route = client.route(coordinates=[points[0], points[3]], steps=True)["routes"][0]
        self.assertAlmostEqual(route["distance"], answer["matchings"][0]["distance"], delta=5)
        self.assertEqual(route["legs"][0]["steps"][-1]["maneuver"]["type"], "arrive")
        self.assertEqual(len(client.nearest(coordinates=[points[0]], number=2)["waypoints"]), 2)
        with self.assertRaisesRegex(osrm.OSRMClientException, "NoSegment"):
            client.match(coordinates=[[1.0, 1.0], [1.001, 1.0]])

    def test_no_request_makes_a_panic_or_a_500(self):
        fuzzer = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{self.url}/openapi.json",
            "--seed",
            "1",
            "-n",
            "40",
        ]
        checks = ["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"]
        done = subprocess.run(
            [*fuzzer, *checks, "--exclude-path", "/v1/vehicles/stream", "--phases", "coverage,fuzzing"],
            cwd=self.folder,
            check=False,
        )
        self.assertNotIn("panicked", (self.folder / "log").read_text())
        self.assertEqual((done.returncode, self.node.poll()), (0, None))


if __name__ == "__main__":
    unittest.main()
