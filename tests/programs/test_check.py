"""What `chirpd --check` says of keeping up. No test depends on how fast this machine is."""

import re
import subprocess

import pytest
from programs import BIN, PATIENCE


def load_report(*flags):
    command = [BIN / "chirpd", "--check", "--backend=cpu", "--threads=1", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout[done.stdout.index("\nload:") :]


RADAR = (
    "--detector=range-doppler --center-freq=1G --pulses=16 --pulse-samples=64 --slope=1"
    " --pulse-period="
)


@pytest.mark.parametrize(
    "flags",
    ["--format=cu8", "--format=rf64_be --channels=2 --detector=pulse", f"--format=ci16 {RADAR}100"],
)
def test_a_sample_a_second_is_kept_up_with(flags):
    assert "The CPU will keep up" in load_report("--sample-rate=1", *flags.split())


@pytest.mark.parametrize(
    ("flags", "signals"),
    [
        ("", "packets of 25 dB in 2% of the band"),
        ("--detector=pulse", "a strong pulse in every 4 frames"),
        (f"{RADAR}100", "16 targets of 30 dB in each frame"),
    ],
)
def test_the_load_names_the_signals_that_it_was_timed_with(flags, signals):
    report = load_report("--format=ci16", "--sample-rate=1", *flags.split())
    assert "searching a busy band" in report and f", with {signals}\n" in report


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--fft-size=1001", "set fft-size to 1008"),
        ("--chirp-rates=-1e15:1e15:1e15", "narrow chirp-rates"),
        ("--fft-size=64", "lower overlap: 0 is 2 times less work"),
        ("--detector=pulse --max-width=16", "send a narrower band"),
        (f"{RADAR}1ns", "a frame every"),
    ],
)
def test_too_fast_a_stream_gets_advice_and_still_passes(flags, advice):
    report = load_report("--format=cf32", "--sample-rate=100G", *flags.split())
    assert "The CPU will not keep up" in report and advice in report


def test_a_search_that_outlasts_the_check_gets_a_bound_and_no_advice():
    flags = "--format=cf32 --sample-rate=100G --fft-size=64Ki --chirp-rates=-1e17:1e17:1e12"
    report = load_report(*flags.split())
    assert "only a bound" in report or "is not known" in report
    assert "change one of these" not in report and "will keep up:" not in report


def test_a_stream_with_no_format_is_not_vouched_for():
    report = load_report()
    assert "not timed" in report and "is not known" in report and "will keep up:" not in report


def test_each_of_many_different_streams_gets_a_row(tmp_path):
    settings = tmp_path / "many.conf"
    settings.write_text("".join(f"[stream.s{i}]\nfft-size = {64 + 8 * i}\n" for i in range(60)))
    report = load_report("--format=ci8", "--sample-rate=100G", f"--config={settings}")
    # On a loaded machine some get only a bound.
    rows = re.findall(r"^  s\d+ +(?:(?:over )?\d+ times|not timed)", report, re.MULTILINE)
    assert len(rows) == 60
    assert "and the others alike" in report
