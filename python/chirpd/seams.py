"""Joins the events of a recording's pieces into those of one scan.

Both pieces at a seam have searched the `reach` on either side of it with their noise known and
nothing cut short. Their tracks there are paired, since the two may place one signal on different
sides of the seam. Every other track belongs to the piece in which it starts.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .pieces import Piece

Row = dict[str, Any]
Track = list[Row]  # Its reports, in order.

# Events that tell how a scan went, and nothing of the recording.
_LEFT_OUT = ("start", "end", "spectrum")


def _end(track: Track) -> int:
    return int(track[-1]["sample"] + track[-1]["samples"])


def _place(track: Track, low: int, high: int, seam: int) -> tuple[float, ...]:
    """Its span from `low` to `high`, its frequency at the seam, and how far that may be off."""
    report = min(track, key=lambda r: max(r["sample"] - seam, seam - r["sample"] - r["samples"]))
    sweep_hz = report.get("chirp_rate_hz_s", 0) * report["duration_s"]
    share = (seam - report["sample"]) / max(report["samples"], 1) - 0.5
    # A pulse may hold any part of the band, which its frequency then says little of.
    doubt_hz = np.inf if report["detector"] == "pulse" else report.get("bandwidth_hz", 0) / 2
    span = max(track[0]["sample"], low), min(_end(track), high)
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
            if "freq_hz" in track[0] and track[0]["sample"] < high and _end(track) > low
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


def _join(before: list[Track], after: list[Track], seam: int, reach: int, plan: Row) -> list[Track]:
    partners = _pairs(before, after, seam, reach, plan)
    paired = set(map(id, partners.values()))
    tracks = [track for track in before if id(track) in paired or track[0]["sample"] < seam]
    for j, track in enumerate(after):
        partner = partners.get(j)
        if partner is None:
            if track[0]["sample"] >= seam or _end(track) > seam + reach:
                tracks.append(_from(track, seam))
        elif _end(partner) <= seam + reach:
            partner += _from(track, seam + reach) if _end(track) > seam + 2 * reach else []
        elif track[0]["sample"] >= seam - reach:
            partner[:] = track
        else:  # Neither has seen it whole, nor knows whether anything else has cut it.
            partner[:] = [report for report in partner if report["sample"] <= seam] or partner[:1]
            partner += _from(track, _end(partner))
            for report in partner:
                if report.get("truncated"):
                    report["truncated"] = None
    return tracks


def join_pieces(results: Iterable[tuple[Piece, list[Row]]], plans: dict[str, Row]) -> Iterator[Row]:
    """Of one coarse channel, whose pieces come in order. Times become nanoseconds from 1970."""
    held: dict[str, list[Track]] = {stream: [] for stream in plans}
    number = 0

    def numbered(tracks: Iterable[Track]) -> Iterator[Row]:
        nonlocal number
        for track in sorted(tracks, key=lambda track: track[0]["sample"]):
            number += 1
            for report in track:
                yield report | {"track": number, "final": report is track[-1]}

    for piece, events in results:
        whole = piece.first == 0 and piece.end is None
        found: dict[str, dict[int, Track]] = {stream: {} for stream in plans}
        for event in events:
            if event["type"] in _LEFT_OUT:
                continue
            counted = ("v", "seq") if whole else ("v", "seq", "segment")  # From the piece's start.
            row = {key: value for key, value in event.items() if key not in counted}
            if row.get("time") is not None:
                row["time"] = int(np.datetime64(row["time"][:-1], "ns").astype("int64"))
            if "frame" in row:
                row["frame"] += piece.start // plans[row["stream"]]["hop_samples"]
            if row["type"] == "detection" and not whole:
                found[row["stream"]].setdefault(row["track"], []).append(row)
            elif piece.first <= row["sample"] and (piece.end is None or row["sample"] < piece.end):
                yield row
        for stream, tracks in found.items():
            joined = _join(
                held[stream], list(tracks.values()), piece.first, piece.margin // 2, plans[stream]
            )
            limit = np.inf if piece.end is None else piece.end - piece.margin
            yield from numbered(track for track in joined if _end(track) <= limit)
            held[stream] = [track for track in joined if _end(track) > limit]
