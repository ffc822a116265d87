"""Other CMake projects use lull, and its options choose what is built."""

import unittest
from pathlib import Path

from commands import SOURCE, Result, run
from tree import CMAKE, HERE, TreeTest


class Projects(TreeTest):
    def configure(self, source: Path, *options: str, **variables: str) -> Result:
        return run(CMAKE, "-S", source, "-B", self.folder / "build", "-GNinja", *options,
                   env=variables)

    def consume(self, *options: str) -> None:
        result = self.configure(HERE / "consumer", *options)
        self.assertEqual(result.returncode, 0, result)
        programs = ["hello", "hello-static", "wait", "wait-static"]
        self.output(CMAKE, "--build", self.folder / "build", "--target", *programs)
        for suffix in ["", "-static"]:
            self.assert_job_runs(self.folder / "build" / f"hello{suffix}")
            self.assert_waits(self.folder / "build" / f"wait{suffix}")

    def test_find_package(self) -> None:
        parts = [library.stem.removeprefix("liblull-") for library in self.libraries()
                 if library.stem != "liblull"]
        self.consume(f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DPARTS={';'.join(parts)}")
        self.output(CMAKE, "--build", self.folder / "build")
        self.assertEqual((self.folder / "build" / "uring").exists(), "uring" in parts)

    def test_a_missing_component_is_named(self) -> None:
        result = self.configure(HERE / "consumer", f"-DCMAKE_PREFIX_PATH={self.prefix}",
                                "-DPARTS=job;carrier-pigeon")
        self.assert_fails(result, 1, "without 'carrier-pigeon'")

    @unittest.skipUnless((SOURCE / ".git").exists(), "the source is not a git checkout")
    def test_fetch_content(self) -> None:
        commit = self.output("git", "-C", SOURCE, "rev-parse", "HEAD").strip()
        self.consume(f"-DREPOSITORY={SOURCE.as_uri()}", f"-DCOMMIT={commit}")

    def test_without_its_dependency_a_part_is_left_out_unless_it_is_on(self) -> None:
        def configure(*options: str) -> Result:
            return self.configure(SOURCE, "-DCMAKE_DISABLE_FIND_PACKAGE_Python3=ON", *options,
                                  PKG_CONFIG_LIBDIR=str(self.folder), PKG_CONFIG_PATH="")

        result = configure("-DLULL_UCX=OFF")
        self.assertEqual(result.returncode, 0, result)
        self.assertIn(b"Leaving out the adapter for an io_uring ring", result.stdout)
        self.assertNotIn(b"UCX", result.stdout)
        for part in ["CLI", "VERBS", "OFI", "UCX", "URING", "JOB_OFI", "JOB_PMIX", "MAN"]:
            with self.subTest(part):
                self.assert_fails(configure("-ULULL_*", f"-DLULL_{part}=ON"), 1,
                                  f"LULL_{part} is ON, but")


if __name__ == "__main__":
    unittest.main()
