"""Divides a recording into pieces, and scans one. This is what runs on a cluster's workers."""

import hashlib
import json
import math
import os
import subprocess
import zlib
from dataclasses import dataclass, replace
from typing import Any

from .errors import ScanError, SettingsError
from .scanner import warnings_in


@dataclass(frozen=True)
class Piece:
    """It answers for the samples from `first` to `end`, and reads from `start` to `stop`."""

    facts: str  # A digest of all else that could change its events.
    coarse_channel: int | None
    start: int
    first: int
    end: int | None
    reach: int  # On either side of a seam, in which two pieces are compared.
    run: tuple[int, int]  # The breaks between which it starts.

    @property
    def stop(self) -> float:
        return math.inf if self.end is None else self.end + 2 * self.reach

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps([self.facts, self.flags()]).encode()).hexdigest()

    def flags(self) -> list[str]:
        flags = [] if self.coarse_channel is None else [f"--coarse-channel={self.coarse_channel}"]
        if self.start > 0:
            flags.append(f"--start={self.start}")
        if self.end is not None:
            flags.append(f"--length={self.stop - self.start}")
        return flags


@dataclass(frozen=True)
class Division:
    streams: dict[str, dict[str, Any]]  # As `chirpctl scan --plan` gives them.
    grid: int  # A piece starts a multiple of this after a break, and so has the whole's frames.
    pieces: list[Piece]

    def started_by(self, piece: Piece, sample: int) -> Piece:
        """The piece, read from this sample or earlier, but not from before a break."""
        origin = piece.run[0]
        return replace(piece, start=origin + max(sample - origin, 0) // self.grid * self.grid)


def _run(command: list[str]) -> tuple[bytes, str]:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise ScanError(f"{command[0]} cannot be run on a worker: {error.strerror}.") from error
    log = done.stderr.decode(errors="replace")
    if done.returncode == 0:
        return done.stdout, log
    last = log.rpartition("chirpctl: ")[2].strip()
    if done.returncode == 2:
        raise SettingsError(last)
    raise ScanError(f"{last}\nchirpctl ended with status {done.returncode}.".lstrip())


def divide(chirpctl: str, path: str, flags: list[str], piece_bytes: int) -> Division:
    text, _ = _run([chirpctl, "scan", path, "--plan", *flags])
    plan = json.loads(text)
    streams = plan["streams"].values()
    grid = math.lcm(*(stream["grid_samples"] for stream in streams))
    size = piece_bytes // plan["sample_bytes"]
    # Where it costs little, more than is needed: fewer signals then outlast the overlap.
    reach = max(size // 128, *(stream["reach_samples"] for stream in streams))
    lead = reach + max(reach, *(stream["memory_samples"] for stream in streams))
    overlap = lead + 2 * reach

    stem, dot, _ = path.rpartition(".sigmf-")
    names = filter(os.path.exists, [f"{stem}{dot}meta", f"{stem}{dot}data"] if dot else [])
    facts = [path, plan, *((s.st_size, s.st_mtime_ns) for s in map(os.stat, [path, *names]))]
    facts += [flag for flag in flags if not flag.startswith("--threads=")]
    digest = hashlib.sha256(json.dumps(facts).encode()).hexdigest()
    chain = [Piece(digest, None, 0, 0, None, reach, (0, 0))]
    left = sum(end - first for first, end in plan["runs"])
    count = max(left // max(size, 4 * overlap), 1)
    size = left // count
    due = size  # The next seam, counted from this run's first sample.
    for first, end in plan["runs"]:
        while due < end - first and count > 1:
            start = first + max(due - lead, 0) // grid * grid
            if start > chain[-1].first and start + overlap <= end:
                chain[-1] = replace(chain[-1], end=start + lead)
                chain.append(Piece(digest, None, start, start + lead, None, reach, (first, end)))
            due += size
            count -= 1
        due -= end - first

    picked = any(flag.startswith("--coarse-channel") for flag in flags)
    channels = (
        range(plan["coarse_channels"]) if plan["coarse_channels"] > 1 and not picked else [None]
    )
    pieces = [replace(piece, coarse_channel=channel) for channel in channels for piece in chain]
    return Division(plan["streams"], grid, pieces)


def scan_piece(chirpctl: str, path: str, flags: list[str], piece: Piece) -> bytes:
    """For read_result()."""
    events, log = _run([chirpctl, "scan", path, "--json", *flags, *piece.flags()])
    return zlib.compress(json.dumps(warnings_in(log)).encode() + b"\n" + events, 1)


def read_result(result: bytes) -> tuple[list[str], list[dict[str, Any]]]:
    """A piece's warnings and events."""
    warnings, *events = map(json.loads, zlib.decompress(result).splitlines())
    return warnings, events
