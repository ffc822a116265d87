"""Runs OpenMP and BLAS programs with and without the preload, and reads its summary."""

import os
import re
from pathlib import Path
from typing import NamedTuple, Optional

from commands import BUILD, LULL, CommandTest, Result, Word, run

PRELOAD = BUILD / "lib" / "liblull-mpi.so"
EXEC = [LULL, "exec", "--stats"]
DISPLAY = {"OMP_DISPLAY_ENV": "verbose"}

# The user's own choices would make lull leave the runtimes alone, or change the teams.
for variable in list(os.environ):
    if variable.startswith(("OMP_", "GOMP_", "KMP_", "OPENBLAS_", "GOTO_")):
        del os.environ[variable]
os.environ.update(OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2", OMP_CANCELLATION="true")

# The OpenMP runtime of each compiler.
RUNTIMES = {"gcc": ["libgomp"], "clang": ["libomp"]}

Environment = Optional[dict[str, str]]


class Summary(NamedTuple):
    """What --stats printed. The dictionaries give the count of each line."""
    active: int
    processes: int
    used: dict[str, int]
    without: dict[str, int]
    advice: list[str]
    sleeps: int


def summary(result: Result) -> Summary:
    text = result.stderr.decode()
    counts = re.findall(r"^lull: on \S+, (\d+) of (\d+) processes used lull's waiting$", text, re.M)
    if len(counts) != 1:
        raise AssertionError(f"not one summary: {result}")

    def lines(verb: str) -> dict[str, int]:
        return {line: int(count)
                for count, line in re.findall(rf"^lull:   (\d+) {verb} (.*)$", text, re.M)}

    return Summary(int(counts[0][0]), int(counts[0][1]), lines("used it:"),
                   lines("ran without it:"), list(lines("had")),
                   sum(map(int, re.findall(r" ms in (\d+) sleeps$", text, re.M))))


def libraries(lines: dict[str, int]) -> list[str]:
    """The library that each line names, without the name of its file."""
    return sorted(line.split()[0] for line in lines)


# The value of GOMP_SPINCOUNT that a libgomp sees once lull has taken it over.
LULL_SPINS = 16


def spin_counts(result: Result) -> list[int]:
    """The spin count that each copy of libgomp printed under the settings of DISPLAY."""
    return [int(count) for count in re.findall(rb"GOMP_SPINCOUNT = '(\d+)'", result.stderr)]


def program(name: str) -> Path:
    return BUILD / "tests" / "preload" / "programs" / name


class TeamTest(CommandTest):
    def finish(self, *command: Word, env: Environment = None) -> Result:
        result = run(*command, env=env)
        self.assertEqual((result.returncode, b"done\n" in result.stdout), (0, True), result)
        return result

    def under_lull(self, names: list[str], *command: Word, env: Environment = None) -> Result:
        """Requires that lull takes over exactly the libraries of those names."""
        result = self.finish(*EXEC, "--require", *command, env=env)
        found = summary(result)
        self.assertEqual((libraries(found.used), found.without), (sorted(names), {}), result)
        return result

    def assert_unchanged(self, names: list[str], *command: Word,
                         env: Environment = None) -> Summary:
        stock = self.finish(*command, env=env)
        result = self.under_lull(names, *command, env=env)
        self.assertEqual(result.stdout.decode(), stock.stdout.decode())
        return summary(result)

    def quota(self, cpus: float) -> dict[str, str]:
        """Settings under which lull finds a cgroup with that CPU quota."""
        self.write("root/proc/self/cgroup", "0::/job\n")
        self.write("root/proc/self/mountinfo",
                   "30 23 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n")
        self.write("root/sys/fs/cgroup/job/cpu.max", f"{round(cpus * 100000)} 100000\n")
        return {"LULL_SYSROOT": str(self.folder / "root")}
