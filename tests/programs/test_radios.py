"""The real rtl_tcp and SoapyRTLSDR, over the dongle of tests/stand_ins/stand_in_rtlsdr.cpp."""

import contextlib
import json
import math
import os
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from programs import BIN, PATIENCE
from service import BASE, Service, eventually, free_port, of_type

STAND_IN = BIN.parent / "tests/libstand_in_rtlsdr.so"
RATE = 1_024_000
BLOCK = 1 << 17
FFT = 4096
CENTER = 433_920_000
TONE = CENTER + 100_000
HF_CENTER = 7_000_000
HF_TONE = HF_CENTER + 74_000
BROADCAST = 100_300_000  # In the band where rtl_tcp starts.
TONE_DBFS = 20 * math.log10(1 / 4)
SEARCH = f"sample-rate = {RATE}\nfft-size = {FFT}\nthreshold-db = 20\nreport-interval = 0.25s\n"
SOAPY = "soapy:driver=rtlsdr"


class Dongle:
    def __init__(self, folder, ppm=0, tuner=5):
        assert STAND_IN.exists(), "build the target stand_in_rtlsdr"
        self.file = folder / "dongle.json"
        self.env = {
            "LD_PRELOAD": str(STAND_IN),
            "DONGLE_TONES": f"{TONE} {HF_TONE} {BROADCAST}",
            "DONGLE_PPM": str(ppm),
            "DONGLE_TUNER": str(tuner),
            "DONGLE_STATE": str(self.file),
        }

    def state(self):
        return json.loads(self.file.read_text())


def need_soapy():
    if not list(Path("/usr/lib").glob("*/SoapySDR/modules*/librtlsdrSupport.so")):
        pytest.skip("soapysdr-module-rtlsdr is not installed")
    if b"libSoapySDR" not in (BIN / "chirpd").read_bytes():
        pytest.skip("chirpd was built without SoapySDR")


def connect(port):
    with contextlib.suppress(ConnectionRefusedError):
        return socket.create_connection(("127.0.0.1", port), PATIENCE)


@contextlib.contextmanager
def rtl_tcp(dongle, earlier=None):
    """Gives a server's input. An earlier client sends these commands, and turns the bias tee on."""
    if not shutil.which("rtl_tcp"):
        pytest.skip("rtl-sdr is not installed")
    port = free_port()
    command = ["rtl_tcp", "-a", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, env=os.environ | dongle.env) as server:
        try:
            if earlier:
                with eventually(lambda: connect(port)) as link:
                    for code, value in (earlier | {14: 1}).items():
                        link.sendall(struct.pack(">BI", code, value))
                    eventually(lambda: dongle.state()["bias_tee"])
            yield f"rtl_tcp://127.0.0.1:{port}"
        finally:
            server.kill()


@contextlib.contextmanager
def radio(driver, dongle):
    if driver == "soapy":
        need_soapy()
        yield SOAPY
    else:
        with rtl_tcp(dongle) as endpoint:
            yield endpoint


def listen(dongle, endpoint, settings):
    """Every event of a radio's first five blocks. A reload opens it, so that none is missed."""
    with Service(BASE + "[stream.main]") as service:
        service.start(env=dongle.env if endpoint == SOAPY else None)
        reply = service.reload(f"[stream.radio]\ninput = {endpoint}\n{SEARCH}{settings}")
        assert reply["ok"], reply
        service.has_read(5 * BLOCK, "radio")
        service.process.terminate()
        service.until("end", "radio")
        return [e for e in service.seen if e["stream"] == "radio"]


def assert_one_steady_tone(events, hz):
    found = of_type(events, "detection")
    assert of_type(events, "gap") == []
    assert len({e["track"] for e in found}) == 1
    assert sum(e["samples"] for e in found) > 4 * BLOCK
    for event in found:
        assert event["freq_hz"] == pytest.approx(hz, abs=RATE / FFT / 10)
        assert event["power_dbfs"] == pytest.approx(TONE_DBFS, abs=0.5)


@pytest.mark.parametrize("sample_format", ["cf32", "ci16", "ci8"])
def test_soapy_gives_a_steady_tone_one_track_and_its_power(tmp_path, sample_format):
    need_soapy()
    events = listen(Dongle(tmp_path), SOAPY, f"center-freq = {CENTER}\nformat = {sample_format}")
    assert_one_steady_tone(events, TONE)


@pytest.mark.parametrize("driver", ["soapy", "rtl_tcp"])
def test_ppm_undoes_the_crystals_error(tmp_path, driver):
    dongle = Dongle(tmp_path, ppm=55)
    with radio(driver, dongle) as endpoint:
        events = listen(dongle, endpoint, f"center-freq = {CENTER}\nppm = 55")
    assert [e["center_freq"] for e in of_type(events, "start")] == [CENTER]
    assert_one_steady_tone(events, TONE)
    assert not dongle.state()["bias_tee"]


@pytest.mark.parametrize("driver", ["soapy", "rtl_tcp"])
def test_direct_sampling_hears_below_the_tuner_and_the_bias_tee_goes_on(tmp_path, driver):
    dongle = Dongle(tmp_path)
    settings = f"center-freq = {HF_CENTER}\ndirect-sampling = q\nbias-tee = on"
    with radio(driver, dongle) as endpoint:
        assert_one_steady_tone(listen(dongle, endpoint, settings), HF_TONE)
    assert dongle.state()["bias_tee"]


def test_rtl_tcp_keeps_nothing_of_an_earlier_client(tmp_path):
    dongle = Dongle(tmp_path, tuner=1)
    earlier = {2: 3_200_000, 5: 99, 7: 1, 8: 1, 10: 1, 9: 2, 11: 28_801_000, 12: 28_700_000}
    with rtl_tcp(dongle, earlier) as endpoint:
        assert_one_steady_tone(listen(dongle, endpoint, f"center-freq = {CENTER}\ngain = 29"), TONE)
    assert dongle.state() == {
        "manual_gain": 1,
        "gain": 290,
        "digital_agc": 0,
        "offset_tuning": 0,
        "bias_tee": 0,
    }


def test_rtl_tcp_leaves_a_tuner_its_own_crystal(tmp_path):
    dongle = Dongle(tmp_path, tuner=6)
    with rtl_tcp(dongle) as endpoint:
        assert_one_steady_tone(listen(dongle, endpoint, f"center-freq = {CENTER}"), TONE)


def test_soapy_passes_a_drivers_settings_on(tmp_path):
    need_soapy()
    dongle = Dongle(tmp_path)
    events = listen(dongle, SOAPY, f"center-freq = {CENTER}\ndriver-settings = iq_swap=true")
    assert_one_steady_tone(events, CENTER - (TONE - CENTER))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--driver-settings=agc=true"], "holds agc, which is not among the driver's: direct_samp"),
        (["--driver-settings=digital_agc=1"], "it takes true or false"),
        (["--sample-rate=500k"], "the nearest that it lists is 300000"),
    ],
)
def test_soapy_names_what_the_driver_cannot_do(tmp_path, monkeypatch, flags, words):
    need_soapy()
    for name, value in Dongle(tmp_path).env.items():
        monkeypatch.setenv(name, value)
    with Service(SEARCH) as service:
        result = service.run(f"--input={SOAPY}", *flags)
    assert result.returncode == 1 and words in result.stderr
