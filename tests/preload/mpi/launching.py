"""Runs the test programs of one MPI library, which may use only shared memory and loopback."""

import os
import re
from pathlib import Path
from typing import NamedTuple, Optional

from commands import BUILD, LULL, PATIENCE_SECONDS, CommandTest, Result, Word, run

LIBRARY = os.environ["TEST_LIBRARY"]
IS_MPICH = LIBRARY == "mpich"
PROGRAMS = Path(os.environ.get("TEST_PROGRAMS", BUILD / "tests" / "preload" / "mpi" / LIBRARY))
PRELOAD = BUILD / "lib" / "liblull-mpi.so"
EXEC = [LULL, "exec", "--require", "--stats"]

MPIRUN = [os.environ["TEST_MPIRUN"]]
if IS_MPICH:
    LOCALLY = ["-launcher", "fork", "-iface", "lo"]
else:
    MPIRUN += ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    LOCALLY = []

# The MPI libraries never free some memory, and TSan cannot see how they synchronise.
SANITIZERS = {"ASAN_OPTIONS": "detect_leaks=0",
              "TSAN_OPTIONS": "ignore_noninstrumented_modules=1:atexit_sleep_ms=0",
              "UCX_MEM_EVENTS": "no"}


def network(interface: str) -> dict[str, str]:
    """Settings that keep every transport and launcher to one interface."""
    # With the timeout, the launcher ends a job that hangs, so the test can show its output.
    return {"MPIEXEC_TIMEOUT": str(PATIENCE_SECONDS - 5),
            **SANITIZERS, "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader,tcp",
            "OMPI_MCA_osc": "^ucx", "OMPI_MCA_btl_tcp_if_include": interface,
            "OMPI_MCA_oob_tcp_if_include": interface,
            "PMIX_MCA_ptl_tcp_if_include": "lo", "UCX_TLS": "self,sm,tcp",
            "UCX_NET_DEVICES": interface, "FI_PROVIDER": "tcp", "FI_TCP_IFACE": interface,
            # Probing the machine's devices is most of the time that a start takes.
            "HWLOC_COMPONENTS": "-gl,-opencl,-pci,-linuxio,-x86", "HWLOC_PLUGINS_PATH": "/none"}


MEMORY = {**network("lo"), "OMPI_MCA_btl": "self,vader", "UCX_TLS": "self,sm"}
TCP = {**network("lo"), "OMPI_MCA_btl": "self,tcp", "UCX_TLS": "self,tcp", "MPIR_CVAR_NOLOCAL": "1"}


class Stats(NamedTuple):
    """One host's summary. Times are in milliseconds."""
    active: int
    processes: int
    asleep: int
    sleeps: int
    yielding: int
    yields: int
    waiting: int
    lost: int


STATS = re.compile(r"^lull: on \S+, (\d+) of (\d+) processes used lull's waiting\n"
                   r"(?:lull:   \d+ used it: (?:libgomp|OpenBLAS) .*\n)*"
                   r"lull:   \d+ used it: " + ("MPICH" if IS_MPICH else "Open MPI") + r".*\n"
                   r"(?:lull:   \d+ used it: (?:libgomp|OpenBLAS) .*\n)*"
                   r"lull:   CPU time given back: (\d+) ms in (\d+) sleeps\n"
                   r"lull:   time in yields to other threads: (\d+) ms in (\d+) yields\n"
                   r"lull:   CPU time still used by waiting: (\d+) ms\n"
                   r"lull:   time lost to wake-ups: about (\d+) ms$", re.MULTILINE)


def mpirun(ranks: int) -> list[str]:
    return [*MPIRUN, *LOCALLY, "-n", str(ranks)]


def lines(result: Result) -> list[str]:
    return sorted(result.stdout.decode().splitlines())


def stats(result: Result) -> list[Stats]:
    return sorted(Stats(*map(int, found)) for found in STATS.findall(result.stderr.decode()))


def active(result: Result) -> list[int]:
    """How many processes used lull's waiting, for each summary."""
    return [summary.active for summary in stats(result)]


class MpiTest(CommandTest):
    def launch(self, *command: Word, env: Optional[dict[str, str]] = None) -> Result:
        result = run(*command, env={**MEMORY, "TMPDIR": str(self.folder), **(env or {})})
        self.assertEqual(result.returncode, 0, (result.stdout + result.stderr).decode())
        return result

    def under_lull(self, ranks: int, *program: Word,
                   env: Optional[dict[str, str]] = None) -> Result:
        result = self.launch(*mpirun(ranks), *EXEC, *program, env=env)
        self.assertEqual(active(result), [ranks], result)
        return result

    def assert_unchanged(self, ranks: int, *program: Word,
                         env: Optional[dict[str, str]] = None) -> list[str]:
        """Compares the output with and without lull. Under lull the program gets the argument
        "sleep", with which most programs finish only if their waits sleep."""
        stock = lines(self.launch(*mpirun(ranks), *program, env=env))
        self.assertEqual(sum(line.endswith(" done") for line in stock), ranks)
        self.assertEqual(lines(self.under_lull(ranks, *program, "sleep", env=env)), stock)
        return stock


def program(name: str) -> Path:
    return PROGRAMS / name
