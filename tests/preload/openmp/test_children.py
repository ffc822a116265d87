"""OpenMP programs that fork and exec."""

import unittest

from commands import LULL
from teams import DISPLAY, LULL_SPINS, TeamTest, program, spin_counts, summary


class Children(TeamTest):
    def test_forked_children_run_teams(self) -> None:
        self.assertGreater(self.assert_unchanged(["libgomp"], program("forks-gcc")).sleeps, 0)
        result = self.under_lull(["libomp"], program("forks-clang"))
        self.assertEqual(result.stdout, b"4 visits\n" * 4 + b"done\n")

    def test_libomp_gets_a_blocktime_again_after_a_fork_or_a_pause(self) -> None:
        self.under_lull(["libomp"], program("blocktime"), "restart")

    def test_the_environment_is_unchanged(self) -> None:
        expected = self.output(LULL, "exec", "env")
        self.assertNotIn("SPINCOUNT", expected)
        for name in "forks-gcc", "forks-clang":
            output = self.output(LULL, "exec", program(name), "env").partition("done\n")[2]
            self.assertEqual(output, expected)

    def test_a_child_is_taken_over_only_if_it_has_the_preload(self) -> None:
        idle = program("idle-gcc")
        [stock] = spin_counts(self.finish(idle, env=DISPLAY))
        self.assertGreater(stock, 0)
        result = self.under_lull(["libgomp"], program("forks-gcc"), idle, env=DISPLAY)
        self.assertEqual((spin_counts(result), summary(result).active), ([LULL_SPINS] * 2, 2))
        result = self.under_lull(["libgomp"], program("forks-gcc"), "env", "-u", "LD_PRELOAD", idle,
                                 env=DISPLAY)
        self.assertEqual((spin_counts(result), summary(result).active), ([LULL_SPINS, stock], 1))


if __name__ == "__main__":
    unittest.main()
