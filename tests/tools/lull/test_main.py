"""The tool's own options, and usage errors."""

import unittest

from commands import LULL, CommandTest, run


class Main(CommandTest):
    def test_version(self) -> None:
        self.assertRegex(self.output(LULL, "--version"), r"\Alull \d+\.\d+\.\d+\n\Z")

    def test_every_command_has_help(self) -> None:
        overview = self.output(LULL, "--help")
        self.assertEqual(self.output(LULL, "help"), overview)
        listing = overview.split("Commands:\n")[1].split("\n\n")[0]
        commands = [line.split()[0] for line in listing.splitlines()]
        self.assertLessEqual({"run", "info"}, set(commands))
        for command in commands:
            text = self.output(LULL, command, "--help")
            self.assertIn(f"lull {command}", text)
            self.assertIn("Example", text)
            self.assertEqual(self.output(LULL, "help", command), text)

    def test_usage_errors_name_the_cause(self) -> None:
        cases: list[tuple[list[str], str]] = [
            ([], "name a command"),
            (["walk"], "unknown command 'walk'"),
            (["help", "%s%n"], "unknown command '%s%n'"),
            (["--bogus"], "--bogus"),
            (["info", "--bogus"], "lull info: "),
            (["info", "extra"], "unexpected argument 'extra'"),
            (["run", "true"], "-n N"),
            (["run", "true", "-n", "2"], "before the program"),
            (["run", "-n", "2"], "name a program"),
            (["run", "-n"], "lull run: "),
            (["run", "-n", "2", "--bind", "socket", "true"], "none, core or cpu, not 'socket'"),
        ]
        for text in ["0", "-1", "4097", "", "two", "2x", "1.5", "4294967297", "9" * 30]:
            cases.append((["run", "-n", text, "true"], f"from 1 to 4096, not '{text}'"))
        for text in ["", "-1", "s", "3 days", "25h", "nan", "inf", "1e99", "1,5", "0x10"]:
            cases.append((["run", "-n1", "--grace", text, "true"], f"3s or 2m, not '{text}'"))
        for arguments, message in cases:
            with self.subTest(arguments):
                result = run(LULL, *arguments)
                self.assert_fails(result, 2, message)
                self.assert_fails(result, 2, "--help")
                self.assertEqual(result.stdout, b"")

    def test_values_as_people_type_them(self) -> None:
        for option in ["--grace=0", "--grace=.5", "--grace=500 MS", "--grace=2min", "--grace=3sec",
                       "--bind=Core", "--ranks=01"]:
            self.assertEqual(self.output(LULL, "run", "-n1", option, "echo", "ran"), "ran\n")

    def test_output_that_is_lost_is_an_error(self) -> None:
        self.assert_fails(run("sh", "-c", '"$0" info >/dev/full', LULL), 1, "No space left")


if __name__ == "__main__":
    unittest.main()
