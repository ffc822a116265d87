"""What the tests of whole commands share."""

import os
import select
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any, Optional, Union

BUILD = Path(os.environ["TEST_BUILD"])
SOURCE = Path(__file__).resolve().parents[2]
LULL = str(BUILD / "bin" / "lull")
SEED = int(os.environ.get("TEST_SEED", "1"), 0)

# A timeout that only a hung command reaches.
PATIENCE_SECONDS = 60

Word = Union[str, bytes, Path]
Result = subprocess.CompletedProcess[bytes]


def environment(**changes: str) -> dict[str, str]:
    """This process's environment without the user's LULL_* settings, and with `changes`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("LULL_")}
    return {**kept, "LC_ALL": "C", **changes}


def run(*command: Word, env: Optional[dict[str, str]] = None, **options: Any) -> Result:
    """Returns once the command, and every process that shares its output, has ended."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(command, capture_output=True, timeout=PATIENCE_SECONDS,
                          env=environment(**(env or {})), **options)


class Output:
    """Reads the output of a pipe or a terminal incrementally."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.text = ""

    def read(self, deadline: float) -> bool:
        if not select.select([self.fd], [], [], max(0, deadline - time.monotonic()))[0]:
            raise AssertionError(f"nothing more came after {self.text!r}")
        data = os.read(self.fd, 65536)
        self.text += data.decode(errors="replace")
        return bool(data)

    def expect(self, text: str, count: int = 1) -> None:
        """Waits until the output so far contains `text` at least `count` times."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.text.count(text) < count:
            if not self.read(deadline):
                raise AssertionError(f"no {text!r} in {self.text!r}")

    def drain(self) -> str:
        """Reads until end of file, and returns all of the output."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.read(deadline):
            pass
        return self.text


class CommandTest(unittest.TestCase):
    """Each test has an empty folder."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="lull-test-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name: str, data: Union[str, bytes], mode: int = 0o644) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        path.chmod(mode)
        return path

    def output(self, *command: Word, **options: Any) -> str:
        """Returns the output of a command that must succeed."""
        result = run(*command, **options)
        self.assertEqual(result.returncode, 0, result)
        return result.stdout.decode()

    def assert_fails(self, result: Result, status: int, message: str) -> None:
        """Checks the status, and that standard error has the message exactly once."""
        self.assertEqual(result.returncode, status, result)
        self.assertEqual(result.stderr.decode(errors="replace").count(message), 1, result)
