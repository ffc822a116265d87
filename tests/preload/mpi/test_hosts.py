"""Jobs across two hosts, which are simulated with namespaces."""

import shlex
import subprocess
import unittest
from pathlib import Path

from commands import Output, Result, Word, environment, run
from launching import EXEC, IS_MPICH, MPIRUN, MpiTest, active, lines, network, program

TWO_HOSTS = Path(__file__).with_name("two-hosts")
# With shared memory enabled, UCX would treat the two hosts as one.
WIRE = {**network("wire"), "UCX_TLS": "self,tcp"}


@unittest.skipIf(run("unshare", "--map-root-user", "--net", "true").returncode != 0,
                 "namespaces are not allowed")
class Hosts(MpiTest):
    def mpirun(self, first: int, second: int) -> list[Word]:
        agent = self.write("agent", f'#!/bin/sh\nexec {shlex.quote(str(TWO_HOSTS))} enter "$@"\n',
                           0o755)
        place = ["-n", str(first + second), "-host", f"first:{first},second:{second}"]
        if IS_MPICH:
            return [*MPIRUN, "-launcher", "rsh", "-launcher-exec", agent, "-iface", "wire", *place]
        # Open MPI 5 has renamed this setting, but still accepts the old name.
        return [*MPIRUN, "--mca", "plm_rsh_agent", agent, *place]

    def across(self, *command: Word) -> Result:
        return self.launch(TWO_HOSTS, *command, env=WIRE)

    def stock_results(self) -> list[str]:
        """Without lull, MPICH 4.0 can hang in MPI_Finalize() here, so that is not waited for."""
        with subprocess.Popen([TWO_HOSTS, *self.mpirun(2, 1), program("results")],
                              env=environment(**WIRE, TMPDIR=str(self.folder)),
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as job:
            assert job.stdout is not None
            output = Output(job.stdout.fileno())
            try:
                output.expect(" done\n", 3)
            finally:
                job.kill()
        return sorted(output.text.splitlines())

    def test_lull_around_the_launcher_reaches_every_rank(self) -> None:
        result = self.across(*EXEC, *self.mpirun(1, 2), program("greet"), "sleep")
        self.assertEqual(lines(result), ["1 greeted by first"])
        self.assertEqual(active(result), [1, 2])

    def test_lull_inside_the_launcher(self) -> None:
        result = self.across(*self.mpirun(1, 1), *EXEC, program("greet"), "sleep")
        self.assertEqual(active(result), [1, 1])

    def test_the_progress_thread_and_asan_reach_the_other_host(self) -> None:
        result = self.across(*EXEC, "--async", *self.mpirun(1, 1), program("overlap"))
        self.assertIn("1 iallreduce", lines(result))
        result = self.across(*EXEC, *self.mpirun(1, 1), program("sanitized"), "sleep")
        self.assertEqual(active(result), [1, 1])

    def test_a_receive_from_any_source_of_a_message_that_has_arrived(self) -> None:
        result = self.across(*EXEC, *self.mpirun(2, 1), program("any_source"))
        self.assertEqual(lines(result), ["0 got all"])

    def test_results_are_the_same(self) -> None:
        stock = self.stock_results()
        result = self.across(*EXEC, *self.mpirun(2, 1), program("results"))
        self.assertEqual((lines(result), active(result)), (stock, [1, 2]))


if __name__ == "__main__":
    unittest.main()
