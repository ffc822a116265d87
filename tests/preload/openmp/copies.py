"""Makes private copies of libgomp, as Python's wheels have them."""

import os
from pathlib import Path
from typing import Callable

from teams import TeamTest, program

NAME = b"libgomp.so.1"


class CopyTest(TeamTest):
    def setUp(self) -> None:
        super().setUp()
        self.search_path = {"LD_LIBRARY_PATH": str(self.folder)}

    def module(self, number: int, alter: Callable[[bytes], bytes] = bytes) -> Path:
        """Returns a module that needs its own libgomp, named libcopy.so.NUMBER."""
        # The names have the same length, so nothing in the files moves.
        name = f"libcopy.so.{number}"
        library = alter(Path(os.environ["TEST_LIBGOMP"]).read_bytes())
        self.write(name, library.replace(NAME, name.encode()))
        return self.write(f"module{number}.so",
                          program("module.so").read_bytes().replace(NAME, name.encode()))
