"""Senders that come, go and mislead, and samples that cannot be searched."""

import subprocess

import numpy as np
import pytest
import zmq
from programs import BIN, PATIENCE
from service import BASE, FRAME, Service, eventually, of_type, tones

TUNED = BASE + "center-freq = 868M\n"
SIGNAL = tones(60 * FRAME, [45 * FRAME])


def centre(service):
    """That of the next detection."""
    event = service.until("detection")[-1]
    return round(event["freq_hz"] - event["offset_hz"])


def leave(service):
    """Closes the socket that was made last, and waits until its connection has gone."""
    socket = service.sockets.pop()
    with socket.get_monitor_socket(zmq.EVENT_MONITOR_STOPPED) as monitor:
        socket.close(linger=1000 * PATIENCE)
        assert monitor.poll(1000 * PATIENCE)


def feed(service, *flags, samples=SIGNAL, rate="1M"):
    (service.folder / "a.cf32").write_bytes(samples)
    command = [BIN / "chirpctl", "feed", service.folder / "a.cf32", "--fast", "--sample-rate", rate]
    return subprocess.run([*command, *flags], capture_output=True, text=True, timeout=PATIENCE)


def endpoints(service):
    return "--to", service.endpoint("in"), "--control", service.endpoint("control")


@pytest.mark.parametrize("end", [True, False])
def test_a_new_sender_starts_from_the_settings(end):
    with Service(TUNED).start() as service:
        visitor = service.sender()
        visitor(tones(FRAME), sample=0, format="ci16", sample_rate=250e3, center_freq=433e6, end=end)
        service.until("start")
        leave(service)
        service.connect(zmq.PUSH, "in").send(SIGNAL + tones(20 * FRAME))
        assert centre(service) == 868e6
        start = of_type(service.seen, "start")[-1]
        assert (start["format"], start["sample_rate"]) == ("cf32_le", 1e6)


def test_a_sender_keeps_its_header_over_a_new_connection_and_a_visitor():
    with Service(TUNED + "stall-timeout = 200ms\n").start() as service:
        service.sender()(SIGNAL, sample=0, center_freq=433e6)
        assert centre(service) == 433e6
        leave(service)
        again = service.sender()
        again(SIGNAL, sample=60 * FRAME)
        assert centre(service) == 433e6
        eventually(lambda: service.counters()["state"] == "stalled")
        service.sender()(SIGNAL, end=True)
        assert centre(service) == 868e6
        again(SIGNAL)
        assert centre(service) == 433e6


def test_a_reload_brings_the_settings_back_unless_the_header_is_repeated():
    with Service(TUNED).start() as service:
        send = service.sender()
        send(SIGNAL, center_freq=433e6, end=True)
        service.until("end")
        assert service.reload(TUNED)["ok"]
        send(SIGNAL, center_freq=433e6, end=True)
        assert of_type(service.until("end"), "start") == []
        assert service.reload(TUNED)["ok"]
        send(SIGNAL, end=True)
        assert centre(service) == 868e6


@pytest.mark.parametrize("detector", ["chirp", "pulse"])
@pytest.mark.parametrize("how", ["stalls", "leaves"])
def test_the_last_signal_is_published_when_its_sender(detector, how):
    search = BASE if detector == "chirp" else "format = cf32\nsample-rate = 1M\ndetector = pulse\n"
    timeout = "200ms" if how == "stalls" else "1h"
    with Service(f"{search}stall-timeout = {timeout}\n").start() as service:
        service.sender()(tones(100 * FRAME, [96 * FRAME]))
        if how == "leaves":
            service.until("start")
            leave(service)
        last = service.until("detection")[-1]
        assert last["final"] and abs(last["sample"] - 96 * FRAME) <= FRAME


