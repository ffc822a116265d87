"""Traces real pools, safepoints and jobs, and checks the report."""

import os
import unittest
from pathlib import Path

from commands import BUILD, LULL, Word
from traces import TraceTest, select

RUNTIME = BUILD / "tests" / "test-trace-runtime"


class Runtime(TraceTest):
    def trace_on_one_cpu(self, name: str, *command: Word) -> Path:
        self.traces = self.folder / name
        cpu = min(os.sched_getaffinity(0))
        self.output(*command, env={"LULL_TRACE": str(self.traces)},
                    preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
        return self.traces

    def test_the_report_finds_the_costlier_tasks_the_throttling_and_the_late_thread(self) -> None:
        before = self.trace_on_one_cpu("before", RUNTIME, "500")
        after = self.trace_on_one_cpu("after", RUNTIME, "10000")
        compiles = [task for task in select(self.load_only(), "task")
                    if task["args"]["kind"] == "compile"]
        self.assertCountEqual([task["name"] for task in compiles],
                              [f"Größe.method({index})" for index in range(12)])
        self.assertLessEqual({task["args"]["worker"] for task in compiles}, {0, 1})
        self.assertEqual({task["args"]["weight"] for task in compiles}, {3})

        comparison = self.report("--compare", before, after)
        self.assertEqual(comparison["changes"][0]["kind"], "compile")
        report = comparison["after"]
        self.assertEqual([(kind["kind"], kind["count"]) for kind in report["tasks"]],
                         [("compile", 12), ("tidy", 12)])
        self.assertEqual(report["tasks"][0]["memory_bytes"]["max"], 10_000_000)
        self.assertGreaterEqual(report["cpu"]["workers_ns"], 12 * 11e6)
        self.assertEqual(report["counters"]["pool"]["completed"], 24)
        self.assertEqual(report["counters"]["safepoint"]["stops"], 10)
        findings = "\n".join(report["findings"])
        self.assertRegex(findings, r"workers were throttled \d+% of the time")
        self.assertIn("thread laggard delayed 10 of 10 stops", findings)

    def test_each_rank_of_lull_run_has_a_file_and_the_launcher_has_none(self) -> None:
        for program in [RUNTIME, BUILD / "examples" / "hello"]:
            self.trace_on_one_cpu(program.name, LULL, "run", "-n", "3", program, "100")
            self.assertEqual(len(self.load_all()), 3)
            report = self.report()
            self.assertCountEqual([process["rank"] for process in report["processes"]], range(3))
            self.assertEqual(report["warnings"], [])


if __name__ == "__main__":
    unittest.main()
