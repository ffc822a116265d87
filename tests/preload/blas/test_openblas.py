"""OpenBLAS with its own threads: the same bits as without lull, and the user's choices."""

import re
import struct
import unittest
from pathlib import Path

from commands import run
from teams import EXEC, TeamTest, libraries, program, summary
from traces import TraceTest, select

PRODUCTS = program("products")

# Debian's modules are installed for its own Python.
PYTHON = "/usr/bin/python3"


class Results(TeamTest):
    def test_routines_under_every_way_to_wait(self) -> None:
        stock = self.finish(PRODUCTS, "routines").stdout
        for wait in "auto", "sleep", "yield", "spin":
            with self.subTest(wait):
                result = self.under_lull(["OpenBLAS"], PRODUCTS, "routines",
                                         env={"LULL_WAIT": wait})
                self.assertEqual(result.stdout, stock)

    def test_set_num_threads(self) -> None:
        self.assert_unchanged(["OpenBLAS"], PRODUCTS, "sizes")

    def test_several_calling_threads(self) -> None:
        self.assert_unchanged(["OpenBLAS"], PRODUCTS, "callers")

    def test_fork(self) -> None:
        self.assertGreater(self.assert_unchanged(["OpenBLAS"], PRODUCTS, "fork").sleeps, 0)

    def test_alternating_with_openmp(self) -> None:
        found = self.assert_unchanged(["OpenBLAS", "libgomp"], program("alternate"))
        self.assertEqual((found.active, found.processes), (1, 1))

    def test_numpy_and_threadpoolctl(self) -> None:
        command = [PYTHON, Path(__file__).parent / "programs" / "limits.py", program("module.so")]
        stock = run(*command)
        if b"ModuleNotFoundError" in stock.stderr:
            self.skipTest("it needs NumPy and threadpoolctl")
        self.assertIn(b"[('openblas', 3), ('openmp', 3)]\n1234 ", stock.stdout, stock)
        self.assertEqual(self.under_lull(["OpenBLAS", "libgomp"], *command).stdout, stock.stdout)


class Choices(TeamTest):
    def test_each_runtime_is_chosen_by_itself(self) -> None:
        for variable, value, used, without in [
                ("OPENBLAS_THREAD_TIMEOUT", "20", "libgomp", "OpenBLAS"),
                ("OMP_WAIT_POLICY", "passive", "OpenBLAS", "libgomp"),
                ("LULL_RUNTIMES", "openmp", "libgomp", "OpenBLAS"),
                ("LULL_RUNTIMES", "blas", "OpenBLAS", "libgomp")]:
            with self.subTest(variable=variable, value=value):
                found = summary(self.finish(*EXEC, "--require", program("alternate"),
                                            env={variable: value}))
                self.assertEqual((libraries(found.used), libraries(found.without)),
                                 ([used], [without]))
                self.assertIn(f": left alone because of {variable}", *found.without)

    def test_a_team_that_exceeds_the_quota_gets_advice(self) -> None:
        for cpus, advice in (2, []), (1, ["more BLAS threads than the CPU quota allows; "
                                          "set OPENBLAS_NUM_THREADS=1"]):
            result = self.under_lull(["OpenBLAS"], PRODUCTS, "idle", env=self.quota(cpus))
            self.assertEqual(summary(result).advice, advice)


class Obstacles(TeamTest):
    """Each test alters a copy of the library, so that it looks like one that lull must leave."""

    def setUp(self) -> None:
        super().setUp()
        [self.library] = re.findall(r"libopenblas.so.0 => (\S+)", self.output("ldd", PRODUCTS))

    def check(self, old: bytes, new: bytes, reason: str) -> None:
        self.write("libopenblas.so.0", Path(self.library).read_bytes().replace(old, new))
        result = self.finish(*EXEC, PRODUCTS, "idle", env={"LD_LIBRARY_PATH": str(self.folder)})
        found = summary(result)
        self.assertEqual((found.active, found.without),
                         (0, {f"OpenBLAS (libopenblas.so.0): {reason}": 1}))

    def test_a_library_that_contains_a_static_copy(self) -> None:
        self.check(b"libopenblas.so.0", b"libtraining.so.0",
                   "it is linked statically into other code")

    def test_a_version_that_loses_wake_ups(self) -> None:
        [(address, size, section)] = re.findall(
            r"(\w{16}) +(\d+) FUNC +GLOBAL +DEFAULT +(\d+) blas_level1_thread_with_return_value$",
            self.output("readelf", "--wide", "--dyn-syms", self.library), re.M)
        # Without its type the symbol is no function to lull, but the dynamic linker still binds it.
        place = struct.pack("=BHQQ", 0, int(section), int(address, 16), int(size))
        global_function, global_without_type = b"\x12", b"\x10"
        self.check(global_function + place, global_without_type + place,
                   "versions before 0.2.20 can hang if their workers sleep early")


class Trace(TeamTest, TraceTest):
    def test_long_waits_are_named(self) -> None:
        self.under_lull(["OpenBLAS"], PRODUCTS, "idle", env=self.env)
        self.assertEqual({event["name"] for event in select(self.load_only(), "wait")}, {"BLAS"})
        self.assertEqual([process["preload"] for process in self.report()["processes"]], [True])


if __name__ == "__main__":
    unittest.main()
