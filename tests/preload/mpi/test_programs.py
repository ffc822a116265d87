"""Programs in other languages, linked in other ways, and started in other ways."""

import os
import shlex
import unittest
from pathlib import Path

from commands import BUILD, LULL, run
from launching import (EXEC, IS_MPICH, MEMORY, PRELOAD, TCP, MpiTest, active, lines, mpirun,
                       program)

PREFIX = Path(os.environ["TEST_PREFIX"])
LOADER = BUILD / "tests/preload/mpi/test-mpi-load"
GREETING = [f"1 greeted by {os.uname().nodename}"]


class Languages(MpiTest):
    def test_cxx_with_exceptions(self) -> None:
        self.assertIn("1 probe: bad rank", self.assert_unchanged(2, program("throw")))

    def test_fortran(self) -> None:
        for binding in "HEADER", "MODULE", "F08":
            with self.subTest(binding):
                self.assertIn("1 test 42", self.assert_unchanged(2, program(f"fortran-{binding}")))

    def test_openmp_in_each_rank(self) -> None:
        stock = lines(self.launch(*mpirun(2), program("hybrid")))
        result = self.under_lull(2, program("hybrid"))
        self.assertEqual((len(stock), lines(result)), (2, stock))
        self.assertIn(b"lull:   2 used it: libgomp", result.stderr)

    # Debian's mpi4py is built for Open MPI alone.
    if not IS_MPICH or PREFIX != Path("/usr"):
        def test_mpi4py(self) -> None:
            script = Path(__file__).with_name("programs") / "objects.py"
            self.assertIn("1 {'from': 0}", self.assert_unchanged(2, PREFIX / "bin/python3", script))

    def test_a_module_that_loads_mpi_late(self) -> None:
        result = self.under_lull(2, LOADER, program("libmodule.so"))
        self.assertEqual(lines(result), GREETING)

    def test_functions_that_are_looked_up_in_a_handle(self) -> None:
        result = self.under_lull(2, LOADER, program("liblookup.so"))
        self.assertEqual(lines(result), ["1 slept in a function from dlsym"])

    # Not every build of Open MPI has OpenSHMEM.
    if program("shmem").exists():
        def test_openshmem_with_a_private_context(self) -> None:
            env = {**TCP, "OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any",
                   "OMPI_MCA_pml_ucx_devices": "any"}
            result = run(*mpirun(2), *EXEC, program("shmem"), env=env)
            self.assertEqual(lines(result), ["0 fetched 7"], result)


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
        self.assertEqual((lines(result), active(result)), (GREETING, [2]))

    def test_the_bare_preload(self) -> None:
        result = self.launch(*mpirun(2), program("greet"), "sleep",
                             env={"LD_PRELOAD": str(PRELOAD), "LULL_MPI_STATS": "ON"})
        self.assertEqual((lines(result), active(result)), (GREETING, [2]))

    def test_a_program_with_asan_under_lull_twice(self) -> None:
        result = self.launch(LULL, "exec", *mpirun(2), *EXEC, program("sanitized"), "sleep")
        self.assertEqual((lines(result), active(result)), (GREETING, [2]))

    def test_a_program_with_asan_and_options_of_its_own(self) -> None:
        result = self.under_lull(2, "env", "ASAN_OPTIONS=detect_leaks=0", program("sanitized"))
        self.assertEqual(lines(result), GREETING)

    def test_without_a_launcher(self) -> None:
        result = self.launch(*EXEC, program("work"), "1000")
        self.assertEqual(active(result), [1])

    def test_a_bad_setting_leaves_the_program_as_it_was(self) -> None:
        result = self.launch(*mpirun(2), program("work"), "0",
                             env={"LD_PRELOAD": str(PRELOAD), "LULL_WAIT": "bogus"})
        self.assertEqual(lines(result),
                         [f"{rank} got 5 after 0 spins and sleeps" for rank in (0, 1)])
        self.assertRegex(result.stderr.decode(), r'\Alull: bad setting: LULL_WAIT is "bogus".*\n\Z')


class Statistics(MpiTest):
    def test_one_summary_covers_all_the_jobs_of_a_script(self) -> None:
        script = shlex.join([*mpirun(3), str(program("greet"))])
        result = self.launch(*EXEC, "sh", "-c", f"{script} && {script}")
        self.assertEqual(active(result), [6])
        self.assertEqual(result.stderr.count(b"\n"), 6)

    def test_it_is_printed_after_an_abort(self) -> None:
        env = {**MEMORY, "TMPDIR": str(self.folder)}
        result = run(*EXEC, *mpirun(3), program("abort"), env=env)
        self.assertEqual((result.returncode != 0, active(result)), (True, [3]), result)
        # A launcher may drop what its ranks wrote just before it killed them.
        log = self.folder / "log"
        logged = ["sh", "-c", f'exec "$@" 2>>{shlex.quote(str(log))}', "sh"]
        for way in EXEC, ["env", f"LD_PRELOAD={PRELOAD}", "LULL_MPI_STATS=on"]:
            log.write_text("")
            result = run(*mpirun(3), *logged, *way, program("abort"), env=env)
            result.stderr = log.read_bytes()
            self.assertEqual((result.returncode != 0, active(result)), (True, [3]), result)

    def test_ranks_that_fall_back_are_counted_with_the_reason(self) -> None:
        result = self.launch(LULL, "exec", "--stats", *mpirun(1), program("greet"), ":", "-n", "2",
                             "env", "LULL_WAIT=bogus", program("greet"))
        self.assertIn(b", 1 of 3 processes used", result.stderr)
        self.assertIn(b'lull:   2 ran without it: bad setting: LULL_WAIT is "bogus"', result.stderr)


if __name__ == "__main__":
    unittest.main()
