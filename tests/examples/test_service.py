"""The service that compresses files in the background, driven as its clients would."""

import gzip
import json
import os
import random
import resource
import signal
import subprocess
import unittest
from typing import Any

from commands import BUILD, LULL, PATIENCE_SECONDS, SEED, CommandTest, environment, run

SERVICE = BUILD / "examples" / "service" / "service"


def text(size: int) -> bytes:
    generator = random.Random(SEED + size)
    return bytes(generator.choices(b"etaoin shrdlu\n", k=size))


def on_one_cpu() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


class Service(CommandTest):
    def ask(self, requests: str, **options: Any) -> list[str]:
        output = self.output(SERVICE, input=requests.encode(), cwd=self.folder, **options)
        return output.splitlines()

    def test_every_file_is_compressed_and_every_request_answered(self) -> None:
        files = {"empty": b"", "one chunk": text(16384), "größer": text(300_000),
                 "noise": random.Random(SEED).randbytes(100_000)}
        for name, data in files.items():
            self.write(name, data, 0o640)
        answers = self.ask("".join(f"compress {name}\nprimes 1000\n" for name in files))
        self.assertEqual(answers, ["job 1", "168", "job 2", "168", "job 3", "168", "job 4", "168"])
        for name, data in files.items():
            packed = self.folder / f"{name}.gz"
            self.assertEqual(gzip.decompress(packed.read_bytes()), data)
            self.assertEqual(packed.stat().st_mode & 0o777, 0o640)
        self.assertEqual(len(os.listdir(self.folder)), 2 * len(files))

    def test_requests_as_people_save_and_type_them(self) -> None:
        self.write("a", text(1000))
        answers = self.ask("\ufeffcompress a\r\n\r\n  wait  1 \r\nhurry 1\nprimes x\nwait 2\n"
                           "jump\nprimes 10")
        self.assertRegex(answers[1], r"^done: 1000 bytes to \d+ at level [19]$")
        self.assertEqual([answer.split(":")[0] for answer in answers],
                         ["job 1", "done", "it has ended", "error", "error", "error", "4"])

    def test_a_failure_is_named_and_leaves_nothing_behind(self) -> None:
        def limit_files() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        self.write("taken", "new")
        self.write("taken.gz", "old")
        self.write("large", text(100_000))
        (self.folder / "folder").mkdir()
        before = sorted(os.listdir(self.folder))
        result = run(SERVICE, cwd=self.folder, preexec_fn=limit_files,
                     input=b"compress taken\ncompress missing\ncompress large\ncompress folder\n")
        for message in ["taken: cannot create the output: File exists", "missing: cannot open",
                        "large: cannot write", "folder: cannot read"]:
            self.assert_fails(result, 1, message)
        self.assertEqual(sorted(os.listdir(self.folder)), before)
        self.assertEqual((self.folder / "taken.gz").read_text(), "old")

    def test_a_busy_service_throttles_and_chooses_the_cheap_level(self) -> None:
        (self.folder / "endless").symlink_to("/dev/zero")
        with subprocess.Popen([SERVICE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                              cwd=self.folder, env=environment(), preexec_fn=on_one_cpu) as service:
            self.addCleanup(service.kill)
            assert service.stdin and service.stdout
            requests_in, answers_out = service.stdin, service.stdout

            def ask(requests: str) -> list[str]:
                requests_in.write(requests)
                requests_in.flush()
                return [answers_out.readline().strip() for _ in requests.splitlines()]

            ask("compress endless\n")
            try:
                for attempt in range(200):
                    self.write(str(attempt), text(1000))
                    answers = ask(f"primes 1000000\nload\ncompress {attempt}\nwait {attempt + 2}\n")
                    if answers[1].endswith(", throttled") and answers[3].endswith("level 1"):
                        break
                else:
                    self.fail(f"it was never throttled: {answers}")
                self.assertEqual(ask("status 1\n"), ["pending"])
            finally:
                self.assertEqual(ask("cancel 1\n"), ["cancelled"])
            service.stdin.close()
            self.assertEqual(service.wait(PATIENCE_SECONDS), 0)
        self.assertEqual(list(self.folder.glob("endless.*")), [])

    def test_the_report_names_the_kind_of_task_whose_cost_grew(self) -> None:
        for label, size in [("before", 100_000), ("after", 2_000_000)]:
            self.write(label, text(size))
            self.ask(f"compress {label}\n", env={"LULL_TRACE": f"{self.folder}/{label}.trace"})
        comparison = json.loads(self.output(LULL, "report", "--json", "--compare", "before.trace",
                                            "after.trace", cwd=self.folder))
        self.assertEqual(comparison["changes"][0]["kind"], "compress")


if __name__ == "__main__":
    unittest.main()
