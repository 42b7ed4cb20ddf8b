"""Sums along a drift, through scan's .dat and plot."""

import numpy as np
import pytest
from programs import detections
from signals import add_sweep, noise
from test_plot import plot
from test_sky_files import chirpctl, filterbank, scan_file

SEARCH = ("--chirp-rates=-2:-0.2,0.2:2", "--sum-frames=16", "--threshold-db=9")


@pytest.fixture
def spectra(tmp_path):
    """A carrier that starts 300 Hz under 1400 MHz and falls by 1 Hz/s, in 16 spectra of 24."""
    power = 50 + np.random.default_rng(1).standard_normal((24, 2000))
    power[np.arange(8, 24), 300 + np.arange(8, 24)] += 8
    return filterbank(tmp_path / "a:\tb.fil", power)


def test_a_dat_file_has_a_row_for_each_track_with_its_frequency_at_the_start(spectra, tmp_path):
    events = scan_file(spectra, *SEARCH, "--start-time=60000.25", "--dat", tmp_path / "a.dat")
    assert len({e["track"] for e in detections(events)}) == 1
    *header, row = (tmp_path / "a.dat").read_text().splitlines()
    assert len(header) == 9 and header[3] == "# Source:a__b"
    facts = dict(item.split(": ") for line in header[4:6] for item in line[2:].split("\t"))
    assert [float(facts[key]) for key in ("MJD", "DELTAT", "obs_length")] == [60000.25, 1, 24]
    _, rate, snr, mhz, _, index, *rest = map(float, row.split())
    assert rate == pytest.approx(-1, abs=0.04) and snr == pytest.approx(8 * 4, rel=0.25)
    assert mhz * 1e6 == pytest.approx(1400e6 - 300, abs=0.7)
    assert index == pytest.approx(300, abs=1) and len(rest) == 6
    assert float(facts["DELTAF(Hz)"]) == -1 and facts["RA"] == "unknown"


def test_a_dat_file_names_the_source_of_the_header_and_its_place(tmp_path):
    power = 50 + np.random.default_rng(1).standard_normal((16, 100))
    path = filterbank(tmp_path / "a.fil", power, "HIP:1\n", src_raj=71003.984, src_dej=-1058.8)
    scan_file(path, *SEARCH, "--dat", tmp_path / "a.dat")
    header = (tmp_path / "a.dat").read_text().splitlines()
    assert header[3] == "# Source:HIP_1_"
    assert header[4].endswith("\tRA: 07h10m03.984s\tDEC: -00d10m58.800s")


def test_a_dat_file_is_refused_for_another_search_and_in_the_place_of_other_files(tmp_path):
    path = tmp_path / "samples.dat"
    noise(5000).astype("c8").tofile(path)
    for words, phrase in [
        (("--dat", tmp_path / "a.dat"), "--sum-frames"),
        (("--dat", path, "--sum-frames=2"), "of its own"),
        (("--dat", tmp_path / "a.txt", "--sum-frames=2"), "ends in .dat"),
    ]:
        done = chirpctl("scan", path, "--format=cf32", "--sample-rate=1M", *words)
        assert done.returncode == 2 and phrase in done.stderr
    assert [p.stat().st_size for p in tmp_path.iterdir()] == [8 * 5000]


def test_the_figure_of_a_sum_is_drawn_from_voltages_and_from_spectra(spectra, tmp_path):
    x = noise(16 * 512)
    add_sweep(x, 0, len(x), 0.1, 1 / 512**2, amplitude=0.3)
    x.astype("c8").tofile(tmp_path / "a.cf32")
    charts = plot(tmp_path / "a.cf32", "--sample-rate=512", "--fft-size=512", *SEARCH, "--event=1")
    assert len(charts) == 4
    assert len(plot(spectra, *SEARCH, "--event=1")) == 1
