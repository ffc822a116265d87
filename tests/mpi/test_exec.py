"""`lull exec` itself, with programs that use no MPI or one that lull does not know."""

import os
import shutil
import signal
import unittest

from commands import BUILD, LULL, CommandTest, run

PROGRAMS = BUILD / "tests" / "mpi"
PRELOAD = (BUILD / "lib" / "liblull-mpi.so").resolve()


class Options(CommandTest):
    def test_mistakes(self) -> None:
        self.assert_fails(run(LULL, "exec"), 2, "name a program")
        self.assert_fails(run(LULL, "exec", "--fast", "true"), 2, "--fast")
        self.assert_fails(run(LULL, "exec", "no-such-program"), 127, "not in PATH")
        self.assert_fails(run(LULL, "exec", self.write("text", "words")), 126, "cannot run")
        self.assert_fails(run(LULL, "exec", "true", env={"LULL_MPI_STATS": "maybe"}), 125,
                          'LULL_MPI_STATS is "maybe"')

    def test_a_tree_that_cannot_preload_says_why(self) -> None:
        tool = self.write("a tree/bin/lull", (BUILD / "bin" / "lull").read_bytes(), 0o755)
        self.assert_fails(run(tool, "exec", "true"), 125, "there is no liblull-mpi.so")
        self.write("a tree/lib/liblull-mpi.so", b"")
        self.assert_fails(run(tool, "exec", "true"), 125, "has a space")


class UnknownMpi(CommandTest):
    def check(self, name: str, version: str, title: str) -> None:
        env = {"OTHER_VERSION": version}
        stock = run(PROGRAMS / name, env=env)
        self.assertEqual((stock.returncode, stock.stdout.count(b"\n")), (42, 3))
        result = run(LULL, "exec", "--async", "--stats", PROGRAMS / name, env=env)
        self.assertEqual((result.returncode, result.stdout), (42, stock.stdout))
        self.assertEqual(result.stderr.decode(), f"lull: unknown MPI library or build: {title}; "
                         "the program runs without lull\n")
        required = run(LULL, "exec", "--require", PROGRAMS / name, env=env)
        self.assert_fails(required, 125, f"{title}; stopping, as required\n")
        self.assertEqual(required.stdout, b"")

    def test_another_library(self) -> None:
        self.check("test-mpi-other", "Other\t MPI 1.0\nbuilt today", "Other MPI 1.0")

    def test_a_release_that_is_too_old_or_too_new(self) -> None:
        self.check("test-mpi-other", "MPICH Version:\t3.4", "MPICH Version: 3.4")
        self.check("test-mpi-other", "Open MPI v6.0.0, package: x", "Open MPI v6.0.0")

    def test_a_known_name_without_the_places_to_hook(self) -> None:
        self.check("test-mpi-other", "MPICH Version: 4.2", "MPICH Version: 4.2")
        self.check("test-mpi-other", "Open MPI v5.0.1", "Open MPI v5.0.1")

    def test_the_stubs_of_a_serial_build(self) -> None:
        self.check("test-mpi-stubs", "", "it gives no version")


class NoMpi(CommandTest):
    def test_arguments_input_output_and_status_are_the_programs(self) -> None:
        command = ["sh", "-c", 'cat; printf "[%s]" "$@"; exit 7', "sh", "--stats", "two words", ""]
        result = run(LULL, "exec", "--async", "--stats", "--require", *command, input=b"in")
        self.assertEqual((result.returncode, result.stdout, result.stderr),
                         (7, b"in[--stats][two words][]", b""))

    def test_it_gets_no_descriptor_and_no_thread(self) -> None:
        for command in ["ls", "/proc/self/fd"], ["grep", "^Threads", "/proc/self/status"]:
            self.assertEqual(self.output(LULL, "exec", "--async", *command), self.output(*command))

    def test_the_program_is_the_process_itself(self) -> None:
        self.assertEqual(run(LULL, "exec", "sh", "-c", "kill $$").returncode, -signal.SIGTERM)

    def test_the_users_own_preloads_and_options_keep_their_say(self) -> None:
        copy = shutil.copy(PROGRAMS / "libtest-mpi-stubs-mpi.so", self.folder)
        env = {"LD_PRELOAD": copy, "ASAN_OPTIONS": "detect_leaks=0"}
        self.assertEqual(self.output(LULL, "exec", LULL, "exec", "printenv", *env, env=env).split(),
                         [f"{copy}:{PRELOAD}", "verify_asan_link_order=0:detect_leaks=0"])


# A sanitized preload can go only into sanitized programs.
if os.environ["TEST_SANITIZE"]:
    del NoMpi

if __name__ == "__main__":
    unittest.main()
