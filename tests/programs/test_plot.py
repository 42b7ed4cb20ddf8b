"""chirpctl plot: signals are looked for in the picture where physics puts them."""

import json
import os
import random
import subprocess
from time import sleep

import numpy as np
import pytest
from PIL import Image
from programs import BIN, PATIENCE
from signals import add_sweep, noise

RATE = 1e6
LIGHT = 299_792_458
RAW = ["--format=cf32", "--sample-rate=1M"]
RADAR = [
    *["--format=cf32", "--sample-rate=5M", "--center-freq=77G", "--detector=range-doppler"],
    *["--slope=20e12", "--pulses=32", "--pulse-samples=64", "--pulse-period=100us"],
]
CELL_M = LIGHT * 5e6 / (2 * 20e12 * 64)
BIN_M_S = LIGHT / (2 * 77e9 * 100e-6 * 32)


def run(*words, **options):
    command = [BIN / "chirpctl", "plot", "--backend=cpu", "--threads=1", *words]
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=PATIENCE, **options
    )


def long_runs(mask, least):
    """(row, first, end) of each run of at least so many in a row."""
    edges = np.diff(np.pad(mask, ((0, 0), (1, 1))).astype(int))
    (rows, firsts), (_, ends) = np.nonzero(edges == 1), np.nonzero(edges == -1)
    return [run for run in zip(rows, firsts, ends) if run[2] - run[1] >= least]


class Chart:
    """The pixels between one pair of axes, with row 0 at the bottom."""

    def __init__(self, pixels):
        self.pixels = pixels[::-1]
        red, green, blue = np.moveaxis(self.pixels, 2, 0)
        self.marked = (red > 200) & (red - green > 70) & (red - blue > 70)
        self.curve = (red < 90) & (blue > 150) & (green < 140)
        self.grey = (np.ptp(self.pixels, axis=2) < 3) & (red < 240)
        self.level = np.where(self.marked | self.grey, 0, green)  # Green rises with the level.

    def places(self, mask, x=(0, 1), y=(0, 1)):
        rows, columns = np.nonzero(mask)
        height, width = mask.shape
        return np.interp(columns + 0.5, (0, width), x), np.interp(rows + 0.5, (0, height), y)

    def bright(self, x=(0, 1), y=(0, 1), within=25):
        return self.places(self.level >= self.level.max() - within, x, y)

    def summit(self):
        """Where the curve is highest, as a share of the width."""
        x, y = self.places(self.curve)
        return x[y == y.max()].mean()


def plot(recording, *words):
    """Its charts, row by row."""
    out = recording.parent / "out.png"
    done = run(recording, "-o", out, *words)
    assert done.returncode == 0, done.stderr
    pixels = np.asarray(Image.open(out).convert("RGB")).astype(int)
    sides = {}
    for row, first, end in long_runs((pixels == 25).all(axis=2), 150):
        sides.setdefault(end, []).append((row, first))
    boxes = []
    for end, rows in sides.items():
        for (top, one), (bottom, other) in zip(rows[::2], rows[1::2]):
            boxes.append((top, max(one, other), bottom, end))  # A tick may lengthen a side.
    return [Chart(pixels[t + 1 : b, left + 1 : r - 1]) for t, left, b, r in sorted(boxes)]


def saved(folder, x, name="x.cf32"):
    x.astype("c8").tofile(folder / name)
    return folder / name


def sigmf(folder, x, captures):
    saved(folder, x, "x.sigmf-data")
    described = {"core:datatype": "cf32_le", "core:sample_rate": RATE, "core:version": "1.0.0"}
    meta = folder / "x.sigmf-meta"
    meta.write_text(json.dumps({"global": described, "captures": captures, "annotations": []}))
    return meta


def sweep_scene():
    """From 100 kHz at 0.10 s, it rises by 2 MHz/s for 50 ms."""
    return add_sweep(noise(200_000), 100_000, 50_000, 0.15, 2e-6, amplitude=2)


SWEEPS = [*RAW, "--fft-size=2048", "--chirp-rates=0:4M"]


def radar_scene(frames):
    """Frame k has a target at range cell 10 + 15 k, going away in Doppler bin 5."""
    frame, pulse, sample = np.ogrid[:frames, :32, :64]
    beat = np.exp(2j * np.pi * ((10 + 15 * frame) * sample / 64 + 5 * pulse / 32))
    return beat.ravel() + noise(beat.size)


MAP = (-CELL_M / 2, 63.5 * CELL_M), (-16.5 * BIN_M_S, 15.5 * BIN_M_S)


