"""The installed man pages and bash completion."""

import re
import unittest

from commands import run
from tree import TreeTest


class Help(TreeTest):
    def man(self, section: str, name: str) -> str:
        result = run("man", "--warnings", "-M", self.prefix / "share" / "man", section, name,
                     env={"MANWIDTH": "110"})
        self.assertEqual((result.returncode, result.stderr), (0, b""), name)
        return " ".join(result.stdout.decode().split())

    def commands(self) -> list[str]:
        listing = self.output(self.lull, "--help").split("Commands:")[1].split("\n\n")[0]
        return re.findall(r"^  (\w+)", listing, re.M)

    def test_every_call_has_a_page_that_declares_it(self) -> None:
        pages: list[str] = []
        for name in {name for library in self.libraries() for name in self.exports(library)}:
            self.assertTrue((self.prefix / "share" / "man" / "man3" / f"{name}.3").exists(), name)
            declaration = re.compile(rf"[ *]{name}\([^)]")
            if not any(map(declaration.search, pages)):
                pages.append(self.man("3", name))
                self.assertRegex(pages[-1], declaration)

    def test_a_page_has_the_header_s_words(self) -> None:
        page = self.man("3", "lull_timer_set")
        self.assertIn("void lull_timer_set(lull_timer *timer, uint64_t deadline, "
                      "uint64_t period_ns); Replaces the timer's deadline", page)
        self.assertIn("pkg-config --cflags --libs lull-job", self.man("3", "lull_send"))

    def test_every_command_has_a_page_with_examples(self) -> None:
        for command in self.commands():
            self.assertRegex(self.man("1", f"lull-{command}"), rf"EXAMPLES? .*lull {command}")
            self.assertIn(f"lull-{command}(1)", self.man("1", "lull"))

    def complete(self, *words: str) -> list[str]:
        script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _lull; '
                  'echo "${COMPREPLY[@]}"')
        completion = self.prefix / "share" / "bash-completion" / "completions" / "lull"
        return self.output("bash", "-c", script, "bash", completion, self.lull, *words).split()

    def test_completion(self) -> None:
        self.assertEqual(self.complete(""), [*self.commands(), "--help", "--version"])
        self.assertEqual(self.complete("run", "--b"), ["--bind"])
        self.assertEqual(self.complete("run", "-n", "2", "--bind", "c"), ["core", "cpu"])
        self.assertIn("bash", self.complete("run", "-n", "2", "bas"))
        self.assertEqual(self.complete("bench", "--quick", "pi"), ["pingpong"])
        self.assertEqual(self.complete("exec", "--st"), ["--stats"])
        for files in [["run", "-n", ""], ["run", "-n", "2", "./app", "--"], ["bench", "--json", ""],
                      ["bench", "--compare", "old.json", ""], ["nonsense", ""]]:
            self.assertEqual(self.complete(*files), [], files)

    def test_completion_of_an_option_with_an_equals_sign(self) -> None:
        # Bash makes a word of the sign.
        self.assertEqual(self.complete("run", "--bind", "="), ["none", "core", "cpu"])
        self.assertEqual(self.complete("run", "--bind", "=", "c"), ["core", "cpu"])
        self.assertEqual(self.complete("run", "--ranks", "=", "2", "--b"), ["--bind"])
        self.assertIn("bash", self.complete("run", "--grace", "=", "2", "bas"))
        self.assertEqual(self.complete("bench", "--json", "=", "p"), [])


if __name__ == "__main__":
    unittest.main()
