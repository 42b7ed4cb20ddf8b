"""Parts of a recording, the joining of pieces, and a real Dask cluster on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from itertools import pairwise

import numpy as np
import pytest
from programs import BIN, PATIENCE, ROOT, detections
from signals import add_sweep, noise

from chirpd.pieces import divide, read_result, scan_piece
from chirpd.seams import join_pieces

CHIRPCTL = str(BIN / "chirpctl")
SHARED = ["--sample-rate=1M", "--start-time=60000", "--backend=cpu", "--threads=1"]
CHIRPS = [*SHARED, "--fft-size=256", "--false-alarm-rate=1/d"]
SEED = int(os.environ.get("CHIRPD_SEED", 1))


def save(path, x):
    (16 * x).view(float).round().clip(-127, 127).astype("i1").tofile(path)
    return str(path)


def whole_scan(path, flags, **options):
    command = [CHIRPCTL, "scan", path, *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE, **options)
    return [json.loads(line) for line in done.stdout.splitlines()]


def scan_in_pieces(path, flags):
    division = divide(CHIRPCTL, path, flags, 1)
    results = [(p, read_result(scan_piece(CHIRPCTL, path, flags, p))[1]) for p in division.pieces]
    return list(join_pieces(results, division.streams))


def noise_with_seams(path, flags, count):
    """Noise that makes so many pieces, with its seams and their margin."""
    margin = divide(CHIRPCTL, save(path, noise(1000)), flags, 1).pieces[0].margin
    x = noise(8 * margin * count, SEED)
    seams = [piece.first for piece in divide(CHIRPCTL, save(path, x), flags, 1).pieces[1:]]
    assert len(seams) == count - 1
    return x, seams, margin


def tracks_of(events):
    """The first sample, the end and the strongest report of each, whose reports must abut."""
    reports = {}
    for event in detections(events):
        reports.setdefault(event["track"], []).append(event)
    tracks = []
    for own in reports.values():
        assert [e["final"] for e in own] == [False] * (len(own) - 1) + [True]
        assert all(a["sample"] + a["samples"] == b["sample"] for a, b in pairwise(own))
        best = max(own, key=lambda e: e["sigma"])
        tracks.append((own[0]["sample"], own[-1]["sample"] + own[-1]["samples"], best))
    return tracks


def expect_same(joined, whole, count, samples, hz):
    joined, whole = tracks_of(joined), tracks_of(whole)
    assert len(joined) == len(whole) == count
    for first, end, best in whole:
        (twin,) = (
            found
            for start, stop, found in joined
            if abs(start - first) <= samples
            and abs(stop - end) <= samples
            and abs(found["freq_hz"] - best["freq_hz"]) <= hz
        )
        assert twin["snr_db"] == pytest.approx(best["snr_db"], abs=1.5)
        assert twin["time"] == 1677283200 * 10**9 + 1000 * twin["sample"]


@pytest.mark.parametrize("piped", [False, True])
def test_a_part_keeps_the_recordings_indices_times_and_gaps(tmp_path, piped):
    data = save(tmp_path / "a.sigmf-data", add_sweep(noise(100_000), 70_000, 5000, 0.1))
    captures = [{"core:sample_start": n, "core:global_index": 2 * n} for n in (0, 20_000, 60_000)]
    meta = {"global": {"core:datatype": "ci8"}, "captures": captures}
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(meta))
    flags = [*CHIRPS, "--format=ci8", "--start=50ms", "--length=45k" if piped else "--length=95k"]
    with open(data, "rb") as file:
        events = whole_scan("-" if piped else data, flags, input=file.read())
    assert (events[0]["sample"], events[0]["time"]) == (50_000, "2023-02-25T00:00:00.050000000Z")
    gaps = [(e["sample"], e["samples"]) for e in events if e["type"] == "gap"]
    assert gaps == ([] if piped else [(80_000, 40_000)])
    assert events[-1]["samples"] == (45_000 if piped else 55_000)
    (found,) = detections(events)
    assert found["sample"] == pytest.approx(70_000 if piped else 130_000, abs=256)


@pytest.mark.parametrize("detector", ["chirp", "burst"])
def test_a_signal_at_a_seam_or_across_several_is_one_track(tmp_path, detector):
    path = tmp_path / "a.ci8"
    flags = [*CHIRPS, f"--detector={detector}", "--report-interval=50ms"]
    x, seams, margin = noise_with_seams(path, flags, 9)
    for k, seam in enumerate(seams):
        add_sweep(x, seam + 20 * (k - 4), 1500, 0.1, amplitude=0.8)
        add_sweep(x, seam - margin * k // 5 - 100, margin * (k % 3) + 1000, -0.2, amplitude=0.8)
    add_sweep(x, seams[1] - 5 * margin, 20 * margin, 0.3, amplitude=0.8)
    save(path, x)
    expect_same(scan_in_pieces(str(path), flags), whole_scan(path, flags), 17, 384, 4e3)


def test_pulses_round_a_seam_are_each_found_once(tmp_path):
    path = tmp_path / "a.ci8"
    flags = [*SHARED, "--detector=pulse", "--max-width=256", "--false-alarm-rate=1/d"]
    x, (seam,), _ = noise_with_seams(path, flags, 2)
    for k in range(-8, 9):
        add_sweep(x, seam + 3000 * k, 128, 0.1, amplitude=1.3)
    save(path, x)
    expect_same(scan_in_pieces(str(path), flags), whole_scan(path, flags), 17, 32, 1e6)


def test_a_radars_pieces_keep_its_frames_and_their_times(tmp_path):
    path = str(tmp_path / "a.bin")
    flags = [f"--config={ROOT}/config/examples/fmcw.conf", "--pulses=16", "--pulse-samples=64"]
    synth = [CHIRPCTL, "synth", path, *flags, "--targets=3m:0m/s:-5dB", "--duration=4s"]
    subprocess.run(synth, check=True, timeout=PATIENCE)
    flags += SHARED[1:]
    joined, whole = detections(scan_in_pieces(path, flags)), detections(whole_scan(path, flags))
    assert len(divide(CHIRPCTL, path, flags, 1).pieces) > 1 and len(whole) >= 80
    for ours, theirs in zip(joined, whole, strict=True):
        assert (ours["frame"], ours["range_m"]) == (theirs["frame"], theirs["range_m"])
        assert ours["time"] == np.datetime64(theirs["time"][:-1]).astype("int64")


def test_a_track_that_two_pieces_put_on_different_sides_of_their_seam_is_kept_once(tmp_path):
    path = tmp_path / "a.ci8"
    _, (seam,), _ = noise_with_seams(path, CHIRPS, 2)
    division = divide(CHIRPCTL, str(path), CHIRPS, 1)
    report = {"type": "detection", "stream": "main", "detector": "chirp", "track": 1}
    report |= {"samples": 500, "duration_s": 5e-4, "freq_hz": 1e5, "time": None}
    for shift in (-64, 64):
        seen = [[report | {"sample": seam + shift}], [report | {"sample": seam - shift}]]
        rows = join_pieces(zip(division.pieces, seen, strict=True), division.streams)
        assert [row["sample"] for row in rows] == [seam + shift]


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as started:
        yield started


@pytest.fixture
def archive(tmp_path):
    """Of six pieces, with a tone at each seam."""
    x, seams, _ = noise_with_seams(tmp_path / "a.ci8", CHIRPS, 6)
    for seam in seams:
        add_sweep(x, seam - 500, 1000, 0.1)
    return save(tmp_path / "a.ci8", x), [seam - 500 for seam in seams]


def stand_in(folder, lines):
    """Runs the lines of shell before each piece's scan."""
    path = folder / "chirpctl"
    path.write_text(f'#!/bin/sh\nif [ "$3" != --plan ]; then\n{lines}\nfi\nexec {CHIRPCTL} "$@"\n')
    path.chmod(0o755)
    return path


