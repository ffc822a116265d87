"""Runs Spin on each case that a model's opening comment lists.

    passes: MACRO...            the whole state space has no fault
    mutant: MACRO... -> REASON    the search finds a fault: `deadlock`, or a failed assertion that
                                mentions REASON
    thorough: MACRO...          as `passes`, but only with --thorough
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Optional

SKIPPED = 77
CASE = re.compile(r"^ \* +(passes|mutant|thorough): (.*?)(?: -> (\w+))?$", re.MULTILINE)


class Case(NamedTuple):
    kind: str
    macros: list[str]
    reason: str


def run(command: list[str], folder: str) -> str:
    result = subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stdout}")
    return result.stdout


def find_fault(output: str) -> Optional[str]:
    fault = re.search(r"^pan:1: (.*?) \(at depth", output, re.MULTILINE)
    if fault is None and ("errors: 0" not in output or
                          re.search("too small|not completed", output)):
        sys.exit(f"the search was cut short:\n{output}")
    return fault[1] if fault else None


def is_expected(case: Case, fault: Optional[str]) -> bool:
    if case.kind != "mutant" or fault is None:
        return case.kind != "mutant" and fault is None
    if case.reason == "deadlock":
        return fault == "invalid end state"
    return re.match(rf"assertion violated .*\b{case.reason}\b", fault) is not None


def verify(model: Path, case: Case, compiler: str) -> bool:
    spin = ["spin", f"-P{compiler} -E -x c", *(f"-D{macro}" for macro in case.macros)]
    thorough = case.kind == "thorough"
    with tempfile.TemporaryDirectory() as folder:
        # Spin writes its trail beside the model.
        shutil.copytree(model.parent, folder, dirs_exist_ok=True)
        run([*spin, "-a", model.name], folder)
        # A short search takes less time than optimizing it would.
        run([compiler, "-O2" if thorough else "-O0", "-w", "-DSAFETY", "-DNOFAIR", "-DMEMLIM=4096",
             "-o", "pan", "pan.c"], folder)
        output = run(["./pan", "-n", "-m1000000", "-w26" if thorough else "-w21"], folder)
        fault = find_fault(output)
        right = is_expected(case, fault)
        if fault is not None and not right:
            print(run([*spin, "-t", "-p", "-g", model.name], folder))
    states = re.findall(r"(\S+) states, stored", output)[0]
    print(f"{'ok' if right else 'FAILED':6} {model.stem}, {case.kind} {' '.join(case.macros)}: "
          f"{fault or 'no fault'} in {states} states", flush=True)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("macros", nargs="*", help="run this one case, which must pass")
    parser.add_argument("--cc", default="cc", help="the C compiler")
    parser.add_argument("--thorough", action="store_true", help="add the cases that take long")
    options = parser.parse_args()
    if shutil.which("spin") is None:
        print("needs spin")
        return SKIPPED
    cases = [Case(kind, macros.split(), reason)
             for kind, macros, reason in CASE.findall(options.model.read_text())
             if kind != "thorough" or options.thorough]
    if options.macros:
        cases = [Case("thorough", options.macros, "")]
    elif not {"passes", "mutant"} <= {case.kind for case in cases}:
        sys.exit(f"{options.model} must list a case that passes, and a mutant")
    results = [verify(options.model, case, options.cc) for case in cases]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
