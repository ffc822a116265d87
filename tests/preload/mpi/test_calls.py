"""C programs under one MPI library: the same results as without lull, and waits that sleep."""

import os
import unittest

from commands import LULL, run
from launching import (EXEC, IS_MPICH, MEMORY, TCP, MpiTest, active, lines, mpirun, network,
                       program, stats)


class Results(MpiTest):
    def test_bits_statuses_and_errors_are_the_same(self) -> None:
        stock = self.assert_unchanged(3, program("results"))
        self.assertGreater(len(stock), 90)
        for mode in "sleep", "yield":
            with self.subTest(mode):
                result = self.under_lull(3, program("results"), env={"LULL_WAIT": mode})
                self.assertEqual(lines(result), stock)
        with self.subTest("async"):
            self.assertEqual(lines(self.under_lull(3, "--async", program("results"))), stock)

    def test_threads(self) -> None:
        self.assert_unchanged(2, program("threads"))


class Waits(MpiTest):
    def check_all_blocking_calls(self, *arguments: str, env: dict[str, str]) -> None:
        result = self.under_lull(2, program("waits"), *arguments, env=env)
        self.assertLessEqual({"0 Recv", "0 Win_lock", "0 File_open", "1 done"}, set(lines(result)))
        [summary] = stats(result)
        self.assertGreater(summary.sleeps, 8 * 20)
        self.assertGreater(summary.asleep, summary.lost)

    def test_every_blocking_call_sleeps(self) -> None:
        self.check_all_blocking_calls(env=MEMORY)

    def test_blocking_calls_sleep_with_mpi_thread_multiple(self) -> None:
        self.check_all_blocking_calls("multiple", env=MEMORY)

    # Open MPI over UCX crashes under TSan, with or without lull.
    if not IS_MPICH and "thread" not in os.environ["TEST_SANITIZE"]:
        def test_blocking_calls_sleep_over_ucx(self) -> None:
            self.check_all_blocking_calls(env={
                **MEMORY, "OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any",
                "OMPI_MCA_pml_ucx_devices": "any"})

    def test_a_wait_for_the_network_sleeps(self) -> None:
        self.assertEqual(len(lines(self.under_lull(2, program("greet"), "sleep", env=TCP))), 1)

    def test_waits_sleep_in_a_program_that_uses_only_a_session(self) -> None:
        self.assertEqual(lines(self.under_lull(2, program("session"))), ["0 done", "1 done"])

    def test_tests_never_spin_or_sleep_however_little_work_is_between(self) -> None:
        for piece_ns in "0", "1000":
            self.assertEqual(lines(self.under_lull(1, program("work"), piece_ns)),
                             ["0 got 5 after 0 spins and sleeps"])

    def test_ranks_wake_each_other(self) -> None:
        self.assertEqual(lines(self.under_lull(2, program("wake"))), ["0 woke its peer"])

    # Debian's MPICH cannot spawn.
    if not IS_MPICH:
        def test_a_spawned_rank_wakes_its_parent(self) -> None:
            result = self.launch(*EXEC, *mpirun(1), program("wake"), env=network("lo"))
            self.assertEqual((lines(result), active(result)), (["0 woke its peer"], [2]))

    # MPICH has no followers: each of its threads polls for itself.
    if not IS_MPICH:
        def test_the_sleeps_of_a_follower_thread_are_counted(self) -> None:
            self.assertEqual(lines(self.under_lull(1, program("follower"))), ["0 both are counted"])

    def test_a_rank_without_lull_is_not_waited_for(self) -> None:
        result = self.launch(*mpirun(1), program("greet"), "sleep",
                             ":", "-n", "1", *EXEC, program("greet"), "sleep")
        self.assertEqual(active(result), [1])

    def test_lull_prints_nothing_by_default(self) -> None:
        self.assertEqual(self.launch(*mpirun(2), LULL, "exec", program("greet"), "sleep").stderr,
                         b"")


class Async(MpiTest):
    def test_operations_advance_while_the_program_does_not_call_mpi(self) -> None:
        for name, env in ("memory", MEMORY), ("tcp", TCP):
            with self.subTest(name):
                self.assertEqual(lines(self.under_lull(2, "--async", program("overlap"), env=env)),
                                 [f"{rank} {what}" for rank in (0, 1)
                                  for what in ("iallreduce", "multiple 1", "transfer")])

    def test_nonblocking_file_access(self) -> None:
        result = self.under_lull(2, "--async", program("files"), self.folder / "data")
        self.assertEqual(lines(result), ["0 done", "1 done"])

    def test_only_async_raises_the_thread_level_and_exit_needs_no_finalize(self) -> None:
        env = {**MEMORY, "OMPI_MCA_orte_allowed_exit_without_sync": "1",
               "PRTE_MCA_prte_allowed_exit_without_sync": "1"}
        for option, level in ("--", 0), ("--async", 1):
            result = run(*mpirun(1), *EXEC, option, program("overlap"), "exit", env=env)
            self.assertIn(f"0 multiple {level}", lines(result))
            self.assertEqual(len(stats(result)), 1, result)
            self.assertNotIn(b"ignal", result.stdout + result.stderr)


if __name__ == "__main__":
    unittest.main()
