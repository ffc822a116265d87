"""examples/wordcount, held against coreutils."""

import os
import random
import unittest
from pathlib import Path
from typing import Any

from commands import BUILD, LULL, SEED, SOURCE, CommandTest, Result, Word, run

WORDCOUNT = BUILD / "examples" / "wordcount"
SLICE_BYTES = 256 * 1024
COREUTILS = r"""tr -cs 'A-Za-z0-9_\200-\377' '\n' | sort | uniq -c | grep -av ' $' |
    sort -s -k1,1nr"""


def expected(*texts: bytes) -> bytes:
    return run("sh", "-c", COREUTILS, input=b"\n".join(texts)).stdout


def wordcount(size: int, *arguments: Word, **options: Any) -> Result:
    return run(LULL, "run", "-n", str(size), WORDCOUNT, *arguments, **options)


class WordCount(CommandTest):
    def assert_counts(self, result: Result, *texts: bytes) -> None:
        self.assertEqual((result.returncode, result.stderr), (0, b""), os.fsdecode(result.stderr))
        self.assertTrue(result.stdout == expected(*texts), result.stdout[:1000])

    def check(self, size: int, *texts: bytes, **options: Any) -> None:
        files = [self.write(f"file{number}", text) for number, text in enumerate(texts)]
        self.assert_counts(wordcount(size, *files, **options), *texts)

    def test_the_reference_itself(self) -> None:
        self.assertEqual(expected(b" b a,b", b"B"), b"      2 b\n      1 B\n      1 a\n")

    def test_sources_on_any_number_of_ranks_and_threads(self) -> None:
        files = sorted((SOURCE / "include" / "lull").glob("*.h"))
        texts = [file.read_bytes() for file in files]
        self.assert_counts(run(WORDCOUNT, *files), *texts)
        for size, threads in [(1, 1), (2, 8), (3, 1), (4, 3), (9, 2)]:
            with self.subTest(size=size, threads=threads):
                self.assert_counts(wordcount(size, f"--threads={threads}", *files), *texts)

    def test_awkward_contents(self) -> None:
        texts = [b"", b"no final newline", b"newline", b"one\r\ntwo\r\none\r\n", b" \n\t",
                 "naïve naïve 語".encode(), b"a\0b" + random.Random(SEED).randbytes(20000)]
        for size in [1, 4]:
            self.check(size, *texts)
        self.check(3, *texts, env={"LULL_QUEUE_SIZE": "1KiB"})
        self.check(2, b"")

    def test_words_at_the_edges_of_slices(self) -> None:
        self.check(3, *[b" " * (SLICE_BYTES - before) + b"edge" + tail
                        for before in range(-1, 6) for tail in [b"", b" next"]])

    def test_a_word_longer_than_a_slice_and_a_queue(self) -> None:
        word = b"w" * (5 * SLICE_BYTES)
        self.check(3, b" ".join([b"a", word, word + b"x", word, b"a"]),
                   env={"LULL_QUEUE_SIZE": "64KiB"})

    def test_byte_order_marks(self) -> None:
        for text in ["one two one", " one", ""]:
            file = self.write("marked", text.encode("utf-8-sig"))
            self.assert_counts(wordcount(2, file), text.encode())
        self.assert_fails(wordcount(2, self.write("wide", "one".encode("utf-16"))), 1, "is UTF-16")

    def test_odd_names(self) -> None:
        names = ["a b", "--top", "new\nline", "%s%n", "$(x);*", os.fsdecode(b"\xff")]
        for name in names:
            self.write(name, b"word")
        self.assert_counts(wordcount(3, "--", *names, names[0], cwd=self.folder),
                           *[b"word"] * (len(names) + 1))

    def test_standard_input_as_a_pipe_and_as_a_file(self) -> None:
        text = b"start" + b" " * 4 * SLICE_BYTES + b"end start"
        file = self.write("input", text)
        for name in ["--", "-", "/dev/stdin"]:
            self.assert_counts(wordcount(3, name, input=text), text)
            with file.open("rb") as stream:
                self.assert_counts(wordcount(3, name, stdin=stream), text)

    def test_a_pipe_by_name_and_a_file_that_claims_to_be_empty(self) -> None:
        result = run("bash", "-c", '"$0" run -n3 "$1" <(seq 5000) /proc/version', LULL, WORDCOUNT)
        self.assert_counts(result, run("seq", "5000").stdout, Path("/proc/version").read_bytes())

    def test_what_cannot_be_read_is_named_and_the_rest_is_counted(self) -> None:
        self.write("good", b"still counted")
        for name, cause in [("absent", "No such file"), (".", "Is a directory")]:
            result = wordcount(4, name, "good", cwd=self.folder)
            self.assert_fails(result, 1, f"cannot read '{name}': {cause}")
            self.assertEqual(result.stdout, expected(b"still counted"))

    def test_top(self) -> None:
        file = SOURCE / "LICENSE"
        lines = expected(file.read_bytes()).splitlines(keepends=True)
        for top in [1, 20, 10000]:
            self.assertEqual(wordcount(4, f"--top={top}", file).stdout, b"".join(lines[:top]))

    def test_bad_options_and_a_full_disk(self) -> None:
        self.assert_fails(run(WORDCOUNT, "--threads=257"), 1, "from 1 to 256, not '257'")
        self.assert_fails(run(WORDCOUNT, "--top=ten"), 1, "not 'ten'")
        self.assert_fails(run("sh", "-c", '"$0" >/dev/full', WORDCOUNT, input=b"a"), 1, "No space")


if __name__ == "__main__":
    unittest.main()
