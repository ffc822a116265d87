#!/usr/bin/env python3
"""Usage: scripts/layers.py BUILD

Checks that the sources in the current folder form layers, and prints each use that breaks them.

A module is a C file and the header of the same name. It uses another module if it includes that
one's header, or if its object file in BUILD refers to a symbol that the other defines.
"""
import graphlib
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Callable, Iterator, Optional

# A part may use those in earlier rows. Parts in one row may not use each other.
LAYERS = [
    ["src/sys"],
    ["src/clock"],
    ["src/trace"],
    ["src/wait"],
    ["src/init"],
    ["src/sync"],
    ["src/engine", "src/safepoint", "src/pool"],
    ["src/adapters"],
    ["src/node"],
    ["src/job"],
    ["src/preload"],
    ["tools/lull"],
    ["bench"],
]
LAYER_OF = {part: layer for layer, parts in enumerate(LAYERS) for part in parts}

# The part of each public header that is not named after its folder. lull.h gathers all of liblull.
PART_OF_HEADER = {
    "base": "sys", "counters": "trace", "barrier": "sync", "mutex": "sync", "lull": "adapters",
    **dict.fromkeys(["adapter", "ofi", "ucx", "uring", "verbs"], "adapters"),
}

# For each module, the modules that it uses, each with one include or symbol as evidence.
Uses = dict[Path, dict[Path, str]]


def part_of(module: Path) -> str:
    if module.parts[0] == "include":
        return "src/" + PART_OF_HEADER.get(module.name, module.name)
    return "bench" if module.parts[0] == "bench" else "/".join(module.parts[:2])


def includes() -> Iterator[tuple[Path, Path, str]]:
    for top in ("include", "src", "tools"):
        for file in sorted(Path(top).rglob("*.[ch]")):
            for name in re.findall(r'^\s*#\s*include ["<](.+?)[">]', file.read_text(), re.M):
                for folder in (str(file.parent), "include", "src", "tools/lull", "bench"):
                    header = Path(folder, name).resolve()
                    if header.is_file():
                        yield file, header.relative_to(Path.cwd()), f"includes {name}"
                        break


def calls(build: Path) -> Iterator[tuple[Path, Path, str]]:
    definers: dict[str, Path] = {}
    references: list[tuple[Path, str]] = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["directory"], entry["file"]).resolve()
        output = re.findall(r" -o (\S+)", entry["command"])[0]
        # Tests and benchmarks compile some sources again, with other options.
        if not output.startswith(("src/", "tools/")) or not (build / output).exists():
            continue
        source = source.relative_to(Path.cwd())
        symbols = subprocess.run(["nm", "--extern-only", "--portability", build / output],
                                 check=True, capture_output=True, text=True).stdout
        for symbol, kind, *_ in map(str.split, symbols.splitlines()):
            if kind == "U":
                references.append((source, symbol))
            else:
                definers[symbol] = source
    for source, symbol in references:
        if symbol in definers:
            yield source, definers[symbol], f"refers to {symbol}"


def upward_uses(uses: Uses) -> Iterator[str]:
    for user, used in uses.items():
        for module, evidence in used.items():
            low, high = part_of(user), part_of(module)
            if low != high and LAYER_OF[high] >= LAYER_OF[low]:
                yield f"{user} {evidence}, but {low} may not use {high}"


def cycles(uses: Uses, group_of: Callable[[Path], Optional[Path]]) -> Iterator[str]:
    """Finds cycles between groups of one part's modules. A module in no group is left out."""
    graph: Uses = defaultdict(dict)
    for user, used in uses.items():
        for module, evidence in used.items():
            source, target = group_of(user), group_of(module)
            if source and target and source != target and part_of(user) == part_of(module):
                graph[source][target] = f"{user} {evidence}"
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            # Each group of the list is used by the next.
            cycle = error.args[1]
            edges = list(zip(cycle[1:], cycle))
            yield "a cycle:" + "".join(f"\n    {graph[user][used]}" for user, used in edges)
            del graph[edges[0][0]][edges[0][1]]


def subfolder_of(module: Path) -> Optional[Path]:
    return module.parent if len(module.parts) > 3 else None


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    uses: Uses = defaultdict(dict)
    for user, used, evidence in (*includes(), *calls(Path(sys.argv[1]))):
        uses[user.with_suffix("")].setdefault(used.with_suffix(""), evidence)
    faults = [*upward_uses(uses), *cycles(uses, lambda module: module), *cycles(uses, subfolder_of)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
