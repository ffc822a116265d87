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
ROWS = re.findall(r"^(ONE|LARGE)\((\w+), (\w+), (\d+)\)",
                  (SOURCE / "src" / "preload" / "mpi" / "functions.h").read_text(), re.M)
# The calls that the standard defines as nonblocking, among those that can start or test something.
NONBLOCKING = re.compile(r"(I[a-z]+(?<!ntercomm)(_.*)?|File_i.*|Comm_idup.*|Test.*|Start.*"
                         r"|Pready.*|Parrived|Request_get_status.*|Win_test|Win_post|Win_sync"
                         r"|R(put|get|accumulate).*|Put|Get.*|Accumulate|Fetch_and_op"
                         r"|Compare_and_swap|Cancel|Grequest_complete|Bsend)$")
# MPI 4.1 added these.
LATER = re.compile(r"Buffer_flush|(Comm|Session)_\w+_buffer|Request_get_status_")


class Functions(unittest.TestCase):
    def test_each_wrapper_passes_on_all_arguments(self) -> None:
        self.assertGreater(len(ROWS), 150)
        for forms, name, _, words in ROWS:
            if name not in PARAMETERS and LATER.match(name):
                continue
            for form in [name, f"{name}_c"] if forms == "LARGE" else [name]:
                with self.subTest(form):
                    self.assertEqual(len(PARAMETERS[form]), int(words))
                    self.assertNotRegex(",".join(PARAMETERS[form]), r"double|float")

    def test_no_nonblocking_call_is_of_a_kind_that_may_sleep(self) -> None:
        for _, name, kind, _ in ROWS:
            self.assertEqual(kind in ("STARTS", "POLLS"), bool(NONBLOCKING.match(name)), name)


if __name__ == "__main__":
    unittest.main()
