"""`lull exec` itself, with programs that use no MPI or one that lull does not know."""

import os
import shutil
import signal
import sys
import unittest

from commands import BUILD, LULL, CommandTest, run

PROGRAMS = BUILD / "tests" / "preload" / "mpi"
HOST = os.uname().nodename
EMPTY_SUMMARY = (f"lull: on {HOST}, no process used lull's waiting: none had MPI, OpenMP or "
                 "OpenBLAS as a shared library\n").encode()
PRELOAD = (BUILD / "lib" / "liblull-mpi.so").resolve()


class Options(CommandTest):
    def test_usage_errors(self) -> None:
        self.assert_fails(run(LULL, "exec"), 2, "name a program")
        self.assert_fails(run(LULL, "exec", "--fast", "true"), 2, "--fast")
        self.assert_fails(run(LULL, "exec", "no-such-program"), 127, "not in PATH")
        self.assert_fails(run(LULL, "exec", self.write("text", "words")), 126, "cannot run")
        self.assert_fails(run(LULL, "exec", "true", env={"LULL_MPI_STATS": "maybe"}), 125,
                          'LULL_MPI_STATS is "maybe"')

    def test_an_installation_that_cannot_preload_says_why(self) -> None:
        tool = self.write("a tree/bin/lull", (BUILD / "bin" / "lull").read_bytes(), 0o755)
        self.assert_fails(run(tool, "exec", "true"), 125, "there is no liblull-mpi.so")
        self.write("a tree/lib/liblull-mpi.so", b"")
        self.assert_fails(run(tool, "exec", "true"), 125, "has a space")


class UnknownMpi(CommandTest):
    def check(self, name: str, version: str, title: str) -> None:
        env = {"FAKE_VERSION": version}
        stock = run(PROGRAMS / name, env=env)
        self.assertEqual((stock.returncode, stock.stdout.count(b"\n")), (42, 3))
        result = run(LULL, "exec", "--async", PROGRAMS / name, env=env)
        self.assertEqual((result.returncode, result.stdout), (42, stock.stdout))
        self.assertEqual(result.stderr.decode(), f"lull: unknown MPI library or build: {title}; "
                         "the program runs without lull\n")
        counted = run(LULL, "exec", "--stats", PROGRAMS / name, env=env)
        self.assertEqual(counted.stderr.decode(),
                         f"lull: on {HOST}, 0 of 1 processes used lull's waiting\n"
                         f"lull:   1 ran without it: unknown MPI library or build: {title}\n")
        required = run(LULL, "exec", "--require", PROGRAMS / name, env=env)
        self.assert_fails(required, 125, f"{title}; stopping, as required\n")
        self.assertEqual(required.stdout, b"")

    def test_another_library(self) -> None:
        self.check("test-mpi-fake", "Other\t MPI 1.0\nbuilt today", "Other MPI 1.0")

    def test_a_release_that_is_too_old_or_too_new(self) -> None:
        self.check("test-mpi-fake", "MPICH Version:\t3.4", "MPICH Version: 3.4")
        self.check("test-mpi-fake", "Open MPI v6.0.0, package: x", "Open MPI v6.0.0")

    def test_a_known_name_without_the_symbols_to_hook(self) -> None:
        self.check("test-mpi-fake", "MPICH Version: 4.2", "MPICH Version: 4.2")
        self.check("test-mpi-fake", "Open MPI v5.0.1", "Open MPI v5.0.1")

    def test_the_stubs_of_a_serial_build_are_no_mpi(self) -> None:
        stock = run(PROGRAMS / "test-mpi-stubs")
        result = run(LULL, "exec", "--require", PROGRAMS / "test-mpi-stubs")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (42, stock.stdout, b""))


class NoMpi(CommandTest):
    def test_arguments_input_output_and_status_are_the_programs(self) -> None:
        command = ["sh", "-c", 'cat; printf "[%s]" "$@"; exit 7', "sh", "--stats", "two words", ""]
        for option, message in ("--async", b""), ("--stats", EMPTY_SUMMARY):
            result = run(LULL, "exec", option, "--require", *command, input=b"in")
            self.assertEqual((result.returncode, result.stdout, result.stderr),
                             (7, b"in[--stats][two words][]", message))

    def test_it_finds_no_mpi_symbol(self) -> None:
        self.assertEqual(self.output(LULL, "exec", PROGRAMS / "test-mpi-weak"), "no MPI\n")
        names = self.output("nm", "--dynamic", "--defined-only", "--just-symbols", PRELOAD).split()
        self.assertCountEqual(names, ["__asan_default_options", "__gmon_start__",
                                      "lull_private_mpi_counter"])

    def test_with_stats_it_is_still_the_process_itself_and_has_no_child_to_wait_for(self) -> None:
        script = "import os\ntry: os.wait()\nexcept ChildProcessError: os.kill(os.getpid(), 9)"
        result = run(LULL, "exec", "--stats", sys.executable, "-c", script)
        self.assertEqual((result.returncode, result.stderr), (-signal.SIGKILL, EMPTY_SUMMARY))

    def test_the_summary_survives_a_closed_standard_error_and_a_killed_group(self) -> None:
        for command in ["cat"], ["sh", "-c", "kill 0"]:
            result = run(LULL, "exec", "--stats", *command, start_new_session=True)
            self.assertEqual(result.stderr, EMPTY_SUMMARY)

    def test_it_gets_no_descriptor_and_no_thread(self) -> None:
        for command in ["ls", "/proc/self/fd"], ["grep", "^Threads", "/proc/self/status"]:
            self.assertEqual(self.output(LULL, "exec", "--async", *command), self.output(*command))

    def test_the_program_is_the_process_itself(self) -> None:
        self.assertEqual(run(LULL, "exec", "sh", "-c", "kill $$").returncode, -signal.SIGTERM)

    def test_the_users_own_preloads_and_options_take_precedence(self) -> None:
        copy = shutil.copy(PROGRAMS / "libtest-mpi-stubs-mpi.so", self.folder)
        env = {"LD_PRELOAD": copy, "ASAN_OPTIONS": "detect_leaks=0"}
        self.assertEqual(self.output(LULL, "exec", LULL, "exec", "printenv", *env, env=env).split(),
                         [f"{copy}:{PRELOAD}", "verify_asan_link_order=0:detect_leaks=0"])


# A sanitized preload can be loaded only into sanitized programs.
if os.environ["TEST_SANITIZE"]:
    del NoMpi

if __name__ == "__main__":
    unittest.main()
