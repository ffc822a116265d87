"""How a job ends: statuses, signals, the grace period, and that nothing is left."""

import os
import re
import signal
import subprocess
import unittest

from commands import LULL, PATIENCE_SECONDS, CommandTest, Output, environment, run
from processes import GONE, REPORTER, await_state, state

# Longer than the tests' timeout, so that a process that is left behind makes them fail.
SLEEP = "sleep 100"
ANNOUNCE = 'echo "rank $LULL_RANK is $$ under $PPID."'
# Each rank starts a child, and an orphan that has its own session and child. All ignore SIGTERM.
SCRIPT_WITH_DESCENDANTS = f"""trap '' TERM
    {SLEEP} & echo "descendant $!."
    (setsid sh -c '{SLEEP} & echo "descendant $!. descendant $$."; wait' &)
    {ANNOUNCE}; read -r line; exec {SLEEP}"""


class Job:
    """A running `lull run`, in a process group of its own, as a shell would start it."""

    def __init__(self, test: unittest.TestCase, *arguments: str, prefix: str = "env") -> None:
        self.process = subprocess.Popen(
            [prefix, LULL, "run", *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, env=environment(), preexec_fn=self.prepare)
        test.addCleanup(self.process.communicate)
        test.addCleanup(self.process.kill)
        assert self.process.stdout and self.process.stdin
        self.output = Output(self.process.stdout.fileno())
        self.input = self.process.stdin.fileno()

    @staticmethod
    def prepare() -> None:
        os.setpgid(0, 0)
        for number in [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP]:
            signal.signal(number, signal.SIG_DFL)

    def pids(self, pattern: str) -> list[int]:
        return [int(pid) for pid in re.findall(pattern, self.output.text)]

    def ranks(self, size: int) -> list[int]:
        self.output.expect(" under ", size)
        return [self.pids(rf"rank {rank} is (\d+)")[0] for rank in range(size)]

    def supervisor(self) -> int:
        return self.pids(r"under (\d+)")[0]

    def finish(self) -> int:
        self.output.drain()
        return self.process.wait(PATIENCE_SECONDS)


class Status(CommandTest):
    def test_the_first_failure_wins_and_the_others_may_report(self) -> None:
        job = Job(self, "-n3", "--grace=1h", "sh", "-c",
                  "case $LULL_RANK in 0) read -r line; echo $line; exit 9;; 2) exit 5;; esac")
        job.output.expect("rank 2 exited with status 5")
        os.write(job.input, b"last words\n")
        self.assertEqual(job.finish(), 5)
        self.assertEqual(job.output.text.splitlines()[1:], ["last words"])

    def test_first_means_first_to_die_when_both_are_seen_at_once(self) -> None:
        job = Job(self, "-n2", "sh", "-c", f"{ANNOUNCE}; exec {SLEEP}")
        ranks = job.ranks(2)
        os.kill(job.supervisor(), signal.SIGSTOP)
        await_state(job.supervisor(), "T")
        for rank, number in [(1, signal.SIGKILL), (0, signal.SIGTERM)]:
            os.kill(ranks[rank], number)
            await_state(ranks[rank], "Z")
        os.kill(job.supervisor(), signal.SIGCONT)
        self.assertEqual(job.finish(), 128 + signal.SIGKILL)
        self.assertIn("rank 1 was killed by signal 9", job.output.text)

    def test_a_rank_that_succeeds_early_ends_nothing(self) -> None:
        self.assertEqual(self.output(LULL, "run", "-n2", "--grace=0", "sh", "-c",
                                     "[ $LULL_RANK = 0 ] || { sleep 0.2; echo late; }"), "late\n")

    def test_after_the_grace_period_comes_sigterm(self) -> None:
        job = Job(self, "-n2", "--grace=10ms", "sh", "-c",
                  f"trap 'echo terminated; kill -9 $!; exit 1' TERM; {SLEEP} & {ANNOUNCE}; "
                  "[ $LULL_RANK = 1 ] && wait; read -r line; kill -9 $!; exit 3")
        job.ranks(2)
        os.write(job.input, b"\n")
        self.assertEqual(job.finish(), 3)
        self.assertIn("terminated", job.output.text)
        self.assertIn("ending 1 rank that is still running", job.output.text)

    def test_a_closed_pipe_ends_the_job_quietly(self) -> None:
        result = run("bash", "-c", '"$0" run -n3 yes | head -1; exit "${PIPESTATUS[0]}"', LULL)
        self.assertEqual((result.returncode, result.stdout, result.stderr), (141, b"y\n", b""))


class Signals(CommandTest):
    def test_each_signal_is_forwarded_once(self) -> None:
        job = Job(self, "-n3", "--grace=1h", *REPORTER)
        job.output.expect("ready", 3)
        names = ["SIGUSR1", "SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"]
        for name in names:
            job.process.send_signal(signal.Signals[name])
            job.output.expect(name, 3)
        job.process.send_signal(signal.SIGUSR2)
        self.assertEqual(job.finish(), 0)
        self.assertEqual([job.output.text.count(name) for name in names], [3] * len(names))

    def test_the_launcher_dies_of_the_same_signal_as_the_ranks(self) -> None:
        for number in [signal.SIGHUP, signal.SIGINT, signal.SIGTERM]:
            job = Job(self, "-n2", "sh", "-c", f"{ANNOUNCE}; exec {SLEEP}")
            for pid in job.ranks(2):
                await_state(pid, "S")  # a shell may drop a SIGINT on its way to exec
            job.process.send_signal(number)
            self.assertEqual(job.finish(), -number)
            self.assertNotIn("lull run", job.output.text)

    def test_ranks_that_ignore_the_signal_are_killed(self) -> None:
        job = Job(self, "-n2", "--grace=0", *REPORTER)
        job.output.expect("ready", 2)
        job.process.send_signal(signal.SIGINT)
        self.assertEqual(job.finish(), -signal.SIGINT)

    def test_nohup(self) -> None:
        job = Job(self, "-n1", "--grace=0", *REPORTER, prefix="nohup")
        job.output.expect("ready")
        job.process.send_signal(signal.SIGHUP)
        job.process.send_signal(signal.SIGUSR2)
        self.assertEqual((job.finish(), job.output.text), (0, "ready\n"))

    def test_stop_and_continue(self) -> None:
        job = Job(self, "-n2", "sh", "-c", f"{ANNOUNCE}; exec {SLEEP}")
        pids = [*job.ranks(2), job.process.pid]
        for number, wanted in [(signal.SIGTSTP, "T"), (signal.SIGCONT, "S")]:
            job.process.send_signal(number)
            for pid in pids:
                await_state(pid, wanted)

    def test_a_signal_at_any_moment_of_the_start(self) -> None:
        for delay in range(1, 40, 4):
            for name in ["TERM", "KILL"]:
                result = run("timeout", "-s", name, f"0.{delay:03}", LULL, "run", "-n64",
                             "--grace=1h", *SLEEP.split())
                self.assertIn(result.returncode, [124, -signal.SIGKILL], result)


class NothingIsLeft(CommandTest):
    def start_with_descendants(self) -> tuple[Job, list[int]]:
        job = Job(self, "-n3", "--grace=0", "sh", "-c", SCRIPT_WITH_DESCENDANTS)
        job.output.expect("descendant", 9)
        return job, job.ranks(3) + job.pids(r"descendant (\d+)")

    def assert_gone(self, pids: list[int]) -> None:
        self.assertEqual([pid for pid in pids if state(pid) != GONE], [])

    def test_when_a_rank_is_killed(self) -> None:
        job, pids = self.start_with_descendants()
        os.kill(pids[0], signal.SIGSTOP)
        os.kill(pids[1], signal.SIGKILL)
        self.assertEqual(job.process.wait(PATIENCE_SECONDS), 137)
        self.assert_gone(pids)

    def test_when_the_supervisor_is_killed(self) -> None:
        job, pids = self.start_with_descendants()
        os.kill(job.supervisor(), signal.SIGKILL)
        self.assertEqual(job.process.wait(PATIENCE_SECONDS), 137)
        self.assert_gone(pids)

    def test_when_the_launcher_or_its_whole_group_is_killed(self) -> None:
        for kill in [os.kill, os.killpg]:
            job, pids = self.start_with_descendants()
            kill(job.process.pid, signal.SIGKILL)
            self.assertEqual(job.finish(), -signal.SIGKILL)
            self.assert_gone(pids)

    def test_the_ranks_die_when_launcher_and_supervisor_are_both_killed(self) -> None:
        job = Job(self, "-n3", "sh", "-c", f"{ANNOUNCE}; exec {SLEEP}")
        job.ranks(3)
        os.kill(job.process.pid, signal.SIGSTOP)
        await_state(job.process.pid, "T")
        os.kill(job.supervisor(), signal.SIGKILL)
        job.process.kill()
        self.assertEqual(job.finish(), -signal.SIGKILL)

    def test_when_nobody_reads_the_output(self) -> None:
        job = Job(self, "-n2", "--grace=0", "sh", "-c", f"{ANNOUNCE}; exec yes")
        ranks = job.ranks(2)
        for pid in ranks:
            await_state(pid, "S")
        os.kill(ranks[0], signal.SIGKILL)
        await_state(ranks[1], GONE)
        self.assertEqual(job.finish(), 137)

    def test_when_the_ranks_succeed(self) -> None:
        text = self.output(LULL, "run", "-n2", "--grace=0", "sh", "-c", f"setsid {SLEEP} & echo $!")
        self.assert_gone([int(pid) for pid in text.split()])

    def test_a_child_from_before_the_job_is_spared(self) -> None:
        shell = self.write("shell", '#!/bin/bash\nexec "$@" > >(cat; echo spared)\n', 0o755)
        job = Job(self, "-n1", "sh", "-c", f"{ANNOUNCE}; exec {SLEEP}", prefix=str(shell))
        job.ranks(1)
        os.kill(job.supervisor(), signal.SIGKILL)
        job.finish()
        self.assertIn("spared", job.output.text)


if __name__ == "__main__":
    unittest.main()
