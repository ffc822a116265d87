"""A very short run of each kind of case in the mpi suite. Nothing here judges speed."""

import json
import os
import unittest

from commands import LULL, CommandTest

CASES = ["mpi/allreduce/shared", "mpi/async/transfer", "mpi/lammps/free"]


class Suite(CommandTest):
    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "most cases need two CPUs")
    def test_each_gives_its_figures(self) -> None:
        path = self.folder / "out.json"
        for name in CASES:
            with self.subTest(name):
                self.output(LULL, "bench", "--quick", "--turns", "1", "--only", name,
                            "--json", path)
                [case] = json.loads(path.read_text())["cases"]
                self.assertEqual({subject["status"] for subject in case["subjects"]}, {"ok"})
                self.assertEqual({"met" in figure for figure in case["figures"]}, {True})


if __name__ == "__main__":
    unittest.main()
