"""A very short run of each kind of OpenMP and BLAS case. Nothing here judges speed."""

import json
import os
import sys
import unittest
from pathlib import Path
from typing import Any

from commands import LULL, CommandTest, run

BUILD = Path(LULL).parent.parent

# Each selection, and the peer that it needs. The first one runs every small OpenMP program.
CASES = {"harm/threads/libgomp/crowded/small-": "small-libgomp",
         "harm/threads/libomp/twice/small-tasks": "small-libomp",
         "harm/threads/openblas/twice/small-alternating": "small-openblas",
         "harm/threads/openblas/crowded/whole-numpy": "numpy-products",
         "harm/threads/libgomp/crowded/whole-sklearn": "boosting-libgomp",
         "openmp/libgomp/twice/loop-50us": "small-libgomp",
         "openmp/libgomp/free/idle-workers": "small-libgomp",
         "openmp/none/free/startup": "startup"}

# No Debian package has this peer. It exists in builds that set LULL_LAMMPS_OPENMP_PREFIX.
if (BUILD / "peers/lammps-openmp").exists():
    CASES["harm/threads/libgomp/twice/whole-lammps"] = "lammps-openmp"
    CASES["openmp/libgomp/crowded/lammps-hybrid"] = "lammps-openmp"

# A peer whose worker never sleeps, and whose result depends on whether it runs under lull. In each
# trial it appends the scheduler's states of the other subject's threads to the file "states".
SPINNING_PEER = """
import glob, hashlib, os, socket, sys, threading, time
folder = os.path.dirname(sys.argv[0])
def spin():
    data = bytes(10**6)
    while True:
        hashlib.sha256(data)
threading.Thread(target=spin, daemon=True).start()
open(f"{folder}/{os.getpid()}.pid", "w").close()
harness = socket.socket(socket.AF_UNIX)
harness.connect("\\0" + sys.argv[1].removeprefix("control="))
harness.sendall(f"ready party=0 thread={os.getpid()}\\n".encode())
for line in harness.makefile():
    if line.startswith("quit"):
        os._exit(0)
    [other] = {int(name[:-4]) for name in glob.glob("*.pid", root_dir=folder)} - {os.getpid()}
    with open(f"{folder}/states", "a") as states:
        for path in glob.glob(f"/proc/{other}/task/*/stat"):
            states.write(open(path).read().rsplit(")")[-1].split()[0])
    state = int("lull" in os.environ.get("LD_PRELOAD", ""))
    harness.sendall(f"done left={time.monotonic_ns()} state={state}\\n".encode())
"""


@unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "a team needs two CPUs")
class OpenMp(CommandTest):
    def check_case(self, case: Any) -> None:
        self.assertEqual({subject["status"] for subject in case["subjects"]}, {"ok"})
        self.assertEqual({"met" in figure for figure in case["figures"]}, {True})

    def test_each_kind_of_case_gives_its_figure(self) -> None:
        path = self.folder / "out.json"
        for only, peer in CASES.items():
            with self.subTest(only):
                if not (BUILD / "peers" / peer).exists():
                    self.skipTest(f"{peer} is not installed")
                self.output(LULL, "bench", "--quick", "--turns", "1", "--only", only,
                            "--json", path)
                for case in json.loads(path.read_text())["cases"]:
                    self.check_case(case)

    def test_a_spinning_subject_is_stopped_and_a_different_result_fails(self) -> None:
        self.write("peers/numpy-products", f"#!{sys.executable}\n{SPINNING_PEER}", 0o755)
        result = run(LULL, "bench", "--turns", "1", "--only", "openblas/free/whole-numpy",
                     "--peers", self.folder / "peers")
        self.assertEqual(result.returncode, 1, result)
        self.assertIn(b"default failed: its state differs", result.stderr)
        states = (self.folder / "peers/states").read_text()
        self.assertEqual(len(states), 4)
        self.assertNotIn("R", states)

    @unittest.skipUnless((BUILD / "examples/heat").exists(), "the compiler lacks OpenMP")
    def test_the_demo_prints_four_times(self) -> None:
        # With one thread, the copies that run without lull cannot hold each other up for seconds.
        table = self.output(Path(__file__).parents[2] / "scripts/demo-openmp", BUILD,
                            env={"OMP_NUM_THREADS": "1"})
        self.assertRegex(table, r"\nheat( +[\d.]+ s){2}\nlull exec heat( +[\d.]+ s){2}\n")


if __name__ == "__main__":
    unittest.main()