def test_a_slow_senders_frames_are_completed_across_stalls():
    with Service(BASE + "stall-timeout = 50ms\n").start() as service:
        send = service.sender()
        send(tones(FRAME // 2))
        service.until("stalled")
        send(tones(FRAME // 2, seed=2), end=True)
        service.until("end")
        assert service.counters()["samples_processed"] == FRAME


def test_a_header_that_multiplies_the_bank_is_refused_and_feed_says_so():
    with Service("format = cf32\nsample-rate = 1M\nchirp-rates = -3M:3M\n").start() as service:
        done = feed(service, *endpoints(service), rate="12k")
        assert done.returncode == 1 and "sample-rate" in done.stderr and "12000" in done.stderr
        assert service.resident_mib() < 500
        assert feed(service, *endpoints(service)).returncode == 0
        service.until("end"), service.until("end")
        assert service.stop() == 0
        service.until("end")


def test_feed_fails_only_if_its_own_messages_are_rejected():
    with Service(BASE + "stall-timeout = 1h\n").start() as service:
        send = service.sender()
        send(SIGNAL)
        service.until("start")
        done = feed(service, *endpoints(service))
        assert done.returncode == 1 and "another sender" in done.stderr
        # From the daemon's own file, it asks without being told to.
        own = service.folder / "own.conf"
        own.write_text("listen = {1}\ncontrol = {3}\n".format(*endpoints(service)))
        assert feed(service, "--config", own).returncode == 1
        assert "not known" in feed(service, "--to", service.endpoint("in")).stderr
        send(end=True)
        service.until("end")
        done = feed(service, *endpoints(service))
        assert done.returncode == 0 and "warning" not in done.stderr


@pytest.mark.parametrize(
    "fault, counter, words",
    [
        ("rejected", "messages_rejected", "rejected"),
        ("hopping", "samples_unsearched", "than"),
        ("constant", "samples_unsearched", "constant"),
    ],
)
def test_samples_that_are_not_searched_show_everywhere(fault, counter, words):
    with Service().start(http=True) as service:
        send = service.sender()
        for k in range(40):
            if fault == "rejected":
                send(SIGNAL, format="cf33")
            elif fault == "hopping":
                send(tones(FRAME - 1), center_freq=1e6 * k, end=k == 39)
            else:
                send(np.full(4096, 1 + 2j, np.complex64))
        count = {"rejected": 40, "hopping": 40 * (FRAME - 1), "constant": 40 * 4096}[fault]
        eventually(lambda: service.counters()[counter] == count)
        status, text = service.get("/healthz")
        assert status == 503 and words in text
        assert service.counters()["samples_processed"] == 0
        assert f'chirpd_{counter}_total{{stream="main"}} {count}' in service.get("/metrics")[1]
        eventually(lambda: words in service.log())
        send(tones(5000 * FRAME), center_freq=0)
        eventually(lambda: service.get("/healthz")[0] == 200)


def test_a_radars_samples_are_each_counted_once():
    radar = "detector = range-doppler\npulses = 16\npulse-samples = 64\npulse-period = 100us\n"
    rng, frame, sample = np.random.default_rng(1), 1024, 0
    radar += "slope = 1e12\ncenter-freq = 77G\nformat = cf32\nsample-rate = 1M\n"
    with Service(radar).start() as service:
        send = service.sender()
        for _ in range(200):
            count, sample = int(rng.integers(1, 4 * frame)), sample + int(rng.random() < 0.2) * 77
            data = bytes(8 * count) if rng.random() < 0.2 else tones(count)
            send(data, sample=sample, frame_start=bool(rng.random() < 0.2))
            sample += count
        send(end=True)
        service.until("end")
        counters = service.counters()
    parts = [counters[f"samples_{kind}"] for kind in ("processed", "unsearched", "dropped")]
    assert sum(parts) == counters["samples_received"] and min(parts) > 0
    assert parts[0] % frame == parts[1] % frame == 0


def test_suppressed_detections_are_counted_and_logged():
    with Service(BASE + "max-events = 2/s\n").start() as service:
        service.sender()(tones(600 * FRAME, range(100 * FRAME, 500 * FRAME, 40 * FRAME)), end=True)
        service.until("end")
        counters = service.counters()
        assert (counters["detections"], counters["detections_suppressed"]) == (2, 8)
        eventually(lambda: "8 detections" in service.log())


@pytest.mark.parametrize("radar", [False, True])
@pytest.mark.parametrize(
    "fault, words",
    [(None, ""), ("clipped", "clipping"), ("signed", "ci8"), ("blank", "constant"), ("real", "I and Q")],
)
def test_scan_names_what_is_wrong_with_the_samples(tmp_path, radar, fault, words):
    values = np.random.default_rng(1).normal(0, 200 if fault == "clipped" else 8, 1 << 17)
    if fault == "real":
        values[1::2] = values[::2]
    values = np.round(values * (fault != "blank")).clip(-128, 127) + 128 * (fault != "signed")
    values.astype(int).astype("u1").tofile(tmp_path / "a.cu8")
    command = [BIN / "chirpctl", "scan", tmp_path / "a.cu8", "--sample-rate=1M", "--backend=cpu"]
    if radar:
        command += "--detector=range-doppler --pulses=32 --pulse-samples=64 --slope=1e12".split()
        command += ["--pulse-period=100us", "--center-freq=77G"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    warnings = [line for line in said.splitlines() if "warning" in line]
    assert len(warnings) == bool(fault) and words in "".join(warnings)


def test_libzmq_gathers_a_whole_message_whatever_its_limits(tmp_path):
    """Why max-message cannot bound the memory that a message of many frames takes."""
    with zmq.Context() as context, context.socket(zmq.PULL) as pull, context.socket(zmq.PUSH) as push:
        pull.maxmsgsize, pull.rcvhwm, pull.rcvtimeo = 1 << 20, 1, 1000 * PATIENCE
        pull.bind(f"ipc://{tmp_path}/in")
        push.connect(f"ipc://{tmp_path}/in")
        push.send_multipart([bytes(1 << 20)] * 64)
        pull.recv()
        # With the first frame, all the others are here already.
        assert sum(len(pull.recv(zmq.DONTWAIT)) for _ in range(63)) == 63 << 20


def test_a_message_of_many_frames_is_rejected_and_its_memory_comes_back():
    with Service().start() as service:
        before = service.resident_mib()
        service.connect(zmq.PUSH, "in").send_multipart([bytes(16 << 20)] * 12)
        eventually(lambda: service.counters()["messages_rejected"] == 1)
        eventually(lambda: service.resident_mib() < before + 40)
