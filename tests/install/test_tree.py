"""An installed tree, after it has been moved, as a program outside the project uses it."""

import re
import unittest
from pathlib import Path

from commands import SOURCE
from tree import C, CXX, HELLO, HERE, TreeTest


class Installed(TreeTest):
    def test_through_pkg_config(self) -> None:
        self.assert_usable()

    def test_linked_statically(self) -> None:
        flags = ["-static", *self.flags("--static", "--cflags", "--libs", "lull-job")]
        self.assert_job_runs(self.build(C, HELLO, *flags))
        self.assert_waits(self.build(CXX, HERE / "wait.cpp", *flags))

    def first_program(self, page: str) -> Path:
        text = (SOURCE / page).read_text(encoding="utf-8")
        return self.write("page.c", re.findall(r"```c\n(.*?)```", text, re.S)[0])

    def test_the_program_in_the_readme(self) -> None:
        program = self.build_shared([*C, "-pthread"], self.first_program("README.md"), "lull")
        self.assertEqual(self.output(program), "42\n")

    def test_the_program_in_the_page_on_jobs(self) -> None:
        self.assert_job_runs(self.build_shared(C, self.first_program("docs/job.md"), "lull-job"))

    def recipe(self, name: str) -> list[str]:
        """The blocks of code in one of the guide's recipes."""
        text = (SOURCE / "docs/guide.md").read_text(encoding="utf-8")
        section = text.split(f"\n## Recipe: {name}\n")[1].split("\n## ")[0]
        return re.findall(r"```c\n(.*?)```", section, re.S)

    def test_the_polling_macro_in_the_guide(self) -> None:
        for suffix, compiler in {"c": C, "cpp": CXX}.items():
            source = self.write(f"macro.{suffix}", self.recipe("a polling macro")[0])
            program = self.build_shared([*compiler, "-pthread"], source, "lull")
            for policy in ("auto", "sleep"):
                self.assertEqual(self.output(program, env={"LULL_WAIT": policy}), "served 100\n")

    def test_the_thread_pool_in_the_guide_quotes_its_example(self) -> None:
        example = (SOURCE / "examples/fork_join.c").read_text(encoding="utf-8")
        blocks = self.recipe("a thread pool")
        self.assertTrue(blocks)
        for block in blocks:
            self.assertIn(block, example)

    def test_the_collector_in_the_guide(self) -> None:
        source = self.write("collector.c", self.recipe("a collector")[0])
        program = self.build_shared([*C, "-pthread"], source, "lull")
        self.assertEqual(self.output(program), "every root was found\n")

    def test_safepoints_in_cxx(self) -> None:
        program = self.build_shared([*CXX, "-pthread", "-Wold-style-cast"], HERE / "stop.cpp",
                                    "lull")
        self.assertEqual(self.output(program), "stopped: 1\n")

    def test_an_exception_out_of_a_callback(self) -> None:
        program = self.build_shared(CXX, HERE / "throw.cpp", "lull")
        self.assertEqual(self.output(program), "ok\n" * 5)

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
        bench = next(self.prefix.rglob("lull-bench"))
        for file in [self.lull, bench, *set(self.libraries()) - {self.lib / "liblull.so"}]:
            found = re.findall(r"liblull\S* => (\S+)", self.output("ldd", file))
            self.assertEqual({Path(path).resolve().parent for path in found}, {self.lib}, file)

    def test_the_core_and_the_job_need_libc_alone(self) -> None:
        for name, allowed in [("liblull.so", {"libc"}), ("liblull-job.so", {"libc", "liblull"}),
                              ("liblull-mpi.so", {"libc"})]:
            dynamic = self.output("readelf", "--dynamic", self.lib / name)
            needed = re.findall(r"\(NEEDED\).*\[(.*)\.so", dynamic)
            # The dynamic linker is a part of libc.
            self.assertEqual({library for library in needed if not library.startswith("ld")},
                             allowed)

    def test_the_libraries_export_what_the_headers_declare_and_no_more(self) -> None:
        headers = "".join(path.read_text() for path in self.prefix.glob("include/lull/*.h"))
        code = re.sub(r"/\*.*?\*/|^#.*?$", "", headers, flags=re.S | re.M)
        declared = re.findall(
            r"^(?!typedef)\w[^;(){}]*?(?:\(\(\w+\)\).*?)?\b(lull_\w+)\(", code, re.M)
        exported = [name for library in self.libraries() for name in self.exports(library)]
        self.assertCountEqual(exported, set(declared))

    def test_no_option_struct_ends_in_padding(self) -> None:
        """A later release would read a field there, which an older caller has never set."""
        lines = []
        for header in self.prefix.glob("include/lull/*.h"):
            code = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
            lines.append(f"#include <lull/{header.name}>")
            for body, name in re.findall(r"typedef struct \w+_options {(.*?)} (\w+);", code, re.S):
                last = re.findall(r"\w+", body.split(";")[-2].split(")")[0])[-1]
                lines.append(f"_Static_assert(offsetof({name}, size) == 0 && sizeof({name}) == "
                             f'offsetof({name}, {last}) + sizeof(({name} *)0)->{last}, "{name}");')
        self.assertGreaterEqual(sum("_Static_assert" in line for line in lines), 10)
        packages = [file.stem for file in (self.lib / "pkgconfig").glob("*.pc")]
        self.output(*C, "-fsyntax-only", *self.flags("--cflags", *packages),
                    self.write("options.c", "\n".join(lines) + "\n"))

    def test_lull_exec_finds_its_preload(self) -> None:
        self.assertEqual(self.output(self.lull, "exec", "printenv", "LD_PRELOAD"),
                         f"{self.lib}/liblull-mpi.so\n")

    def test_dlopen(self) -> None:
        program = self.build(C, HERE / "load.c", "-ldl")
        self.assertEqual(self.output(program, self.lib / "liblull.so"),
                         f"lull {self.flags('--modversion', 'lull')[0]}\n")


if __name__ == "__main__":
    unittest.main()
