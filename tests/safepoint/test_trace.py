"""Stops and handshakes in the trace."""

import unittest

from commands import BUILD
from traces import TraceTest, select


class Stops(TraceTest):
    def test_each_has_its_times_and_its_last_thread(self) -> None:
        last = int(self.output(BUILD / "tests" / "test-safepoint-traced", env=self.env))
        events = self.load_only()
        stop, late = (event["args"] for event in select(events, "stop"))
        (handshake,) = (event["args"] for event in select(events, "handshake"))
        self.assertEqual([(each["last_tid"], each["threads"], "timed_out" in each)
                          for each in (stop, handshake, late)],
                         [(last, 2, False), (last, 2, False), (last, 2, True)])
        self.assertGreaterEqual(stop["to_stop_ns"], 2_000_000)
        self.assertGreaterEqual(stop["stopped_ns"], 3_000_000)
        self.assertGreater(stop["to_resume_ns"], 0)

        counters = [event["args"] for event in events if event["name"] == "safepoint"][-1]
        names = ["stops", "handshakes", "timeouts", "stop_ns"]
        self.assertEqual([counters[name] for name in names],
                         [1, 1, 1, stop["to_stop_ns"]])


if __name__ == "__main__":
    unittest.main()
