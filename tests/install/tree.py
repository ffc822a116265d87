"""What the tests of installed trees share."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from commands import BUILD, SOURCE, CommandTest

HERE = Path(__file__).parent
HELLO = SOURCE / "examples" / "hello.c"
CMAKE = os.environ["TEST_CMAKE"]
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
C = [os.environ["TEST_CC"], "-std=c11", *WARNINGS]
CXX = ["c++", "-std=c++11", *WARNINGS]


class TreeTest(CommandTest):
    """The build is installed once for the class, and then moved."""

    prefix: Path
    lib: Path
    lull: Path

    @classmethod
    def install(cls, folder: Path) -> Path:
        subprocess.run([CMAKE, "--install", BUILD, "--prefix", folder / "first"], check=True,
                       stdout=subprocess.DEVNULL)
        return (folder / "first").rename(folder / "moved")

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory(prefix="lull-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.prefix = cls.install(Path(folder.name)).resolve()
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

    def assert_job_runs(self, hello: Path, **settings: str) -> None:
        self.assertCountEqual(
            self.output(self.lull, "run", "-n2", hello, env=settings).splitlines(),
            ['rank 0 got "hello" from rank 1', 'rank 1 got "hello" from rank 0'])

    def assert_waits(self, program: Path) -> None:
        self.assertEqual(self.output(program), "waited: 0\n")

    def assert_usable(self) -> None:
        """From C and C++, through pkg-config, and with the tree's own programs and preload."""
        self.assert_job_runs(self.build_shared(C, HELLO, "lull-job"))
        self.assert_waits(self.build_shared([*CXX, "-pthread"], HERE / "wait.cpp", "lull"))
        self.assertIn(f"{self.lib}/liblull-mpi.so",
                      self.output(self.lull, "exec", "cat", "/proc/self/maps"))
        self.assertIn("lull_ticks", self.output(self.lull, "bench", "--quick", "--turns", "1",
                                                "clock"))

    def exports(self, library: Path) -> set[str]:
        """Those that the ABI's promise covers."""
        names = self.output("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
        return {name.split("@")[0] for name in names
                if "LULL_PRIVATE" not in name and not name.startswith("LULL_")}

    def libraries(self) -> list[Path]:
        """Those that programs link."""
        return [self.lib / f"lib{file.stem}.so" for file in (self.lib / "pkgconfig").glob("*.pc")]
