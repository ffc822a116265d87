"""Helpers that inspect the processes of a job."""

import sys
import time
from pathlib import Path

from commands import PATIENCE_SECONDS

GONE = "gone"
REPORTER = [sys.executable, str(Path(__file__).with_name("signal_reporter.py"))]


def state(pid: int) -> str:
    """Returns the process's state letter as ps shows it, or GONE."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return GONE


def await_state(pid: int, wanted: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while state(pid) != wanted:
        if time.monotonic() > deadline:
            raise AssertionError(f"process {pid} is in state {state(pid)!r}, not {wanted!r}")
        time.sleep(0.002)
