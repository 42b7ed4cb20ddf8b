#!/usr/bin/env python3
"""Puts the figures from run.py --json into the performance page, and draws its plot."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from html import escape
from math import ceil, floor, log2
from pathlib import Path
from typing import Any

import table_text
from table_rows import ROWS

BEGIN, END = "<!-- The measured table begins. -->\n", "<!-- The measured table ends. -->\n"
BAR, INK = "#2a7ab0", "#222"


def plot(entries: Sequence[table_text.Entry]) -> str:
    """A bar from 1 to each ratio of speeds, on a logarithmic axis."""
    rows = [row for row in entries if row.get("ratio") and row["unit"] != "p99_s"]
    # Their baseline is no rival.
    rows = [row for row in rows if row["group"] != "busy" and "interference" not in row["name"]]
    marks = [log2(row["ratio"]) for row in rows]
    low, high = floor(min([-1, *marks])), ceil(max([1, *marks]))
    left, right, top, pitch = 270, 760, 34, 18
    bottom = top + pitch * len(rows)

    def x(ratio: float) -> float:
        return round(left + (right - left) * (log2(ratio) - low) / (high - low), 1)

    def label(at: float, y: float, anchor: str, text: str) -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="820" height="{bottom + 28}"'
        f' font-family="sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        label(left, 20, "start", "Speed over the baseline's"),
    ]
    for power in range(low, high + 1):
        stroke = INK if power == 0 else "#ddd"
        parts.append(f'<path d="M{x(2.0**power)} {top}V{bottom}" stroke="{stroke}"/>')
        parts.append(label(x(2.0**power), bottom + 16, "middle", f"{2.0**power:g}"))
    for index, row in enumerate(rows):
        y = top + pitch * index + pitch // 2
        parts += [
            label(left - 8, y + 4, "end", row["name"].replace("`", "")),
            f'<path d="M{x(1)} {y}H{x(row["ratio"])}" stroke="{BAR}" stroke-width="11"/>',
            label(right + 48, y + 4, "end", f"{row['ratio']:.2f}"),
        ]
    return "\n".join([*parts, "</svg>\n"])


def merge(reports: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A later run's rows replace an earlier one's, unless they were not run."""
    machine: dict[str, Any] = {}
    limits: dict[str, Any] = {}
    rows: dict[str, Any] = {}
    for report in reports:
        for key, fact in report["machine"].items():
            if machine.setdefault(key, fact) != fact:
                raise ValueError(f"the runs differ in their {key}: {machine[key]} and {fact}")
        limits |= report["limits"]
        for row in report["rows"]:
            if "not_run" not in row or row["name"] not in rows:
                rows[row["name"]] = row
    ordered = [rows[row.name] for row in ROWS if row.name in rows]
    return {"machine": machine, "limits": limits, "rows": ordered}


def main() -> None:
    usual = Path(__file__).resolve().parents[3] / "docs" / "performance.md"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="JSON", help="later ones win")
    parser.add_argument("--page", type=Path, default=usual, help="its plot goes beside it, as .svg")
    options = parser.parse_args()
    try:
        report = merge([json.loads(path.read_text()) for path in options.runs])
        body = table_text.hardware(report) + "\n" + table_text.table(report["rows"], aligned=False)
        before, _, rest = options.page.read_text().partition(BEGIN)
        _, found, after = rest.partition(END)
        if not found:
            raise ValueError(f"{options.page} lacks the lines {BEGIN.strip()} and {END.strip()}")
        options.page.with_suffix(".svg").write_text(plot(report["rows"]))
        options.page.write_text(f"{before}{BEGIN}\n{body}\n{END}{after}")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    except (KeyError, TypeError, AttributeError) as error:
        parser.error(f"that is not the JSON of run.py: {error!r}")


if __name__ == "__main__":
    main()
