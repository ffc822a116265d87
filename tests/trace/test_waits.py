"""What waits and engines put in the trace."""

import unittest

from commands import BUILD
from traces import Event, TraceTest, select


class Waits(TraceTest):
    def trace(self, scenario: str, **settings: str) -> list[Event]:
        self.output(BUILD / "tests" / "test-trace-waiting", scenario, env={**self.env, **settings})
        return self.load_all()[-1]

    def test_long_waits_are_recorded_and_others_are_not(self) -> None:
        events = self.trace("long", LULL_WAIT="sleep")
        polled, timed_out = select(events, "wait")
        self.assertNotIn("timed_out", polled["args"])
        self.assertTrue(timed_out["args"]["timed_out"])
        for wait in polled, timed_out:
            self.assertLessEqual(wait["args"]["sleep_ns"], round(1000 * wait["dur"]))
            self.assertGreater(wait["args"]["sleep_ns"], 0)
        report = self.report()
        self.assertEqual(report["long_waits_ns"]["count"], 2)
        self.assertEqual(report["counters"]["wait"]["sleep_ns"],
                         polled["args"]["sleep_ns"] + timed_out["args"]["sleep_ns"])

    def test_a_change_of_regime_is_recorded_once(self) -> None:
        self.assertEqual(
            [(event["name"], event["args"]["reason"])
             for event in select(self.trace("regimes"), "regime")],
            [("sleep", "LULL_WAIT"), ("yield", "LULL_WAIT"), ("sleep", "LULL_WAIT")])

    def test_the_cpu_time_of_waits_is_separated_from_the_applications(self) -> None:
        for policy in ["spin", "sleep"]:
            with self.subTest(policy):
                pid = self.trace("half", LULL_WAIT=policy)[0]["pid"]
                cpu = self.report(*self.traces.glob(f"*-{pid}.json"))["cpu"]
                self.assertAlmostEqual(cpu["waiting_ns"] + cpu["application_ns"], 200e6, delta=40e6)
                self.assertAlmostEqual(cpu["waiting_ns"], 100e6, delta=50e6)

    def test_a_signal_handler_may_wait_inside_a_wait(self) -> None:
        self.assertGreaterEqual(len(select(self.trace("handler"), "wait")), 5)

    def test_the_counters_of_sources(self) -> None:
        self.trace("sources")
        self.assertEqual(self.report()["counters"]["source card"],
                         {"polls": 100, "hits": 50, "lost_locks": 0})


if __name__ == "__main__":
    unittest.main()
