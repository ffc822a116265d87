"""What `lull report` says: figures, findings, comparisons and the page."""

import re
import unittest
from html.parser import HTMLParser
from typing import Any, Optional

from commands import LULL, run
from fake_traces import FakeTraceTest, event, stop, task, thread, throttle, usage, wait
from traces import Event

HOSTILE = "</td><script>alert('&\"')</script>\x1b[2J\u009b\u202e"


class Page(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.elements: list[tuple[str, dict[str, Optional[str]]]] = []
        self.texts: list[str] = []
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, Optional[str]]]) -> None:
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data: str) -> None:
        self.texts.append(data)

    def widths(self, name: str) -> list[Optional[str]]:
        return [attributes["style"] for tag, attributes in self.elements
                if tag == "span" and attributes.get("class") == name]


class Figures(FakeTraceTest):
    def test_tasks_are_summed_by_kind_over_all_files(self) -> None:
        for name, first in [("traces/a.json", 1), ("traces/b.json", 101)]:
            self.trace(name, task("tidy", 1), *(
                task("compile", ms, f"method {ms}", cpu_ns=ms, memory_bytes=1024 * (201 - ms))
                for ms in range(first, first + 100)))
        tidy, compile = self.report()["tasks"]
        self.assertEqual((tidy["count"], tidy["memory_bytes"], tidy["largest"]), (2, None, None))
        self.assertEqual(compile["wall_ns"], {"count": 200, "total": 20100e6, "mean": 100.5e6,
                                              "p99": 199e6, "max": 200e6})
        self.assertEqual(compile["memory_bytes"]["max"], 200 * 1024)
        self.assertEqual((compile["slowest"], compile["largest"]), ("method 200", "method 1"))
        text = self.output(LULL, "report", self.traces)
        self.assertRegex(text, r"compile +wall +200 +20.1 s +100 ms +199 ms +200 ms +method 200\n")
        self.assertRegex(text, r"memory +200 +19.6 MiB +100 KiB +199 KiB +200 KiB +method 1\n")

    def test_the_split_of_cpu_time(self) -> None:
        text = self.output(LULL, "report", self.trace("a", *usage(1000, 700, 250, 50, runnable=40)))
        self.assertRegex(text, r"application +700 ms +70% +40.0 ms\n +workers +250 ms +25% +0\n"
                               r" +waiting +50.0 ms +5.0%\n")

    def test_each_objects_last_counters_are_added_up(self) -> None:
        def counters(category: str, id: str, total: int) -> Event:
            return {**event("C", category, "pool", 0, run=total, longest_ns=total), "id": id}

        path = self.trace("a", counters("counters", "1", 5), counters("counters", "2", 10),
                          counters("counters,last", "1", 7), counters("counters", "2", 100))
        self.assertEqual(self.report(path)["counters"], {"pool": {"run": 107, "longest_ns": 100}})

    def test_the_files_of_the_mpi_preload_and_of_liblull_are_one_process(self) -> None:
        mpi = event("C", "counters", "mpi", 0, waiting_ns=1)
        self.trace("traces/a.json", *usage(1000, 700, waiting=300, runnable=50), mpi)
        self.trace("traces/b.json", *usage(900, 700, 200, runnable=40), unix_time_us=1e15 + 1e5)
        report = self.report()
        self.assertEqual((len(report["processes"]), report["duration_ns"]), (1, 1000e6))
        self.assertEqual(report["cpu"], {"application_ns": 500e6, "workers_ns": 200e6,
                                         "waiting_ns": 300e6, "tracing_ns": 0})
        self.assertEqual(report["runnable"]["application_ns"], 50e6)
        self.trace("traces/b.json", *usage(900, 700), unix_time_us=1e15 + 2e6)
        self.assertEqual(len(self.report()["processes"]), 2)

    def test_a_preload_without_mpi_is_merged_and_leaves_the_programs_rank(self) -> None:
        rank = {"ph": "M", "name": "process_name", "pid": 7,
                "args": {"name": "app", "rank": 3, "size": 4}}
        self.trace("traces/a.json", *usage(1000, 700, waiting=300),
                   event("C", "counters", "preload", 0, libraries=1))
        self.trace("traces/b.json", rank, *usage(1000, 800, 200))
        [process] = self.report()["processes"]
        self.assertEqual((process["preload"], process["mpi"], process["rank"]), (True, False, 3))
        self.assertEqual(process["cpu"]["application_ns"], 500e6)

    def test_kinds_beyond_a_thousand_share_one_entry(self) -> None:
        report = self.report(self.trace("a", *(task(f"kind {n}", 1) for n in range(1200))))
        self.assertEqual(len(report["tasks"]), 1001)
        self.assertEqual((report["tasks"][0]["kind"], report["tasks"][0]["count"]),
                         ("(other kinds)", 200))
        self.assertEqual(report["warnings"], ["only the first 1000 kinds of task are told apart"])

    def test_control_characters_are_escaped_in_the_text(self) -> None:
        path = self.trace("a", task(HOSTILE, 1, HOSTILE), wait(1, HOSTILE), program=HOSTILE,
                          host=HOSTILE)
        text = self.output(LULL, "report", path)
        self.assertEqual(text.count("</script>\\x1b[2J\\xc2\\x9b\\xe2\\x80\\xae"), 6)
        self.assertEqual(self.report(path)["tasks"][0]["kind"], HOSTILE)


