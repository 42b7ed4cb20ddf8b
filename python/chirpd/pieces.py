"""Divides a recording into pieces, and scans one. This is what runs on a cluster's workers."""

import hashlib
import json
import math
import os
import subprocess
import zlib
from dataclasses import dataclass
from typing import Any

from .errors import ScanError, SettingsError
from .scanner import warnings_in


@dataclass(frozen=True)
class Piece:
    """It answers for the samples from `first` to `end`, and reads `margin` more on both sides."""

    key: str  # Changes with anything that could change its events.
    coarse_channel: int | None
    first: int
    end: int | None
    margin: int

    @property
    def start(self) -> int:
        return max(self.first - self.margin, 0)

    def flags(self) -> list[str]:
        flags = [] if self.coarse_channel is None else [f"--coarse-channel={self.coarse_channel}"]
        if self.start > 0:
            flags.append(f"--start={self.start}")
        if self.end is not None:
            flags.append(f"--length={self.end + self.margin - self.start}")
        return flags


@dataclass(frozen=True)
class Division:
    streams: dict[str, dict[str, Any]]  # As `chirpctl scan --plan` gives them.
    pieces: list[Piece]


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
    hop = math.lcm(*(stream["hop_samples"] for stream in streams))
    size = piece_bytes // plan["sample_bytes"]
    # Where it costs little, more than is needed: the noise estimate then forgets where it began.
    reach = max(size // 128, *(stream["reach_samples"] for stream in streams))
    margin = 2 * hop * math.ceil(reach / hop)
    samples = plan["samples"] or 0
    count = max(samples // max(size, 8 * margin), 1)
    # A piece that starts on this grid has the whole's frames, and renews its noise when that does.
    grid = hop << (margin // hop).bit_length()
    edges = [0, *((samples * k // count - margin) // grid * grid + margin for k in range(1, count))]

    picked = any(flag.startswith("--coarse-channel") for flag in flags)
    several = plan["coarse_channels"] > 1 and not picked
    status = os.stat(path)
    facts = [path, status.st_size, status.st_mtime_ns, plan]
    facts += [flag for flag in flags if not flag.startswith("--threads=")]
    pieces = []
    for channel in range(plan["coarse_channels"]) if several else [None]:
        for first, end in zip(edges, [*edges[1:], None], strict=True):
            key = hashlib.sha256(json.dumps([facts, channel, first, end]).encode()).hexdigest()
            pieces.append(Piece(key, channel, first, end, margin))
    return Division(plan["streams"], pieces)


def scan_piece(chirpctl: str, path: str, flags: list[str], piece: Piece) -> bytes:
    """For read_result()."""
    events, log = _run([chirpctl, "scan", path, "--json", *flags, *piece.flags()])
    return zlib.compress(json.dumps(warnings_in(log)).encode() + b"\n" + events, 1)


def read_result(result: bytes) -> tuple[list[str], list[dict[str, Any]]]:
    """A piece's warnings and events."""
    warnings, *events = map(json.loads, zlib.decompress(result).splitlines())
    return warnings, events
