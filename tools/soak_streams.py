"""The soak test's streams: their settings, what is sent to them, and what they should find."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Event = dict[str, Any]
Samples = NDArray[Any]

# A reload changes `size`, and in the first half of the test `alarms` too.
SETTINGS = """
format = ci16
sample-rate = 1M
node = soak
publish = ipc://{folder}/events
control = ipc://{folder}/control
journal = events.db
snippets = clips
snippet-limit = 16MiB
stall-timeout = 1s
threads = 1
[stream.indexed]
listen = ipc://{folder}/indexed
chirp-rates = -1M:1M:1M
[stream.reloaded]
listen = ipc://{folder}/indexed
fft-size = {size}
[stream.bare]
input = ipc://{folder}/bare
socket = sub
detector = pulse
[stream.drift]
listen = ipc://{folder}/drift
sample-rate = 50k
buffer = 4MiB
fft-size = 1024
sum-frames = 16
chirp-rates = -2k:2k
false-alarm-rate = {alarms}/h
[stream.dispersed]
listen = ipc://{folder}/dispersed
sample-rate = 250k
center-freq = 150M
buffer = 8MiB
detector = pulse
dm = 0:50
dedispersion = incoherent
min-width = 1ms
max-width = 16ms
false-alarm-rate = {alarms}/h
[stream.burst]
input = udp://127.0.0.1:{burst}
sample-rate = 100k
buffer = 8MiB
detector = burst
fft-size = 256
group = trains
occupancy-interval = 5s
false-alarm-rate = {alarms}/h
[stream.radar]
input = udp://127.0.0.1:{radar}
framing = dca1000
layout = dca1000-4lane
channels = 4
center-freq = 77G
buffer = 8MiB
detector = range-doppler
slope = 10 MHz/us
pulse-samples = 64
pulses = 32
pulse-period = 100us
frame-period = 100ms
antennas = 0:0,1:0,2:0,3:0
group = objects
false-alarm-rate = {alarms}/h
"""

LIGHT_M_S = 299_792_458
DRIFT_HZ_S, DM, AZIMUTH_DEG, SPEED_M_S = 500, 30, 20, 2


def noise(count: int, seed: int) -> Samples:
    return np.random.default_rng(seed).normal(0, 300, 2 * count).view(complex)


def phasor(turns: Samples) -> Samples:
    return np.exp(2j * np.pi * turns)


def tones(seed: int) -> Samples:
    """Five short ones in a second."""
    x = noise(1_000_000, seed)
    for start in range(50_000, len(x), 200_000):
        x[start : start + 900] += 600 * phasor(0.1 * np.arange(900))
    return x


def carrier(seed: int) -> Samples:
    """It drifts up from 5 kHz for two seconds of four, at 10 dB in a frame's cell."""
    x, time_s = noise(200_000, seed), np.arange(100_000) / 50e3
    x[50_000:150_000] += 50 * phasor(5e3 * time_s + DRIFT_HZ_S / 2 * time_s**2)
    return x


def dispersed_pulse(seed: int) -> Samples:
    """One in a second, of 2 ms, after the cold plasma's phase about 150 MHz."""
    pulse = np.zeros(250_000, complex)
    pulse[125_000:125_500] = 1.5 * noise(500, seed + 1)
    offset_hz = np.fft.fftfreq(len(pulse), 1 / 250e3)
    turns = 4.148808e15 * DM * offset_hz**2 / (150e6**2 * (150e6 + offset_hz))
    return noise(len(pulse), seed) + np.fft.ifft(np.fft.fft(pulse) * phasor(turns))


def beacon(seed: int) -> Samples:
    """20 ms of BPSK at 20 kHz, four times a second."""
    x = noise(100_000, seed)
    for start in range(10_000, len(x), 25_000):
        symbols = np.random.default_rng(seed + start).choice([-1, 1], 100).repeat(20)
        smooth = np.convolve(symbols, np.hanning(21) / 10, "same")
        x[start : start + 2000] += 600 * smooth * phasor(0.2 * np.arange(2000))
    return x


def walker(seed: int) -> Samples:
    """It goes from 3 m to 11 m in 40 frames, and is then away for 10. A row is one sample."""
    frame, pulse, sample, channel = np.ogrid[:50, :32, :64, :4]
    range_m = 3 + SPEED_M_S * (0.1 * frame + 100e-6 * pulse)
    sent_hz = 77e9 + 1e13 * (sample - 32) / 1e6
    turns = 2 * range_m / LIGHT_M_S * sent_hz + channel * np.sin(np.radians(AZIMUTH_DEG)) / 2
    echo = 200 * (frame < 40) * phasor(turns)
    return echo.reshape(-1, 4) + noise(echo.size, seed).reshape(-1, 4)


@dataclass(frozen=True)
class Source:
    scene: Callable[[int], Samples]  # It is played in a loop.
    seconds: float
    message_samples: int
    link: str  # ZeroMQ's `push` with indices or `pub` without, or UDP's `numbered` or `dca1000`.
    bunch: int = 1  # Messages that are sent at once, as those of a radar's frame are.

    @property
    def is_udp(self) -> bool:
        return self.link in ("numbered", "dca1000")

    def messages(self, seed: int) -> list[bytes]:
        """Each sample has its channels' I and then their Q, as a DCA1000's four lanes do."""
        x = self.scene(seed)
        rows = np.column_stack([x.real, x.imag]).astype("<i2")
        return [part.tobytes() for part in np.split(rows, len(rows) // self.message_samples)]


SOURCES = {
    "indexed": Source(tones, 1, 20_000, "push"),
    "bare": Source(tones, 1, 20_000, "pub"),
    "drift": Source(carrier, 4, 2500, "push"),
    "dispersed": Source(dispersed_pulse, 1, 12_500, "push"),
    "burst": Source(beacon, 1, 1000, "numbered"),
    "radar": Source(walker, 5, 64, "dca1000", bunch=32),
}


def near(**wanted: tuple[float, float]) -> Callable[[Event], bool]:
    """Each key has its true value, and the error that is allowed."""
    return lambda event: all(abs(event[key] - at) <= by for key, (at, by) in wanted.items())


def shows_beacon(occupancy: Event) -> bool:
    """It is on for 8% of the time, at 70% of the band. A gap may leave too short a span to tell."""
    duty = occupancy["duty"]
    return bool(occupancy["duration_s"] < 1 or 0.04 < duty[int(0.7 * len(duty))] < 0.12)


# By stream and type of event: whether one tells of what was sent.
PLANTED: dict[tuple[str, str], Callable[[Event], bool]] = {
    ("indexed", "detection"): near(freq_hz=(100e3, 2e3)),
    ("reloaded", "detection"): near(freq_hz=(100e3, 2e3)),
    ("bare", "detection"): near(samples=(900, 450)),
    ("drift", "detection"): near(freq_hz=(5500, 550), chirp_rate_hz_s=(DRIFT_HZ_S, 300)),
    ("dispersed", "detection"): near(dm=(DM, 3)),
    ("burst", "detection"): near(freq_hz=(20e3, 2e3), duration_s=(0.02, 0.005)),
    ("burst", "train"): near(period_s=(0.25, 0.005)),
    ("burst", "occupancy"): shows_beacon,
    ("radar", "detection"): near(azimuth_deg=(AZIMUTH_DEG, 2), velocity_m_s=(SPEED_M_S, 0.3)),
    ("radar", "object"): near(range_m=(8, 5), velocity_m_s=(SPEED_M_S, 0.3)),
}