class LongWaits(FakeTraceTest):
    def test_waits_are_summed_by_call_over_all_files(self) -> None:
        self.trace("traces/a.json", wait(25, "MPI_Allreduce"), wait(10, "MPI_Recv"), wait(2))
        self.trace("traces/b.json", wait(30, "MPI_Recv"))
        report = self.report()
        self.assertEqual(report["long_waits_ns"]["total"], 67e6)
        self.assertEqual(report["long_waits_by_call"], [
            {"call": "MPI_Recv",
             "wall_ns": {"count": 2, "total": 40e6, "mean": 20e6, "p99": 30e6, "max": 30e6}},
            {"call": "MPI_Allreduce",
             "wall_ns": {"count": 1, "total": 25e6, "mean": 25e6, "p99": 25e6, "max": 25e6}}])
        self.assertIn("""
Waits
  what        measure           count    total     mean      p99      max
  long waits  wall                  4  67.0 ms  16.8 ms  30.0 ms  30.0 ms
              in MPI_Recv           2  40.0 ms  20.0 ms  30.0 ms  30.0 ms
              in MPI_Allreduce      1  25.0 ms  25.0 ms  25.0 ms  25.0 ms

""", self.output(LULL, "report", self.traces))
        page = Page(self.output(LULL, "report", "--html", "-", self.traces))
        self.assertIn("in MPI_Recv|2|40.0 ms|20.0 ms|30.0 ms|30.0 ms|\n|in MPI_Allreduce|1|",
                      "|".join(page.texts))

    def test_calls_beyond_a_thousand_share_one_entry(self) -> None:
        report = self.report(self.trace("a", *(wait(1, f"call {n}") for n in range(1200)),
                                        wait(1), wait(1, "call 5"), task("a", 1)))
        calls = [(call["call"], call["wall_ns"]["count"]) for call in report["long_waits_by_call"]]
        self.assertEqual((len(calls), calls[:2]), (1001, [("(other calls)", 200), ("call 5", 2)]))
        self.assertEqual((report["long_waits_ns"]["count"], report["tasks"][0]["kind"]),
                         (1202, "a"))
        self.assertEqual(report["warnings"],
                         ["only the first 1000 calls with long waits are told apart"])


class Omissions(FakeTraceTest):
    def views(self, *arguments: Any) -> list[str]:
        """The text, and the page without its style sheet."""
        page = self.output(LULL, "report", "--html", "-", *arguments)
        return [self.output(LULL, "report", *arguments), page.split("</style>")[1]]

    def test_a_run_without_pools_or_safepoints_mentions_neither(self) -> None:
        for name, ms in [("traces/a.json", 10), ("traces/b.json", 500)]:
            self.trace(name, *usage(1000, 500, waiting=ms, runnable=400), wait(ms, "MPI_Recv"))
        text, page = self.views(self.traces)
        comparison = self.views("--compare", self.traces / "a.json", self.traces / "b.json")
        for view in [text, page, *comparison]:
            self.assertIn("had no CPU", view)
            self.assertNotRegex(view, "(?i)worker|throttl|pool|task|stop|pause|tracing")
        self.assertIn("  process  host  ran for  application  waiting  not running\n", text)
        self.assertNotRegex(page, "<th[^>]*></th>")
        self.assertEqual(self.report()["cpu"]["workers_ns"], 0)

    def test_a_column_stays_if_one_row_has_a_use_for_it(self) -> None:
        self.trace("traces/a.json", *usage(1000, 500))
        self.trace("traces/b.json", *usage(1000, 500, 100), throttle("b", 0), throttle("e", 10))
        text, page = self.views(self.traces)
        self.assertIn("""
  process  host  ran for  application  workers  throttled
  app 7    here   1.00 s       500 ms        0
  app 7    here   1.00 s       500 ms   100 ms       1.0%
""", text)
        self.assertEqual(re.findall('<i class="(.*?)"', page), ["application", "workers"] * 2)
        self.assertNotIn("not running", text + page)

    def test_a_name_is_never_taken_for_a_zero(self) -> None:
        self.assertRegex(self.views(self.trace("a", task("0", 1, "0")))[0], r"\n  0 +wall .* 0\n")

    def test_sections_that_are_all_zero_are_left_out(self) -> None:
        paths = [self.trace(name, *usage(0, 0)) for name in ["a", "b"]]
        for view in self.views(*paths) + self.views("--compare", *paths):
            self.assertIn("nothing stands out", view)
            self.assertNotRegex(view, "CPU time|Processes|Each process|The tables")

    def test_the_title_names_the_delays_that_happened(self) -> None:
        handshake = {**stop(8, 1), "cat": "handshake"}
        pause = {**wait(1, "paused"), "cat": "pause"}
        for title, events in [
                ("Stops", [stop(8, 1)]), ("Handshakes", [handshake]),
                ("Pauses and waits", [pause, wait(1)]),
                ("Stops, handshakes, pauses and waits", [stop(8, 1), handshake, pause, wait(1)])]:
            text, page = self.views(self.trace("a", *events))
            self.assertIn(f"\n{title}\n", text)
            self.assertIn(f"<h2>{title}</h2>", page)


