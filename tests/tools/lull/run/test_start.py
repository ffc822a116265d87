"""What `lull run` gives its ranks, and what it refuses to start."""

import os
import signal
import unittest
from pathlib import Path

from commands import LULL, CommandTest, run


def cpu_set(text: str) -> frozenset[int]:
    ranges = [part.split("-") for part in text.strip().split(",")]
    return frozenset(cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1))


class Start(CommandTest):
    def test_each_rank_gets_its_rank_size_and_job_name(self) -> None:
        names = set()
        for size in [1, 3, 256]:
            text = self.output(LULL, "run", "-n", str(size), "sh", "-c",
                               "echo $LULL_RANK $LULL_SIZE $LULL_JOB",
                               env={"LULL_RANK": "stale", "LULL_SIZE": "0", "LULL_JOB": "outer"})
            name = text.split()[2]
            self.assertCountEqual(text.splitlines(), [f"{i} {size} {name}" for i in range(size)])
            self.assertRegex(name, r"\A[0-9a-f]{16,64}\Z")
            names.add(name)
        self.assertEqual(len(names), 3)

    def test_arguments_are_untouched(self) -> None:
        words = ["-n", "--help", "", "a b", "$HOME;*", "--"]
        self.assertEqual(self.output(LULL, "run", "-n1", "printf", "[%s]", *words),
                         "".join(f"[{word}]" for word in words))

    def test_input_goes_to_rank_0_and_the_streams_stay_apart(self) -> None:
        result = run(LULL, "run", "-n3", "sh", "-c", "echo $LULL_RANK $(wc -c); echo e >&2",
                     input=bytes(1 << 20))
        self.assertCountEqual(result.stdout.splitlines(), [b"0 1048576", b"1 0", b"2 0"])
        self.assertEqual(result.stderr, b"e\n" * 3)

    def test_closed_streams(self) -> None:
        rank = "cat && echo && echo >&2 && exit 7"
        result = run("sh", "-c", '"$0" run -n2 sh -c "$1" <&- >&- 2>&-', LULL, rank)
        self.assertEqual(result.returncode, 7)

    def test_ranks_inherit_the_same_descriptors_and_signals_as_a_direct_child(self) -> None:
        def unusual_signals() -> None:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})

        for command in [["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]]:
            for prepare in [None, unusual_signals]:
                self.assertEqual(self.output(LULL, "run", "-n1", *command, preexec_fn=prepare),
                                 self.output(*command, preexec_fn=prepare))
        self.assertEqual(run(LULL, "run", "-n2", "false", preexec_fn=unusual_signals).returncode, 1)

    def test_descriptor_limit(self) -> None:
        def under(soft: int, hard: int) -> list[str]:
            return ["prlimit", f"--nofile={soft}:{hard}", LULL, "run", "-n20", "sh", "-c",
                    "ulimit -n"]

        self.assertEqual(self.output(*under(300, 500)), "300\n" * 20)
        self.assertEqual(self.output(*under(30, 500)), "262\n" * 20)
        self.assertEqual(self.output(*under(30, 232)), "232\n" * 20)
        self.assert_fails(run(*under(30, 231)), 125, "needs 232 open files")

    def test_a_bad_setting_is_reported_once(self) -> None:
        result = run(LULL, "run", "-n4", "echo", "ran", env={"LULL_WAIT": "fast"})
        self.assert_fails(result, 125, "LULL_WAIT")
        self.assertEqual(result.stdout, b"")

    def test_a_program_that_cannot_run(self) -> None:
        self.write("bin/plain", "#!/bin/sh\n")
        self.write("foreign", b"\x7fELF" + bytes(100), 0o755)
        self.write("crlf", "#!/bin/sh\r\n", 0o755)
        for name, status, cause in [
            ("absent", 127, "not in PATH"), ("", 127, "not in PATH"), ("x" * 3000, 127, "PATH"),
            ("./absent", 127, "No such file"), ("crlf", 127, "write './crlf'"),
            ("plain", 126, "Permission denied"), ("bin/plain", 126, "Permission denied"),
            ("./bin", 126, "Is a directory"), ("./foreign", 126, "for this machine"),
            ("./crlf", 126, "carriage return"),
        ]:
            with self.subTest(name):
                result = run(LULL, "run", "-n8", name, cwd=self.folder, env={"PATH": "/none:bin"})
                self.assert_fails(result, status, cause)
                self.assert_fails(result, status, "\n")

    def test_path_is_searched_as_a_shell_does(self) -> None:
        self.write("a/tool/file", "")
        self.write("b/tool", "#!/bin/sh\necho b\n")
        self.write("c/tool", "#!/bin/sh\necho c\n", 0o755)
        self.write("tool", "#!/bin/sh\necho here\n", 0o755)
        for path, found in [("a:b:c:", "c\n"), ("a:b::c", "here\n"), ("b:", "here\n")]:
            self.assertEqual(
                self.output(LULL, "run", "-n1", "tool", cwd=self.folder, env={"PATH": path}), found)


class Binding(CommandTest):
    def masks(self, binding: str, size: int, *prefix: str) -> list[frozenset[int]]:
        text = self.output(*prefix, LULL, "run", "-n", str(size), "--bind", binding, "sh", "-c",
                           "echo $LULL_RANK $(grep Cpus_allowed_list /proc/self/status)")
        found = {int(line.split()[0]): cpu_set(line.split()[2]) for line in text.splitlines()}
        return [found[rank] for rank in range(size)]

    def assert_round_robin(self, binding: str, expected: set[frozenset[int]]) -> None:
        masks = self.masks(binding, 2 * len(expected))
        self.assertCountEqual(masks[:len(expected)], expected)
        self.assertEqual(masks[len(expected):], masks[:len(expected)])

    def test_none(self) -> None:
        self.assert_round_robin("none", {frozenset(os.sched_getaffinity(0))})

    def test_cpu(self) -> None:
        self.assert_round_robin("cpu", {frozenset([cpu]) for cpu in os.sched_getaffinity(0)})

    def test_core(self) -> None:
        allowed = os.sched_getaffinity(0)
        files = [Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
                 for cpu in allowed]
        self.assert_round_robin("core", {cpu_set(file.read_text()) & allowed for file in files})

    def test_ranks_stay_inside_the_callers_mask(self) -> None:
        cpu = max(os.sched_getaffinity(0))
        for binding in ["none", "core", "cpu"]:
            self.assertEqual(self.masks(binding, 3, "taskset", "-c", str(cpu)), [{cpu}] * 3)


if __name__ == "__main__":
    unittest.main()
