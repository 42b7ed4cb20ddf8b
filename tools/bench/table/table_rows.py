"""The rows of the performance table, and what each one runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import ceilings

BENCH = ("chirpctl", "bench")
FFTW = ("chirpd-fftw-bench",)
CUFFTDX = ("chirpd-cufftdx-bench",)


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    command: tuple[str, ...]  # Rows with the same command share one run.
    where: Mapping[str, int] = field(default_factory=dict)  # Picks its line; else the last.
    ceiling: ceilings.Ceiling | None = None
    on: str = "gpu"  # Or "best" for any back end, "core" or "cores".
    baseline_from: tuple[str, ...] = ()  # Another command, whose baseline it takes.


def gpu_chirp(points: int) -> Row:
    # A length with no fast transform takes a tenth of the samples in as long a time.
    samples = "64Mi" if points == 4096 else "8Mi" if points in (4099, 9830) else "32Mi"
    command = (*BENCH, "chirp", f"--points={points}", f"--samples={samples}")
    name = f"`chirp`, {points} points"
    return Row("chirp", name, command, ceiling=ceilings.chirp)


def channels(count: int) -> Row:
    name = f"`chirp`, {count} channels, beside one"
    return Row("channels", name, (*BENCH, "channels"), {"channels": count}, ceilings.chirp)


def cpu_chirp(points: int, on: str) -> Row:
    rates = {16384: 128, 65536: 64}.get(points, 256)
    size = (f"--points={points}", f"--rates={rates}")
    alone = on == "core"
    fftw = (*FFTW, *size, "--samples=256Ki")
    return Row(
        "cpu",
        f"CPU `chirp`, {points} points, {'one core' if alone else 'all cores'}",
        fftw if alone else (*BENCH, "chirp", *size),
        ceiling=ceilings.chirp,
        on=on,
        baseline_from=() if alone else fftw,
    )


def pulse(block: int) -> Row:
    name = f"`pulse`, blocks of {block}"
    where = {"block_size": block}
    return Row("pulse", name, (*BENCH, "pulse"), where, ceilings.pulse)


def radar(workload: str, ceiling: ceilings.Ceiling, large: int) -> Row:
    name = f"`{workload}`, large batches" if large else f"`{workload}`"
    return Row("radar", name, (*BENCH, workload), {"large_batches": large}, ceiling)


def busy(what: str, **where: int) -> Row:
    return Row("busy", f"`busy`, {what}", (*BENCH, "busy"), where, on="best")


def dedispersion(what: str, **where: int) -> Row:
    return Row("dedispersion", f"`dedispersion`, {what}", (*BENCH, "dedispersion"), where)


def ingest(streams: int, kib: int) -> Row:
    name = f"`ingest`, {streams} stream{'s' if streams > 1 else ''}, {kib} KiB"
    where = {"streams": streams, "message_bytes": kib << 10}
    return Row("ingest", name, (*BENCH, "ingest"), where, ceilings.ingest, "best")


def udp(what: str, payload_bytes: int) -> Row:
    where = {"payload_bytes": payload_bytes}
    return Row("udp", f"`udp`, {what}", (*BENCH, "udp"), where, on="cores")


def events(journal: int) -> Row:
    name = f"`events`, {'with a' if journal else 'no'} journal"
    return Row("events", name, (*BENCH, "events"), {"journal": journal}, on="best")


def scaling(what: str, rates: int) -> Row:
    name = f"`scaling`, 10 times the {what}"
    return Row("scaling", name, (*BENCH, "scaling"), {"rates": rates}, ceilings.chirp, "best")


def drift(frames: int, crowded: int) -> Row:
    name = f"`drift`, {frames} frames, {'interference' if crowded else 'noise'}"
    return Row("drift", name, (*BENCH, "drift"), {"frames": frames, "crowded": crowded})


ROWS = [
    *(gpu_chirp(2**power) for power in range(8, 15)),
    *(gpu_chirp(2**power) for power in (17, 20)),
    *(gpu_chirp(points) for points in (1000, 4099, 9830)),
    channels(2),
    channels(8),
    Row("cufftdx", "`chirp`, 4096 points, beside cuFFTDx", CUFFTDX, {}, ceilings.chirp),
    pulse(4096),
    pulse(32768),
    dedispersion("the transform", transform_only=1),
    dedispersion("spectra, interference", channels=1024, transform_only=0),
    dedispersion("voltages, interference", channels=8192),
    Row("envelope", "`envelope`", (*BENCH, "envelope"), on="best"),
    Row("burst", "`burst`, beside one chirp rate", (*BENCH, "burst"), {"rates": 1}, on="best"),
    Row("burst", "`burst`, beside a spectrogram", (*BENCH, "burst")),
    Row("burst", "CPU `burst`, one core", (*FFTW, "--burst", "--points=1024", "--samples=8Mi"), on="core"),
    *(drift(frames, crowded) for frames in (16, 256) for crowded in (0, 1)),
    Row("drift", "`drift`, the whole search, interference", (*BENCH, "drift"), {"whole_search": 1}),
    *(radar("fmcw", ceilings.fmcw, large) for large in (0, 1)),
    *(radar("pulsed", ceilings.pulsed, large) for large in (0, 1)),
    busy("257 rates, packets", trials=257),
    busy("65536 points, carriers", trials=1, frame_samples=65536),
    busy("burst, packets", trials=1, frame_samples=32768),
    busy("envelope, radars", trials=1, frame_samples=4096),
    busy("256 DMs, radars", trials=256),
    *(ingest(streams, kib) for streams in (1, 4) for kib in (1024, 32)),
    udp("a DCA1000's packets", 1456),
    udp("jumbo packets", 8972),
    Row("latency", "`latency`, 99th percentile", (*BENCH, "latency"), {}, ceilings.latency),
    Row("encode", "`encode`", (*BENCH, "encode"), on="core"),
    events(0),
    events(1),
    Row("scan", "`scan`, 1024 rates", (*BENCH, "scan"), {}, ceilings.chirp, "best"),
    scaling("samples", 256),
    scaling("bank", 2560),
    *(cpu_chirp(points, "core") for points in (256, 1024, 4096, 16384, 65536)),
    *(cpu_chirp(points, "cores") for points in (256, 4096, 65536)),
]
