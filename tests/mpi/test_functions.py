"""The preload's list of functions, which needs no MPI header, against MPICH's header."""

import os
import re
import unittest
from pathlib import Path

from commands import SOURCE

PROTOTYPES = Path(os.environ["TEST_PROTOTYPES"])
HEADER = "".join(file.read_text() for file in PROTOTYPES.parent.glob("mpi*.h"))
PARAMETERS = {name: [parameter.strip() for parameter in parameters.split(",")]
              for name, parameters in re.findall(r"^int MPI_(\w+)\(([^)]*)\)", HEADER, re.M)}
ROWS = re.findall(r"^(OLD|NEW|LARGE|NEW_LARGE)\((\w+), (\w+), (\d+)\)",
                  (SOURCE / "src" / "mpi" / "functions.h").read_text(), re.M)
ANSWERS = {"TESTS_REQUEST": 1, "TESTS_SECOND": 1, "TESTS_THIRD": 2, "TESTS_FOURTH": 3}
# MPI 4.1 added these.
LATER = re.compile(r"Buffer_flush|(Comm|Session)_\w+_buffer|Request_get_status_")


class Functions(unittest.TestCase):
    def test_each_wrapper_passes_on_all_arguments_and_reads_the_right_one(self) -> None:
        self.assertGreater(len(ROWS), 150)
        for age, name, kind, words in ROWS:
            if name not in PARAMETERS and "NEW" in age and LATER.match(name):
                continue
            for form in [name, f"{name}_c"] if "LARGE" in age else [name]:
                with self.subTest(form):
                    self.assertEqual(len(PARAMETERS[form]), int(words))
                    self.assertNotRegex(",".join(PARAMETERS[form]), r"double|float")
                    if kind in ANSWERS:
                        self.assertRegex(PARAMETERS[form][ANSWERS[kind]], r"int \*(flag|outcount)")


if __name__ == "__main__":
    unittest.main()
