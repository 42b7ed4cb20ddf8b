"""Transmissions, their snippets and their groups, in every form that the programs give them."""

import csv
import json
import shutil
import subprocess

import chirpd
import numpy as np
import pytest
from programs import BIN, PATIENCE, ROOT, Daemon, detections, scan
from service import eventually
from signals import add_sweep, noise
from test_plot import plot, saved

BURST = {"detector": "burst", "sample_rate": 1e6}


def chirpctl(*words):
    return subprocess.run(
        [BIN / "chirpctl", *words], stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE
    ).stdout


def beacon(count=20):
    """Tones of 4 ms at 200 kHz, 60 ms apart from sample 50,000."""
    x = noise(50_000 + 60_000 * count)
    for k in range(count):
        add_sweep(x, 50_000 + 60_000 * k, 4000, 0.2, amplitude=2)
    return x


def test_a_scan_finds_what_synth_annotates(tmp_path):
    meta = tmp_path / "band.sigmf-meta"
    chirpctl("synth", meta, "--transmissions=25", "--center-freq=868M", "--seed=4")
    sent = json.loads(meta.read_text())["annotations"]
    lines = chirpctl("scan", meta, "--detector=burst", "--backend=cpu", "--json").splitlines()
    found = detections(map(json.loads, lines))
    assert len(found) == len(sent) == 25
    for note in sent:
        (event,) = [
            e
            for e in found
            if abs(e["sample"] - note["core:sample_start"]) < 1500
            and note["core:freq_lower_edge"] < e["freq_hz"] < note["core:freq_upper_edge"]
        ]
        assert event["samples"] == pytest.approx(note["core:sample_count"], abs=2000)


def test_boxes_and_trains_are_in_the_table_the_csv_and_the_annotations(tmp_path):
    words = ["scan", saved(tmp_path, beacon()), "--sample-rate=1M", "--backend=cpu"]
    words += ["--detector=burst", "--group=trains", "--report-interval=1h"]
    table = chirpctl(*words, "--table")
    assert "bandwidth" in table and "20 pulses" in table
    *boxes, train = csv.DictReader(chirpctl(*words, "--csv").splitlines())
    assert len(boxes) == 20 and all(float(b["low_hz"]) < 2e5 < float(b["high_hz"]) for b in boxes)
    assert (train["detector"], train["count"]) == ("train", "20")
    assert float(train["period_s"]) == pytest.approx(0.06, rel=1e-3)
    chirpctl(*words, "--annotate")
    notes = json.loads((tmp_path / "x.sigmf-meta").read_text())["annotations"]
    assert len(notes) == 21 and sum("train" in n["core:label"] for n in notes) == 1


def test_a_plot_draws_the_box(tmp_path):
    x = add_sweep(noise(400_000), 100_000, 100_000, 0.2, 1e-6, amplitude=2)
    (chart,) = plot(saved(tmp_path, x), "--sample-rate=1M", "--detector=burst")
    times, offsets = chart.places(chart.marked, (0, 0.4), (-5e5, 5e5))
    assert (times.min(), times.max()) == pytest.approx((0.1, 0.2), abs=0.004)
    assert (offsets.min(), offsets.max()) == pytest.approx((1.5e5, 2.5e5), abs=1e4)


def assert_shows_duty(chart):
    """Of the scene of `half_busy`."""
    offsets, times = chart.bright((-5e5, 5e5), (0, 1))
    assert (times.min(), times.max()) == pytest.approx((0.5, 1), abs=0.06)
    assert offsets.mean() == pytest.approx(2e5, abs=1e4)


def half_busy():
    return add_sweep(noise(1 << 20), 1 << 19, 1 << 19, 0.2)


def test_occupancy_is_plotted_from_a_recording(tmp_path):
    words = ["--sample-rate=1M", "--detector=burst", "--occupancy"]
    assert_shows_duty(plot(saved(tmp_path, half_busy()), *words)[0])


def test_the_daemon_keeps_a_narrow_snippet_and_a_journal_of_occupancy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("d")
    flags = ["--config", ROOT / "config/examples/band-868.conf", "--occupancy-interval=50ms"]
    daemon = Daemon(folder, *flags, "--snippets", folder / "cuts", "--journal", folder / "log")
    try:
        with daemon.subscriber(until_end=True) as events:
            with daemon.feeder(sample_rate=1e6) as feeder:
                feeder.send(half_busy(), time=np.datetime64("2026-01-01"))
            (event,) = detections(events)
        eventually((folder / "cuts" / event["snippet"]).exists)
        daemon.process.terminate()
        assert daemon.process.wait(PATIENCE) == 0
    finally:
        daemon.kill()
    snippet = chirpd.read_snippet(folder / "cuts", event)
    assert snippet.sample_rate < 1e5 and snippet.center_freq == pytest.approx(869.2e6, abs=100)
    assert len(snippet.samples) / snippet.sample_rate == pytest.approx(0.524, abs=0.04)
    assert np.median(abs(snippet.samples)) == pytest.approx(1, abs=0.05)
    assert_shows_duty(plot(folder / "log", "--occupancy")[0])


def test_a_snippet_leaves_out_a_stronger_neighbour(tmp_path):
    x = add_sweep(beacon(1), 40_000, 30_000, -0.1, amplitude=100)
    event = max(detections(scan(x, snippets=tmp_path, **BURST)), key=lambda e: e["freq_hz"])
    assert abs(chirpd.read_snippet(tmp_path, event).samples).max() == pytest.approx(2.3, abs=0.7)


def test_each_burst_of_a_real_beacon_is_one_event_though_the_first_hops():
    path = ROOT.parent / "shared/recordings/beacon.sigmf-meta"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    lines = chirpctl("scan", path, "--detector=burst", "--json", "--backend=cpu").splitlines()
    found = [e for e in detections(map(json.loads, lines)) if e["duration_s"] < 0.5]
    starts_ms = [47, 167, 359, 393, 489, 514, 572, 605, 714, 736]
    assert [e["sample"] / 640 for e in found] == pytest.approx(starts_ms, abs=1.5)


def test_rtl_433_decodes_a_packet_that_is_cut_from_a_wide_recording(tmp_path):
    path = ROOT.parent / "shared/recordings/wmbus.cu8"
    if not path.exists() or not shutil.which("rtl_433"):
        pytest.skip(f"needs {path} and rtl_433")
    words = ["scan", path, "--sample-rate=2.4M", "--detector=burst", "--json", "--backend=cpu"]
    lines = chirpctl(*words, "--snippets", tmp_path).splitlines()
    event = max(detections(map(json.loads, lines)), key=lambda e: e["snr_db"])
    rate = chirpd.read_snippet(tmp_path, event).sample_rate
    data = (tmp_path / event["snippet"]).with_suffix(".sigmf-data")
    command = ["rtl_433", "-s", f"{rate:.0f}", "-Y", "minmax", "-F", "json", "-r", f"cf32:{data}"]
    assert "Wireless-MBus" in subprocess.run(command, capture_output=True, text=True).stdout
