"""examples/inbox.c."""

import unittest

from commands import BUILD, CommandTest


class Inbox(CommandTest):
    def test_every_letter_is_read_under_each_policy(self) -> None:
        for policy in ["auto", "spin", "yield", "sleep"]:
            self.assertEqual(self.output(BUILD / "examples" / "inbox", env={"LULL_WAIT": policy}),
                             f"the letters add up to {sum(range(1001))}\n")


if __name__ == "__main__":
    unittest.main()