class Findings(FakeTraceTest):
    def findings(self, *events: Event, **changes: Any) -> Any:
        return self.report(self.trace("a", *events, **changes))["findings"]

    def test_an_unremarkable_run_has_none(self) -> None:
        self.assertEqual(self.findings(
            *usage(1000, 900, 50, 50, runnable=10), task("a", 20), task("b", 20), throttle("b", 0),
            throttle("e", 10), *(stop(tid % 3, 0.2) for tid in range(9))), [])

    def test_throttling_counts_once_for_two_pools_and_until_a_kill(self) -> None:
        self.assertEqual(self.findings(
            *usage(1000, 900), throttle("b", 100), throttle("b", 200, pool=2), throttle("e", 300),
            throttle("e", 400, pool=2), throttle("b", 500)),
            ["workers were throttled 80% of the time"])

    def test_the_thread_that_delays_stops(self) -> None:
        stops = [stop(9, 1), *[stop(8, 3)] * 9]
        self.assertEqual(self.findings(*usage(1000, 9), *stops, thread(8, "X")),
                         ["thread X delayed 9 of 10 stops, by 3.00 ms on average (thread id 8)"])
        self.assertEqual(
            self.findings(*usage(100, 9), *[stop(8, 10, last_name="Y", timed_out=True)] * 3),
            ["3 of 3 stops timed out",
             "thread Y delayed 3 of 3 stops, by 10.0 ms on average (thread id 8)",
             "stops of the world took 30% of the time, and 100% of that was waiting for threads "
             "to stop"])

    def test_starvation_and_costly_waits(self) -> None:
        self.assertEqual(self.findings(*usage(1000, 250, 750, runnable=750)), [
            "application threads had no CPU for 75% of the time that they could have run",
            "workers used 75% of the CPU time"])
        self.assertEqual(self.findings(*usage(1000, 100, waiting=900)),
                         ["waiting used 90% of the CPU time"])

    def test_tasks_that_stand_out(self) -> None:
        self.assertEqual(self.findings(
            *[task("compile", 2)] * 10, task("compile", 70, "huge"),
            task("tidy", 10, queued_ns=2e9, queue_length=1234)), [
            '"compile" tasks used 90% of all tasks\' CPU time',
            'task "huge" used 70.0 ms of CPU time, 35 times the mean of the other "compile" tasks',
            '"tidy" tasks were queued for 2.00 s on average, to run for 10.0 ms; the queue reached '
            '1,234'])

    def test_files_from_two_runs(self) -> None:
        self.trace("traces/a.json", *usage(1000, 1))
        self.trace("traces/b.json", *usage(1000, 1), unix_time_us=1e15 + 61e6)
        self.assertEqual(self.report()["findings"], [
            "one process started 60.0 s after another had ended, so these may be several runs"])