def test_a_sweep_and_its_detection_lie_on_its_line(tmp_path):
    recording = saved(tmp_path, sweep_scene())
    axes = (0, 0.2), (-RATE / 2, RATE / 2)
    (plain,) = plot(recording, *SWEEPS, "--no-search")
    (searched,) = plot(recording, *SWEEPS)
    assert not plain.marked.any()
    for time, freq in plain.bright(*axes), searched.places(searched.marked, *axes):
        assert (time.min(), time.max()) == pytest.approx((0.1, 0.15), abs=0.003)
        assert freq == pytest.approx(100e3 + 2e6 * (time - 0.1), abs=4e3)


def test_span_band_and_size_choose_the_part(tmp_path):
    part = ["--center-freq=868M", "--from=110ms", "--to=0.13", "--band=868.1M:868.2M"]
    (chart,) = plot(saved(tmp_path, sweep_scene()), *SWEEPS, *part, "--size=800x600")
    assert Image.open(tmp_path / "out.png").size == (800, 600)
    time, freq = chart.places(chart.marked, (0.11, 0.13), (100e3, 200e3))
    assert np.ptp(time) > 0.019
    assert freq == pytest.approx(100e3 + 2e6 * (time - 0.1), abs=1e3)


@pytest.mark.parametrize("title", ["a\udcff\udcc3", "\udced\udca0\udc80", "a\uffff"])
def test_a_title_that_is_not_text_leaves_the_chart_whole(tmp_path, title):
    (chart,) = plot(saved(tmp_path, sweep_scene()), *SWEEPS, "--title", title)
    assert chart.marked.any()


@pytest.mark.parametrize("real", [False, True])
def test_a_tone_has_the_colour_of_its_level(tmp_path, real):
    x = add_sweep(noise(50_000) * 1e-4, 0, 50_000, 0.25, amplitude=0.1)
    recording = saved(tmp_path, x)
    if real:
        x.real.astype("f4").tofile(recording)
    settings = ["--format=" + ("rf32" if real else "cf32"), "--sample-rate=1M", "--no-search"]

    def tone(levels):
        (chart,) = plot(recording, *settings, "--levels=" + levels)
        place = chart.bright(y=(0 if real else -0.5, 0.5), within=0)[1]
        assert place == pytest.approx(0.25, abs=0.005)
        return chart.level.max()

    # Half way up both scales, if it is at -20 dBFS.
    assert tone("-21:-19") == pytest.approx(tone("-40:0"), abs=3)
    assert tone("-21:-19") < tone("-40:-20") - 50


def test_a_short_burst_survives_a_long_recording(tmp_path):
    x = add_sweep(noise(4_000_000), 3_000_000, 1000, -0.2, amplitude=3)
    (chart,) = plot(saved(tmp_path, x), *RAW, "--no-search", "--swap-iq")
    time, freq = chart.bright((0, 4), (-0.5, 0.5))
    assert time == pytest.approx(3, abs=0.01)
    assert freq == pytest.approx(0.2, abs=0.005)


