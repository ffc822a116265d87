"""The file that LULL_TRACE makes a process write, whatever happens to the process or the disk."""

import os
import resource
import signal
import unittest
from typing import Any

from commands import BUILD, LULL, Word, run
from traces import Event, TraceTest, select

TRACED = BUILD / "tests" / "test-trace-traced"


def task_names(events: list[Event]) -> list[str]:
    return [event["name"] for event in select(events, "task")]


class File(TraceTest):
    def trace(self, *steps: Word, **options: Any) -> None:
        self.assertEqual(self.output(TRACED, *steps, env=self.env, **options), "done\n")

    def assert_counted(self, tasks: int) -> int:
        """Checks that each task was written or counted as dropped. Returns the number written."""
        events = self.load_only()
        written = len(select(events, "task"))
        self.assertLess(written, tasks)
        self.assertGreaterEqual(written + events[0]["args"]["dropped"], tasks)
        self.assertTrue(events[0]["args"]["ended"])
        self.assertIn("events were dropped", self.report()["findings"][0])
        return written

    def test_without_the_setting_there_is_no_thread_and_no_file(self) -> None:
        self.assertRegex(self.output(TRACED, "create", "each", "threads", cwd=self.folder),
                         r"^[01] threads")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_each_event_has_its_fields(self) -> None:
        self.trace("create", "each")
        events = self.load_only()
        (task,) = select(events, "task")
        self.assertEqual((task["name"], task["dur"], task["tid"]), ("name", 1.5, task["pid"]))
        self.assertEqual(task["args"], {
            "kind": "kind", "queued_ns": 1, "cpu_ns": 2, "paused_ns": 3, "weight": 4,
            "queue_length": 5, "queue_weight": 6, "memory_bytes": 7, "priority": -8, "worker": 9,
            "cancelled": True})
        self.assertEqual(select(events, "stop")[0]["args"], {
            "to_stop_ns": 1, "stopped_ns": 2, "to_resume_ns": 3, "threads": 4, "signals": 5,
            "last_tid": 6, "last_name": "late", "timed_out": True})
        self.assertEqual(select(events, "wait")[0]["args"], {"sleep_ns": 900, "timed_out": True})
        self.assertEqual([event["ph"] for event in select(events, "throttle")], ["b", "e"])
        report = self.report()
        self.assertEqual(report["processes"][0]["rank"], 2)
        self.assertEqual(report["throttled_ns"], 8000)
        self.assertEqual(report["pauses_ns"]["total"], 1000)
        self.assertEqual(report["regimes"],
                         [{"regime": "sleep", "reason": "long waits", "count": 1}])
        self.assertEqual(report["counters"]["part"],
                         {f"a_rather_long_name_{index}": index for index in range(40)})
        self.assertEqual(report["warnings"], [])

    def test_names_stay_text(self) -> None:
        names = {b'"},{"ph":"X"}]\\': '"},{"ph":"X"}]\\', b"a\nb\x1b[2J\x7f": "a\nb\x1b[2J\x7f",
                 "größe 😀".encode(): "größe 😀", b"\xff\xc3(": "\\xff\\xc3(", b"%n%s": "%n%s",
                 "€".encode() * 200: "€" * 85, b"\x01" * 999: "\x01" * 255, b"": "task"}
        self.trace("create", *(word for name in names for word in (b"task", name)))
        self.assertEqual(task_names(self.load_only()), list(names.values()))
        self.assertCountEqual([kind["slowest"] for kind in self.report()["tasks"]], names.values())

    def test_the_folder_is_made_and_may_be_typed_untidily(self) -> None:
        self.traces = self.folder / "a b" / "c"
        for value in [f"{self.traces}/", f'"{self.traces}"\r', " a b/c "]:
            self.env["LULL_TRACE"] = value
            self.trace("create", cwd=self.folder)
        self.assertEqual(len(self.load_all()), 3)

    def test_a_folder_that_cannot_be_made_fails_the_create(self) -> None:
        file = self.write("file", "mine")
        for path in [file, file / "below"]:
            self.assert_fails(run(TRACED, "create", env={"LULL_TRACE": str(path)}), 1,
                              f'LULL_TRACE is "{path}", but ')
        self.assertEqual(file.read_text(), "mine")

    def test_a_disk_that_hangs_blocks_no_thread_and_costs_only_the_buffer(self) -> None:
        self.env["LULL_TRACE_BUFFER"] = "64K"
        self.trace("create", "disk", "hangs", "tasks", "200000", "disk", "works")
        # What the buffer holds, and one batch on its way to the disk.
        self.assertLess(self.assert_counted(200000), 600)

    def test_a_full_disk_leaves_whole_events(self) -> None:
        self.trace("disk", "8192", "create", "tasks", "1000")
        self.assertGreater(self.assert_counted(1000), 20)

    def test_the_trace_goes_on_when_the_disk_has_room_again(self) -> None:
        self.trace("disk", "0", "create", "disk", "works", "task", "later")
        self.assertEqual(task_names(self.load_only()), ["later"])

    def test_a_file_size_limit_raises_no_signal(self) -> None:
        def limit(size: int) -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        self.trace("create", "tasks", "1000", preexec_fn=lambda: limit(5000))
        self.assert_counted(1000)
        self.trace("create", "tasks", "1000", preexec_fn=lambda: limit(10))
        self.assertEqual(min(path.stat().st_size for path in self.traces.iterdir()), 0)
        self.assertIn("it has no whole event", self.report()["warnings"][0])

    def test_a_killed_process_leaves_valid_json(self) -> None:
        result = run(TRACED, "create", "tasks", "100", "await", "die", env=self.env)
        self.assertEqual(result.returncode, -signal.SIGKILL)
        self.assertEqual(len(select(self.load_only(), "task")), 100)
        result = run(LULL, "report", self.traces)
        self.assert_fails(result, 0, "its process was killed")
        self.assertIn(b"filler", result.stdout)

    def test_a_child_that_creates_nothing_writes_nothing(self) -> None:
        self.trace("create", "task", "before", "fork", "task", "unseen", "exit", "task", "after")
        self.assertEqual(task_names(self.load_only()), ["before", "after"])

    def test_an_exec_overwrites_nothing(self) -> None:
        self.trace("create", "task", "old", "await", "exec", "create", "task", "new")
        self.assertEqual([task_names(events) for events in self.load_all()], [["old"], ["new"]])

    def test_the_programs_files_and_signals_stay_its_own(self) -> None:
        self.trace("create", "sigwait", "disk", "hangs", "reuse", self.folder / "data",
                   "tasks", "9", "disk", "works")
        self.assertEqual((self.folder / "data").read_text(), "mine")

    def test_a_closed_standard_output_is_not_the_trace(self) -> None:
        run(TRACED, "create", "threads", env=self.env, preexec_fn=lambda: os.close(1))
        self.assertTrue(self.load_only()[0]["args"]["ended"])

    def test_cpu_time_is_split_and_queueing_is_seen(self) -> None:
        cpu = min(os.sched_getaffinity(0))
        self.trace("create", "compute", "200", preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
        report = self.report()
        self.assertAlmostEqual(report["cpu"]["workers_ns"], 200e6, delta=50e6)
        self.assertAlmostEqual(report["cpu"]["application_ns"], 400e6, delta=100e6)
        # On one CPU, one of the two is queued for as long as the worker runs.
        self.assertGreater(report["runnable"]["application_ns"], 50e6)
        self.assertGreater(report["runnable"]["workers_ns"], 50e6)

    # Sanitizers do not support a new thread in the child of a threaded process, and
    # ThreadSanitizer's own thread looks like one of the program's.
    if not os.environ["TEST_SANITIZE"]:
        def test_a_child_has_its_own_file_if_it_uses_lull(self) -> None:
            self.trace("create", "task", "before", "fork", "create", "task", "child", "exit",
                       "task", "after")
            parent, child = self.load_all()
            self.assertEqual(task_names(parent), ["before", "after"])
            self.assertEqual(task_names(child), ["child"])
            self.assertEqual(select(child, "task")[0]["tid"], child[0]["pid"])

        def test_the_process_ends_with_its_own_last_thread(self) -> None:
            self.output(TRACED, "create", "end-main-thread", env=self.env)
            events = self.load_only()
            self.assertEqual(task_names(events), ["survivor"])
            self.assertTrue(events[0]["args"]["ended"])


if __name__ == "__main__":
    unittest.main()
