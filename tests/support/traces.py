"""Reading the files of LULL_TRACE, as strictly as the trace-event format and Perfetto do."""

import json
from pathlib import Path
from typing import Any, Optional

from commands import LULL, CommandTest, Word

Event = dict[str, Any]

# The keys that each phase needs beside ph, name, pid and args.
NEEDS: dict[str, set[str]] = {
    "M": set(), "X": {"cat", "tid", "ts", "dur"}, "i": {"cat", "tid", "ts", "s"},
    "C": {"cat", "ts"}, "b": {"cat", "ts", "id2"}, "e": {"cat", "ts", "id2"}}


def select(events: list[Event], category: str, name: Optional[str] = None) -> list[Event]:
    return [event for event in events if event.get("cat", "").split(",")[0] == category
            and name in (None, event["name"])]


class TraceTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.traces = self.folder / "traces"
        self.env = {"LULL_TRACE": str(self.traces)}

    def load(self, path: Path) -> list[Event]:
        text = path.read_bytes().decode("utf-8")
        self.assertNotIn("\x7f", text)
        events: list[Event] = json.loads(text)
        self.assertEqual((events[0]["name"], events[0]["args"]["version"]), ("lull_trace", 1))
        for event in events:
            self.assertLessEqual(NEEDS[event["ph"]] | {"name", "pid", "args"}, set(event))
            self.assertEqual(event["pid"], events[0]["pid"])
            if event["ph"] == "C":
                self.assertEqual({type(value) for value in event["args"].values()}, {int})
        self.assert_slices_nest([event for event in events if event["ph"] == "X"])
        return events

    def assert_slices_nest(self, slices: list[Event]) -> None:
        open_ends: dict[int, list[int]] = {}
        for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
            start = round(1000 * event["ts"])
            end = start + round(1000 * event["dur"])
            ends = open_ends.setdefault(event["tid"], [])
            while ends and ends[-1] <= start:
                ends.pop()
            self.assertTrue(not ends or end <= ends[-1], event)
            ends.append(end)

    def load_all(self) -> list[list[Event]]:
        """The traces in the order in which they began."""
        return sorted((self.load(path) for path in self.traces.iterdir()),
                      key=lambda events: float(events[0]["args"]["unix_time_us"]))

    def load_only(self) -> list[Event]:
        (events,) = self.load_all()
        return events

    def report(self, *arguments: Word) -> Any:
        return json.loads(self.output(LULL, "report", "--json", *(arguments or [self.traces])))
