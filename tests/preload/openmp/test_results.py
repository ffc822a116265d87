"""Programs give the same bits with and without lull, under each runtime and each way to wait."""

import os
import unittest

from teams import RUNTIMES, TeamTest, program


class Results(TeamTest):
    def test_every_construct_under_every_way_to_wait(self) -> None:
        for compiler, names in RUNTIMES.items():
            constructs = program(f"constructs-{compiler}")
            stock = self.finish(constructs).stdout
            self.assertIn(b"\ncancellation 0 8\n", stock)
            for wait in "auto", "sleep", "yield", "spin":
                with self.subTest(compiler=compiler, wait=wait):
                    result = self.under_lull(names, constructs, env={"LULL_WAIT": wait})
                    self.assertEqual(result.stdout, stock)

    def test_more_threads_than_cpus(self) -> None:
        cpus = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, cpus)
        os.sched_setaffinity(0, sorted(cpus)[:2])
        for compiler, names in RUNTIMES.items():
            for wait in "auto", "sleep":
                with self.subTest(compiler=compiler, wait=wait):
                    self.assert_unchanged(names, program(f"constructs-{compiler}"),
                                          env={"OMP_NUM_THREADS": "5", "LULL_WAIT": wait})

    def test_cpp_and_fortran(self) -> None:
        for name in "classes", "arrays":
            with self.subTest(name):
                self.assert_unchanged(["libgomp"], program(name), env={"OMP_NUM_THREADS": "3"})

    def test_idle_workers_sleep_in_lull_and_are_woken(self) -> None:
        for compiler, names in RUNTIMES.items():
            with self.subTest(compiler):
                found = self.assert_unchanged(names, program(f"idle-{compiler}"))
                self.assertEqual((found.active, found.processes), (1, 1))
                self.assertGreater(found.sleeps, 0)


if __name__ == "__main__":
    unittest.main()
