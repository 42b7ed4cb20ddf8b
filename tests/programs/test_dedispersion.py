"""A dispersed burst in spectra and in voltages, through scan --cand, plot and --check."""

import re
import subprocess

import numpy as np
import pytest
from programs import BIN, PATIENCE
from test_plot import plot
from test_sky_files import chirpctl

DISPERSION = 4.148808e15
SEARCH = ["--detector=pulse", "--dm=10:600", "--max-width=16"]
SPECTRA = [
    *["--format=rf32", "--channels=64", "--channel-width=4M"],
    *["--center-freq=1400M", "--sample-rate=1k"],
]
HZ = 1400e6 + 4e6 * (np.arange(64) - 31.5)


@pytest.fixture
def spectra(tmp_path):
    """A burst of 4 ms in the upper 3/4 of the band, with a DM of 300 and an S/N of 36."""
    power = 50 + np.random.default_rng(1).standard_normal((3000, 64))
    arrival = 1500 + np.round(DISPERSION * 300 * (HZ**-2 - 1400e6**-2) * 1e3).astype(int)
    for k in range(4):
        power[arrival[16:] + k, np.arange(16, 64)] += 3
    power.astype("<f4").tofile(tmp_path / "sky.bin")
    return tmp_path / "sky.bin"


def test_a_cand_file_has_heimdalls_columns_with_times_at_the_top_of_the_band(spectra, tmp_path):
    cand = tmp_path / "sky.cand"
    start = "--start-time=2023-02-25T12:00:00Z"
    done = chirpctl("scan", spectra, *SPECTRA, *SEARCH, start, "--backend=cpu", "--cand", cand)
    assert done.returncode == 0, done.stderr
    (row,) = cand.read_text().splitlines()  # Nine numbers, and no comment that a reader trips on.
    snr, sample, time, boxcar, _, dm, members, first, last = map(float, row.split("\t"))
    top = 1502 + DISPERSION * 300 * (HZ[-1] ** -2 - 1400e6**-2) * 1e3
    assert (sample, time * 1e3, first + 2, last - 1) == pytest.approx([top] * 4, abs=2)
    assert (snr, dm) == pytest.approx((34, 300), abs=4) and boxcar == 2 and members > 3
    mjd = np.loadtxt(f"{cand}.mjd")
    assert (mjd - 60000.5) * 86400 == pytest.approx(time, abs=1e-5)


def test_the_table_and_check_give_strengths_as_astronomers_quote_them(spectra):
    done = chirpctl("scan", spectra, "--backend=cpu", "--table", *SPECTRA, *SEARCH)
    assert float(re.search(r"S/N ([\d.]+)", done.stdout)[1]) == pytest.approx(34, abs=4)
    command = [BIN / "chirpd", "--check", "--backend=cpu", *SPECTRA, *SEARCH, "--threshold-sigma=7"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert "threshold   7.00 sigma;" in done.stdout and "widest" not in done.stdout, done.stderr


def test_cand_is_refused_for_another_search_and_for_another_kind_of_file(spectra, tmp_path):
    before = spectra.read_bytes()
    for words in [
        [*SPECTRA, *SEARCH, "--cand", spectra],
        ["--format=cf32", "--sample-rate=1M", "--cand", tmp_path / "a.cand"],
    ]:
        done = chirpctl("scan", spectra, "--backend=cpu", *words)
        assert done.returncode == 2 and "--cand" in done.stderr, done.stderr
    assert spectra.read_bytes() == before and not (tmp_path / "a.cand").exists()


def expect_burst_in_the_middle(spectrum, plane):
    for chart in (spectrum, plane):
        columns = chart.level.mean(0) if chart is spectrum else chart.level.max(0)
        assert columns.argmax() / len(columns) == pytest.approx(0.515, abs=0.03)
    assert plane.level.max(1).argmax() / len(plane.level) == pytest.approx(0.5, abs=0.06)


def test_a_burst_in_spectra_is_drawn_upright_and_where_it_is_bright(spectra):
    _, _, spectrum, plane = plot(spectra, *SPECTRA, *SEARCH, "--event=strongest")
    expect_burst_in_the_middle(spectrum, plane)
    peaks = spectrum.level[:, spectrum.level.mean(0).argmax()]
    assert peaks[: len(peaks) // 5].mean() < 0.7 * peaks[len(peaks) // 3 :].mean()


@pytest.mark.parametrize("method", ["coherent", "incoherent"])
def test_a_wide_burst_in_voltages_is_drawn_from_sub_bands(tmp_path, method):
    rng = np.random.default_rng(2)
    x = rng.standard_normal((2, 1 << 19, 2)) @ [1, 1j]
    x[1, :300_000] = x[1, 302_048:] = 0
    f = np.fft.fftfreq(1 << 19, 1e-6)
    turns = DISPERSION * 3000 * f**2 / (1e18 * (1e9 + f))
    burst = np.fft.ifft(np.fft.fft(x[1]) * np.exp(2j * np.pi * turns))
    (x[0] + burst).astype("<c8").tofile(tmp_path / "sky.cf32")
    search = "--sample-rate=1M --center-freq=1G --dm=0:4000 --min-width=2ms --max-width=8ms"
    search += f" --detector=pulse --dedispersion={method}"
    charts = plot(tmp_path / "sky.cf32", *search.split(), "--event=strongest")
    expect_burst_in_the_middle(*charts[2:])


@pytest.mark.parametrize("width, method", [("1ms", "incoherent, in "), ("10us", "coherent,")])
def test_check_names_the_method(width, method):
    search = "--format=ci8 --sample-rate=20M --center-freq=1G --detector=pulse --dm=0:300"
    widths = [f"--min-width={width}", "--max-width=2ms"]
    command = [BIN / "chirpd", "--check", "--backend=cpu", *search.split(), *widths]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert f"method      {method}" in done.stdout, done.stderr
