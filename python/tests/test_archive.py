"""Parts of a recording, the joining of pieces, and a real Dask cluster on loopback."""

import functools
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
from chirpd.seams import join_pieces, mend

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


def scan_in_pieces(path, flags, pieces=2):
    """No fewer than so many may be left once they agree."""
    events = functools.cache(lambda p: read_result(scan_piece(CHIRPCTL, str(path), flags, p))[1])
    division = divide(CHIRPCTL, str(path), flags, 1)
    while (mended := mend(division, events, set())) != division:
        division = mended
    assert len(division.pieces) >= pieces
    return list(join_pieces(((p, events(p)) for p in division.pieces), division.streams))


def noise_with_seams(path, flags, count):
    """Noise that makes so many pieces, with its seams and how far a piece reads past its end."""
    (plan,) = divide(CHIRPCTL, save(path, noise(1000)), flags, 1).streams.values()
    margin = 2 * plan["reach_samples"]
    x = noise(4 * count * (2 * margin + max(plan["memory_samples"] - margin // 2, 0)), SEED)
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
    x, seams, margin = noise_with_seams(path, flags, 5)
    for k, seam in zip((0, 4, 5, 7), seams, strict=True):
        add_sweep(x, seam + 20 * (k - 4), 1500, 0.1, amplitude=0.8)
        add_sweep(x, seam - margin * k // 5 - 100, margin * (k % 3) + 1000, -0.2, amplitude=0.8)
    add_sweep(x, seams[1] - 5 * margin, seams[2] - seams[1] + 8 * margin, 0.3, amplitude=0.8)
    save(path, x)
    joined = scan_in_pieces(path, flags, 4)
    expect_same(joined, whole_scan(path, flags), 9, 384, 4e3)
    assert all(e.get("truncated", False) is False for e in joined)


def test_pulses_round_a_seam_and_a_carrier_across_it_are_each_found_once(tmp_path):
    path = tmp_path / "a.ci8"
    flags = [*SHARED, "--detector=pulse", "--max-width=256", "--false-alarm-rate=1/d"]
    x, seams, _ = noise_with_seams(path, flags, 3)
    for k in range(-8, 9):
        add_sweep(x, seams[0] + 3000 * k, 128, 0.1, amplitude=1.3)
    # It is on when the last piece starts, which takes it for noise.
    add_sweep(x, seams[1] - 2_000_000, 2_500_000, -0.2, amplitude=1.3)
    save(path, x)
    expect_same(scan_in_pieces(path, flags), whole_scan(path, flags), 18, 32, 1e6)


@pytest.mark.parametrize(
    "search, seconds, pieces",
    [
        ("--fft-size=256", 2, 4),
        ("--fft-size=256 --sum-frames=12", 1, 2),
        ("--fft-size=256 --detector=burst --occupancy-interval=20ms", 6, 2),
        ("--detector=pulse", 13, 2),
    ],
)
def test_pieces_of_a_busy_band_give_a_whole_scans_events(tmp_path, search, seconds, pieces):
    path = tmp_path / "a.ci16"
    scene = [f"--duration={seconds}s", f"--transmissions={12 * seconds}", f"--seed={SEED}"]
    subprocess.run([CHIRPCTL, "synth", path, "--format=ci16", *scene], check=True, timeout=PATIENCE)
    with open(path, "r+b") as file:  # Leading zeros move the grid.
        file.write(bytes(4 * 3500))
    flags = [*SHARED, *search.split()]
    joined, whole = scan_in_pieces(path, flags, 1), whole_scan(path, flags)
    assert len(divide(CHIRPCTL, str(path), flags, 1).pieces) >= pieces

    def spans(events, kind):
        own = (e for e in events if e["type"] == kind and e.get("sigma", 99) > 10)
        return {(e["sample"], e["samples"]) for e in own}

    assert spans(joined, "occupancy") == spans(whole, "occupancy")
    ours, theirs = spans(joined, "detection"), spans(whole, "detection")
    # A floor that is a running mean keeps a trace of its start, which may move one end in hundreds.
    assert len(theirs) >= 10 * seconds and len(ours ^ theirs) <= 2 + len(theirs) / 500


def test_a_piece_starts_on_the_grid_of_the_last_retune_and_never_after_a_gap(tmp_path):
    data = save(tmp_path / "a.sigmf-data", noise(3_000_000))
    captures = [
        {"core:sample_start": n, "core:global_index": n + lost, "core:frequency": hz}
        for n, lost, hz in [(0, 0, 1e8), (1_000_001, 77, 1e8), (2_000_003, 77, 2e8)]
    ]
    meta = {"global": {"core:datatype": "ci8"}, "captures": captures}
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(meta))
    pieces = divide(CHIRPCTL, data, CHIRPS, 1).pieces[1:]
    assert {piece.run for piece in pieces} == {(0, 1_000_001), (2_000_080, 3_000_077)}
    assert all((piece.start - piece.run[0]) % (32 * 128) == 0 for piece in pieces)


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
    assert done.returncode == 0 and "INFO" not in done.stderr, done.stderr
    assert f"{6 - kept} pieces scanned and {kept} resumed" in done.stderr and not store.exists()
    expect_tones(tmp_path, path, starts)


@pytest.mark.parametrize(
    "words, why",
    [
        (["@/dev/null"], "no files"),
        (["a.ci8", "-o", "absent/a.parquet"], "no folder absent"),
        (["a.ci8", "--", "--fft-size", "64"], "fft-size is already set"),
    ],
)
def test_a_wrong_command_is_refused_with_its_cause(tmp_path, words, why, monkeypatch, capsys):
    pytest.importorskip("distributed")
    from chirpd.archive_command import main

    monkeypatch.chdir(tmp_path)
    settings = ["--fft-size=256"] if "--" in words else []
    monkeypatch.setattr(sys, "argv", ["chirpd-archive", "-o", "a.parquet", *words, *settings])
    assert main() == 2 and why in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_each_gpu_has_one_worker_unless_the_user_hides_it(tmp_path, archive, monkeypatch):
    pytest.importorskip("distributed")
    from chirpd.archive import _gpus

    path, starts = archive
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    # It notes its GPU and its worker, and waits until two have.
    seen = tmp_path / "seen"
    seen.mkdir()
    lines = f"""touch "{seen}/$CUDA_VISIBLE_DEVICES $PPID"
        for i in $(seq 2000); do [ $(ls {seen} | wc -l) -lt 2 ] || break; sleep 0.05; done"""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert _gpus() == ["GPU-a", "GPU-b"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert _gpus() == []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "13, 11,-1,12")
    call = command(tmp_path, path, "--chirpctl", stand_in(tmp_path, lines))
    call["args"].remove("--backend=cpu")
    subprocess.run(**call, check=True, timeout=PATIENCE)
    assert sorted(file.name.split()[0] for file in seen.iterdir()) == ["11", "13"]
    expect_tones(tmp_path, path, starts)
