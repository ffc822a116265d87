"""A very short run of each case of the network suite. Nothing here judges speed."""

import json
import unittest

from commands import LULL, CommandTest, run


class Network(CommandTest):
    def check(self, name: str) -> None:
        path = self.folder / "out.json"
        self.output(LULL, "bench", "--quick", "--turns", "1", "--only", name, "--json", path)
        case, = (case for case in json.loads(path.read_text())["cases"] if case["name"] == name)
        if "skipped" in case:
            self.skipTest(case["skipped"])
        for subject in case["subjects"]:
            if subject["name"] == "lull" or subject["status"] != "not installed":
                self.assertEqual({len(samples) for samples in subject["samples"].values()}, {1})

    def test_latency(self) -> None:
        if run("unshare", "--user", "--net", "true").returncode != 0:
            self.skipTest("fi_pingpong runs in a namespace, which this user cannot make")
        self.check("network/latency")

    def test_rate(self) -> None:
        self.check("network/rate/8B")

    def test_bandwidth(self) -> None:
        self.check("network/bandwidth/1MiB")

    def test_idle(self) -> None:
        self.check("network/idle")


if __name__ == "__main__":
    unittest.main()
