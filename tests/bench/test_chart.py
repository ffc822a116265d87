"""Tests scripts/chart.py, which draws the results of the wait suite."""

import json
import sys
import unittest
from typing import Any
from xml.etree import ElementTree

from commands import LULL, SOURCE, CommandTest, run

CHART = (sys.executable, SOURCE / "scripts" / "chart.py")


def results(**times: list[float]) -> dict[str, Any]:
    subjects = [{"name": name, "status": "ok", "samples": {"time": samples}}
                for name, samples in times.items()]
    return {"format": "lull-bench", "version": 1,
            "machine": {"cpu": "<A&B>", "cpus": 2, "kernel": "6.1"},
            "cases": [{"name": "wait/free", "subjects": subjects}]}


class Chart(CommandTest):
    def test_it_shows_medians_on_a_logarithmic_scale_and_keeps_text_as_text(self) -> None:
        text = json.dumps(results(lull=[1, 100, 900], spin=[1000], futex=[10000]), indent=1)
        svg = self.output(*CHART, self.write("a.json", text))
        root = ElementTree.fromstring(svg)
        words = [part.text or "" for part in root.findall("{*}text")]
        self.assertEqual(words[-3:], ["100 ns", "1.00 µs", "10.0 µs"])
        self.assertTrue(any("<A&B>" in part for part in words))
        short, middle, long = [float(part.attrib["width"]) for part in root.findall("{*}rect")
                               if part.attrib["class"].startswith("bar")]
        self.assertGreater(middle, short)
        self.assertAlmostEqual(long - middle, middle - short, delta=0.2)
        saved_again = self.write("b.json", "\ufeff" + text.replace("\n", "\r\n"))
        self.assertEqual(self.output(*CHART, saved_again), svg)

    def test_it_shows_every_baseline_that_the_tool_measures(self) -> None:
        path = self.folder / "out.json"
        self.output(LULL, "bench", "--quick", "--turns", "1", "--only", "wait/shared", "--json",
                    path, "wait")
        svg = self.output(*CHART, path)
        for name in ["lull", "spin", "yield", "futex", "spin 2 µs, futex", "spin 50 µs, futex"]:
            self.assertIn(f">{name}<", svg)

    def test_an_invalid_file_gets_an_error_message(self) -> None:
        for text, message in [("{", "line 1"), ("[]", "not the shape"),
                              (json.dumps({**results(), "version": 2}), "not version 1"),
                              (json.dumps(results()), "no results of the wait suite"),
                              (json.dumps(results(lull=[0])), "not a positive number")]:
            self.assert_fails(run(*CHART, self.write("bad.json", text)), 1, message)


if __name__ == "__main__":
    unittest.main()
