#!/usr/bin/env python3
"""Draws lull beside the fixed waiting policies in each regime, as an SVG on standard output.

    lull bench --json wait.json wait
    scripts/chart.py wait.json > regimes.svg
"""

import argparse
import json
import math
import statistics
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

# Each column's regime, its metric, and the caption under its heading.
COLUMNS = [
    ("free", "time", "a CPU each"),
    ("shared", "time", "both on one CPU"),
    ("noisy", "time", "busy neighbours"),
    ("crowded", "time", "4 threads a CPU"),
    ("idle", "cpu", "CPU while waiting"),
]

WIDTH, MARGIN, NAME_WIDTH, TOP, ROW_HEIGHT, BAR_HEIGHT, LABEL_WIDTH = 880, 20, 124, 112, 28, 16, 60
COLUMN_WIDTH = (WIDTH - 2 * MARGIN - NAME_WIDTH) / len(COLUMNS)
SHORTEST_BAR, LONGEST_BAR = 3, COLUMN_WIDTH - LABEL_WIDTH - 6

# The chart has its own background, since the page's theme may differ from the browser's.
STYLE = """
text { font: 13px system-ui, -apple-system, "Segoe UI", Arial, sans-serif; fill: #1f2328 }
.title { font-size: 16px } .title, .strong { font-weight: 600 }
.caption { font-size: 12px; fill: #59636e }
.card { fill: #ffffff; stroke: #d1d9e0 } .band { fill: #ddf4ff }
.bar { fill: #9198a1 } .bar.strong { fill: #0969da }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .caption { fill: #9198a1 }
  .card { fill: #0d1117; stroke: #3d444d } .band { fill: #13233a }
  .bar { fill: #656c76 } .bar.strong { fill: #4493f8 }
}
"""


@dataclass
class Column:
    regime: str
    metric: str
    caption: str
    medians: dict[str, float]


def read_columns(results: Any) -> list[Column]:
    cases = {case["name"]: case for case in results["cases"]}
    columns = []
    for regime, metric, caption in COLUMNS:
        subjects = cases.get(f"wait/{regime}", {}).get("subjects", [])
        medians = {str(subject["name"]): float(statistics.median(subject["samples"][metric]))
                   for subject in subjects if subject["status"] == "ok"}
        if not all(0 < value < math.inf for value in medians.values()):
            raise ValueError(f"wait/{regime} has a median that is not a positive number")
        if medians:
            columns.append(Column(regime, metric, caption, medians))
    return columns


def three_digits(value: float) -> str:
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def format_value(metric: str, value: float) -> str:
    if metric == "cpu":
        return three_digits(value) + "%"
    for unit in ("ns", "µs", "ms"):
        if value < 999.5:
            return f"{three_digits(value)} {unit}"
        value /= 1000
    return three_digits(value) + " s"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, style: str, radius: int) -> str:
    return (f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'rx="{radius}" class="{style}"/>')


def draw_column(column: Column, x: float, names: list[str], decades: float) -> list[str]:
    parts = [text(x, TOP - 28, column.regime, "strong"),
             text(x, TOP - 12, column.caption, "caption")]
    best = min(column.medians.values())
    for row, name in enumerate(names):
        if name not in column.medians:
            continue
        value = column.medians[name]
        length = SHORTEST_BAR + (LONGEST_BAR - SHORTEST_BAR) * math.log10(value / best) / decades
        middle = TOP + (row + 0.5) * ROW_HEIGHT
        style = "strong" if name == "lull" else ""
        parts.append(box(x, middle - BAR_HEIGHT / 2, length, BAR_HEIGHT, f"bar {style}", 1))
        parts.append(text(x + length + 5, middle + 4.5, format_value(column.metric, value), style))
    return parts


def draw(columns: list[Column], machine: Any) -> str:
    names = list(dict.fromkeys(name for column in columns for name in column.medians))
    decades = max(1.0, *(math.log10(max(column.medians.values()) / min(column.medians.values()))
                         for column in columns))
    height = TOP + len(names) * ROW_HEIGHT + 44
    title = "One-way time of a ping-pong between two threads"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>{title}</title><style>{STYLE}</style>",
        box(0.5, 0.5, WIDTH - 1, height - 1, "card", 8),
        text(MARGIN, 32, title, "title"),
        text(MARGIN, 52, "Shorter is better. A bar shows how many times worse than its column's "
             "best, on a logarithmic scale.", "caption"),
        text(MARGIN, height - 16, f"lull bench wait: medians on {machine['cpu']}, "
             f"{machine['cpus']} CPUs, Linux {machine['kernel']}", "caption"),
    ]
    for row, name in enumerate(names):
        y = TOP + row * ROW_HEIGHT
        if name == "lull":
            parts.append(box(MARGIN - 8, y, WIDTH - 2 * MARGIN + 16, ROW_HEIGHT, "band", 4))
        parts.append(text(MARGIN, y + ROW_HEIGHT / 2 + 4.5, name.replace(" us", " µs"),
                          "strong" if name == "lull" else ""))
    for place, column in enumerate(columns):
        parts += draw_column(column, MARGIN + NAME_WIDTH + place * COLUMN_WIDTH, names, decades)
    return "\n".join(parts) + "\n</svg>\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="a file from `lull bench --json`")
    path = parser.parse_args().results
    try:
        results = json.loads(path.read_bytes())
        if (results["format"], results["version"]) != ("lull-bench", 1):
            raise ValueError("it is not version 1 of the format of `lull bench --json`")
        columns = read_columns(results)
        if not columns:
            raise ValueError("it has no results of the wait suite")
        chart = draw(columns, results["machine"])
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {path}: {error}")
    except (KeyError, TypeError) as error:
        sys.exit(f"{parser.prog}: {path}: not the shape that `lull bench --json` writes: {error}")
    sys.stdout.buffer.write(chart.encode())


if __name__ == "__main__":
    main()
