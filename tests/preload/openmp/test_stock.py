"""A runtime that lull cannot or may not take over runs as it would have."""

import platform
import re
import unittest
from pathlib import Path

from commands import LULL, Word, run
from copies import CopyTest
from teams import DISPLAY, EXEC, LULL_SPINS, Environment, libraries, program, spin_counts, summary


def alter_one_site(library: bytes) -> bytes:
    """Changes one `cmp $-ENOSYS, %rax` after a system call to the equivalent for %eax."""
    before, site, after = library.rpartition(bytes.fromhex("0f05 4883f8da"))
    assert site
    return before + bytes.fromhex("0f05 90 83f8da") + after


@unittest.skipUnless(platform.machine() == "x86_64", "lull patches code only on x86-64")
class Obstacles(CopyTest):
    def check(self, line: str, *command: Word, prefix: tuple[Word, ...] = ()) -> None:
        env = {**self.search_path, **DISPLAY}
        stock = self.finish(*prefix, *command, env=env)
        self.assertGreater(spin_counts(stock)[0], LULL_SPINS)
        quiet = self.finish(*prefix, LULL, "exec", *command, env=env)
        self.assertEqual((quiet.stdout, quiet.stderr), (stock.stdout, stock.stderr))
        found = summary(self.finish(*prefix, *EXEC, *command, env=env))
        self.assertEqual((found.active, found.processes, found.without), (0, 1, {line: 1}))
        required = run(*prefix, LULL, "exec", "--require", *command, env=env)
        self.assert_fails(required, 125, f"lull: {line}; stopping, as required\n")
        self.assertEqual(required.stdout, b"")

    def check_restricted(self, mechanism: str) -> None:
        prefix = (program("restricted"), mechanism)
        if run(*prefix, "true").returncode == 77:
            self.skipTest(f"the kernel has no {mechanism}")
        self.check("libgomp (libgomp.so.1): the system does not allow its code to be patched",
                   program("idle-gcc"), prefix=prefix)

    def test_an_unknown_build(self) -> None:
        self.check("libgomp (libcopy.so.1): lull does not know this build", program("load"),
                   "together", self.module(1, alter_one_site))

    def test_an_unknown_build_between_known_ones(self) -> None:
        modules = self.module(1), self.module(2, alter_one_site), self.module(3)
        result = self.finish(*EXEC, program("load"), "together", *modules,
                             env={**self.search_path, **DISPLAY})
        self.assertEqual([count > LULL_SPINS for count in spin_counts(result)],
                         [False, True, False])
        self.assertEqual(len(summary(result).used), 2)

    def test_memory_deny_write_execute(self) -> None:
        self.check_restricted("mdwe")

    def test_a_seccomp_filter(self) -> None:
        self.check_restricted("seccomp")


class StaticCopy(CopyTest):
    def test_libomp_without_its_version_nodes_is_part_of_another_library(self) -> None:
        idle = program("idle-clang")
        [(name, path)] = re.findall(r"(libomp\S*) => (\S+)", self.output("ldd", idle))
        self.write(name, Path(path).read_bytes().replace(b"GOMP_1.0\0", b"XOMP_1.0\0"))
        found = summary(self.finish(*EXEC, idle, env=self.search_path))
        self.assertEqual((found.active, found.without),
                         (0, {f"libomp ({name}): it is linked statically into other code": 1}))


class Choices(CopyTest):
    def assert_left_alone(self, name: str, variable: str, *options: str,
                          env: Environment = None) -> None:
        """The user's choice is no error, even with --require."""
        env = {**DISPLAY, **(env or {})}
        stock = self.finish(program(name), env=env)
        result = self.finish(*EXEC, "--require", *options, program(name), env=env)
        self.assertEqual(result.stdout, stock.stdout)
        self.assertTrue(result.stderr.startswith(stock.stderr), result)
        found = summary(result)
        self.assertEqual(found.active, 0)
        self.assertEqual([line.partition(": ")[2] for line in found.without],
                         [f"left alone because of {variable}"])

    def test_each_policy_variable_wins(self) -> None:
        for name, variable, value in [
                ("classes", "OMP_WAIT_POLICY", "active"),
                ("classes", "OMP_WAIT_POLICY", "passive"),
                ("classes", "OMP_WAIT_POLICY_ALL", "passive"),
                ("classes", "GOMP_SPINCOUNT", "1234"),
                ("constructs-clang", "OMP_WAIT_POLICY", "passive"),
                ("constructs-clang", "KMP_BLOCKTIME", "3"),
                ("constructs-clang", "KMP_LIBRARY", "throughput"),
                ("constructs-clang", "KMP_USE_YIELD", "1")]:
            with self.subTest(name=name, variable=variable, value=value):
                self.assert_left_alone(name, variable, env={variable: value})

    def test_a_blank_variable_or_another_runtimes_chooses_nothing(self) -> None:
        self.under_lull(["libgomp"], program("idle-gcc"),
                        env={"GOMP_SPINCOUNT": "", "OMP_WAIT_POLICY": " ", "KMP_BLOCKTIME": "3"})

    def test_kmp_set_blocktime_wins(self) -> None:
        # lull itself uses 0 and 200, so those values alone do not show that the program chose.
        for blocktime, regions in ("7", "0"), ("7", "4"), ("0", "4"), ("200", "0"):
            with self.subTest(blocktime=blocktime, regions=regions):
                self.under_lull(["libomp"], program("blocktime"), "call", blocktime, regions)

    def test_a_variable_that_the_program_sets_before_its_first_region_wins(self) -> None:
        for blocktime in "0", "200":
            with self.subTest(blocktime):
                found = summary(self.finish(*EXEC, "--require", program("blocktime"), "setenv",
                                            blocktime, "0"))
                self.assertEqual([line.partition(": ")[2] for line in found.without],
                                 ["left alone because of KMP_BLOCKTIME"])
                self.assertEqual(found.sleeps, 0)

    def test_runtimes_that_are_not_chosen_are_left_alone(self) -> None:
        self.assert_left_alone("idle-gcc", "LULL_RUNTIMES", "--runtimes", "mpi,blas")
        self.assert_left_alone("idle-gcc", "LULL_RUNTIMES", env={"LULL_RUNTIMES": "none"})
        self.assert_left_alone("constructs-clang", "LULL_RUNTIMES", "--runtimes=blas")

    def test_the_option_overrides_the_variable(self) -> None:
        result = self.finish(*EXEC, "--runtimes", "MPI, OpenMP", program("idle-gcc"),
                             env={"LULL_RUNTIMES": "none"})
        self.assertEqual(libraries(summary(result).used), ["libgomp"])

    def test_an_unknown_runtime_is_refused(self) -> None:
        self.assert_fails(run(LULL, "exec", "--runtimes", "mpi,omp", "true"), 125,
                          'LULL_RUNTIMES is "mpi,omp", but takes any of mpi|openmp|blas with '
                          "commas between, or none\n")


if __name__ == "__main__":
    unittest.main()
