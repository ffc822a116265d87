"""An installed tree, after it has been moved, as a program outside the project uses it."""

import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from commands import BUILD, SOURCE, CommandTest

HERE = Path(__file__).parent
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
C = [os.environ["TEST_CC"], "-std=c11", *WARNINGS]
CXX = ["c++", "-std=c++11", *WARNINGS]


class Installed(CommandTest):
    prefix: Path
    lib: Path
    lull: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory(prefix="lull-test-")
        cls.addClassCleanup(folder.cleanup)
        first = Path(folder.name) / "first"
        subprocess.run([os.environ["TEST_CMAKE"], "--install", BUILD, "--prefix", first],
                       check=True, stdout=subprocess.DEVNULL)
        cls.prefix = first.rename(first.with_name("moved")).resolve()
        cls.lib = next(cls.prefix.rglob("liblull.so")).parent
        cls.lull = cls.prefix / "bin" / "lull"

    def flags(self, *arguments: str) -> list[str]:
        path = [str(self.lib / "pkgconfig"), *filter(None, [os.environ.get("PKG_CONFIG_PATH")])]
        return shlex.split(self.output(os.environ["TEST_PKG_CONFIG"], *arguments,
                                       env={"PKG_CONFIG_PATH": ":".join(path)}))

    def build(self, compiler: list[str], source: Path, *flags: str) -> Path:
        program = self.folder / source.stem
        self.output(*compiler, source, "-o", program, *flags)
        return program

    def build_shared(self, compiler: list[str], source: Path, package: str) -> Path:
        return self.build(compiler, source, *self.flags("--cflags", "--libs", package),
                          f"-Wl,-rpath,{self.lib}")

    def assert_job_runs(self, hello: Path) -> None:
        self.assertCountEqual(self.output(self.lull, "run", "-n2", hello).splitlines(),
                              ['rank 0 got "hello" from rank 1', 'rank 1 got "hello" from rank 0'])

    def test_a_job_in_c(self) -> None:
        self.assert_job_runs(self.build_shared(C, SOURCE / "examples" / "hello.c", "lull-job"))

    def test_a_job_linked_statically(self) -> None:
        flags = self.flags("--static", "--cflags", "--libs", "lull-job")
        self.assert_job_runs(self.build(C, SOURCE / "examples" / "hello.c", "-static", *flags))

    def test_a_program_in_cxx(self) -> None:
        program = self.build_shared([*CXX, "-pthread"], HERE / "wait.cpp", "lull")
        self.assertEqual(self.output(program), "waited: 0\n")

    def test_each_header_compiles_alone(self) -> None:
        packages = [file.stem for file in (self.lib / "pkgconfig").glob("*.pc")]
        headers = [header.name for header in self.prefix.glob("include/lull/*.h")]
        self.assertLessEqual({"lull.h", "job.h"}, set(headers))
        flags = self.flags("--cflags", *packages)
        for suffix, compiler in {"c": C, "cpp": CXX}.items():
            # Twice, to try its guard.
            files = [self.write(f"{name}.{suffix}", f"#include <lull/{name}>\n" * 2)
                     for name in headers]
            self.output(*compiler, "-fsyntax-only", *flags, *files)

    def test_everything_finds_its_libraries_in_the_moved_tree(self) -> None:
        for file in [self.lull, *self.lib.glob("liblull-*.so")]:
            found = re.findall(r"liblull\S* => (\S+)", self.output("ldd", file))
            self.assertEqual({Path(path).resolve().parent for path in found}, {self.lib}, file)

    def test_the_core_and_the_job_need_libc_alone(self) -> None:
        for name, allowed in [("liblull.so", {"libc"}), ("liblull-job.so", {"libc", "liblull"})]:
            dynamic = self.output("readelf", "--dynamic", self.lib / name)
            needed = re.findall(r"\(NEEDED\).*\[(.*)\.so", dynamic)
            # The dynamic linker is a part of libc.
            self.assertEqual({library for library in needed if not library.startswith("ld")},
                             allowed)

    def test_dlopen(self) -> None:
        program = self.build(C, HERE / "load.c", "-ldl")
        self.assertEqual(self.output(program, self.lib / "liblull.so"),
                         f"lull {self.flags('--modversion', 'lull')[0]}\n")


if __name__ == "__main__":
    unittest.main()
