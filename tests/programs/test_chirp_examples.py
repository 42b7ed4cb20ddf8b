"""The chirp detector's example files, each on signals made from their physics."""

import json
import subprocess

import numpy as np
import pytest
from programs import BIN, PATIENCE, ROOT, Daemon, detections, scan
from signals import add_sweep, noise

EXAMPLES = ROOT / "config/examples"
LORA_RATE, LORA_BAND = 1.024e6, 125e3


def swept(freq_hz, sample_rate):
    return np.exp(2j * np.pi * np.cumsum(freq_hz) / sample_rate)


def lora_packet(factor, offset_hz):
    """A preamble of eight rising symbols, the two of the sync word, and two that fall."""
    shift, direction = np.array(
        [(0, 1)] * 8 + [(8 / 2**factor, 1), (16 / 2**factor, 1)] + [(0, -1)] * 2
    ).T
    symbols = np.arange(0, len(shift), LORA_BAND / 2**factor / LORA_RATE)
    nth = symbols.astype(int)
    return swept(
        offset_hz + LORA_BAND * direction[nth] * ((symbols + shift[nth]) % 1 - 0.5), LORA_RATE
    )


def lora_scene(factors):
    """A carrier, and packets on their own channels, 3 dB over the noise there. The faster ones
    come in turn while that of factor 12 is on the air."""
    x = add_sweep(noise(850_000), 0, 850_000, 0.45, amplitude=0.3)
    channels = {factor: 150e3 * (factor - 9.7) for factor in factors}
    for factor, offset_hz in channels.items():
        packet = lora_packet(factor, offset_hz)
        start = 400_000 + (len(packet) if factor < 12 else 0)
        x[start : start + len(packet)] += packet * np.sqrt(2 * LORA_BAND / LORA_RATE)
    return np.round(127.5 + 20 * x.view(float)).astype("u1"), channels


def rising_sweeps(found, factor):
    """A packet has ten. One that runs on into another signal can share a track with it."""
    return sum(
        e["chirp_rate_hz_s"] == pytest.approx(LORA_BAND**2 / 2**factor, rel=0.1) for e in found
    )


def test_lora_all_tells_six_packets_apart_on_one_source(tmp_path_factory):
    samples, channels = lora_scene(range(7, 13))
    daemon = Daemon(tmp_path_factory.mktemp("d"), "--config", EXAMPLES / "lora-all.conf")
    try:
        with daemon.subscriber(until_end=True) as events:
            with daemon.feeder(iq=True) as feeder:
                feeder.send(samples)
            events = list(events)
    finally:
        daemon.kill()
    found, packets = detections(events), [e for e in events if e["type"] == "packet" and e["final"]]
    assert sorted((p["spreading_factor"], p["stream"]) for p in packets) == [
        (factor, f"sf{factor}") for factor in channels
    ]
    for packet in packets:
        assert packet["bandwidth_hz"] == LORA_BAND
        assert packet["offset_hz"] == pytest.approx(channels[packet["spreading_factor"]], abs=8e3)
    for factor, offset_hz in channels.items():
        here = [e for e in found if abs(e["freq_hz"] - 868.3e6 - offset_hz) < 75e3]
        sweeps = {
            f: rising_sweeps([e for e in here if e["stream"] == f"sf{f}"], f) for f in channels
        }
        assert [f for f, count in sweeps.items() if count >= 8] == [factor], sweeps
    assert not [e for e in found if e["offset_hz"] > 450e3], "the carrier is reported"


def test_lora_finds_a_packet_and_not_the_carrier():
    samples, channels = lora_scene([7])
    found = detections(scan(samples, iq=True, config=EXAMPLES / "lora.conf"))
    assert rising_sweeps(found, 7) >= 8
    assert all(abs(e["offset_hz"] - channels[7]) < 75e3 for e in found)


def test_lora_all_finds_each_sweep_of_a_real_preamble():
    """20 sweeps of 9830.4 samples from sample 104,654, at 122.07 MHz/s: the rate of sf7."""
    path = ROOT.parent / "shared/recordings/lora.wav"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    command = [BIN / "chirpctl", "scan", path, "--json", "--backend=cpu", "--sample-rate=2.4M"]
    command += ["--config", EXAMPLES / "lora-all.conf"]
    out = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout
    found = detections(map(json.loads, out.splitlines()))
    assert max(found, key=lambda e: e["snr_db"])["stream"] == "sf7"
    for sweep in range(20):
        middle = 104_654 + 9830.4 * (sweep + 0.5)
        here = [e for e in found if 0 <= middle - e["sample"] < e["samples"]]
        best = max((e for e in here if e["stream"] == "sf7"), key=lambda e: e["snr_db"])
        assert best["chirp_rate_hz_s"] == pytest.approx(122.07e6, rel=0.01)


def test_drift_keeps_accelerating_carriers_and_drops_a_local_one_and_a_blip():
    rate, count = 8e3, 800_000
    drifts = {-1500: -0.034 * 1420e6 / 299_792_458, 2200: 0.6 * 1420e6 / 299_792_458}
    x = noise(count)
    for offset_hz, drift in (drifts | {700: 0}).items():
        add_sweep(x, 0, count, offset_hz / rate, drift / rate**2, amplitude=10 ** (-22 / 20))
    add_sweep(x, 400_000, 40_000, 0.4, 1 / rate**2, amplitude=0.2)
    found = detections(scan(x, config=EXAMPLES / "drift.conf"))
    assert len({e["track"] for e in found}) == 2
    for offset_hz, drift in drifts.items():
        reports = [e for e in found if abs(e["offset_hz"] - offset_hz) < 200]
        assert sum(e["duration_s"] for e in reports) == pytest.approx(100, abs=8)
        for e in reports:
            since_middle_s = (e["sample"] + e["samples"] / 2 - count / 2) / rate
            assert e["chirp_rate_hz_s"] == pytest.approx(drift, abs=0.02)
            assert e["offset_hz"] == pytest.approx(offset_hz + drift * since_middle_s, abs=0.25)


def test_bats_gives_each_call_once_and_neither_a_cricket_nor_a_whine():
    rate = 384e3
    # Myotis, pipistrelle, noctule and horseshoe bat: start, from and to in Hz, and seconds.
    calls = [
        (100_000, 85e3, 35e3, 0.004),
        (130_000, 65e3, 45e3, 0.006),
        (160_000, 26e3, 19e3, 0.018),
        (200_000, 82e3, 82e3, 0.050),
    ]
    x = add_sweep(noise(300_000), 0, 300_000, 120e3 / rate)
    add_sweep(x, 250_000, 8000, 5e3 / rate, amplitude=5)
    for start, high, low, seconds in calls:
        # A call's period grows evenly, so its frequency falls along a hyperbola.
        freq_hz = 1 / np.linspace(1 / high, 1 / low, round(seconds * rate))
        envelope = np.hanning(len(freq_hz)) ** 0.25
        x[start : start + len(freq_hz)] += 3 * envelope * swept(freq_hz, rate)
    found = detections(scan((500 * x.real).astype("i2"), iq=False, config=EXAMPLES / "bats.conf"))
    assert len(found) == len(calls)
    for e, (start, high, low, seconds) in zip(found, calls, strict=True):
        assert e["sample"] == pytest.approx(start, abs=512)
        assert e["duration_s"] == pytest.approx(seconds, abs=2 * 512 / rate)
        assert e["freq_hz"] == pytest.approx(2 / (1 / high + 1 / low), rel=0.08)
        assert e["chirp_rate_hz_s"] == pytest.approx((low - high) / seconds, rel=0.25, abs=2e4)
