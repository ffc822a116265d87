"""The Debian package, unpacked in a folder."""

import subprocess
import unittest
from pathlib import Path

from commands import BUILD
from tree import CMAKE, TreeTest


class Package(TreeTest):
    package: Path

    @classmethod
    def install(cls, folder: Path) -> Path:
        subprocess.run([Path(CMAKE).with_name("cpack"), "--config", BUILD / "CPackConfig.cmake",
                        "-B", folder], check=True, stdout=subprocess.DEVNULL)
        cls.package = next(folder.glob("lull_*.deb"))
        subprocess.run(["dpkg-deb", "--extract", cls.package, folder / "root"], check=True)
        return folder / "root" / "usr"

    def test_it_is_usable(self) -> None:
        self.assert_usable()

    def test_it_names_the_libraries_that_it_needs(self) -> None:
        depends = self.output("dpkg-deb", "--field", self.package, "Depends")
        self.assertLessEqual({"libc6", "libjansson4"}, set(depends.replace(",", " ").split()))


if __name__ == "__main__":
    unittest.main()
