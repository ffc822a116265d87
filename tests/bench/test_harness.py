"""Tests how `lull bench` starts, checks its options, treats its subjects and cleans up."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path
from typing import Any, Callable

from commands import BUILD, LULL, PATIENCE_SECONDS, CommandTest, Output, environment, run

# A fake peer, which reports that each operation took 250 ns and half a CPU.
SCRIPTED_PEER = """
import socket, sys, threading

def words(items):
    return dict(item.split("=") for item in items if "=" in item)

def serve(index):
    harness = socket.socket(socket.AF_UNIX)
    harness.connect("\\0" + words(sys.argv)["control"])
    harness.sendall(f"ready party={index} thread={threading.get_native_id()}\\n".encode())
    for line in harness.makefile():
        if line == "quit\\n":
            return
        start = int(words(line.split())["start"])
        end = start + 10**6
        reply = f"begin={start} finish={end} operations=4000 cpu=500000 p50=7 p99=9"
        harness.sendall(f"done left={end} {reply if index == 0 else ''}\\n".encode())

for index in range(int(words(sys.argv)["parties"])):
    threading.Thread(target=serve, args=[index]).start()
"""


def children(pid: int) -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{pid}\n" in status.read_text():
                found.append(int(status.parent.name))
        except OSError:
            continue
    return found


class Startup(CommandTest):
    def copy(self, *files: str) -> Path:
        """Copies some of the build's files to a new tree, and returns the path of its tool."""
        for file in files:
            (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(BUILD / file, self.folder / file)
        return self.folder / "bin" / "lull"

    def test_a_missing_or_broken_benchmark_program_is_named(self) -> None:
        tool = self.copy("bin/lull")
        self.assert_fails(run(tool, "bench", "--list"), 125, "there is no lull-bench in")
        self.write("libexec/lull/lull-bench", "")
        self.assert_fails(run(tool, "bench", "--list"), 125, "lull-bench: Permission denied")

    def test_a_missing_tool_is_named(self) -> None:
        self.copy("libexec/lull/lull-bench")
        self.assert_fails(run(self.folder / "libexec/lull/lull-bench", "clock"), 1,
                          "there is no lull in")

    def test_a_symbolic_link_to_the_tool_works(self) -> None:
        (self.folder / "link").symlink_to(LULL)
        self.assertEqual(self.output(self.folder / "link", "bench", "--list", "clock"),
                         "clock/read\n")

    def test_output_that_is_lost_is_an_error(self) -> None:
        self.assert_fails(run("sh", "-c", '"$0" bench --help >/dev/full', LULL), 1, "No space left")


class Options(CommandTest):
    def test_bad_options_are_refused_before_anything_runs(self) -> None:
        for arguments, message in [
            (["waits"], "no suite is called 'waits'"),
            (["wait/free"], "--only picks cases"),
            (["--only", "nothing"], "no case has 'nothing'"),
            (["--only", "a", "--only", "b"], "once"),
            *((["--turns", turns], "from 1 to 1000") for turns in ("0", "-1", "9x", "", "1001")),
            (["--peers", f"{self.folder}/none"], "is not a folder"),
            (["--json", f"{self.folder}/none/out.json"], "No such file or directory"),
            (["--json", str(self.folder)], "Is a directory"),
            (["--json", "wait", "--only", "nothing"], "--json takes a file's name"),
            (["--json", "-", "--only", "nothing"], "--json takes a file's name"),
            (["--compare", "one.json"], "two files"),
            (["--quick", "--compare", "a", "b"], "no other option"),
        ]:
            self.assert_fails(run(LULL, "bench", *arguments), 2, message)
        self.assert_fails(run(LULL, "bench", env={"LULL_WAIT": "never"}), 2, "LULL_WAIT")

    def test_suites_and_only_choose_the_cases(self) -> None:
        names = self.output(LULL, "bench", "--list").split()
        self.assertEqual(len(names), len(set(names)))
        self.assertEqual(self.output(LULL, "bench", "--list", "--only", "t/crowded", "wait"),
                         "wait/crowded\nwait/crowded-noisy\n")
        self.assertEqual(self.output(LULL, "bench", "--list", "--only", "ai*t/crowded*y", "wait"),
                         "wait/crowded-noisy\n")
        self.assertEqual([name for name in names if name.startswith("latency/")][::22],
                         ["latency/1B", "latency/4MiB"])


class Subjects(CommandTest):
    def run_with_peer(self, program: str, status: int) -> tuple[dict[str, Any], str]:
        """Runs a case with `program` as Concurrency Kit, and returns its subjects by name."""
        self.write("peers/ck", program, 0o755)
        path = self.folder / "out.json"
        result = run(LULL, "bench", "--quick", "--turns", "2", "--only", "barrier/shared",
                     "--peers", self.folder / "peers", "--json", path)
        self.assertEqual(result.returncode, status, result)
        subjects = json.loads(path.read_text())["cases"][0]["subjects"]
        return ({subject["name"]: subject for subject in subjects},
                (result.stdout + result.stderr).decode())

    def test_any_program_that_speaks_the_protocol_is_a_subject(self) -> None:
        subjects, output = self.run_with_peer(f"#!{sys.executable}\n{SCRIPTED_PEER}", 0)
        self.assertEqual(subjects["CK centralized"]["samples"],
                         {"time": [250, 250], "cpu": [50, 50], "p50": [7, 7], "p99": [9, 9]})
        self.assertEqual(subjects["libgomp"]["status"], "not installed")
        self.assertRegex(output, r"CK centralized +250 ns +50.0%")
        self.assertRegex(output, r"libgomp +not installed")

    def test_a_subject_that_fails_loses_only_its_own_results(self) -> None:
        dies_in_a_trial = SCRIPTED_PEER.replace("end = start + 10**6", "__import__('os')._exit(0)")
        omits_a_value = SCRIPTED_PEER.replace("operations=4000", "")
        for program in ["#!/bin/sh\nexit 3\n", f"#!{sys.executable}\n{dies_in_a_trial}",
                        f"#!{sys.executable}\n{omits_a_value}"]:
            subjects, output = self.run_with_peer(program, 1)
            self.assertEqual(subjects["CK centralized"]["status"], "failed")
            self.assertEqual(subjects["CK centralized"]["samples"], {})
            self.assertEqual(len(subjects["lull"]["samples"]["time"]), 2)
            self.assertIn("barrier/shared: CK centralized failed: ", output)


class Cleanup(CommandTest):
    def interrupt(self, case: str, signal_number: int, is_busy: Callable[[int], bool]) -> None:
        """Every process of the run holds the output pipe, so EOF shows that all have exited."""
        old = self.write("old.json", "an earlier run")
        with subprocess.Popen([LULL, "bench", "--turns", "1000", "--only", case, "--json", old,
                               "--peers", self.folder],
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              env=environment(TMPDIR=str(self.folder)),
                              preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
                              ) as harness:
            assert harness.stdout is not None
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not is_busy(harness.pid) and time.monotonic() < deadline:
                time.sleep(0.01)
            was_busy = is_busy(harness.pid)
            harness.send_signal(signal_number)
            Output(harness.stdout.fileno()).drain()
            self.assertTrue(was_busy)
            self.assertEqual(harness.wait(), -signal_number)
        self.assertEqual(list(self.folder.iterdir()), [old])
        self.assertEqual(old.read_text(), "an earlier run")

    def test_no_subject_or_neighbour_outlives_the_harness(self) -> None:
        # Six subjects, and a neighbour a CPU once they have all started.
        expected = 6 + len(os.sched_getaffinity(0))
        for signal_number in (signal.SIGINT, signal.SIGKILL):
            self.interrupt("wait/crowded-noisy", signal_number,
                           lambda pid: len(children(pid)) >= expected)

    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "the quota suite needs two CPUs")
    def test_the_fake_cgroup_does_not_outlive_the_harness(self) -> None:
        for signal_number in (signal.SIGINT, signal.SIGKILL):
            self.interrupt("quota/job", signal_number, lambda pid: len(children(pid)) >= 3)


if __name__ == "__main__":
    unittest.main()
