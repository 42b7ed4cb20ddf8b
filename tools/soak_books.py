"""What must hold after the soak test. Each audit gives claims, and whether they are true."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from soak_peers import Mishaps
from soak_streams import PLANTED, SOURCES, Event

Claims = dict[str, bool]


def by_stream(texts: Iterable[str]) -> dict[str, list[Event]]:
    streams = defaultdict(list)
    for event in map(json.loads, texts):
        streams[event["stream"]].append(event)
    return streams


def of_type(events: list[Event], kind: str) -> list[Event]:
    return [event for event in events if event["type"] == kind]


def audit_counters(name: str, counters: Event, events: list[Event]) -> Claims:
    gaps, detections = of_type(events, "gap"), of_type(events, "detection")

    def in_gaps(ours: bool) -> int:
        return sum(e["samples"] or 0 for e in gaps if (e["cause"] == "overload") == ours)

    received, missing = counters["samples_received"], counters["samples_missing"]
    dropped, found = counters["samples_dropped"], counters["detections"]
    snippets = counters["snippets_saved"] + counters["snippets_lost"]
    print(
        f"{name}: {received} samples received, {dropped} dropped, {missing} missing; {found} "
        f"detections, {len(gaps)} gaps, {len(of_type(events, 'stalled'))} stalls, "
        f"{counters['snippets_lost']} snippets lost"
    )
    read = counters["samples_processed"] + counters["samples_unsearched"]
    broken = sum(e["samples"] for e in of_type(events, "overflow") if e["cause"] == "broken-frame")
    return {
        "received is processed, unsearched and dropped": received == read + dropped,
        "the end event gives what was received": events[-1].get("samples") == received,
        "gaps and broken frames hold what was dropped": in_gaps(True) + broken == dropped,
        "gaps hold what was missed": in_gaps(False) == missing,
        "seq has no hole": [e["seq"] for e in events] == list(range(1, len(events) + 1)),
        "there is no error": not of_type(events, "error"),
        "every detection is in the journal": len(detections) >= found > 0,
        "every snippet is counted": 0.9 * found <= snippets <= found,
    }


def audit_findings(name: str, events: list[Event]) -> Claims:
    """Gaps and reloads cut some signals short, so not every event can be right."""
    claims, late = {}, 0.8 * len(events)
    for (stream, kind), is_planted in PLANTED.items():
        if stream == name:
            found = of_type(events, kind)
            right = [event["seq"] for event in found if is_planted(event)]
            claim = f"{len(right)} of {len(found)} {kind} events are what was sent, up to the end"
            claims[claim] = len(right) >= 0.9 * len(found) and max(right, default=0) > late
    return claims


def audit_packets(name: str, counters: Event, events: list[Event], mishaps: Mishaps) -> Claims:
    size = SOURCES[name].message_samples
    gaps = [e for e in of_type(events, "gap") if e["cause"] != "overload"]
    missed = {
        packet
        for gap in gaps
        for packet in range(gap["sample"] // size, (gap["sample"] + (gap["samples"] or 0)) // size)
    }
    # On a busy host the kernel drops some too, and a swapped one may come too late.
    late = max(counters["packets_repeated"] - mishaps.repeated, 0)
    others = counters["packets_overflowed"] + late
    return {
        f"gaps are the {len(mishaps.lost)} packets lost, and the host's {others}": (
            mishaps.lost <= missed and len(missed - mishaps.lost) <= others
        ),
        "every packet was received once or is in a gap": (
            counters["samples_received"] == (mishaps.packets - len(missed)) * size
        ),
    }


def audit_subscribers(folder: str, journal: list[str]) -> Claims:
    heard = [line for path in Path(folder).glob("*.heard") for line in path.read_text().split("\n")]
    whole = {line for line in heard if line.endswith('Z"}')}  # A kill may cut one short.
    return {f"all {len(whole)} events heard are in the journal": whole <= set(journal)}


def audit_broker(sink: Event, given: list[str], journal: dict[str, list[Event]]) -> Claims:
    return {
        "the sink has lost nothing, and nothing waits": sink["lost"] == sink["waiting"] == 0,
        f"its {len(given)} events are the journal's, in order": by_stream(given) == journal,
    }


class Footprint(NamedTuple):
    """What the daemon holds at one moment."""

    age_s: float
    mib: float
    files: int
    threads: int


def audit_footprints(footprints: list[Footprint]) -> Claims:
    """The last one is taken when all senders have gone."""
    early = [each for each in footprints if each.age_s <= 60]
    memory = [each.mib for each in footprints[len(early) :]]
    if not memory:
        return {}
    first, last = memory[0], footprints[-1]
    print(f"MiB: {first:.1f} after a minute, {max(memory):.1f} at most, {last.mib:.1f} at the end")
    return {
        "memory stays within 5%": all(abs(mib / first - 1) <= 0.05 for mib in memory),
        "no file is left open": last.files <= max(each.files for each in early),
        "no thread is left over": last.threads <= max(each.threads for each in early),
    }
