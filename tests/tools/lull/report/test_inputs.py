"""What `lull report` reads: a stored trace, as it was written and as people save it again."""

import gzip
import json
import unittest
from pathlib import Path
from typing import Union

from commands import LULL, run
from fake_traces import FakeTraceTest, event, header, lines, task, wait

# Written by the first release. Every later one must read them, so they are never changed.
VERSION_1 = Path(__file__).parent / "version-1"
STORED = VERSION_1 / "runtime.json"


class Inputs(FakeTraceTest):
    def test_traces_of_version_1_still_open(self) -> None:
        report = self.report(STORED)
        kind = report["tasks"][0]
        self.assertEqual((kind["kind"], kind["count"], kind["slowest"]),
                         ("compile", 12, "Größe.method(10)"))
        self.assertEqual((kind["wall_ns"]["total"], kind["wall_ns"]["max"]), (304105686, 66756584))
        self.assertEqual(kind["cpu_ns"]["total"], 48030434)
        self.assertEqual(report["cpu"], {"application_ns": 209978455, "workers_ns": 62625966,
                                         "waiting_ns": 314411, "tracing_ns": 1114184})
        self.assertEqual(report["runnable"], {"application_ns": 77058898, "workers_ns": 83881024})
        self.assertEqual(report["throttled_ns"], 274260406)
        self.assertEqual(report["stops"]["to_stop_ns"]["total"], 30990723)
        self.assertEqual(report["processes"][0]["late_threads"][0]["name"], "laggard")
        self.assertEqual(report["counters"]["pool"]["completed"], 24)
        self.assertEqual((report["long_waits_ns"]["count"], report["long_waits_by_call"]), (10, []))

        report = self.report(VERSION_1 / "rarities.json")
        self.assertEqual([(kind["kind"], kind["cancelled"]) for kind in report["tasks"]],
                         [("kind", 1), ('"},]\\ \x7f\\xff\n😀', 0)])
        self.assertEqual((report["processes"][0]["rank"], report["stops"]["timed_out"]), (2, 1))

    def test_a_trace_saved_again_gives_the_same_report(self) -> None:
        text = STORED.read_text(encoding="utf-8")
        events = json.loads(text)
        forms = [text.replace("\n", "\r\n"), text.replace("\n", "\r"), "\ufeff" + text,
                 text.rstrip(), f"\n\n{text}\n\n", json.dumps(events, separators=(",", ":")),
                 json.dumps(events, indent="\t", sort_keys=True),
                 "\ufeff" + json.dumps(events, indent=4, ensure_ascii=False).replace("\n", "\r\n")]
        for options in [(), ("--json",)]:
            expected = self.output(LULL, "report", *options, STORED)
            for form in forms:
                result = run(LULL, "report", *options, self.write("saved", form))
                self.assertEqual((result.stdout.decode(), result.stderr), (expected, b""))
        self.assertEqual(self.output(LULL, "report", "--json", "-", input=text.encode()), expected)

    def test_a_file_cut_short_is_read_up_to_the_cut(self) -> None:
        path = self.write("cut", lines(header(), *[task("a", 1)] * 3)[:-20])
        self.assert_fails(run(LULL, "report", path), 0, f"warning: {path}:5: the file is cut short")
        report = self.report(path)
        self.assertEqual((report["tasks"][0]["count"], report["processes"][0]["cut"]), (2, True))

    def test_what_is_not_a_trace_is_named_with_its_line(self) -> None:
        good = lines(header(), task("a", 1), task("b", 1))
        cases: list[tuple[Union[str, bytes], str]] = [
            ("\n\nrank,time\n", ":3: not a lull trace: it does not start with '['"),
            ('{"traceEvents": []}', ":1: not a lull trace"),
            ("[\n1, 2]", ":2: not a lull trace: an event should start here"),
            ("[]", ":1: not a lull trace: it has no event"),
            ("[section]\nkey=1", ":1: not a lull trace"),
            (b"\x7fELF\x02\0\0\0", ":1: not a lull trace"),
            (lines(task("a", 1)), ":2: not a lull trace: its first event"),
            (good.encode("utf-16"), ":1: not a lull trace: it is in UTF-16"),
            (gzip.compress(good.encode()), ":1: not a lull trace: it is compressed"),
            (lines(header(version=2)), ":2: the trace has format version 2"),
            (good.replace('"a"', '"a'), ":3: damaged trace"),
            (good.replace('"b"', "5"), ':4: damaged trace: this event\'s "kind"'),
            (lines(header(), task("a", -1)), ':3: damaged trace: this event\'s "dur"'),
            (lines(header(), wait(1, "x" * 1025)), ':3: damaged trace: this event\'s "name"'),
            (good + good, ":6: damaged trace: text follows the closing ']'"),
            (lines(header(), header()), ":3: a second trace starts here"),
            ("", ":1: the file is cut short; it has no whole event")]
        for content, message in cases:
            with self.subTest(message):
                path = self.write("file", content)
                result = run(LULL, "report", path)
                self.assert_fails(result, 1, f"{path}{message}")
                self.assertEqual(result.stdout, b"")

    def test_events_of_a_later_release_are_ignored(self) -> None:
        self.assertEqual(
            self.report(self.trace("new", task("a", 1, more=[1]), event("X", "future", "x", 99))),
            self.report(self.trace("old", task("a", 1))))

    def test_a_folder_stands_for_its_json_files_and_each_is_read_once(self) -> None:
        first = self.trace("traces/a.json", task("a", 1))
        self.trace("traces/B.JSON", task("a", 1))
        for name in ["notes.txt", "._a.json", "old.json/a.json"]:
            self.write(f"traces/{name}", "no trace")
        self.assertEqual(self.report(first, self.traces, first)["tasks"][0]["count"], 2)

    def test_a_folder_without_traces_is_refused_wherever_it_is_named(self) -> None:
        self.write("none/notes.txt", "no trace")
        self.write("none/old.json/a.json", "no trace")
        for paths in [(self.folder / "none", STORED), (STORED, self.folder / "none")]:
            self.assert_fails(run(LULL, "report", *paths), 1, "none holds no .json file")

    def test_usage_errors(self) -> None:
        self.assert_fails(run(LULL, "report"), 2, "name a trace")
        self.assert_fails(run(LULL, "report", "--compare", STORED), 2, "BEFORE and AFTER")
        self.assert_fails(run(LULL, "report", self.folder), 1, "holds no .json file")
        self.assert_fails(run(LULL, "report", b"no\xff"), 1, "cannot read no\\xff: No such file")

    def test_large_input_shows_progress(self) -> None:
        padded = json.dumps({**task("a", 1), "padding": 0}).replace(": 0}", " " * 60000 + ": 0}", 1)
        text = lines(header())[:-3] + f",\n{padded}" * 600 + "]"
        result = run(LULL, "report", self.write("large", text))
        self.assertEqual(result.stderr.decode().splitlines(),
                         [f"lull report: read {percent}% of 34.4 MiB"
                          for percent in range(10, 101, 10)])


if __name__ == "__main__":
    unittest.main()
