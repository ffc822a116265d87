"""Traces and benchmark results, as the latest release writes them, opened by the current tool."""

import json
import os
import re
import unittest
from pathlib import Path

from commands import LULL, CommandTest

RELEASE = Path(os.environ["TEST_RELEASE"])
OLD_LULL = RELEASE / "bin" / "lull"
EXAMPLES = Path(os.environ["TEST_PROGRAMS"]) / "examples"
OLD_LIBRARIES = {"LD_LIBRARY_PATH": str(next(RELEASE.rglob("liblull.so")).parent)}


class Files(CommandTest):
    def assert_contains(self, new, old, path: str = "") -> None:
        """Fields may have been added, and sentences reworded. Every other value is the same."""
        if isinstance(old, dict):
            for key, value in old.items():
                self.assert_contains(new[key], value, f"{path}.{key}")
        elif isinstance(old, list):
            self.assertEqual(len(new), len(old), path)
            if path not in (".findings", ".warnings"):
                for new_item, old_item in zip(new, old):
                    self.assert_contains(new_item, old_item, f"{path}[]")
        else:
            self.assertEqual(new, old, path)

    def report_on(self, *command, **options) -> dict:
        """Traces a program on the old libraries, and gives the report that both tools agree on."""
        traces = self.folder / "traces"
        self.output(*command, env={**OLD_LIBRARIES, "LULL_TRACE": str(traces)}, **options)
        for trace in traces.iterdir():
            self.assertEqual(json.loads(trace.read_text())[0]["args"]["lull"], "0.1.0")
        report = json.loads(self.output(LULL, "report", "--json", traces))
        self.assert_contains(report,
                             json.loads(self.output(OLD_LULL, "report", "--json", traces)))
        self.assertEqual(report["warnings"], [])
        self.assertIn("</html>", self.output(LULL, "report", "--html", "-", traces))
        return report

    def test_the_trace_of_a_job(self) -> None:
        report = self.report_on(OLD_LULL, "run", "-n3", EXAMPLES / "stencil", "13", "41")
        self.assertCountEqual([process["rank"] for process in report["processes"]], [0, 1, 2])

    def test_the_trace_of_a_collector(self) -> None:
        self.assertGreater(self.report_on(EXAMPLES / "collector", "30")["stops"]["count"], 0)

    def test_the_trace_of_a_pool(self) -> None:
        data = self.write("data", bytes(range(256)) * 1000)
        report = self.report_on(EXAMPLES / "service" / "service",
                                input=f"compress {data}\nwait 1\n".encode())
        self.assertEqual([kind["count"] for kind in report["tasks"]], [1])

    def test_benchmark_results(self) -> None:
        old, new = self.folder / "old.json", self.folder / "new.json"
        for lull, file in ((OLD_LULL, old), (LULL, new)):
            self.output(lull, "bench", "--quick", "--json", file, "clock")
        # The first number is how many figures the two files have in common.
        count, expected = (
            int(re.findall(r"\d+", self.output(*command).splitlines()[-1])[0])
            for command in ((LULL, "bench", "--compare", old, new),
                            (OLD_LULL, "bench", "--compare", old, old)))
        self.assertGreater(expected, 0)
        self.assertEqual(count, expected)


if __name__ == "__main__":
    unittest.main()
