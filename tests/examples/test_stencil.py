"""examples/stencil.c, against the same sums worked out here."""

import os
import struct
import unittest

from commands import BUILD, LULL, CommandTest, run

STENCIL = BUILD / "examples" / "stencil"
SIDE = 13
STEPS = 41


def expected() -> str:
    plate = [[100.0] * SIDE] + [[0.0] * SIDE for _ in range(SIDE + 1)]
    for _ in range(STEPS):
        plate[1:-1] = [[0.0] + [(above[x] + below[x] + here[x - 1] + here[x + 1]) / 4
                                for x in range(1, SIDE - 1)] + [0.0]
                       for above, here, below in zip(plate, plate[1:], plate[2:])]
    cells = [struct.unpack("Q", struct.pack("d", heat))[0] for row in plate[1:-1] for heat in row]
    checksum = sum(bits * (2 * index + 1) for index, bits in enumerate(cells)) % 2**64
    return f"centre {plate[SIDE // 2 + 1][SIDE // 2]:.17g}, checksum {checksum:016x}\n"


class Stencil(CommandTest):
    def check(self, ranks: int, **settings: str) -> None:
        self.assertEqual(self.output(LULL, "run", "-n", str(ranks), STENCIL, str(SIDE), str(STEPS),
                                     env=settings), expected())

    def test_any_number_of_ranks_gives_the_same_bits(self) -> None:
        for ranks in [1, 2, 3, 5, SIDE]:
            with self.subTest(ranks):
                self.check(ranks)

    @unittest.skipUnless(os.environ["TEST_OFI"] == "1", "built without libfabric")
    def test_so_does_the_network(self) -> None:
        self.check(3, LULL_TRANSPORT="ofi", LULL_RAILS="lo", FI_PROVIDER="tcp")

    def test_bad_numbers_are_refused(self) -> None:
        self.assert_fails(run(STENCIL, "2"), 2, "SIDE must be from 3")
        self.assert_fails(run(STENCIL, "9", "many"), 2, "STEPS must be from 0")
        result = run(LULL, "run", "-n", "4", STENCIL, "3")
        self.assertIn(b"more ranks than rows", result.stderr)
        self.assertNotEqual(result.returncode, 0)


if __name__ == "__main__":
    unittest.main()
