"""What a pool writes to the trace."""

import json
import unittest
from typing import Any

from commands import BUILD, LULL, CommandTest

MS = 1_000_000


class Trace(CommandTest):
    def test_tasks_throttling_and_counters(self) -> None:
        self.output(BUILD / "tests" / "test-pool-traced", env={"LULL_TRACE": str(self.folder)})
        (path,) = self.folder.iterdir()
        events = json.loads(path.read_text())

        def select(category: str) -> list[Any]:
            return [event for event in events if event.get("cat") == category]

        tasks = {event["args"]["kind"]: {**event, **event["args"]} for event in select("task")}
        self.assertCountEqual(tasks, ["task", "awaited", "outer", "inner", "last", "paused"])
        outer, inner, awaited = tasks["outer"], tasks["inner"], tasks["awaited"]
        self.assertEqual([outer[key] for key in ["name", "priority", "weight", "worker"]],
                         ['Map."get"\n', 7, 3, 0])
        self.assertEqual([awaited[key] for key in ["worker", "queue_length", "queue_weight"]],
                         [-1, 2, 23])
        self.assertEqual((outer["memory_bytes"], "memory_bytes" in inner), (4096, False))
        self.assertGreaterEqual(outer["queued_ns"], 5 * MS)
        self.assertGreaterEqual(outer["dur"], inner["dur"])
        # The inner task's CPU time is not counted twice.
        self.assertTrue(2 * MS <= outer["cpu_ns"] < 40 * MS <= inner["cpu_ns"], (outer, inner))
        self.assertGreater(tasks["paused"]["paused_ns"], 0)
        self.assertTrue(tasks["paused"]["cancelled"])
        self.assertEqual([event["tid"] for event in select("pause")], [outer["tid"]])
        self.assertEqual([event["ph"] for event in select("throttle")], ["b", "e"])

        (last,) = [event["args"] for event in select("counters,last") if event["name"] == "pool"]
        self.assertEqual([last[key] for key in ["submitted", "completed", "cancelled", "pauses"]],
                         [7, 6, 1, 1])
        self.assertGreaterEqual(last["worker_ns"], 42 * MS)
        self.assertIn("outer", self.output(LULL, "report", path))


if __name__ == "__main__":
    unittest.main()
