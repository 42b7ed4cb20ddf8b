#!/usr/bin/env python3
"""Measures every workload beside its baseline and its limit, and prints one table.

It exits with 1 if a program fails or a signal is missed or invented.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import table_text
from ceilings import Line
from table_rows import BENCH, ROWS, Row

PATIENCE_S = 900  # For one command.
BACKEND_FLAGS = {
    "gpu": ("--backend=cuda",),
    "core": ("--backend=cpu", "--threads=1"),
    "cores": ("--backend=cpu",),
}


class NotRun(Exception):
    """This machine or build cannot run a row."""


class Failed(NotRun):
    """It should have run."""


def describe_cpu() -> dict[str, Any]:
    """Of the processors that this process may use."""
    usable = os.sched_getaffinity(0)
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    paths = [Path(topology.format(cpu)) for cpu in usable]
    cores = {path.read_text() if path.exists() else path for path in paths}
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    name = names[0] if names else platform.machine()
    return {"cpu": name, "physical_cores": len(cores), "threads": len(usable)}


class Machine:
    """Runs each command once, and knows the limits."""

    def __init__(self, folders: list[str], passes: int) -> None:
        self.path = os.pathsep.join(folders)
        self.passes = passes
        self.facts = describe_cpu()
        self.limits: dict[str, dict[str, float]] = {}
        self.runs: dict[tuple[str, ...], list[Line] | NotRun] = {}

    def lines(self, command: tuple[str, ...], on: str) -> list[Line]:
        flags = BACKEND_FLAGS[on] if command[:2] == BENCH else ()
        words = (*command, *flags, f"--passes={self.passes}", "--json")
        if words not in self.runs:
            try:
                self.runs[words] = self.execute(words)
            except NotRun as why:
                self.runs[words] = why
        result = self.runs[words]
        if isinstance(result, NotRun):
            raise result
        return result

    def execute(self, words: tuple[str, ...]) -> list[Line]:
        program = shutil.which(words[0], path=self.path)
        if program is None:
            raise NotRun(f"{words[0]} is not built")
        began = time.monotonic()
        try:
            done = subprocess.run(
                [program, *words[1:]], capture_output=True, text=True, timeout=PATIENCE_S
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Failed(str(error)) from error
        print(f"{time.monotonic() - began:5.1f} s  {' '.join(words)}", file=sys.stderr, flush=True)
        if done.returncode == 0 or (done.returncode == 1 and not done.stderr):
            return [json.loads(line) for line in done.stdout.splitlines()]
        why = " ".join(done.stderr.split()) or f"{words[0]} ended with status {done.returncode}"
        raise (NotRun if done.returncode == 2 else Failed)(why)

    def limits_of(self, on: str) -> dict[str, float]:
        lines = self.lines((*BENCH, "limits"), on)
        names = [name.strip() for name in lines[0]["hardware"].split(",", 1)]
        self.facts.update({"gpu": names[1]} if on == "gpu" else {"vectors": names[0]})
        rates = [pair for line in lines for pair in line["ours"].items()]
        self.limits[on] = {key: rate for key, rate in rates if key.endswith("_per_s")}
        return self.limits[on]

    def place(self, row: Row) -> str:
        if row.on not in ("gpu", "best"):
            return row.on
        try:
            self.limits_of("gpu")
        except Failed:
            raise
        except NotRun as why:
            if row.on == "gpu":
                raise NotRun("no usable GPU" if "cuda cannot be" in str(why) else why) from why
            return "cores"
        return "gpu"


def figures_of(row: Row, line: Line, machine: Machine, on: str) -> dict[str, Any]:
    ours, baseline = line["ours"], line["baseline"] or {}
    unit = next(key for key in table_text.UNITS if key in ours)
    ratio = ours[unit] / baseline[unit] if baseline else None
    right = all(
        side["signals_found"] == side["signals_sent"]
        and side["false_detections"] == 0
        and side.get("unchecked_detections") != 0
        for side in (ours, baseline or ours)
    )
    notes = [] if right else ["signals were missed or invented"]
    if "unchecked_detections" in ours:
        notes.append("beside the same search on noise")
    if "memory_growth_bytes" in ours:
        notes.append(f"memory grew by {max(ours['memory_growth_bytes'], 0) / 2**20:.1f} MiB")
    if unit == "p99_s":
        notes.append(f"median {table_text.amount(ours['median_s'], unit)}")
    elif ours.get("p99_s") is not None:
        notes.append(f"at 10,000 a second, 99% within {table_text.amount(ours['p99_s'], 'p99_s')}")
    if row.on == "best" and on != "gpu":
        notes.append("on the CPU")

    limit, limited_by = row.ceiling(line, machine.limits_of(on)) if row.ceiling else (None, None)
    return {
        "unit": unit,
        "ours": ours[unit],
        "baseline": baseline.get(unit),
        "ratio": ratio,
        "limit": limit,
        "limited_by": limited_by,
        "share_of_limit": limit and (ours[unit] / limit) ** (-1 if unit == "p99_s" else 1),
        "note": "; ".join(notes),
        "failed": not right,
        "measured": line,
    }


def measure(row: Row, machine: Machine) -> dict[str, Any]:
    entry = {"group": row.group, "name": row.name}
    try:
        on = machine.place(row)
        lines = machine.lines(row.command, on)
        picked = [line for line in lines if row.where.items() <= line.items()]
        if not picked:
            raise Failed("the program gave no figure")
        line = dict(picked[-1])
        if row.baseline_from:
            line["baseline"] = machine.lines(row.baseline_from, "core")[-1]["baseline"]
        if line["ours"].get("p99_s", 0) is None:
            raise Failed("no detection came")
        return entry | figures_of(row, line, machine, on)
    except NotRun as why:
        return entry | {"not_run": str(why), "failed": isinstance(why, Failed)}


def main() -> int:
    groups = list(dict.fromkeys(row.group for row in ROWS))
    build = Path(__file__).resolve().parents[3] / "build"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows",
        nargs="*",
        metavar="ROWS",
        help=f"a group ({', '.join(groups)}), or a group and some text of its rows' names, as in"
        " chirp:4096; by default every row",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here as well")
    parser.add_argument("--passes", type=int, default=3, metavar="N", help="from 1 to 1000 (3)")
    parser.add_argument(
        "--programs",
        action="append",
        metavar="FOLDER",
        help="where the programs are; by default build/bin, build/bench and PATH",
    )
    options = parser.parse_args()
    if not 1 <= options.passes <= 1000:
        parser.error("--passes must be from 1 to 1000")
    names = set()
    for word in options.rows or groups:
        group, _, text = word.partition(":")
        named = {row.name for row in ROWS if row.group == group and text in row.name}
        if not named:
            parser.error(f"{word!r} names no row; the groups are {', '.join(groups)}")
        names |= named
    folders = options.programs or [str(build / "bin"), str(build / "bench"), *os.get_exec_path()]
    machine = Machine(folders, options.passes)
    if shutil.which("chirpctl", path=machine.path) is None:
        parser.error("chirpctl was not found; build it, or name its folder with --programs")

    entries: list[dict[str, Any]] = []
    report = {"machine": machine.facts, "limits": machine.limits, "rows": entries}

    def save() -> None:
        try:
            if options.json:
                options.json.write_text(json.dumps(report, indent=1) + "\n")
        except OSError as error:
            parser.error(f"--json cannot be written: {error}")

    save()
    for row in ROWS:
        if row.name in names:
            entries.append(measure(row, machine))
            save()  # A run that is cut short keeps what it has.
    print(table_text.hardware(report), table_text.table(entries, aligned=True), sep="\n", end="")
    return int(any(entry["failed"] for entry in entries))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
