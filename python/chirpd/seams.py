"""Checks that a recording's pieces agree, and joins their events into those of one scan.

Both pieces at a seam have searched the `reach` on either side of it with their noise known and
nothing cut short. Their tracks there are paired, since the two may place one signal on different
sides of the seam. Every other track belongs to the piece in which it starts.

The first piece is the start of a whole scan. A later one lacks what came before it, such as the
noise under a carrier, and is trusted only where it agrees with the piece before.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .pieces import Division, Piece

Row = dict[str, Any]
Track = list[Row]  # Its reports, in order.

# Events that tell how a scan went, and nothing of the recording.
_LEFT_OUT = ("start", "end", "spectrum")


def _end(track: Track) -> int:
    return int(track[-1]["sample"] + track[-1]["samples"])


def _start(track: Track) -> int:
    return int(track[0]["sample"])


def _tracks(events: list[Row], stream: str) -> list[Track]:
    tracks: dict[int, Track] = {}
    for event in events:
        if event["type"] == "detection" and event["stream"] == stream:
            tracks.setdefault(event["track"], []).append(event)
    return list(tracks.values())


def _touches(track: Track, seam: int, reach: int) -> bool:
    return _start(track) < seam + reach and _end(track) > seam - reach


def _place(track: Track, low: int, high: int, seam: int) -> tuple[float, ...]:
    """Its span from `low` to `high`, its frequency at the seam, and how far that may be off."""
    report = min(track, key=lambda r: max(r["sample"] - seam, seam - r["sample"] - r["samples"]))
    sweep_hz = report.get("chirp_rate_hz_s", 0) * report["duration_s"]
    share = (seam - report["sample"]) / max(report["samples"], 1) - 0.5
    # A pulse may hold any part of the band, which its frequency then says little of.
    doubt_hz = np.inf if report["detector"] == "pulse" else report.get("bandwidth_hz", 0) / 2
    span = max(_start(track), low), min(_end(track), high)
    return *span, report["freq_hz"] + sweep_hz * share, doubt_hz + abs(sweep_hz) / 8


def _pairs(
    before: list[Track], after: list[Track], seam: int, reach: int, plan: Row
) -> dict[int, Track]:
    """For each track of `after` that has a partner, by its index. The likest go first."""
    low, high = seam - reach, seam + reach

    def near(tracks: list[Track]) -> dict[int, tuple[float, ...]]:
        # A radar's targets have no frequency, and lie in frames that no seam cuts.
        return {
            i: _place(track, low, high, seam)
            for i, track in enumerate(tracks)
            if "freq_hz" in track[0] and _touches(track, seam, reach)
        }

    later = near(after)
    indices = list(later)
    firsts, ends, freqs_hz, doubts_hz = np.array(list(later.values())).reshape(-1, 4).T
    choices = []
    for i, (first, end, freq_hz, doubt_hz) in near(before).items():
        slack = min(end - first, plan["frame_samples"])
        room_hz = np.maximum(doubts_hz, doubt_hz) + 4 * plan["resolution_hz"]
        apart = np.abs(freqs_hz - freq_hz) / room_hz
        cost = apart + (np.abs(firsts - first) + np.abs(ends - end)) / max(end - first, 1)
        alike = (firsts <= end + slack) & (ends >= first - slack) & (apart <= 1)
        choices += [(cost[k], i, indices[k]) for k in np.flatnonzero(alike)]
    partners: dict[int, Track] = {}
    taken = set()
    for _, i, j in sorted(choices):
        if i not in taken and j not in partners:
            taken.add(i)
            partners[j] = before[i]
    return partners


def _from(track: Track, sample: int) -> Track:
    """What is left of it from a sample on."""
    rest = [report for report in track if report["sample"] + report["samples"] > sample]
    if rest and rest[0]["sample"] < sample:
        report = rest[0]
        cut = sample - report["sample"]
        cut_s = report["duration_s"] * cut / report["samples"]
        report["sample"] += cut
        report["samples"] -= cut
        report["duration_s"] -= cut_s
        if report["time"] is not None:
            report["time"] += round(cut_s * 1e9)
        for key in ("offset_hz", "freq_hz"):
            report[key] += report.get("chirp_rate_hz_s", 0) * cut_s / 2
    return rest


def _slack(track: Track, plan: Row) -> int:
    """How far another estimate of the noise may move its ends."""
    return int(min((_end(track) - _start(track)) // 2, plan["frame_samples"]))


def _seen_whole(earlier: Track, later: Track, piece: Piece, plan: Row) -> Track | None:
    """The one of a pair that the overlap at the start of `piece` has not cut, if either."""
    slack = _slack(earlier, plan)
    stop = piece.first + 2 * piece.reach
    if max(_end(earlier), _end(later)) < stop - plan["frame_samples"]:
        return earlier
    warm = _start(later) >= piece.start + plan["reach_samples"]
    return later if warm and _start(later) <= _start(earlier) + slack else None


def _agree(earlier: Track, later: Track, piece: Piece, plan: Row) -> bool:
    slack = _slack(earlier, plan)
    starts, ends = (_start(earlier), _start(later)), (_end(earlier), _end(later))
    return (
        (max(starts) < piece.first - piece.reach or max(starts) - min(starts) <= slack)
        and (min(ends) > piece.first + piece.reach or max(ends) - min(ends) <= slack)
        # Only what a whole scan reports in parts may be made of two pieces' reports.
        and (len(earlier) > 2 or _seen_whole(earlier, later, piece, plan) is not None)
    )


def _disputes(
    before: list[Row], after: list[Row], piece: Piece, stream: str, plan: Row
) -> list[int]:
    """Where each thing starts on which `piece` and the one before it differ."""
    seam, reach = piece.first, piece.reach
    # 3 dB over the threshold is at least this much in sigma.
    least_sigma = math.sqrt(2) * plan["threshold_sigma"]

    def counts(track: Track) -> bool:
        # Further out, its partner may lie just beyond the reach.
        near = [report for report in track if _touches([report], seam, reach // 2)]
        return any("freq_hz" in report and report["sigma"] >= least_sigma for report in near)

    earlier, later = _tracks(before, stream), _tracks(after, stream)
    partners = _pairs(earlier, later, seam, reach, plan)
    agreed = set()
    for j, partner in partners.items():
        if _agree(partner, later[j], piece, plan):
            agreed |= {id(partner), id(later[j])}
    firsts = [
        _start(track) for track in earlier + later if id(track) not in agreed and counts(track)
    ]

    def overflows(events: list[Row]) -> set[tuple[int, int, int]]:
        own = (e for e in events if e["type"] == "overflow" and e["stream"] == stream)
        return {
            (e["sample"], e["samples"], e["suppressed"]) for e in own if _touches([e], seam, reach)
        }

    return firsts + [first for first, _, _ in overflows(before) ^ overflows(after)]


def mend(
    division: Division, events_of: Callable[[Piece], list[Row]], sound: set[tuple[Piece, Piece]]
) -> Division:
    """The same division if all its pieces agree, or else one with new pieces to scan and mend.

    `sound` gathers the neighbours that need no further look.
    """
    read = functools.lru_cache(2)(events_of)
    pieces: list[Piece] = []
    scanned = True  # The last of `pieces`.
    waiting = division.pieces[::-1]
    while waiting:
        piece = waiting.pop()
        firsts = []
        if piece.first > 0 and scanned and (pieces[-1], piece) not in sound:
            for stream, plan in division.streams.items():
                firsts += _disputes(read(pieces[-1]), read(piece), piece, stream, plan)
            if not firsts:
                sound.add((pieces[-1], piece))
        scanned = not firsts
        if firsts:
            lead = piece.first - piece.start
            longer = division.started_by(piece, min(min(firsts) - lead, piece.first - 8 * lead))
            if pieces[-1].first < longer.start < piece.start:
                piece = longer
            else:
                # Twice as long each time, which bounds the work for a signal that lasts.
                before = pieces.pop()
                while piece.end is not None and piece.end < 2 * piece.first - before.first - lead:
                    piece = replace(piece, end=waiting.pop().end)
                piece = replace(before, end=piece.end)
        pieces.append(piece)
    return replace(division, pieces=pieces)


def _carry_on(earlier: Track, later: Track, piece: Piece, plan: Row) -> None:
    """Lengthens a track by the reports of its partner, and forgets that the pieces cut them."""
    cut = [earlier[-1]]
    if _end(later) < piece.run[1] - plan["frame_samples"] or len(later) > 1:
        cut.append(later[0])
    for report in cut:
        if "truncated" in report:  # By the band's edge, if a report in the middle is.
            report["truncated"] = len(earlier) > 2 and earlier[-2]["truncated"]
    earlier[1:] = [report for report in earlier[1:] if report["sample"] <= piece.first]
    earlier += _from(later, _end(earlier))


def _join(before: list[Track], after: list[Track], piece: Piece, plan: Row) -> list[Track]:
    seam, reach = piece.first, piece.reach
    partners = _pairs(before, after, seam, reach, plan)
    paired = set(map(id, partners.values()))
    tracks = [track for track in before if id(track) in paired or _start(track) < seam]
    for j, track in enumerate(after):
        partner = partners.get(j)
        if partner is None:
            if _start(track) >= seam or _end(track) > seam + reach:
                tracks.append(_from(track, seam))
        elif whole := _seen_whole(partner, track, piece, plan):
            partner[:] = whole
        else:
            _carry_on(partner, track, piece, plan)
    return tracks


def join_pieces(results: Iterable[tuple[Piece, list[Row]]], plans: dict[str, Row]) -> Iterator[Row]:
    """Of one coarse channel, whose pieces come in order. Times become nanoseconds from 1970."""
    held: dict[str, list[Track]] = {stream: [] for stream in plans}
    number = 0

    def numbered(tracks: Iterable[Track]) -> Iterator[Row]:
        nonlocal number
        for track in sorted(tracks, key=_start):
            number += 1
            for report in track:
                yield report | {"track": number, "final": report is track[-1]}

    for piece, events in results:
        whole = piece.first == 0 and piece.end is None
        found = []
        end = math.inf if piece.end is None else piece.end
        for event in events:
            if event["type"] in _LEFT_OUT:
                continue
            counted = ("v", "seq") if whole else ("v", "seq", "segment")  # From the piece's start.
            row = {key: value for key, value in event.items() if key not in counted}
            if row.get("time") is not None:
                row["time"] = int(np.datetime64(row["time"][:-1], "ns").astype("int64"))
            if "frame" in row:
                row["frame"] += piece.start // plans[row["stream"]]["hop_samples"]
            # The last sample of an interval, since no piece reads that far past its end.
            place = _end([row]) - 1 if row["type"] == "occupancy" else row["sample"]
            if row["type"] == "detection" and not whole:
                found.append(row)
            elif piece.first <= place < end:
                yield row
        for stream, plan in plans.items():
            joined = _join(held[stream], _tracks(found, stream), piece, plan)
            yield from numbered(track for track in joined if _end(track) <= end - piece.reach)
            held[stream] = [track for track in joined if _end(track) > end - piece.reach]
