"""Fake traces, so that the tests know every figure that a report must show. Times are in ms."""

import json
from pathlib import Path
from typing import Any

from traces import Event, TraceTest


def ns(ms: float) -> int:
    return round(ms * 1e6)


def event(phase: str, category: str, name: str, at: float, **arguments: Any) -> Event:
    return {"ph": phase, "cat": category, "name": name, "pid": 7, "tid": 7, "ts": 1000 * at,
            "args": arguments}


def header(**changes: Any) -> Event:
    return {"ph": "M", "name": "lull_trace", "pid": 7, "args": {
        "version": 1, "lull": "0.1.0", "program": "app", "host": "here", "cpus": 2,
        "unix_time_us": 1e15, "ended": True, "dropped": 0, **changes}}


def thread(tid: int, name: str) -> Event:
    return {"ph": "M", "name": "thread_name", "pid": 7, "tid": tid, "args": {"name": name}}


def task(kind: str, ms: float, name: str = "some", **changes: Any) -> Event:
    arguments = {"kind": kind, "cpu_ns": ns(ms), "queued_ns": 0, "queue_length": 0, **changes}
    return {**event("X", "task", name, 0, **arguments), "dur": 1000 * ms}


def stop(tid: int, ms: float, **changes: Any) -> Event:
    return {**event("X", "stop", "stop the world", 0, to_stop_ns=ns(ms), stopped_ns=1000,
                    to_resume_ns=1000, last_tid=tid, **changes), "dur": 1000 * ms + 2}


def wait(ms: float, name: str = "wait") -> Event:
    return {**event("X", "wait", name, 0, sleep_ns=ns(ms)), "dur": 1000 * ms}


def throttle(phase: str, at: float, pool: int = 1) -> Event:
    return {**event(phase, "throttle", "throttled", at), "id2": {"local": str(pool)}}


def usage(end: float, application: float, workers: float = 0, waiting: float = 0,
          runnable: float = 0) -> list[Event]:
    return [event("C", "usage", "runnable", 0, application_ns=0, workers_ns=0),
            event("C", "usage", "cpu", end, application_ns=ns(application), workers_ns=ns(workers),
                  waiting_ns=ns(waiting), tracing_ns=0),
            event("C", "usage", "runnable", end, application_ns=ns(runnable), workers_ns=0)]


def lines(*events: Event) -> str:
    return "[\n" + ",\n".join(json.dumps(event) for event in events) + "\n]\n"


class FakeTraceTest(TraceTest):
    def trace(self, name: str, *events: Event, **changes: Any) -> Path:
        return self.write(name, lines(header(**changes), *events))
