"""scripts/layers.py, on small source trees that are really compiled."""

import json
import unittest

from commands import SOURCE, CommandTest, run


class Layers(CommandTest):
    def check(self, files: dict[str, str]) -> str:
        """What the script prints for a tree of those files."""
        commands = []
        for name, text in files.items():
            self.write(name, text + "\n")
        for name in (name for name in files if name.endswith(".c")):
            self.write(f"build/{name}.o", "")
            command = f"cc -I../src -I../include -c ../{name} -o {name}.o"
            self.output(*command.split(), cwd=self.folder / "build")
            commands.append({"directory": str(self.folder / "build"), "file": f"../{name}",
                             "command": command})
        self.write("build/compile_commands.json", json.dumps(commands))
        result = run(SOURCE / "scripts" / "layers.py", "build", cwd=self.folder)
        self.assertEqual((result.returncode, result.stderr), (1 if result.stdout else 0, b""))
        return result.stdout.decode()

    def test_downward_uses_pass(self) -> None:
        self.assertEqual(self.check({
            "src/sys/a.h": "int a(void);",
            "src/sys/a.c": '#include "sys/a.h"\nint a(void) { return 1; }',
            "src/pool/b.c": '#include "sys/a.h"\nint b(void) { return a(); }'}), "")

    def test_an_upward_include_fails(self) -> None:
        self.assertIn("src/node may not use src/job", self.check({
            "include/lull/job.h": "", "src/node/a.h": "#include <lull/job.h>"}))

    def test_a_call_to_a_sibling_fails(self) -> None:
        self.assertIn("src/pool/b refers to a, but src/pool may not use src/engine", self.check({
            "src/engine/a.c": "int a(void) { return 1; }",
            "src/pool/b.c": "int a(void); int b(void) { return a(); }"}))

    def test_files_that_call_each_other_fail(self) -> None:
        output = self.check({"src/pool/a.c": "int b(void); int a(void) { return b(); }",
                             "src/pool/b.c": "int a(void); int b(void) { return a(); }"})
        self.assertCountEqual(map(str.strip, output.splitlines()),
                              ["a cycle:", "src/pool/a refers to b", "src/pool/b refers to a"])

    def test_subfolders_that_use_each_other_fail(self) -> None:
        self.assertIn("a cycle:", self.check({
            "src/job/x/a.h": "", "src/job/x/b.h": '#include "job/y/c.h"',
            "src/job/y/c.h": "", "src/job/y/d.h": '#include "job/x/a.h"'}))


if __name__ == "__main__":
    unittest.main()
