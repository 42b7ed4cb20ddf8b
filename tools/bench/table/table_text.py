"""Measured rows as a Markdown table, which reads well on a terminal too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

Entry = Mapping[str, Any]

# By a figure's key in JSON: the unit that it is shown in, and that unit's size.
UNITS = {
    "cells_per_s": ("Gcell/s", 1e9),
    "samples_per_s": ("GS/s", 1e9),
    "pulses_per_s": ("M pulses/s", 1e6),
    "spectra_per_s": ("M spectra/s", 1e6),
    "signal_s_per_s": ("times real time", 1),
    "bytes_per_s": ("GB/s", 1e9),
    "events_per_s": ("k events/s", 1e3),
    "p99_s": ("ms", 1e-3),
}


def figures(value: float) -> str:
    """Three of them, with no exponent."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def amount(value: float | None, unit: str, group: str = "") -> str:
    label, size = ("MS/s", 1e6) if group in ("busy", "burst") else UNITS[unit]
    return "" if value is None else f"{figures(value / size)} {label}"


def cells(entry: Entry) -> list[str]:
    if "not_run" in entry:
        return [entry["name"], "not run", "", "", "", entry["not_run"]]
    share = entry["share_of_limit"]
    return [
        entry["name"],
        amount(entry["ours"], entry["unit"], entry["group"]),
        amount(entry["baseline"], entry["unit"], entry["group"]),
        "" if entry["ratio"] is None else f"{entry['ratio']:.2f}",
        "" if share is None else f"{share:.0%} of {entry['limited_by']}",
        entry["note"],
    ]


def table(entries: Sequence[Entry], aligned: bool) -> str:
    heading = ["Workload", "chirpd", "Baseline", "Ratio", "Share of the limit", ""]
    rows = [heading] + [[text.replace("|", "\\|") for text in cells(entry)] for entry in entries]
    widths = [max(len(row[i]) for row in rows) if aligned else 0 for i in range(len(heading) - 1)]
    rows.insert(1, ["-" * max(width, 3) for width in [*widths, 0]])
    return "".join(f"| {' | '.join(map(str.ljust, row, [*widths, 0]))} |\n" for row in rows)


def hardware(report: Mapping[str, Any]) -> str:
    machine, limits = report["machine"], report["limits"]
    text = f"{machine['cpu']}: {machine['physical_cores']} cores, {machine['threads']} threads."
    if "core" in limits:
        rate = figures(limits["core"]["instructions_per_s"] / 1e9)
        text += f" One core runs {rate} G fp32 instructions a second with {machine['vectors']}."
    if "cores" in limits:
        text += (
            f" All threads together run {figures(limits['cores']['instructions_per_s'] / 1e9)} G."
        )
    if "gpu" in limits:
        gpu = limits["gpu"]
        text += (
            f"\n{machine['gpu']}: {figures(gpu['instructions_per_s'] / 1e12)} T fp32 instructions a"
            f" second, memory at {figures(gpu['memory_bytes_per_s'] / 1e9)} GB/s and PCIe at"
            f" {figures(gpu['bus_bytes_per_s'] / 1e9)} GB/s."
        )
    return text + "\n"
