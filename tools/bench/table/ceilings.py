"""How fast each workload could go, from what `chirpctl bench limits` measures."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from math import ceil, log2
from typing import Any

Line = Mapping[str, Any]  # One line of a benchmark program's JSON.
Limits = Mapping[str, float]
Ceiling = Callable[[Line, Limits], tuple[float, str]]  # The rate, and what sets it.

MULTIPLY = 4  # Instructions for a complex product,
TEST = 3  # and for a power and its comparison.
CI16, CF32 = 4, 8


def transform(points: float) -> float:
    """Instructions a point in radix 4: 28 for four points and two levels, less the last twiddles."""
    return 3.5 * log2(points) - 3


def tightest(limits: Limits, instructions: float, memory: float, bus: float) -> tuple[float, str]:
    """Takes the instructions and the bytes that one unit of work cannot do without."""
    needs = {
        "fp32": ("instructions_per_s", instructions),
        "memory": ("memory_bytes_per_s", memory),
        "PCIe": ("bus_bytes_per_s", bus),
    }
    return min(
        (limits[key] / need, name) for name, (key, need) in needs.items() if need and key in limits
    )


def screened_chirp(points: int, limits: Limits) -> tuple[float, str]:
    """On Hopper, whose multiprocessors have 128 lanes. docs/gpu-chirps.md derives the cycles."""
    if points > 16384:
        return limits["memory_bytes_per_s"] / 8, "memory"
    cycles = 1.5 * 3 / 32 + (5 + 1.5 * max(ceil(log2(points)) - 12, 0)) / 64
    return limits["instructions_per_s"] / 128 / cycles, "tensor cores"


def chirp(line: Line, limits: Limits) -> tuple[float, str]:
    if re.search(r"H[12]00", line["hardware"]):
        bus = limits["bus_bytes_per_s"] * line["rates"] / CI16, "PCIe"
        return min(screened_chirp(line.get("fft_size", 4096), limits), bus)
    points = line.get("fft_size", 4096)
    if "bus_bytes_per_s" not in limits:  # The CPU's screen stops at blocks of eight.
        points /= 8
    instructions = MULTIPLY + transform(points) + TEST
    return tightest(limits, instructions, 0, CI16 / line["rates"])


def pulse(line: Line, limits: Limits) -> tuple[float, str]:
    co_adds = 2  # Each level has half as many sums as the one before, and tests them.
    instructions = MULTIPLY + transform(line["block_size"]) + TEST + co_adds
    return tightest(limits, instructions, 0, CI16 / line["dms"])


def fmcw(line: Line, limits: Limits) -> tuple[float, str]:
    window = 2
    instructions = window + transform(line["pulse_samples"]) + transform(line["pulses"]) + TEST
    return tightest(limits, instructions, CI16, 0)


def pulsed(line: Line, limits: Limits) -> tuple[float, str]:
    samples = line["pulse_samples"]
    instructions = 2 * transform(samples) + MULTIPLY + transform(line["pulses"]) + TEST
    return tightest(limits, instructions * samples, CF32 * samples, 0)


def ingest(line: Line, limits: Limits) -> tuple[float, str]:
    bare = (line["baseline"]["bytes_per_s"], "libzmq")
    return min(bare, (limits.get("bus_bytes_per_s", bare[0] + 1), "PCIe"))


def latency(line: Line, _limits: Limits) -> tuple[float, str]:
    return line["baseline"]["p99_s"], "libzmq"
