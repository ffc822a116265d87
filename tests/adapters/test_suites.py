"""A very short run of each kind of case in the adapters and contend suites. None judges speed."""

import json
import unittest

from commands import LULL, CommandTest

CASES = ["adapters/ofi-tcp", "adapters/ofi-shm", "adapters/ucx", "adapters/uring",
         "contend/block/1+3", "contend/poll/1+1", "contend/barrier/1+1", "contend/thread/"]


class Suites(CommandTest):
    def test_every_figure_gets_a_value(self) -> None:
        path = self.folder / "out.json"
        for name in CASES:
            with self.subTest(name):
                self.output(LULL, "bench", "--quick", "--turns", "1", "--only", name,
                            "--json", path)
                cases = json.loads(path.read_text())["cases"]
                self.assertTrue(cases)
                for case in cases:
                    self.assertTrue(case["figures"] or "skipped" in case)
                    for figure in case["figures"]:
                        self.assertGreater(figure["value"], 0)


if __name__ == "__main__":
    unittest.main()