def test_a_long_recording_is_never_held_in_memory(tmp_path):
    with open(tmp_path / "zeros.ci8", "wb") as file:
        file.truncate(48_000_000)
    words = [file.name, "-o", tmp_path / "out.png", "--format=ci8", "--sample-rate=1M"]
    child = subprocess.Popen([BIN / "chirpctl", "plot", "--backend=cpu", "--threads=1", *words])
    peaks_kib = []
    while child.poll() is None:
        with open(f"/proc/{child.pid}/status") as status:
            peaks_kib += [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
        sleep(0.005)
    assert child.returncode == 0
    assert peaks_kib[-1] < 100_000  # As floats, its samples would take 187,500.


def test_gaps_ignored_bands_and_a_pulse_after_a_restart_are_marked(tmp_path):
    x = add_sweep(noise(300_000), 250_000, 1000, -0.25, amplitude=3)
    indices = {0: 5000, 100_000: 205_000, 200_000: 0}  # 100,000 are lost, and then it restarts.
    captures = [{"core:sample_start": s, "core:global_index": i} for s, i in indices.items()]
    (chart,) = plot(sigmf(tmp_path, x, captures), "--detector=pulse", "--ignore=200k:300k")
    axes = (0, 0.4), (-500e3, 500e3)
    time, _ = chart.places(chart.grey, *axes)
    assert (time.min(), time.max()) == pytest.approx((0.1, 0.2), abs=0.001)
    time, freq = chart.places(chart.marked, *axes)
    assert (time.min(), time.max()) == pytest.approx((0.35, 0.351), abs=0.001)
    assert freq.mean() == pytest.approx(-250e3, abs=5e3)
    hatched = (chart.pixels.min(axis=2) > 170) & (np.arange(chart.grey.shape[1]) < 200)
    _, freq = chart.places(hatched, *axes)
    assert (freq.min(), freq.max()) == pytest.approx((200e3, 300e3), abs=3e3)


def test_a_map_shows_one_frame_or_the_peak_of_all(tmp_path):
    recording = saved(tmp_path, radar_scene(3))
    (chart,) = plot(recording, *RADAR, "--frame=1")
    for ranges, velocities in chart.bright(*MAP, within=5), chart.places(chart.marked, *MAP):
        assert ranges.mean() == pytest.approx(25 * CELL_M, abs=0.3 * CELL_M)
        assert velocities.mean() == pytest.approx(5 * BIN_M_S, abs=0.3 * BIN_M_S)
    (chart,) = plot(recording, *RADAR, "--ranges=0:30")
    ranges, _ = chart.bright((0, 30), within=8)
    assert {10, 25, 40} == set(np.round(ranges[::7] / CELL_M / 5) * 5)


def test_a_target_is_cut_in_range_and_in_doppler(tmp_path):
    _, in_range, in_doppler = plot(saved(tmp_path, radar_scene(3)), *RADAR, "--event=3")
    assert in_range.summit() == pytest.approx(40.5 / 64, abs=0.01)
    assert in_doppler.summit() == pytest.approx(21.5 / 32, abs=0.01)


def test_a_chirp_cut_out_as_a_snippet_is_flat_after_dechirping(tmp_path):
    captures = [{"core:sample_start": 0, "core:global_index": 97_952, "core:frequency": 868e6}]
    snippet = sigmf(tmp_path, sweep_scene()[97_952:152_048], captures)
    before, after, by_rate, spectra = plot(snippet, *SWEEPS[2:], "--event=strongest")
    assert np.polyfit(*before.bright(within=40), 1)[0] > 0.5
    assert after.bright()[1] == pytest.approx(0.5, abs=0.02)
    assert by_rate.summit() == pytest.approx(by_rate.places(by_rate.marked)[0].mean(), abs=0.02)
    assert 0.1 < spectra.summit() < 0.9


def test_a_dispersed_pulse_stands_upright_and_peaks_at_its_dm(tmp_path):
    offset = np.fft.fftfreq(1 << 16, 1 / RATE)
    turns = 4.148808e15 * 40 * offset**2 / (1e18 * (1e9 + offset)) - offset * 0.03
    x = noise(1 << 16) + 100 * np.fft.ifft(np.exp(2j * np.pi * turns))
    search = [*RAW, "--center-freq=1G", "--detector=pulse", "--dm=15:63", "--event=1"]
    before, after, by_dm, profile = plot(saved(tmp_path, x), *search)
    time, freq = before.bright()
    inner = abs(freq - 0.5) < 0.4
    assert np.polyfit(freq[inner], time[inner], 1)[0] < -0.3  # The highest frequency comes first.
    assert after.bright()[0] == pytest.approx(profile.summit(), abs=0.03)
    assert by_dm.summit() == pytest.approx((40 - 15) / (63 - 15), abs=0.01)  # The bank.


def test_an_echo_is_compressed_to_its_start(tmp_path):
    x = add_sweep(noise(60_000), 30_000, 2000, 0, 0.4 / 2000, amplitude=3)
    search = [*RAW, "--detector=pulse", "--waveform=lfm:400k:2ms", "--event=strongest"]
    before, after, close, profile = plot(saved(tmp_path, x), *search)
    start = before.bright(within=40)[0].min()
    assert after.bright(within=15)[0] == pytest.approx(start, abs=0.03)
    assert profile.summit() == pytest.approx(start, abs=0.03)
    assert close.summit() == pytest.approx(0.5, abs=0.02)


def test_a_plain_pulse_shows_its_frequency_and_width(tmp_path):
    x = add_sweep(noise(60_000), 30_000, 500, 0.3, amplitude=10)
    search = [*RAW, "--detector=pulse", "--event=strongest"]
    received, spectrum, _, profile = plot(saved(tmp_path, x), *search)
    assert spectrum.summit() == pytest.approx(0.8, abs=0.01)
    time, _ = received.bright(within=10)
    edges, _ = profile.places(profile.marked)
    assert (edges.min(), edges.max()) == pytest.approx((time.min(), time.max()), abs=0.03)


@pytest.mark.parametrize("samples", [1, 15, 300])
def test_tiny_and_broken_recordings_with_odd_names_are_drawn(tmp_path, samples):
    x = noise(samples)
    x[::7] = np.nan
    assert len(plot(saved(tmp_path, x, os.fsdecode(b"\xff\n{}\xe2\x82\xac\xe2.cf32")), *RAW)) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--size=10x10"], "600"),
        (["--size=800"], "WxH"),
        (["--levels=0:-10"], "does not rise"),
        (["--band=1G:2G"], "outside the recording's"),
        (["--levels=0:1e-30"], "too narrow to draw"),
        (["--bins=1Mi"], "at most"),
        (["--from=5"], "which lasts 200 ms"),
        (["--from=0.1", "--to=0.1"], "later than"),
        (["--event=loudest"], "or strongest"),
        (["--event=99"], "no track 99"),
        (["--event=strongest", "--to=10ms"], "detect nothing"),
        (["--event=1", "--no-search"], "do not go together"),
        (["--frame=0"], "only for the range-doppler"),
        (["--title=" + "x" * 201], "may have 200"),
        (["--font=x.cf32"], "not a TrueType"),
        (["--config=two.conf"], "Pick a or b"),
        ([*RADAR, "--bins=64"], "not for the range-doppler"),
        ([*RADAR, "--frame=98"], "frames 0 to 97"),
        ([*RADAR, "--frame=97"], "no whole frame"),
        ([*RADAR, "--frame=1", "--to=1"], "do not go together"),
        ([*RADAR, "--ranges=50:60"], "outside the map"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_old_picture(tmp_path, words, message):
    saved(tmp_path, sweep_scene())
    (tmp_path / "two.conf").write_text("[stream.a]\n[stream.b]\n")
    (tmp_path / "out.png").write_text("old")
    settings = [] if RADAR[1] in words else SWEEPS
    done = run("x.cf32", "-o", "out.png", *settings, *words, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert (tmp_path / "out.png").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["x.cf32"], "Give one with -o"),
        (["x.cf32", "-o", "x.cf32"], "must end in .png"),
        (["x.cf32", "-o", "link.png"], "the recording itself"),
        (["x.cf32", "-o", "folder.png"], "not a plain file"),
        (["x.cf32", "-o", "missing/out.png"], "cannot be written"),
        (["-", "-o", "out.png"], "reads its recording twice"),
        (["empty.cf32", "-o", "out.png"], "no samples"),
    ],
)
def test_only_a_png_is_ever_written(tmp_path, words, message):
    recording = saved(tmp_path, noise(1000))
    before = recording.read_bytes()
    (tmp_path / "link.png").symlink_to(recording)
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "empty.cf32").touch()
    done = run(*words, *RAW, cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert recording.read_bytes() == before


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_options_is_drawn_or_refused(tmp_path, seed):
    pick = random.Random(seed).choice
    x = add_sweep(noise(40_000), pick([0, 20_000, 37_000]), 3000, pick([0.49, 0.1]), 1e-5, 30)
    captures = [
        {"core:sample_start": 0, "core:frequency": 1e9},
        {"core:sample_start": 19_990, "core:frequency": 1e9, "core:global_index": 30_000},
        {"core:sample_start": 20_000, "core:frequency": 2e9, "core:global_index": 30_010},
    ]
    recording = sigmf(tmp_path, x, captures)
    searches = [
        ["--fft-size=256", "--chirp-rates=0,10M"],
        ["--detector=pulse"],
        ["--detector=pulse", "--dm=-20,0,500"],
        ["--detector=pulse", "--waveform=lfm:30k:3ms"],
        RADAR[2:],
    ]
    for search in searches:
        words = [
            pick(["", "--format=rf32", "--format=cu8", "--channels=3", "--swap-iq"]),
            pick(["", "--event=strongest", "--event=2"]),
            pick(["", "--from=20ms", "--to=1us", "--from=30ms", "--to=1e9"]),
            pick(["", "--ignore=0:1e15", "--bins=17", "--band=0:1", "--levels=-400:400"]),
        ]
        out = ["-o", tmp_path / "out.png", "--size=600x600"]
        done = run(recording, *out, *search, *filter(None, words))
        assert done.returncode in (0, 2), (words, done.stderr)


def test_samples_that_are_not_numbers_are_named(tmp_path):
    done = run(saved(tmp_path, np.full(9000, np.nan)), "-o", tmp_path / "x.png", "--sample-rate=1M")
    assert done.returncode == 0 and "9000 samples were NaN" in done.stderr