def command(folder, *words):
    start = [sys.executable, "-m", "chirpd.archive_command", "-o", folder / "out.parquet"]
    return {"args": [*start, "--piece-mib=0", *words, "--", *CHIRPS], "cwd": ROOT / "python"}


def expect_tones(folder, path, starts):
    rows = pytest.importorskip("pyarrow.parquet").read_table(folder / "out.parquet")
    assert rows["sample"].to_pylist() == pytest.approx(starts, abs=256)
    assert rows["freq_hz"].to_pylist() == pytest.approx([1e5] * len(starts), abs=2e3)
    assert rows["track"].to_pylist() == list(range(1, len(starts) + 1))
    assert set(rows["file"].to_pylist()) == {path}
    assert str(rows.schema.field("time").type) == "timestamp[ns, tz=UTC]"


def test_a_killed_worker_and_bad_files_stop_nothing(tmp_path, cluster, archive):
    from chirpd.archive import scan_archive

    path, starts = archive
    (tmp_path / "bad.wav").write_text("no samples")
    bad = [str(tmp_path / "bad.wav"), str(tmp_path / "absent.ci8")]
    killer = stand_in(tmp_path, f"mkdir {tmp_path}/killed 2>/dev/null && kill -9 $PPID && exit")
    settings = dict(flag[2:].split("=") for flag in CHIRPS)
    with cluster.get_client() as client:
        outcome = scan_archive(
            [bad[0], path, bad[1]],
            tmp_path / "out.parquet",
            client=client,
            piece_bytes=1,
            chirpctl=killer,
            **settings,
        )
    assert (tmp_path / "killed").exists() and outcome.pieces_scanned == 6
    assert sorted(outcome.failed) == sorted(bad) and "RIFF" in outcome.failed[bad[0]]
    expect_tones(tmp_path, path, starts)


def test_a_killed_run_resumes_with_the_pieces_that_are_left(tmp_path, cluster, archive):
    path, starts = archive
    (tmp_path / "hold").touch()
    # The last piece, which has no length, waits.
    wait = f'case "$*" in *--length*) ;; *) while [ -e {tmp_path}/hold ]; do sleep 0.05; done; esac'
    words = [path, "--chirpctl", stand_in(tmp_path, wait)]
    store = tmp_path / "out.parquet.pieces"
    deadline = time.monotonic() + PATIENCE
    with subprocess.Popen(
        **command(tmp_path, *words, "--scheduler", cluster.scheduler_address)
    ) as run:
        while len(list(store.glob("?" * 64))) < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        run.send_signal(signal.SIGKILL)
    (tmp_path / "hold").unlink()
    kept = len(list(store.glob("?" * 64)))
    assert 2 <= kept < 6 and not (tmp_path / "out.parquet").exists()
    again = command(tmp_path, *words, "--workers=1")
    done = subprocess.run(**again, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    assert f"{6 - kept} pieces scanned and {kept} resumed" in done.stderr and not store.exists()
    expect_tones(tmp_path, path, starts)
