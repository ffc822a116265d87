"""scripts/setup, on a fake machine whose commands only record that they were called."""

import shutil
import unittest

from commands import SOURCE, CommandTest, Result, run

PACKAGES = """installed amd64 cmake,
installed amd64 pkgconf,pkg-config (= 1.8), other
installed all data,
config-files amd64 removed,
installed i386 foreign,
installed amd64 cmake-extras,
"""


class Setup(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("scripts/setup", (SOURCE / "scripts" / "setup").read_bytes(), 0o755)
        self.write("scripts/packages/demo", "# A comment.\ncmake\n\npkg-config\ndata\n")
        self.write("scripts/packages/test", "removed\nforeign\ng++\ncmake\n")
        self.log = self.write("log", "")
        self.command("dpkg", "echo amd64")
        self.command("dpkg-query", f"printf '{PACKAGES}'")
        self.command("apt-get", 'echo "apt-get $*" >>log')
        self.command("id", "echo 0")
        for name in ["awk", "dirname", "env", "sed", "sort", "tr"]:
            (self.folder / "bin" / name).symlink_to(str(shutil.which(name)))

    def command(self, name: str, script: str) -> None:
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n", 0o755)

    def setup(self, *purposes: str) -> Result:
        return run("scripts/setup", *purposes, cwd=self.folder,
                   env={"PATH": str(self.folder / "bin")})

    def test_nothing_is_missing(self) -> None:
        result = self.setup("demo")
        self.assertEqual((result.returncode, result.stdout, self.log.read_text()), (0, b"", ""))

    def test_it_names_what_is_missing_and_installs_that(self) -> None:
        result = self.setup("test")
        self.assertEqual(result.returncode, 0, result)
        self.assertIn(b"Missing packages: foreign g++ removed\n", result.stdout)
        self.assertRegex(self.log.read_text(),
                         r"\Aapt-get .*update\napt-get .*install( -\S+)+ foreign g\+\+ removed\n\Z")

    def test_a_user_needs_sudo(self) -> None:
        self.command("id", "echo 1000")
        self.assert_fails(self.setup("test"), 1, "apt-get install foreign g++ removed")
        self.assertEqual(self.log.read_text(), "")
        self.command("sudo", 'echo sudo >>log; "$@"')
        self.assertEqual(self.setup("test").returncode, 0)
        self.assertRegex(self.log.read_text(), r"\A(sudo\napt-get .*\n){2}\Z")

    def test_only_a_failed_install_is_a_failure(self) -> None:
        self.command("apt-get", 'case "$*" in *update*) exit 100;; esac')
        self.assertEqual(self.setup("test").returncode, 0)
        self.command("apt-get", "exit 100")
        self.assert_fails(self.setup("test"), 1, "could not install: foreign")

    def test_elsewhere_it_lists_what_is_needed(self) -> None:
        (self.folder / "bin" / "apt-get").unlink()
        result = self.setup("demo")
        self.assertEqual(result.returncode, 0, result)
        self.assertEqual(result.stdout.splitlines()[1:], [b"  cmake", b"  data", b"  pkg-config"])

    def test_an_unknown_list(self) -> None:
        self.assert_fails(self.setup("tests"), 1, "no list 'tests'; there are: demo test")


if __name__ == "__main__":
    unittest.main()
