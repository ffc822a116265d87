"""Tests `lull bench --compare` on fake results."""

import json
import os
import statistics
import unittest
from typing import Any, Union

from commands import LULL, CommandTest, Result, run

IMPOSSIBLE = 125
NOISE = [1.0, 0.97, 1.04, 0.95, 1.02, 1.06, 0.99, 1.01, 0.98]


def results(level: float, noise: list[float] = NOISE, **changes: Any) -> dict[str, Any]:
    samples = [level * part for part in noise]
    figure = {"name": "regret", "metric": "time", "subject": "lull", "better": "lower",
              "rivals": ["spin"], "samples": samples, "value": statistics.median(samples),
              **changes}
    return {"format": "lull-bench", "version": 1, "machine": {"cpus": 2},
            "cases": [{"name": "wait/free", "parties": 2, "figures": [figure],
                       "subjects": [{"name": "lull", "status": "ok"}]}]}


class Compare(CommandTest):
    def compare(self, old: Any, new: Union[bytes, dict[str, Any]]) -> Result:
        return run(LULL, "bench", "--compare", self.write("old.json", json.dumps(old)),
                   self.write("new.json", new if isinstance(new, bytes) else json.dumps(new)))

    def assert_prints(self, result: Result, status: int, text: str) -> None:
        self.assertEqual(result.returncode, status, result)
        self.assertIn(text, result.stdout.decode())

    def test_a_regression_is_named_and_fails(self) -> None:
        self.assert_prints(self.compare(results(1), results(1.5)), 1,
                           "WORSE  wait/free, regret: 1.00x -> 1.50x\n")

    def test_two_dashes_may_end_the_options(self) -> None:
        self.write("-old.json", json.dumps(results(1)))
        result = run(LULL, "bench", "--compare", "--", "-old.json", "-old.json", cwd=self.folder)
        self.assert_prints(result, 0, "Worse: 0")

    def test_an_improvement_is_named_and_passes(self) -> None:
        self.assert_prints(self.compare(results(1.5), results(1)), 0,
                           "better wait/free, regret: 1.50x -> 1.00x\n")

    def test_where_more_is_better_a_fall_is_the_regression(self) -> None:
        high, low = results(3, better="higher"), results(2, better="higher")
        self.assert_prints(self.compare(high, low), 1, "Worse: 1. Better: 0.")
        self.assert_prints(self.compare(low, high), 0, "Worse: 0. Better: 1.")

    def test_a_small_or_insignificant_change_is_noise(self) -> None:
        wide = [0.3, 0.5, 0.7, 0.9, 1, 1.3, 1.8, 2.5, 4]
        for old, new in [(results(1), results(1)), (results(1), results(1.15)),
                         (results(1, wide), results(1.5, wide)),
                         (results(0.01, target=2), results(0.03, target=2))]:
            self.assert_prints(self.compare(old, new), 0, "Within the noise: 1.")

    def test_a_subject_that_now_fails_is_a_regression(self) -> None:
        new = results(1)
        new["cases"][0]["subjects"][0]["status"] = "failed"
        del new["cases"][0]["figures"][0]["samples"], new["cases"][0]["figures"][0]["value"]
        self.assert_prints(self.compare(results(1), new), 1, "lull now fails")

    def test_runs_that_cannot_be_compared_do_not_pass(self) -> None:
        for new, why in [(results(9, rivals=["spin", "UCX"]), "other rivals"),
                         (results(9, better="higher"), "or metrics"),
                         ({**results(1), "cases": []}, "Not in the new run"),
                         (results(9, NOISE[:3]), "too few trials")]:
            self.assert_prints(self.compare(results(1), new), IMPOSSIBLE, why)

    def test_the_trials_of_a_quick_run_are_enough(self) -> None:
        self.assert_prints(self.compare(results(1, NOISE[:7]), results(2, NOISE[:7])), 1, "WORSE")

    def test_another_machine_is_pointed_out(self) -> None:
        self.assert_prints(self.compare(results(1), {**results(1), "machine": {"cpus": 4}}), 0,
                           'differ in "cpus"')

    def test_a_file_that_was_saved_again_reads_the_same(self) -> None:
        new = results(1.5)
        expected = self.compare(results(1), new)
        text = json.dumps(new, indent=4)
        for variant in [text.replace("\n", "\r\n"), "\ufeff" + text, f"\n\n{text}\n\n",
                        json.dumps(new, indent="\t", sort_keys=True),
                        text.replace('"version": 1', '"version": 1.0'),
                        text.replace('"parties": 2', '"parties": 2.0, "note": "é"')]:
            result = self.compare(results(1), variant.encode())
            self.assertEqual((result.returncode, result.stdout), (1, expected.stdout), variant)

    def test_an_invalid_file_gets_an_error_message(self) -> None:
        text = json.dumps(results(1))
        twice = {**results(1), "cases": results(1)["cases"] * 2}
        invalid: list[tuple[Union[bytes, dict[str, Any]], str]] = [
            (b"", "new.json:1:0: not JSON"),
            (text[:-20].encode(), "not JSON"),
            ((text + text).encode(), "not JSON"),
            (text.encode("utf-16"), "save it again as UTF-8"),
            (b"[]", "was not written by `lull bench --json`"),
            ({**results(1), "version": 2}, "version 2 of the format"),
            (twice, "an earlier case has the same name"),
            (results(1, value="1,5"), '"value" is not a number'),
            (results(1, samples=[1, None]), '"samples" is not a number'),
            (results(1, samples=[]), '"samples" is not a list'),
            (results(1, better="up"), '"better" is neither'),
        ]
        for new, message in invalid:
            self.assert_fails(self.compare(results(1), new), IMPOSSIBLE, message)
        huge = self.write("huge.json", "")
        os.truncate(huge, 2**28 + 1)
        for path, message in [(self.folder / "none", "No such file"), (self.folder, "directory"),
                              (huge, "over the limit of 256 MiB")]:
            self.assert_fails(run(LULL, "bench", "--compare", path, path), IMPOSSIBLE, message)


if __name__ == "__main__":
    unittest.main()
