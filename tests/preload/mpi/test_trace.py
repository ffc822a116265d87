"""LULL_TRACE under `lull exec`."""

import unittest

from launching import MpiTest, program, stats
from traces import TraceTest, select


class Trace(MpiTest, TraceTest):
    def test_each_rank_has_a_file_with_its_waits(self) -> None:
        # The shell has the preload too, and must leave no trace.
        result = self.under_lull(2, "sh", "-c", '"$0" sleep && true', program("greet"),
                                 env=self.env)
        traces = self.load_all()
        report = self.report()
        self.assertCountEqual([(process["program"], process["rank"]) for process in
                               report["processes"]], [("greet", 0), ("greet", 1)])
        self.assertEqual(report["warnings"], [])
        self.assertIn("MPI_Recv", {event["name"] for events in traces
                                   for event in select(events, "wait")})
        self.assertIn("MPI_Recv", {row["call"] for row in report["long_waits_by_call"]})
        [summary] = stats(result)
        self.assertEqual(report["counters"]["wait"]["sleeps"], summary.sleeps)
        self.assertAlmostEqual(report["counters"]["wait"]["sleep_ns"] / 1e6, summary.asleep,
                               delta=1)
        self.assertAlmostEqual(report["cpu"]["waiting_ns"] / 1e6, summary.waiting, delta=1)
        self.assertGreater(report["counters"]["mpi"]["waiting_ns"], 0)
        self.assertGreater(report["cpu"]["waiting_ns"], 0)


if __name__ == "__main__":
    unittest.main()
