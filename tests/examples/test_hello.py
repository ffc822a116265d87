"""examples/hello.c."""

import unittest

from commands import BUILD, LULL, CommandTest, run

HELLO = BUILD / "examples" / "hello"


class Hello(CommandTest):
    def test_each_rank_greets_the_next(self) -> None:
        for size in [1, 2, 7]:
            self.assertCountEqual(
                self.output(LULL, "run", "-n", str(size), HELLO).splitlines(),
                [f'rank {(rank + 1) % size} got "hello" from rank {rank}' for rank in range(size)])

    def test_without_a_launcher(self) -> None:
        self.assertEqual(self.output(HELLO), 'rank 0 got "hello" from rank 0\n')

    def test_an_error_is_printed(self) -> None:
        self.assert_fails(run(HELLO, env={"LULL_WAIT": "fast"}), 1, "hello: LULL_WAIT")


if __name__ == "__main__":
    unittest.main()
