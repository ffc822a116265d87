"""Programs in other languages, linked in other ways, and started in other ways."""

import os
import shlex
import unittest
from pathlib import Path

from commands import BUILD, LULL
from launching import EXEC, IS_MPICH, PRELOAD, MpiTest, lines, mpirun, program, stats

PREFIX = Path(os.environ["TEST_PREFIX"])
GREETING = [f"1 greeted by {os.uname().nodename}"]


class Languages(MpiTest):
    def test_cxx_with_exceptions(self) -> None:
        self.assertIn("1 probe: bad rank", self.assert_unchanged(2, program("throw")))

    def test_fortran(self) -> None:
        for binding in "HEADER", "MODULE", "F08":
            with self.subTest(binding):
                self.assertIn("1 test 42", self.assert_unchanged(2, program(f"fortran-{binding}")))

    # Debian's mpi4py is built for Open MPI alone.
    if not IS_MPICH or PREFIX != Path("/usr"):
        def test_mpi4py(self) -> None:
            script = Path(__file__).with_name("programs") / "objects.py"
            self.assertIn("1 {'from': 0}", self.assert_unchanged(2, PREFIX / "bin/python3", script))

    def test_a_module_that_loads_mpi_late(self) -> None:
        result = self.under_lull(2, BUILD / "tests/mpi/test-mpi-load", program("libmodule.so"))
        self.assertEqual(lines(result), GREETING)


class Profilers(MpiTest):
    def check(self, name: str, *options: str, **env: str) -> None:
        result = self.launch(*mpirun(2), "env", *map("=".join, env.items()), *EXEC, *options,
                             program(name), "sleep")
        self.assertEqual(lines(result), GREETING + ["profiler: MPI_Finalize"] * 2
                         + ["profiler: MPI_Init"] * 2
                         + [f"profiler: MPI_{call} from {name}" for call in ("Recv", "Send")])

    def test_inside_the_program(self) -> None:
        self.check("profiled-inside")

    def test_linked_as_a_library(self) -> None:
        self.check("profiled-linked")

    def test_preloaded_and_beside_the_progress_thread(self) -> None:
        self.check("greet", "--async", LD_PRELOAD=str(program("libprofiler.so")))


class Starting(MpiTest):
    def test_around_a_script_that_starts_the_launcher(self) -> None:
        script = shlex.join([*mpirun(2), str(program("greet")), "sleep"])
        result = self.launch(*EXEC, "sh", "-c", f"{script} && true")
        self.assertEqual((lines(result), len(stats(result))), (GREETING, 2))

    def test_the_bare_preload(self) -> None:
        result = self.launch(*mpirun(2), program("greet"), "sleep",
                             env={"LD_PRELOAD": str(PRELOAD), "LULL_MPI_STATS": "ON"})
        self.assertEqual((lines(result), len(stats(result))), (GREETING, 2))

    def test_a_program_with_asan_under_lull_twice(self) -> None:
        result = self.launch(LULL, "exec", *mpirun(2), *EXEC, program("sanitized"), "sleep")
        self.assertEqual((lines(result), len(stats(result))), (GREETING, 2))

    def test_without_a_launcher(self) -> None:
        result = self.launch(*EXEC, program("work"), "1000")
        self.assertEqual([(line.rank, line.neighbours) for line in stats(result)], [(0, 1)])

    def test_a_bad_setting_leaves_the_program_as_it_was(self) -> None:
        result = self.launch(*mpirun(1), program("work"), "0",
                             env={"LD_PRELOAD": str(PRELOAD), "LULL_WAIT": "nap"})
        self.assertEqual(lines(result), ["0 got 5 after 0 steps"])
        self.assertRegex(result.stderr.decode(), r'\Alull: bad setting: LULL_WAIT is "nap".*\n\Z')


if __name__ == "__main__":
    unittest.main()
