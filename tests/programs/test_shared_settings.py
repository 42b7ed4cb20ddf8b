"""The settings that several detectors share: each works, or is refused by name.

Every scene has one signal on a positive frequency, or one target that moves away.
"""

import numpy as np
import pytest
from programs import detections, scan
from signals import add_sweep, noise

import chirpd

RATE, CENTER, COUNT, START = 1e6, 400e6, 160_000, 140_000
LIGHT = 299_792_458


def lfm(count, bandwidth_hz):
    return add_sweep(np.zeros(count, complex), 0, count, 0, bandwidth_hz / RATE / count)


def sweep():
    x = add_sweep(noise(COUNT), START, 10_000, 0.2, 5e6 / RATE**2)
    return x, {"fft_size": 1024, "chirp_rates": (-8e6, 8e6)}


def burst():
    return add_sweep(noise(COUNT), START, 400, 0.2, amplitude=2), {"detector": "pulse"}


def echo():
    x = noise(COUNT)
    x[START : START + 2000] += 0.5 * lfm(2000, 200e3)
    return x, {"detector": "pulse", "waveform": "lfm:200k:2ms", "max_width": 8}


def dispersed():
    offset_hz = np.fft.fftfreq(COUNT, 1 / RATE)
    turns = 4.148808e15 * 20 * offset_hz**2 / (CENTER**2 * (CENTER + offset_hz))
    pulse = np.fft.ifft(np.exp(2j * np.pi * (turns - offset_hz * START / RATE)))
    return noise(COUNT) + 9 * pulse, {"detector": "pulse", "dm": 20, "max_width": 1}


def radar(pulse, **settings):
    """One frame of 32 pulses, 1 ms apart, from a target that goes away at 50 m/s."""
    doppler = np.exp(-4j * np.pi * CENTER * 50e-3 * np.arange(32) / LIGHT)
    x = (
        noise(32 * 128)
        + np.outer(doppler.conj() if "slope" in settings else doppler, pulse).ravel()
    )
    shape = {"pulses": 32, "pulse_samples": 128, "pulse_period": 1e-3}
    return x, {"detector": "range-doppler", **shape, **settings}


def fmcw():
    return radar(0.3 * np.exp(2j * np.pi * 0.2 * np.arange(128)), slope=1e9)


def pulsed():
    return radar(0.6 * np.pad(lfm(32, 800e3), (40, 56)), waveform="lfm:800k:32us")


# A scene, how long its detection lasts in seconds, and the band that holds it.
SCENES = [
    (sweep, 10e-3, (150e3, 250e3)),
    (burst, 400e-6, (150e3, 250e3)),
    (echo, 2e-3, (-110e3, 110e3)),
    (dispersed, 1e-6, None),
    (fmcw, 32e-3, None),
    (pulsed, 32e-3, None),
]
RADARS = (fmcw, pulsed)
every_scene = pytest.mark.parametrize("scene", [row[0] for row in SCENES])


def search(scene, change=lambda x: x, **more):
    x, settings = scene()
    x = change(x).astype("c8")
    return detections(scan(x, sample_rate=RATE, center_freq=CENTER, **settings, **more))


def only(found):
    assert len(found) == 1, found
    return found[0]


@every_scene
def test_swap_iq_undoes_an_exchange_of_i_and_q(scene):
    def exchanged(x):
        return x.imag + 1j * x.real

    plain = only(search(scene))
    assert only(search(scene, exchanged, swap_iq=True)) == pytest.approx(plain)
    # Left as it is, the signal is mirrored, or no longer fits its filter.
    for mirrored in search(scene, exchanged):
        key = "velocity_m_s" if scene in RADARS else "offset_hz"
        is_opposite = mirrored[key] == pytest.approx(-plain[key], rel=0.02)
        assert mirrored["snr_db"] < plain["snr_db"] - 6 or (is_opposite and scene is not dispersed)


@every_scene
def test_dc_is_removed_unless_it_is_kept(scene):
    plain = only(search(scene))
    removed = only(search(scene, lambda x: x + 10))
    assert removed["snr_db"] == pytest.approx(plain["snr_db"], abs=0.5)
    kept = search(scene, lambda x: x + 10, dc="keep")
    if scene is sweep:
        assert kept[0]["offset_hz"] == pytest.approx(0, abs=100)
    elif scene is fmcw:
        assert max(kept, key=lambda e: e["snr_db"])["velocity_m_s"] == pytest.approx(0, abs=1)
    elif scene is pulsed:
        # The offset is a ridge over every range, and no target. It lies in another Doppler bin than
        # the real one: a mean over both axes feels it, and an ordered statistic does not.
        assert only(kept)["velocity_m_s"] == pytest.approx(50, abs=3)
        assert search(scene, lambda x: x + 10, dc="keep", train=6) == []
        beside = only(search(scene, lambda x: x + 10, dc="keep", train=6, cfar="os"))
        assert beside["velocity_m_s"] == pytest.approx(50, abs=3)
    else:
        assert kept == []  # The offset is 20 dB over the noise, and counts towards the floor.


@pytest.mark.parametrize("scene, seconds", [row[:2] for row in SCENES])
def test_the_duration_limits_keep_only_what_lies_between(scene, seconds):
    only(search(scene, min_duration=seconds / 2, max_duration=seconds * 2))
    assert search(scene, min_duration=seconds * 2) == []
    assert search(scene, max_duration=seconds / 2) == []


@pytest.mark.parametrize("scene, band", [(row[0], row[2]) for row in SCENES])
def test_ignore_hides_what_is_in_its_band_and_nothing_else(scene, band):
    if scene in RADARS:
        with pytest.raises(chirpd.SettingsError, match="ignore is not a setting of the range-dop"):
            search(scene, ignore=[(0, 1)])
        return

    def jammed(x):
        # Hard edges would splash outside the band.
        return add_sweep(x, START - 2000, 5000, -0.3, amplitude=30 * np.hanning(5000))

    plain = only(search(scene))
    cleared = only(search(scene, jammed, ignore=[(CENTER - 350e3, CENTER - 250e3)]))
    assert cleared["sample"] == pytest.approx(plain["sample"], abs=10)
    assert cleared["snr_db"] == pytest.approx(plain["snr_db"], abs=1.5)
    if scene in (sweep, burst):
        assert any(e["offset_hz"] < -250e3 for e in search(scene, jammed))
    if band:
        assert search(scene, ignore=[(CENTER + band[0], CENTER + band[1])]) == []


@every_scene
def test_min_chirp_rate_drops_slow_sweeps_of_either_sign(scene):
    if scene is not sweep:
        with pytest.raises(chirpd.SettingsError, match="min-chirp-rate is not a setting of the"):
            search(scene, min_chirp_rate=1)
        return
    for change in np.copy, np.conj:
        only(search(scene, change, min_chirp_rate=4e6))
        assert search(scene, change, min_chirp_rate=6e6) == []
