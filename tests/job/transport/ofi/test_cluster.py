"""Jobs under the real mpirun, on hosts that are network namespaces."""

import errno
import math
import unittest
from pathlib import Path

from commands import BUILD, LULL, CommandTest, Result, Word, run

CLUSTER = Path(__file__).parent / "cluster"
SCENARIOS = BUILD / "tests" / "test-job-transport-ofi-scenarios"
# Few buffers, or rxm takes 80 MiB for each rail of each rank.
PROVIDER = {"FI_PROVIDER": "tcp", "FI_OFI_RXM_MSG_RX_SIZE": "128"}
SMALL_BUFFERS = {"FI_OFI_RXM_BUFFER_SIZE": "1024"}


def rows(output: str, word: str) -> list[dict[str, int]]:
    """Parses the name=number pairs of each line that starts with `word`."""
    return [{name: int(value) for name, value in (pair.split("=") for pair in line.split()[1:])}
            for line in output.splitlines() if line.startswith(word + " ")]


class Cluster(CommandTest):
    def launch(self, hosts: str, ranks: int, *command: Word, **variables: str) -> Result:
        """Places the ranks round-robin, so that those of a host are not consecutive."""
        result = run(CLUSTER, hosts, "-n", str(ranks), "--map-by", "node", *command,
                     env={**PROVIDER, **variables})
        if result.returncode == 77:
            self.skipTest("network namespaces need a privilege that this user lacks")
        return result

    def succeed(self, hosts: str, ranks: int, *command: Word, **variables: str) -> str:
        result = self.launch(hosts, ranks, *command, **variables)
        self.assertEqual(result.returncode, 0, (result.stdout + result.stderr).decode())
        return result.stdout.decode()


class Conformance(Cluster):
    def conform(self, hosts: str, ranks: int, *programs: str) -> None:
        for program in programs:
            with self.subTest(program):
                output = self.succeed(hosts, ranks, BUILD / "tests" / f"test-job-{program}",
                                      TEST_COUNTERS_FILE=str(self.folder / program))
                self.assertIn("[       OK ]", output)

    def test_two_ranks_on_two_hosts(self) -> None:
        self.conform("2 2", 2, "messaging-messages", "messaging-backpressure",
                     "collectives-barrier")

    def test_three_ranks_on_two_hosts(self) -> None:
        self.conform("2 2", 3, "messaging-messages", "messaging-threads", "rma-accesses",
                     "rma-signals", "messaging-handlers")

    def test_five_ranks_on_three_unequal_hosts(self) -> None:
        self.conform("2 1 2", 5, "messaging-backpressure", "collectives-reductions",
                     "collectives-redistribute")


