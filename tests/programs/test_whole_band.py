"""A DM search of all the coarse channels of a GUPPI raw, DADA or VDIF file."""

import json
import struct
import subprocess
import tempfile

import numpy as np
import pytest
from programs import BIN, PATIENCE, Daemon, detections
from test_dedispersion import DISPERSION, expect_burst_in_the_middle
from test_plot import plot
from test_sky_files import chirpctl, scan_file

SEARCH = ["--detector=pulse", "--dm=0:60", "--min-width=1ms", "--max-width=4ms"]
MHZ = [397, 398, 399, 400, 401, 402]  # The lower edges of coarse channels of 1 MHz.
SAMPLES = 1 << 17


@pytest.fixture(scope="module")
def spectra():
    """[coarse channel][polarisation][rising frequency]. At 400 MHz, a burst of 1 ms starts at 90
    ms. It has a DM of 30, and an S/N of 8 in each coarse channel."""
    rng = np.random.default_rng(1)
    noise, burst = rng.standard_normal((2, len(MHZ), 2, SAMPLES, 2)) @ [1, 1j]
    burst[..., :90_000] = burst[..., 91_000:] = 0
    hz = 1e6 * (np.reshape(MHZ, (-1, 1, 1)) + np.arange(SAMPLES) / SAMPLES)
    turns = DISPERSION * 30 * (hz - 400e6) ** 2 / (400e6**2 * hz)
    return np.fft.fft(noise) + np.sqrt(8 / 2000**0.5) * np.fft.fft(burst) * np.exp(2j * np.pi * turns)


def complex_bytes(spectra, lower):
    """[coarse channel][time][polarisation][I, Q]"""
    x = np.fft.ifft(np.fft.ifftshift(spectra, -1))
    x = x[::-1].conj() if lower else x
    return (16 * x.transpose(0, 2, 1).copy().view(float)).round().astype("i1")


