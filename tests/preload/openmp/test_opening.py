"""Runtimes that are opened later, copied or closed."""

import os
import unittest

from copies import CopyTest
from teams import DISPLAY, EXEC, LULL_SPINS, program, spin_counts, summary

# libgomp frees nothing when it is unloaded, and TSan cannot see how it synchronises.
os.environ.update(ASAN_OPTIONS="detect_leaks=0",
                  TSAN_OPTIONS="ignore_noninstrumented_modules=1:atexit_sleep_ms=0")


class Opening(CopyTest):
    def load(self, mode: str, *numbers: int) -> dict[str, int]:
        modules = [self.module(number) for number in numbers]
        return self.assert_unchanged(["libgomp"] * len(numbers), program("load"), mode, *modules,
                                     env=self.search_path).used

    def test_opened_later(self) -> None:
        result = self.under_lull(["libgomp"], program("load"), "together", program("module.so"),
                                 env=DISPLAY)
        self.assertEqual(spin_counts(result), [LULL_SPINS])

    def test_several_copies_under_other_names(self) -> None:
        self.assertEqual(self.load("together", 1, 2, 3),
                         {f"libgomp (libcopy.so.{number})": 1 for number in (1, 2, 3)})

    def test_each_reopening_is_taken_over_and_leaks_no_mapping(self) -> None:
        self.assertEqual(self.load("reopen", 1, 2),
                         {"libgomp (libcopy.so.1)": 1, "libgomp (libcopy.so.2)": 10})

    def test_closed_while_its_workers_sleep(self) -> None:
        self.assertEqual(self.load("abandon", 1, 2),
                         {"libgomp (libcopy.so.1)": 1, "libgomp (libcopy.so.2)": 1})

    def test_a_lock_is_shared_with_a_copy_that_is_left_alone(self) -> None:
        found = summary(self.finish(*EXEC, program("load"), "lock", self.module(1), self.module(2),
                                    env=self.search_path))
        self.assertEqual((list(found.used), list(found.without)),
                         (["libgomp (libcopy.so.1)"],
                          ["libgomp (libcopy.so.2): left alone because of OMP_WAIT_POLICY"]))

    # A sanitized build has no programs for libomp.
    if not os.environ.get("TEST_SANITIZE"):
        def test_a_failed_opening_does_not_take_over_an_earlier_library_again(self) -> None:
            broken = self.module(1)
            (self.folder / "libcopy.so.1").unlink()
            clang = program("module-clang.so")
            second = self.write("second.so", clang.read_bytes())
            found = self.assert_unchanged(["libomp"], program("load"), "broken", clang, broken,
                                          second)
            self.assertEqual(list(found.used.values()), [1])


if __name__ == "__main__":
    unittest.main()
