"""examples/fork_join.c."""

import math
import unittest

from commands import BUILD, CommandTest


class ForkJoin(CommandTest):
    def test_the_result_is_the_same_for_any_team(self) -> None:
        expected = f"500 choose 250 is {math.comb(500, 250) % 2**64} modulo 2^64\n"
        for policy in ["auto", "sleep"]:
            for threads in [[], ["1"], ["2"], ["9"]]:
                self.assertEqual(self.output(BUILD / "examples" / "fork_join", *threads,
                                             env={"LULL_WAIT": policy}), expected)


if __name__ == "__main__":
    unittest.main()
