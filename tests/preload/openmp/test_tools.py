"""Debuggers, sanitizers, traces and the advice about quotas."""

import unittest

from commands import LULL, run
from copies import CopyTest
from teams import EXEC, RUNTIMES, TeamTest, program, summary
from traces import TraceTest, select


class Tools(TeamTest):
    def test_a_backtrace_of_a_waiting_worker_passes_through_libgomp(self) -> None:
        text = self.output("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off",
                           "-iex", "set auto-load off", "-ex", f"set exec-wrapper {LULL} exec",
                           "-ex", "run", "-ex", "thread apply 2 backtrace",
                           "--args", program("idle-gcc"), "stop", env={"SHELL": "/bin/sh"})
        self.assertRegex(text, r"(?s)\blull_word_wait_with .*/libgomp.so.1\n.* _*clone3? ")
        self.assertNotRegex(text, r"(?m) \?\? \(\)$")

    def test_a_program_built_with_asan(self) -> None:
        # libgomp can leak when a region is cancelled, with or without lull.
        self.assert_unchanged(["libgomp"], program("constructs-address"),
                              env={"ASAN_OPTIONS": "detect_leaks=0"})

    def test_a_program_built_with_tsan(self) -> None:
        # TSan cannot see how libgomp synchronises, so it reports races with or without lull.
        self.assert_unchanged(["libgomp"], program("constructs-thread"),
                              env={"TSAN_OPTIONS": "report_bugs=0:atexit_sleep_ms=0"})


class Quota(CopyTest):
    def advice(self, compiler: str, threads: int, cpus: float) -> list[str]:
        result = self.under_lull(RUNTIMES[compiler], program(f"idle-{compiler}"),
                                 env={**self.quota(cpus), "OMP_NUM_THREADS": str(threads)})
        self.assertIn(f"{threads} and {threads} threads".encode(), result.stdout)
        return summary(result).advice

    def test_a_team_that_exceeds_it_gets_advice_and_keeps_its_size(self) -> None:
        for compiler in RUNTIMES:
            for threads, cpus, advised in (2, 0.5, 1), (3, 2, 2):
                with self.subTest(compiler=compiler, cpus=cpus):
                    self.assertEqual(self.advice(compiler, threads, cpus),
                                     ["more OpenMP threads than the CPU quota allows; "
                                      f"set OMP_NUM_THREADS={advised}"])

    def test_a_team_gets_advice_even_if_it_never_blocks(self) -> None:
        result = self.under_lull(["libomp"], program("spinning"), env=self.quota(1))
        self.assertEqual(len(summary(result).advice), 1)

    def test_a_team_that_fits_gets_none(self) -> None:
        for compiler in RUNTIMES:
            for threads, cpus in (1, 0.5), (2, 1.5), (3, 3):
                with self.subTest(compiler=compiler, cpus=cpus):
                    self.assertEqual(self.advice(compiler, threads, cpus), [])

    def test_the_teams_of_two_copies_do_not_add_up(self) -> None:
        result = self.finish(*EXEC, program("load"), "abandon", self.module(1), self.module(2),
                             env={**self.quota(2), **self.search_path})
        self.assertEqual((len(summary(result).used), summary(result).advice), (2, []))

    def test_a_forked_child_does_not_count_the_threads_of_its_parent(self) -> None:
        result = self.under_lull(["libomp"], program("blocktime"), "restart", env=self.quota(2))
        self.assertEqual(summary(result).advice, [])

    def test_nothing_is_printed_without_stats(self) -> None:
        result = run(LULL, "exec", program("idle-gcc"), env=self.quota(1))
        self.assertEqual((result.returncode, result.stderr), (0, b""))


class Trace(TeamTest, TraceTest):
    def check_long_waits(self, compiler: str) -> None:
        self.under_lull(RUNTIMES[compiler], program(f"idle-{compiler}"), env=self.env)
        self.assertEqual({event["name"] for event in select(self.load_only(), "wait")}, {"OpenMP"})
        report = self.report()
        self.assertEqual([row["call"] for row in report["long_waits_by_call"]], ["OpenMP"])
        self.assertEqual((report["counters"]["preload"], report["warnings"]),
                         ({"libraries": 1}, []))

    def test_long_waits_in_libgomp_are_named(self) -> None:
        self.check_long_waits("gcc")

    def test_long_waits_in_libomp_are_named(self) -> None:
        self.check_long_waits("clang")

    def check_merged(self, *options: str) -> None:
        self.finish(LULL, "exec", *options, program("idle-with-liblull"), env=self.env)
        self.assertEqual(len(self.load_all()), 2)
        self.assertEqual([(process["preload"], process["mpi"])
                          for process in self.report()["processes"]], [(True, False)])

    def test_a_program_that_links_liblull_is_one_process(self) -> None:
        self.check_merged()

    def test_it_is_one_process_even_if_its_runtime_is_left_alone(self) -> None:
        self.check_merged("--runtimes=none")


if __name__ == "__main__":
    unittest.main()
