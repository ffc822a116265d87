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

    def test_a_rank_that_exits_without_joining_fails_the_others_joins(self) -> None:
        for absent in range(2):
            script = f'[ "$LULL_RANK" = {absent} ] || exec "$0"'
            result = run(LULL, "run", "-n3", "sh", "-c", script, HELLO)
            self.assertEqual(result.returncode, 1)
            self.assertEqual(
                result.stderr.decode().count(f"rank {absent} has exited without joining"), 2)


if __name__ == "__main__":
    unittest.main()