class Comparison(FakeTraceTest):
    def changes(self, before: list[Event], after: list[Event]) -> list[str]:
        paths = self.trace("before", *before), self.trace("after", *after)
        report = self.report("--compare", *paths)
        return [change["what"] for change in report["changes"]]

    def test_a_more_expensive_kind_ranks_first_when_the_workers_share_is_fixed(self) -> None:
        before = [*usage(1000, 750, 240), *[task("compile", 1)] * 120, *[task("tidy", 1)] * 120]
        after = [*usage(1000, 750, 240), *[task("compile", 20)] * 11, *[task("tidy", 1)] * 11]
        expected = ['"compile" tasks: mean CPU time', '"tidy" tasks: total CPU time']
        self.assertEqual(self.changes(before, after), expected)
        text = self.output(LULL, "report", "--compare", "before", "after", cwd=self.folder)
        self.assertRegex(text, r'1  "compile" tasks: mean CPU time +1.00 ms +20.0 ms +20x more\n')
        self.assertEqual(self.changes(after, before), expected)

    def test_the_cause_comes_before_larger_symptoms(self) -> None:
        changes = self.changes(
            [*usage(1000, 990, 10), *[task("compile", 1)] * 10],
            [*usage(9000, 990, 200, runnable=80000), *[task("compile", 20)] * 10])
        self.assertEqual(changes[:2], ['"compile" tasks: mean CPU time',
                                       "application runnable but not running"])

    def test_kinds_that_come_go_block_or_grow(self) -> None:
        self.assertEqual(self.changes(
            [*usage(1000, 9), task("old", 50), task("read", 10), task("map", 9, memory_bytes=10)],
            [*usage(1000, 9), task("new", 90), task("read", 40, cpu_ns=1e7),
             task("map", 9, memory_bytes=99)]),
            ['"new" tasks: total CPU time', '"old" tasks: total CPU time',
             '"read" tasks: mean wall time, pauses aside', '"map" tasks: mean memory'])

    def test_noise_is_no_change(self) -> None:
        self.assertEqual(self.changes([*usage(1000, 800), task("a", 100), task("tiny", 0.001)],
                                      [*usage(1100, 850), task("a", 110), task("tiny", 0.05)]), [])


class Html(FakeTraceTest):
    def page(self, *arguments: str) -> Page:
        self.output(LULL, "report", "--html", "page.html", *arguments, cwd=self.folder)
        text = (self.folder / "page.html").read_text(encoding="utf-8")
        self.assertNotRegex(text, r"url\(|@import|\b(src|href)=")
        return Page(text)

    def test_it_charts_the_split_and_the_comparison(self) -> None:
        self.trace("before", *usage(1000, 750, 250), task("compile", 5))
        self.trace("after", *usage(1000, 100, 400), task("compile", 20))
        page = self.page("before")
        self.assertEqual(page.widths("application") + page.widths("workers"),
                         ["width:75.00%", "width:25.00%"])
        page = self.page("--compare", "before", "after")
        self.assertEqual(page.widths("workers"), ["width:25.00%", "width:80.00%"])
        self.assertEqual((page.widths("before")[0], page.widths("after")[0]),
                         ("width:25.00%", "width:100.00%"))
        self.assertIn("4.0x more", page.texts)

    def test_names_are_escaped(self) -> None:
        def pages(name: str) -> list[Page]:
            for file, ms in [("traces/a.json", 1), ("traces/b.json", 99)]:
                self.trace(file, *usage(1000, 9), task(name, ms, name), thread(8, name),
                           wait(1, name), *[stop(8, 1)] * 3,
                           event("i", "regime", name, 0, reason=name),
                           event("C", "counters", name, 0, **{name: 1}), program=name, host=name)
            return [self.page("traces"), self.page("--compare", "traces/a.json", "traces/b.json")]

        for harmless, hostile in zip(pages("harmless"), pages(HOSTILE)):
            self.assertEqual(hostile.elements, harmless.elements)
            self.assertEqual("".join(hostile.texts).count(HOSTILE.split("\x1b")[0]),
                             "".join(harmless.texts).count("harmless"))

    def test_a_trace_is_not_taken_for_the_pages_name(self) -> None:
        first, second = self.trace("a.json"), self.trace("b.json")
        renamed = self.trace("c.txt")
        for names in [(first, second), (self.folder,), (renamed, second), (renamed, renamed)]:
            self.assert_fails(run(LULL, "report", "--html", *names), 2, "takes the page's name")
        self.assertEqual(first.read_bytes(), second.read_bytes())
        self.assertEqual(renamed.read_bytes(), second.read_bytes())
        for _ in ["a new page", "over the last"]:
            self.output(LULL, "report", "--html", self.folder / "page", first)
        self.assert_fails(run(LULL, "report", "--html", "/dev/full", first), 1, "No space left")
        self.assertRegex(self.output(LULL, "report", "--html", "-", first), r"(?s)^<!DOC.*</html>$")


if __name__ == "__main__":
    unittest.main()
