"""`lull run` as typed into an interactive shell."""

import os
import pty
import re
import shlex
import signal
import unittest

from commands import LULL, CommandTest, Output, environment
from processes import REPORTER, await_state

PROMPT = "prompt>"
CTRL_C = "\x03"
CTRL_Z = "\x1a"


class Terminal(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        shell, self.terminal = pty.fork()
        if shell == 0:
            for number in [signal.SIGHUP, signal.SIGINT, signal.SIGTSTP, signal.SIGPIPE]:
                signal.signal(number, signal.SIG_DFL)
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"],
                       environment(PS1=PROMPT, HISTFILE=""))
        self.addCleanup(os.waitpid, shell, 0)
        self.addCleanup(os.close, self.terminal)
        self.screen = Output(self.terminal)
        self.screen.expect(PROMPT)
        self.type_and_await_prompt("stty -echo noflsh\n")

    def type(self, keys: str) -> None:
        os.write(self.terminal, keys.encode())

    def type_and_await_prompt(self, keys: str) -> None:
        prompts = self.screen.text.count(PROMPT)
        self.type(keys)
        self.screen.expect(PROMPT, prompts + 1)

    def start(self, *command: str, rest: str = "") -> int:
        """Runs two ranks that each print "ready", and returns the launcher's pid."""
        self.type(f"{shlex.join([LULL, 'run', '-n2', '--grace=1h', *command])} {rest}\n")
        self.screen.expect("ready", 2)
        return os.tcgetpgrp(self.terminal)

    def await_ranks(self, state: str) -> None:
        for pid in re.findall(r"ready (\d+)", self.screen.text):
            await_state(int(pid), state)

    def assert_status(self, status: int) -> None:
        self.type_and_await_prompt('echo "status $?."\n')
        self.assertIn(f"status {status}.", self.screen.text)

    def test_one_ctrl_c_ends_the_job_and_the_command_line(self) -> None:
        self.start("sh", "-c", "echo ready $$; exec cat /dev/tty", rest="; echo went on")
        self.await_ranks("S")
        self.type_and_await_prompt(CTRL_C)
        self.assert_status(130)
        self.assertNotIn("went on", self.screen.text)

    def assert_ctrl_c_comes_once(self, sender: str, *options: str) -> None:
        launcher = self.start(*REPORTER, *options)
        self.type(CTRL_C)
        self.screen.expect(f"SIGINT from {sender}", 2)
        # The launcher forwards in order, so a duplicate SIGINT would arrive before this signal.
        os.kill(launcher, signal.SIGUSR2)
        self.screen.expect(PROMPT, 3)
        self.assertEqual(self.screen.text.count("SIGINT"), 2)
        self.assert_status(0)

    def test_ctrl_c_reaches_each_rank_once(self) -> None:
        self.assert_ctrl_c_comes_once("terminal")

    def test_ctrl_c_reaches_ranks_that_left_the_group(self) -> None:
        self.assert_ctrl_c_comes_once("process", "--own-group")

    def test_a_second_ctrl_c_does_not_wait(self) -> None:
        self.start(*REPORTER, "--own-group")
        self.type(CTRL_C)
        self.screen.expect("SIGINT", 2)
        self.type_and_await_prompt(CTRL_C)
        self.assert_status(130)

    def test_ctrl_z_then_fg_and_rank_0_reads_the_keyboard(self) -> None:
        self.start("sh", "-c", 'echo "ready $$."; [ $LULL_RANK = 1 ] && exec sleep 100; '
                   'read -r line; echo "got $line"')
        self.await_ranks("S")
        self.type_and_await_prompt(CTRL_Z)
        self.assertIn("Stopped", self.screen.text)
        self.await_ranks("T")
        self.type("fg\n")
        self.await_ranks("S")
        self.type("some text\n")
        self.screen.expect("got some text")
        self.type_and_await_prompt(CTRL_C)
        self.assert_status(130)


if __name__ == "__main__":
    unittest.main()
