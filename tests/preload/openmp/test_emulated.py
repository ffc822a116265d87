"""libgomp on another architecture, under an emulator. There is no tool, only the preload."""

import os
import unittest

from commands import Result, Word
from copies import CopyTest
from teams import (DISPLAY, LULL_SPINS, PRELOAD, Environment, libraries, program, spin_counts,
                   summary)

EMULATOR = os.environ["TEST_EMULATOR"].split()


class Emulated(CopyTest):
    def preloaded(self, *command: Word, env: Environment = None) -> Result:
        # The option sets the variable for the program, and not for the emulator itself.
        return self.finish(*EMULATOR, "-E", f"LD_PRELOAD={PRELOAD}", *command,
                           env={"LULL_MPI_STATS": "on", "LULL_MPI_REQUIRE": "on",
                                **DISPLAY, **self.search_path, **(env or {})})

    def test_every_construct_under_every_way_to_wait(self) -> None:
        for threads, waits in ("2", ["auto", "sleep", "yield", "spin"]), ("5", ["auto"]):
            env = {"OMP_NUM_THREADS": threads}
            stock = self.finish(*EMULATOR, program("constructs-gcc"), env=env)
            for wait in waits:
                with self.subTest(threads=threads, wait=wait):
                    result = self.preloaded(program("constructs-gcc"),
                                            env={**env, "LULL_WAIT": wait})
                    self.assertEqual((result.stdout, spin_counts(result)),
                                     (stock.stdout, [LULL_SPINS]))
                    self.assertEqual(libraries(summary(result).used), ["libgomp"])

    def test_idle_workers_sleep_in_lull_and_are_woken(self) -> None:
        self.assertGreater(summary(self.preloaded(program("idle-gcc"))).sleeps, 0)

    def test_several_copies_that_are_opened_later(self) -> None:
        result = self.preloaded(program("load"), "together", self.module(1), self.module(2))
        self.assertEqual(libraries(summary(result).used), ["libgomp", "libgomp"])

    def test_a_policy_variable_wins(self) -> None:
        result = self.preloaded(program("idle-gcc"), env={"GOMP_SPINCOUNT": "1234"})
        self.assertEqual((spin_counts(result), summary(result).active), ([1234], 0))


if __name__ == "__main__":
    unittest.main()
