"""Lower sidebands, coarse channels and power spectra, through scan, plot, feed and the daemon."""

import json
import struct
import subprocess
import tempfile

import numpy as np
import pytest
from programs import BIN, PATIENCE, Daemon, detections, scan
from signals import add_sweep, noise
from test_plot import plot

RATE = 1e6
LOWER = {"sample_rate": RATE, "center_freq": 1420e6, "sideband": "lower"}


def chirpctl(*words, **options):
    command = [BIN / "chirpctl", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def scan_file(*words):
    done = chirpctl("scan", *words, "--backend=cpu", "--threads=1")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def daemon():
    """It searches for bursts, and knows nothing of its samples."""
    with tempfile.TemporaryDirectory(prefix="chirpd-") as folder:
        started = Daemon(folder, "--detector=burst")
        yield started
        started.kill()


def lower_sideband(sky, real):
    """Of a sky whose signals lie below its centre."""
    return (sky.real * 2**0.5).astype("f4") if real else sky.conj()


def falling_sweep():
    """From 200 kHz below the centre, at -500 kHz/s, for 0.1 s from sample 150,000."""
    t = np.arange(100_000) / RATE
    sky = noise(300_000)
    sky[150_000:250_000] += np.exp(-2j * np.pi * (200e3 * t + 250e3 * t**2))
    return sky


@pytest.mark.parametrize("real", [True, False])
def test_a_lower_sideband_has_the_skys_frequencies_in_settings_and_events(real):
    sky = falling_sweep()
    add_sweep(sky, 150_000, 50_000, -0.4, amplitude=1)
    x = lower_sideband(sky, real)
    shared = {"ignore": (1419.55e6, 1419.65e6), **LOWER}
    events = scan(x, chirp_rates=(-600e3, -400e3), spectrum_interval=1, **shared)
    (chirp,) = detections(events)
    assert chirp["chirp_rate_hz_s"] == pytest.approx(-500e3, rel=0.05)
    assert chirp["freq_hz"] == pytest.approx(1420e6 - 225e3, abs=2e3)
    assert chirp["offset_hz"] == pytest.approx(chirp["freq_hz"] - 1420e6)
    (row,) = (e for e in events if e["type"] == "spectrum")
    hz = np.linspace(row["low_hz"], row["high_hz"], len(row["power_dbfs"]))
    loud = hz[np.array(row["power_dbfs"]) > np.median(row["power_dbfs"]) + 12]
    assert loud.max() == pytest.approx(1420e6 - 200e3, abs=5e3)
    (burst,) = detections(scan(x, detector="burst", **shared))
    assert (burst["low_hz"], burst["high_hz"]) == pytest.approx((1419.75e6, 1419.8e6), abs=4e3)


@pytest.mark.parametrize("real", [True, False])
def test_a_dispersed_pulse_in_a_lower_sideband_has_its_dm_and_time(real):
    offset = np.fft.fftfreq(1 << 18, 1 / RATE)
    turns = 4.148808e15 * 50 * (offset / 1420e6) ** 2 / (1420e6 + offset) - offset * 0.2
    sky = noise(1 << 18) + np.fft.ifft(40 * (offset < 0) * np.exp(2j * np.pi * turns))
    x = lower_sideband(sky.astype("c8"), real)
    (pulse,) = detections(scan(x, detector="pulse", dm=(30, 70), max_width=8, **LOWER))
    assert pulse["dm"] == pytest.approx(50, abs=4)
    assert pulse["sample"] == pytest.approx(200_000, abs=6)


@pytest.mark.parametrize("real", [True, False])
@pytest.mark.parametrize("detector", ["chirp", "burst"])
def test_a_snippet_of_a_lower_sideband_gives_the_same_frequency_again(tmp_path, real, detector):
    sky = noise(300_000)
    add_sweep(sky, 200_000, 4000, -0.2, amplitude=2)
    scan(lower_sideband(sky, real), detector=detector, snippets=tmp_path, **LOWER)
    (meta,) = tmp_path.glob("*.sigmf-meta")
    found = detections(scan_file(meta, "--fft-size=64", "--dc=keep"))
    assert max(found, key=lambda e: e["sigma"])["freq_hz"] == pytest.approx(1419.8e6, abs=3e3)


def test_a_plot_of_a_real_lower_sideband_lies_below_its_centre(tmp_path):
    lower_sideband(falling_sweep(), True).tofile(tmp_path / "a.rf32")
    (chart,) = plot(tmp_path / "a.rf32", "--sample-rate=1M", "--sideband=lower", "--no-search")
    rows, columns = chart.level.shape
    peaks = [chart.level[:, int(columns * at / 300)].argmax() / rows for at in (160, 240)]
    assert peaks == pytest.approx([1 - 205 / 500, 1 - 245 / 500], abs=0.01)


@pytest.fixture
def guppi(tmp_path):
    """Three falling coarse channels of 1 MHz round 1400 MHz, with the second of four blocks lost.
    One polarisation of the last channel has a tone at 1399.1 MHz, from 0.21 s."""
    x = np.stack([noise(1 << 18, seed) for seed in range(6)]).reshape(3, 2, -1)
    add_sweep(x[2, 1], 210_000, 30_000, -0.1, amplitude=1)
    stored = (16 * x.transpose(0, 2, 1).copy().view(float)).round().astype("i1")
    keys = dict(OBSNCHAN=3, NPOL=4, NBITS=8, TBIN=1e-6, OBSBW=-3, OBSFREQ=1400, PKTSIZE=8192)
    keys |= dict(BLOCSIZE=stored.size // 4, STT_IMJD=60000, STT_SMJD=60)
    with open(tmp_path / "a.raw", "wb") as file:
        for block in (0, 2, 3):
            cards = [f"{k:8}= {v}" for k, v in {**keys, "PKTIDX": 96 * block}.items()] + ["END"]
            file.write("".join(card.ljust(80) for card in cards).encode())
            file.write(stored[:, block << 16 : (block + 1) << 16].tobytes())
    return tmp_path / "a.raw"


def check_guppi_events(events):
    starts = [(e["center_freq"], e["sample"], e["time"]) for e in events if e["type"] == "start"]
    time = "2023-02-25T00:01:00.000000000Z"
    assert starts == [(pytest.approx(hz), 0, time) for hz in (1401e6, 1400e6, 1399e6)]
    gaps = [(e["sample"], e["samples"]) for e in events if e["type"] == "gap"]
    assert gaps == 3 * [(1 << 16, 1 << 16)]
    (found,) = detections(events)
    assert found["freq_hz"] == pytest.approx(1399.1e6, abs=250)
    assert float(found["time"][17:-1]) == pytest.approx(0.21, abs=0.005)


def test_each_coarse_channel_is_searched_at_its_own_frequency(guppi):
    check_guppi_events(scan_file(guppi))
    assert detections(scan_file(guppi, "--coarse-channel=1")) == []


def test_a_daemon_with_no_settings_is_fed_coarse_channels(guppi, daemon):
    with daemon.subscriber(streams="main", until_end=True) as subscriber:
        done = chirpctl("feed", guppi, "--fast", "--to", daemon.listen, "--control", daemon.control)
        assert done.returncode == 0, done.stderr
        check_guppi_events(list(subscriber))


def test_what_cannot_hold_for_every_coarse_channel_is_refused(guppi):
    with open(guppi, "rb") as file:
        assert "a pipe can be read only once" in chirpctl("scan", "-", stdin=file).stderr
    for flag, phrase in [
        ("--center-freq=1G", "--coarse-channel"),
        ("--coarse-channel=3", "It has 3"),
        ("--coarse-freqs=1G", "only for VDIF"),
        ("--annotate", "SigMF cannot describe"),
    ]:
        done = chirpctl("scan", guppi, flag)
        assert done.returncode == 2 and phrase in done.stderr


@pytest.mark.parametrize("time", ["2023-02-25T13:00:00+01:00", "60000.5"])
def test_a_raw_file_takes_a_start_time(tmp_path, time):
    noise(5000).tofile(tmp_path / "a.cf32")
    words = [tmp_path / "a.cf32", "--sample-rate=1M", "--start-time"]
    assert scan_file(*words, time)[0]["time"] == "2023-02-25T12:00:00.000000000Z"
    assert "is not a time with a zone" in chirpctl("scan", *words, "2023-02-25T12:00:00").stderr


def filterbank(path, power, source=None, **more):
    """Falling from 1400 MHz in steps of 1 Hz."""

    def word(text):
        return struct.pack("<i", len(text)) + text.encode()

    keys = dict(nchans=power.shape[1], nbits=32, fch1=1400.0, foff=-1e-6, tsamp=1.0, **more)
    header = [word(k) + struct.pack("<i" if k[0] == "n" else "<d", v) for k, v in keys.items()]
    header += [word("source_name"), word(source)] if source else []
    header = [word("HEADER_START"), *header, word("HEADER_END")]
    path.write_bytes(b"".join(header) + power.astype("<f4").tobytes())
    return path


def test_spectra_are_drawn_in_rising_frequency_and_refused_where_they_make_no_sense(tmp_path):
    power = 50 + np.random.default_rng(1).standard_normal((64, 2000))
    power[:, 500] += 10
    path = filterbank(tmp_path / "a.fil", power)
    (chart,) = plot(path, "--no-search")
    assert chart.level.mean(1).argmax() / len(chart.level) == pytest.approx(0.75, abs=0.01)
    for words in [
        ["scan", path, "--detector=burst"],
        ["scan", path, "--annotate"],
        ["plot", path, "--no-search", "--bins=64", "-o", tmp_path / "b.png"],
        ["scan", path, "--detector=pulse", f"--waveform={path}"],
        ["synth", tmp_path / "b.rf32", "--format=rf32", "--channel-width=1k"],
    ]:
        done = chirpctl(*words)
        assert done.returncode == 2 and "voltages" in done.stderr, done.stderr


def test_spectra_reach_a_daemon_from_either_sender_however_long_they_are(tmp_path, daemon):
    power = np.random.default_rng(1).standard_normal((3, 300_000)).astype("f4")
    with daemon.subscriber(types=["start", "error", "gap"]) as subscriber:
        chirpctl("feed", filterbank(tmp_path / "a.fil", power), "--fast", "--to", daemon.listen)
        with daemon.feeder(sample_rate=1, channels=300_000, channel_width=1) as feeder:
            feeder.send(power)
        for _ in range(2):
            start, error, gap = (next(subscriber) for _ in range(3))
            assert start["settings"]["channels"] == "300000"
            assert "power spectra" in error["message"]
            assert (gap["sample"], gap["samples"]) == (0, 3)
