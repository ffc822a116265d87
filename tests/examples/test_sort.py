"""examples/sort.c, against the same keys sorted here."""

import os
import unittest

from commands import BUILD, LULL, CommandTest, run

SORT = BUILD / "examples" / "sort"


def checksum(count: int) -> int:
    hashes = (number * 0x9e3779b97f4a7c15 % 2**64 for number in range(1, count + 1))
    keys = sorted((value ^ value >> 32) * 0xd6e8feb86659fd93 % 2**64 for value in hashes)
    return sum(key * (2 * place + 1) for place, key in enumerate(keys)) % 2**64


class Sort(CommandTest):
    def check(self, ranks: int, keys: int, **settings: str) -> None:
        self.assertEqual(self.output(LULL, "run", "-np", str(ranks), SORT, str(keys), env=settings),
                         f"{keys} keys on {ranks} ranks, checksum {checksum(keys):016x}\n")

    def test_any_number_of_ranks_gives_the_same_order(self) -> None:
        for ranks, keys in [(1, 1000), (2, 0), (2, 100000), (7, 3), (7, 50000)]:
            with self.subTest((ranks, keys)):
                self.check(ranks, keys)

    @unittest.skipUnless(os.environ["TEST_OFI"] == "1", "built without libfabric")
    def test_so_does_the_network(self) -> None:
        self.check(3, 100000, LULL_TRANSPORT="ofi", LULL_RAILS="lo", FI_PROVIDER="tcp")

    def test_bad_numbers_are_refused(self) -> None:
        for text in ["", "-1", "many"]:
            self.assert_fails(run(SORT, text), 2, "KEYS must be from 0")


if __name__ == "__main__":
    unittest.main()
