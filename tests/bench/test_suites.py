"""A very short run of each suite, with whichever peers are built. Nothing here judges speed."""

import json
import os
import statistics
import unittest
from typing import Any

from commands import LULL, CommandTest

# A case for each kind of subject and of trial.
CASES = ["pingpong/shared", "wait/noisy", "barrier/shared", "barrier/idle", "barrier/no-work",
         "job/free", "job/neighbours", "change/free-to-shared/job", "quota/barrier", "poll/1ms",
         "clock/read", "progress/idle", "progress/timers", "latency/8B", "rate/several/8B",
         "safepoint/stop/1-thread", "safepoint/throughput", "safepoint/poll",
         "safepoint/native/region", "safepoint/native/threads",
         "bandwidth/read/512KiB", "collectives/shared/barrier", "collectives/idle/allreduce",
         "segment/get/1MiB", "segment/put/1MiB", "wait/stream",
         "wait/fan-out-10us/shared", "wait/alternate-1ms/free", "wait/pipeline-10us/free",
         "wait/fork-join-35us/free", "barrier/bursts-10us/free", "scale/sources",
         "lock/uncontended", "lock/shared/5us/tight", "lock/cond/shared/64", "lock/cond/idle/1",
         "lock/longest/20ns/tight",
         "trace/on/job/8B", "trace/off/events", "pool/crowd/long", "pool/awaited", "pool/empty"]


class Suites(CommandTest):
    def bench(self, only: str, trials: int = 1, **options: Any) -> tuple[dict[str, Any], str]:
        path = self.folder / "out.json"
        table = self.output(LULL, "bench", "--quick", "--turns", str(trials), "--only", only,
                            "--json", path, **options)
        return json.loads(path.read_text()), table

    def check_figure(self, figure: Any, subjects: dict[str, Any]) -> None:
        if figure.get("rivals") == []:
            self.assertNotIn("value", figure)
            return
        samples = subjects[figure["subject"]]["samples"][figure["metric"]]
        if "rivals" in figure:
            rival = subjects[figure["rival"]]["samples"][figure["metric"]]
            samples = [own / other for own, other in zip(samples, rival)]
        if figure["quantile"] == 0.5:
            self.assertAlmostEqual(figure["value"], statistics.median(samples),
                                   delta=figure["value"] / 10000)
        self.assertEqual("met" in figure, "target" in figure)

    def check_case(self, case: Any, trials: int) -> None:
        subjects = {subject["name"]: subject for subject in case["subjects"]}
        for subject in subjects.values():
            if subject["status"] == "not installed":
                self.assertEqual((subject["group"], subject["samples"]), ("peer", {}))
                continue
            self.assertEqual({len(samples) for samples in subject["samples"].values()}, {trials})
        self.assertTrue(case["figures"] or "skipped" in case)
        for figure in case["figures"]:
            self.check_figure(figure, subjects)

    def test_each_case_gives_its_figures(self) -> None:
        for name in CASES:
            with self.subTest(name):
                results, table = self.bench(name)
                self.assertEqual([case["name"] for case in results["cases"]], [name])
                self.check_case(results["cases"][0], 1)
                self.assertIn(name, table)

    def test_the_file_has_every_sample_and_compare_reads_it(self) -> None:
        results, _ = self.bench("clock/read", 7)
        self.assertEqual((results["format"], results["version"]), ("lull-bench", 1))
        self.assertEqual(results["machine"]["cpus"], len(os.sched_getaffinity(0)))
        self.assertEqual(results["machine"]["kernel"], os.uname().release)
        self.check_case(results["cases"][0], 7)
        path = self.folder / "out.json"
        self.assertIn("Worse: 0. Better: 0.", self.output(LULL, "bench", "--compare", path, path))

    def test_on_one_cpu_the_cases_that_need_two_are_skipped(self) -> None:
        cpu = max(os.sched_getaffinity(0))
        results, table = self.bench("pingpong/", preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
        self.assertEqual({case["regime"]: "skipped" in case for case in results["cases"]},
                         {"free": True, "shared": False, "noisy": True, "idle": False})
        self.assertRegex(table, r"pingpong/free +skipped: too few CPUs")

    def test_the_demo_shows_every_baseline_and_no_targets(self) -> None:
        results, table = self.bench("pingpong/shared")
        for name in ["lull job", "lull events", "spin", "yield", "futex", "spin 2 us, futex",
                     "spin 50 us, futex", "spin 1 ms, futex"]:
            self.assertRegex(table, rf"\n{name} +[\d.]+ [num]s +[\d.]+%\n")
        self.assertNotRegex(table, r"target|\bmet\b|MISSED")
        for figure in results["cases"][0]["figures"]:
            self.assertEqual(len(figure["rivals"]), 6)
            self.assertNotIn("target", figure)

    def test_the_barrier_is_measured_with_and_without_work(self) -> None:
        results, table = self.bench("barrier/shared")
        self.assertIn("work=", results["cases"][0]["load"])
        self.assertIn("of work before each barrier", table)
        results, table = self.bench("barrier/no-work")
        self.assertEqual(results["cases"][0]["load"], "")

    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "a quota of half needs two CPUs")
    def test_a_quota_figure_says_where_it_comes_from(self) -> None:
        # An empty root hides any real quota.
        results, table = self.bench("quota/wait", env={"LULL_SYSROOT": str(self.folder)})
        remark = results["cases"][0]["remark"]
        self.assertRegex(remark, "lull's own counters, under a fake cgroup")
        self.assertIn(remark, table)

    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "a quota of half needs two CPUs")
    def test_inside_a_quota_the_fixed_policies_are_timed_too(self) -> None:
        self.write("root/proc/self/cgroup", "0::/\n")
        self.write("root/proc/self/mountinfo", "1 1 0:1 / /cgroup rw - cgroup2 cgroup2 rw\n")
        self.write("root/cgroup/cpu.max", "50000 100000\n")
        results, table = self.bench("quota/wait", env={"LULL_SYSROOT": f"{self.folder}/root"})
        self.assertEqual(results["machine"]["quota"], 0.5)
        self.assertEqual([figure["name"] for figure in results["cases"][0]["figures"]],
                         ["regret", "quota spent spinning"])
        self.assertIn("read from lull's own counters.", table)
        self.check_case(results["cases"][0], 1)


if __name__ == "__main__":
    unittest.main()