def write_guppi(path, spectra, lower=False, blocks=range(8)):
    stored = complex_bytes(spectra, lower)
    keys = dict(OBSNCHAN=6, NPOL=4, NBITS=8, TBIN=1e-6, OBSBW=-6 if lower else 6, OBSFREQ=400)
    keys |= dict(BLOCSIZE=stored.size // 8, STT_IMJD=60000, PIPERBLK=1)
    with open(path, "wb") as file:
        for block in blocks:
            cards = [f"{k:8}= {v}" for k, v in {**keys, "PKTIDX": block}.items()] + ["END"]
            file.write("".join(card.ljust(80) for card in cards).encode())
            file.write(stored[:, block << 14 : (block + 1) << 14].tobytes())
    return path


def expect_the_burst(events):
    (start,) = [event for event in events if event["type"] == "start"]
    (found,) = detections(events)
    middle_s = (found["sample"] + found["samples"] / 2) / start["sample_rate"]
    assert middle_s == pytest.approx(0.0905, abs=4e-4)
    assert (start["center_freq"], found["dm"]) == pytest.approx((400e6, 30), abs=1.5)
    assert found["boxcar_snr"] == pytest.approx(8 * 6**0.5 * 0.9, abs=4)


@pytest.mark.parametrize("lower", [False, True])
def test_a_burst_in_guppi_raw_is_one_event_with_the_whole_bands_snr(spectra, tmp_path, lower):
    events = scan_file(write_guppi(tmp_path / "a.raw", spectra, lower), *SEARCH)
    expect_the_burst(events)
    assert detections(events)[0]["time"].startswith("2023-02-25T00:00:00.0")


@pytest.mark.parametrize("order, axes", [("TFP", (1, 0, 2, 3)), ("TPF", (1, 2, 0, 3))])
def test_in_dada(spectra, tmp_path, order, axes):
    keys = f"HDR_SIZE 4096,NBIT 8,NDIM 2,NPOL 2,NCHAN 6,TSAMP 1,FREQ 400,BW 6,ORDER {order}"
    stored = complex_bytes(spectra, False).reshape(6, -1, 2, 2).transpose(axes)
    header = keys.replace(",", "\n").encode().ljust(4096, b"\0")
    (tmp_path / "a.dada").write_bytes(header + stored.tobytes())
    expect_the_burst(scan_file(tmp_path / "a.dada", *SEARCH))


def test_in_vdif_of_real_samples_with_both_sidebands(spectra, tmp_path):
    signals = [(own, pol, own % 2 == 1) for own in range(6) for pol in (0, 1)]
    with open(tmp_path / "a.vdif", "wb") as file:
        threads = [spectra[own, pol, ::-1].conj() if lower else spectra[own, pol] for own, pol, lower in signals]
        stored = (32 * np.fft.irfft(threads, 2 * SAMPLES) + 128).astype("u1")
        for frame in range(32):
            for thread, x in enumerate(stored[:, 8000 * frame : 8000 * (frame + 1)]):
                file.write(struct.pack("<4I16x", 0, frame, 1004, 7 << 26 | thread << 16) + x.tobytes())
    freqs = ",".join(f"{MHZ[own] + lower}M{':lower' * lower}" for own, _, lower in signals)
    expect_the_burst(scan_file(tmp_path / "a.vdif", "--sample-rate=2M", "--coarse-freqs", freqs, *SEARCH))


def test_a_pipe_with_a_lost_block_has_a_gap_and_keeps_its_times(spectra, tmp_path):
    with open(write_guppi(tmp_path / "a.raw", spectra, blocks=[0, *range(2, 8)]), "rb") as file:
        command = [BIN / "chirpctl", "scan", "-", "--backend=cpu", *SEARCH]
        done = subprocess.run(command, input=file.read(), capture_output=True, timeout=PATIENCE)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    expect_the_burst(events)
    (gap,) = [event for event in events if event["type"] == "gap"]
    times = np.array([gap["sample"], gap["samples"]]) / events[0]["sample_rate"]
    assert times == pytest.approx([0.016384] * 2, abs=4e-4)


@pytest.fixture
def daemon():
    with tempfile.TemporaryDirectory(prefix="chirpd-") as folder:
        started = Daemon(folder, *SEARCH)
        yield started
        started.kill()


def test_a_daemon_is_fed_the_whole_band(spectra, tmp_path, daemon):
    path = write_guppi(tmp_path / "a.raw", spectra)
    (tmp_path / "dm.conf").write_text("".join(f"{flag[2:]}\n" for flag in SEARCH))
    with daemon.subscriber(streams="main", until_end=True) as subscriber:
        places = ["--to", daemon.listen, "--control", daemon.control]
        done = chirpctl("feed", path, "--fast", "--config", tmp_path / "dm.conf", *places)
        assert done.returncode == 0, done.stderr
        expect_the_burst(list(subscriber))


def test_the_burst_is_drawn_across_the_whole_band(spectra, tmp_path):
    charts = plot(write_guppi(tmp_path / "a.raw", spectra), *SEARCH, "--event=strongest")
    expect_burst_in_the_middle(*charts[2:])


def test_a_search_that_cannot_have_the_whole_band_says_so(spectra, tmp_path):
    path = write_guppi(tmp_path / "a.raw", spectra, blocks=[0])
    done = chirpctl("scan", path, "--backend=cpu", *SEARCH, "--dedispersion=coherent", "--plan")
    assert done.returncode == 0 and "each coarse channel alone" in done.stderr
    done = chirpctl("scan", path, "--backend=cpu", *SEARCH, "--center-freq=1G")
    assert done.returncode == 2 and "--coarse-channel" in done.stderr
    (tmp_path / "two.conf").write_text("[stream.a]\ndetector = pulse\ndm = 0:9\n[stream.b]\n")
    done = chirpctl("scan", path, "--backend=cpu", "--config", tmp_path / "two.conf")
    assert done.returncode == 2 and "in different ways" in done.stderr
