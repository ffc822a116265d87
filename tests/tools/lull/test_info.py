"""`lull info`."""

import json
import os
import unittest
from typing import Any

from commands import LULL, CommandTest, run


def setting(info: Any, name: str) -> Any:
    return next(row for row in info["settings"] if row["name"] == name)


class Info(CommandTest):
    def info(self, **variables: str) -> Any:
        return json.loads(self.output(LULL, "info", "--json", env=variables))

    def test_text_shows_what_json_does(self) -> None:
        info = self.info()
        text = self.output(LULL, "info")
        self.assertIn(f"{info['clock']['name']} ({info['clock']['reason']})", text)
        self.assertIn(f"usable CPUs  {info['cpus']['usable']}\n", text)
        for row in info["settings"]:
            self.assertEqual((row["origin"], row["value"], row["error"]),
                             ("default", row["default"], None))
            self.assertRegex(text, f"\n{row['name']} +default +{row['value']}")

    def test_a_forced_clock_says_why(self) -> None:
        info = self.info(LULL_CLOCK="monotonic")
        self.assertEqual(info["clock"]["name"], "monotonic")
        self.assertIn("LULL_CLOCK", info["clock"]["reason"])
        self.assertEqual(setting(info, "LULL_CLOCK")["origin"], "environment")

    @unittest.skipUnless(os.environ["TEST_OFI"] == "1", "built without libfabric")
    def test_network(self) -> None:
        network = self.info(FI_PROVIDER="tcp,shm", LULL_SYSROOT=str(self.folder))["network"]
        self.assertEqual([(row["name"], row["can_sleep"], row["left_out"])
                          for row in network["devices"] if row["rail"]], [("lo", True, None)])
        self.assertIn("FI_ADDR_STR", next(row["left_out"] for row in network["devices"]
                                          if row["provider"] == "shm"))
        self.assertEqual((network["error"], network["warning"]), (None, None))
        self.write("sys/class/cxi/cxi0/dev", "")
        text = self.output(LULL, "info", env={"LULL_SYSROOT": str(self.folder)})
        self.assertRegex(text, r"\ntcp\S* +lo +a rail\n(.*\n)*  warning: .* RDMA card cxi0")
        self.assertIn("such a job cannot start: LULL_RAILS",
                      self.output(LULL, "info", env={"LULL_RAILS": "typo"}))

    def test_affinity(self) -> None:
        allowed = os.sched_getaffinity(0)
        self.assertEqual(self.info()["cpus"]["affinity"], len(allowed))
        cpu = str(max(allowed))
        cpus = json.loads(self.output("taskset", "-c", cpu, LULL, "info", "--json"))["cpus"]
        self.assertEqual((cpus["usable"], cpus["affinity"], cpus["affinity_list"]), (1, 1, cpu))

    def test_quota(self) -> None:
        root = {"LULL_SYSROOT": str(self.folder)}
        self.assertIsNone(self.info(**root)["cpus"]["quota"])
        self.write("proc/self/cgroup", "0::/box\n")
        self.write("proc/self/mountinfo", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n")
        self.write("sys/fs/cgroup/box/cpu.max", "30000 100000\n")
        cpus = self.info(**root)["cpus"]
        self.assertEqual((cpus["usable"], cpus["quota"]), (1, 0.3))
        self.assertRegex(self.output(LULL, "info", env=root), r"quota +0\.3\n")

    def test_every_bad_setting_is_shown(self) -> None:
        bad = {"LULL_WAIT": "fast", "LULL_QUEUE_SIZE": "huge"}
        text = run(LULL, "info", env=bad)
        data = run(LULL, "info", "--json", env=bad)
        self.assertEqual((text.returncode, data.returncode), (1, 1))
        for name, value in bad.items():
            row = setting(json.loads(data.stdout), name)
            self.assertEqual(row["value"], value)
            self.assertIn(name, row["error"])
            self.assertIn(row["error"], text.stdout.decode())

    def test_a_counter_that_the_cpu_lacks_is_a_bad_setting(self) -> None:
        bad = {"LULL_CLOCK": "cntvct" if os.uname().machine == "x86_64" else "tsc"}
        result = run(LULL, "info", "--json", env=bad)
        self.assertEqual(result.returncode, 1)
        self.assertIn("no such counter", setting(json.loads(result.stdout), "LULL_CLOCK")["error"])
        for command in [["run", "-n", "2"], ["exec"]]:
            self.assert_fails(run(LULL, *command, "true", env=bad), 125, "no such counter")

    def test_a_misspelt_setting_is_named(self) -> None:
        variables = {"LULL_WIAT": "spin", "lull_wait": "spin", "LULL_WAIT": "spin", "LULLABY": "1"}
        self.assertCountEqual(self.info(**variables)["unknown"], ["LULL_WIAT", "lull_wait"])
        self.assertIn("\nLULL_WIAT is set, but", self.output(LULL, "info", env=variables))

    def test_control_characters_and_invalid_utf8_are_escaped(self) -> None:
        for raw, shown in [(b'\x1b[2J\n"%s', '\\x1b[2J\\x0a"%s'), (b"caf\xe9", "caf\\xe9"),
                           ("café".encode(), "café")]:
            variables = {"LULL_WAIT": os.fsdecode(raw)}
            info = json.loads(run(LULL, "info", "--json", env=variables).stdout)
            self.assertEqual(setting(info, "LULL_WAIT")["value"], shown)
            self.assertNotIn("\x1b", run(LULL, "info", env=variables).stdout.decode())


if __name__ == "__main__":
    unittest.main()