class Scenarios(Cluster):
    def test_two_rails_share_the_bytes_and_a_waiter_sleeps_on_both_transports(self) -> None:
        output = self.succeed("2 2", 4, SCENARIOS, "rails", "idle", "loaded")
        for phase in ["small", "stream", "large", "put"]:
            self.assertEqual(len(rows(output, phase)), 4)
            for row in rows(output, phase):
                self.assertEqual(row["host"], row["rank"] % 2)
                self.assertAlmostEqual(row["r0"] / (row["r0"] + row["r1"]), 0.5, delta=0.05,
                                       msg=(phase, row))
        # Polling at the slowest backed-off rate would sleep 50 times.
        self.assertLess(max(row["sleeps"] for row in rows(output, "idle")), 20)
        self.assertEqual(rows(output, "loaded"),
                         [{"libfabric": 1, "pmix": 1, "listeners": 4, "rails": 2}] * 4)

    def test_only_the_rails_that_reach_the_peer_are_used(self) -> None:
        output = self.succeed("2 1", 2, SCENARIOS, "rails")
        self.assertEqual({row["rank"]: (row["r0"] > 0, row.get("r1"))
                          for row in rows(output, "large")}, {0: (True, 0), 1: (True, None)})

    def test_a_job_on_one_host_loads_and_opens_nothing_more(self) -> None:
        nothing = {"libfabric": 0, "pmix": 0, "listeners": 0, "rails": 0}
        self.assertEqual(rows(self.output(LULL, "run", "-n2", SCENARIOS, "loaded"), "loaded"),
                         [nothing] * 2)
        self.assertEqual(rows(self.succeed("1", 2, SCENARIOS, "loaded"), "loaded"),
                         [{**nothing, "pmix": 1}] * 2)

    def test_joins_that_fail_say_why(self) -> None:
        output = self.succeed("2 2", 2, SCENARIOS, "refusals", **SMALL_BUFFERS)
        for what, message, count in [
                ("shm", "LULL_TRANSPORT is shm, but only 1 of the job's 2 ranks", 2),
                ("nowhere", "the devices of this host are:", 2),
                ("r0,typo", '"typo", which no rank\'s host has', 2),
                ("r0, r0", '"r0" twice', 2),
                ("lo", "leads to rank", 2),
                ("queue", "has a queue size of", 2),
                ("version", "has wire version", 2),
                ("missing", "not all of the job's 2 ranks had joined by the deadline: "
                            "nothing has come from rank 1", 1),
                ("again", "an earlier join has timed out", 1)]:
            lines = [line for line in output.splitlines() if line.startswith(f"refused {what}:")]
            self.assertEqual([message in line for line in lines], [True] * count, output)

    def test_a_join_that_timed_out_stays_final_when_the_late_rank_comes(self) -> None:
        output = self.succeed("1 1", 2, SCENARIOS, "late",
                              TEST_COUNTERS_FILE=str(self.folder / "counters"), **SMALL_BUFFERS)
        self.assertEqual(output.count("refused again: an earlier join has timed out"), 2, output)

    def test_a_host_that_fails_after_reading_the_peer_info_blocks_no_other(self) -> None:
        self.succeed("1 1", 2, SCENARIOS, "host-failure", **SMALL_BUFFERS)

    def test_other_users_of_pmix_still_get_its_events(self) -> None:
        self.succeed("1", 1, SCENARIOS, "listen")

    def test_a_provider_with_textual_addresses_is_refused(self) -> None:
        result = run(LULL, "run", "-n2", SCENARIOS, "loaded",
                     env={"LULL_TRANSPORT": "ofi", "FI_PROVIDER": "shm"})
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(b'"shm", but its addresses are text', result.stderr)

    def test_a_death_is_reported_on_every_host(self) -> None:
        # The shell hides the death from mpirun, which would end the survivors at once.
        script = ('"$0" die; touch "$1/$PMIX_RANK"; '
                  'until [ "$(ls "$1" | wc -l)" = 5 ]; do sleep 0.05; done')
        result = self.launch("2 2 2", 5, "sh", "-c", script, SCENARIOS, self.folder,
                             **SMALL_BUFFERS)
        self.assertCountEqual([(row["rank"], row["error"], row["blamed"])
                               for row in rows(result.stdout.decode(), "failed")],
                              [(rank, errno.ECONNRESET, 4) for rank in range(4)], result)

    def test_a_death_is_reported_although_its_reset_is_lost(self) -> None:
        output = self.succeed("2 2", 2, SCENARIOS, "lost-reset", **SMALL_BUFFERS)
        self.assertEqual([(row["error"], row["blamed"]) for row in rows(output, "failed")],
                         [(errno.ECONNRESET, 1)])

    def test_abort_ends_ranks_that_are_outside_lull(self) -> None:
        self.assertEqual(self.launch("1 1", 3, SCENARIOS, "abort", **SMALL_BUFFERS).returncode, 42)
        self.assertEqual(run(LULL, "run", "-n3", "--grace", "0", SCENARIOS, "abort").returncode, 42)

    def test_a_cut_link_is_silent_and_a_stopped_rank_is_not(self) -> None:
        output = self.succeed("2 2", 2, SCENARIOS, "silence", LULL_SILENCE_TIMEOUT="2s")
        self.assertEqual(len(rows(output, "survived")), 2)
        self.assertEqual([row["error"] for row in rows(output, "failed")],
                         [errno.EHOSTUNREACH] * 2)
        self.assertRegex(output, "its host, (h1, does not answer h0|h0, does not answer h1)\n")

    def test_rails_without_ip_addresses_are_monitored_by_the_name_of_the_host(self) -> None:
        output = self.succeed("1 1", 2, SCENARIOS, "silence", LULL_SILENCE_TIMEOUT="2s",
                              TEST_NO_IP="1", **SMALL_BUFFERS)
        self.assertEqual([row["error"] for row in rows(output, "failed")],
                         [errno.EHOSTUNREACH] * 2)


class Growth(Cluster):
    """Checks the formulas of docs/hosts.md and docs/internals/network.md."""

    def check(self, hosts: int, ranks: int, rails: int) -> None:
        output = self.succeed(" ".join([str(rails)] * hosts), ranks, SCENARIOS, "growth",
                              **SMALL_BUFFERS)
        grown = rows(output, "grown")
        self.assertEqual(len(grown), ranks)
        members = ranks // hosts
        whole_rounds = int(math.log2(hosts))
        for row in grown:
            is_leader = row["rank"] < hosts
            if row["host"] >= 2 ** whole_rounds:
                exchanges = 1
            else:
                exchanges = whole_rounds + (row["host"] + 2 ** whole_rounds < hosts)
            sends = is_leader * exchanges
            self.assertEqual(row["barrier"], is_leader * math.ceil(math.log2(hosts)), row)
            self.assertEqual((row["allreduce"], row["broadcast"], row["quiesce"]),
                             (sends, sends, 2 * sends), row)
            self.assertEqual(row["for_peers"], (ranks - members) * (144 + 32 * rails), row)
            self.assertEqual((row["peer_info"], row["rail"]), (160, 120))
            bound = 72 * ranks + 16 * members + 1000 * rails + 120000
            self.assertIn(bound - row["at_join"], range(2000), row)

    def test_64_ranks_on_8_hosts(self) -> None:
        self.check(8, 64, 1)

    def test_hosts_that_are_no_power_of_two(self) -> None:
        self.check(3, 6, 2)


if __name__ == "__main__":
    unittest.main()
