"""Each kind of program in the harm suite, under lull. The programs check their own payloads."""

import os
import shlex
import unittest
from typing import Optional

from commands import LULL
from launching import IS_MPICH, MpiTest, lines, mpirun, program

EXEC = [LULL, "exec", "--require"]
ROUNDS = 3
TASKS_PER_BATCH = 32
PIECES_PER_ROUND = 64


class Patterns(MpiTest):
    def setUp(self) -> None:
        """Uses at most two CPUs, so that five ranks oversubscribe them on any machine."""
        super().setUp()
        cpus = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, cpus)
        os.sched_setaffinity(0, sorted(cpus)[:2])

    def run_patterns(self, ranks: int, names: list[str], env: Optional[dict[str, str]] = None
                     ) -> tuple[dict[str, int], dict[str, int]]:
        """Each pattern's rounds and its sleeps, both summed over the ranks."""
        result = self.launch(*mpirun(ranks), *EXEC, program("patterns"), *names, env=env)
        reports = [line.split() for line in lines(result)]
        self.assertEqual([name for name, _, _ in reports], sorted(names * ranks))
        rounds = dict.fromkeys(names, 0)
        sleeps = dict.fromkeys(names, 0)
        for name, own_rounds, own_sleeps in reports:
            rounds[name] += int(own_rounds)
            sleeps[name] += int(own_sleeps)
        return rounds, sleeps

    def test_blocking_programs_do_all_their_rounds(self) -> None:
        for ranks in (2, 5):
            expected = dict.fromkeys(["ring", "allreduce", "imbalance", "pair-compute",
                                      "pair-block", "master", "window-fetch", "file"], ROUNDS)
            expected["halo"] = ROUNDS + ranks // 2 - 1
            expected["passive-target"] = ROUNDS * (ranks - 1)
            with self.subTest(ranks=ranks):
                self.assertEqual(self.run_patterns(ranks, list(expected))[0], expected)

    def test_nonblocking_programs_never_sleep(self) -> None:
        names = ["iprobe", "test", "test-loop", "stealing", "window-sync"]
        for ranks in (2, 5):
            with self.subTest(ranks=ranks):
                rounds, sleeps = self.run_patterns(ranks, names)
                self.assertGreater(min(rounds["iprobe"], rounds["test"]), PIECES_PER_ROUND)
                self.assertEqual((rounds["test-loop"], rounds["window-sync"]), (ROUNDS, ROUNDS))
                self.assertEqual(rounds["stealing"], ROUNDS * TASKS_PER_BATCH)
                self.assertEqual(sleeps, dict.fromkeys(names, 0))

    def test_threads_do_all_their_rounds(self) -> None:
        expected = {"threads": 2 * ROUNDS, "listener": ROUNDS}
        for ranks in (2, 5):
            with self.subTest(ranks=ranks):
                rounds, _ = self.run_patterns(ranks, list(expected), {"TEST_THREADS": "1"})
                self.assertEqual(rounds, expected)

    # MPICH cannot spawn over UCX.
    if not IS_MPICH:
        def test_a_spawned_peer_does_all_its_rounds(self) -> None:
            env = {"OMPI_MCA_btl": "self,vader,tcp", "PATTERN_WRAPPER": shlex.join(EXEC)}
            for ranks in (2, 5):
                with self.subTest(ranks=ranks):
                    self.assertEqual(self.run_patterns(ranks, ["spawn"], env)[0], {"spawn": ROUNDS})


if __name__ == "__main__":
    unittest.main()
