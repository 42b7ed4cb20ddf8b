"""The daemon's use of a GPU. Its memory is measured for the whole card, so run this alone."""

import ctypes
import os

import pytest
import zmq
from service import BASE, FRAME, Service, tones

RADAR = "detector = range-doppler\npulses = 32\npulse-period = 4ms\nslope = 1G\ncenter-freq = 1G\n"


@pytest.fixture(scope="module")
def gpu_used_mib():
    with Service(backend="cuda") as service:
        checked = service.run("--check")
    if checked.returncode != 0:
        assert os.environ.get("CHIRPD_REQUIRE_GPU") != "1", checked.stderr
        pytest.skip("needs a GPU")
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0

    def measure():
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        assert driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
        return (total.value - free.value) / 2**20

    return measure


def reloaded_streams(step):
    """Every detector changes its size, through cuFFT too, and a source comes and goes."""
    size = (1000, 1024, 4099, 16384)[step % 4]
    return (
        "format = cf32\nsample-rate = 1M\n"
        f"[stream.chirp]\nfft-size = {size}\nchirp-rates = -1M:1M:500k\n"
        f"[stream.pulse]\ndetector = pulse\nwaveform = lfm:500k:{size // 4}us\n"
        f"[stream.radar]\nlisten = ipc://{{folder}}/radar\n{RADAR}pulse-samples = {size // 8}\n"
        f"[stream.s{step % 2}]\nlisten = ipc://{{folder}}/s{step % 2}\nbuffer = 1MiB\n"
    )


def test_gpu_and_host_memory_are_flat_over_200_reloads(gpu_used_mib):
    with Service(reloaded_streams(0), "cuda") as service:
        senders, block = [service.start().sender(), service.sender("radar")], tones(1 << 16)
        gpu, host = [], []
        for step in range(1, 201):
            assert service.reload(reloaded_streams(step))["ok"]
            for send in senders:
                send(block)
            for stream in ("chirp", "pulse"):
                service.has_read(step << 16, stream)
            gpu.append(gpu_used_mib())
            host.append(service.resident_mib())
    print(f"MiB on the GPU: {gpu[::20]}, on the host: {host[::20]}")
    assert max(gpu[-20:]) - max(gpu[:20]) < 16
    assert max(host[-20:]) - max(host[:100]) < 32


def test_a_gpu_error_publishes_what_is_known_and_exits_with_1(gpu_used_mib):
    with Service(BASE + "journal = events.db", "cuda") as service:
        send = service.start(faults=True).sender()
        send(tones(64 * FRAME, [40 * FRAME]))
        service.until("detection")
        push = service.sockets[-1]
        with service.fault("gpu-trap"):
            while service.process.poll() is None:
                if push.poll(50, zmq.POLLOUT):
                    push.send(tones(8 * FRAME), zmq.DONTWAIT)
        assert service.process.returncode == 1
        assert "launch failure" in service.until("error")[-1]["message"]
        seen = service.seen
        service.kill()
        assert service.start().ask("events")["events"] == seen


def test_streams_say_which_gpu_they_are_on_and_a_missing_one_is_refused(gpu_used_mib):
    with Service(BASE + "[stream.a]\ndevice = 0\n[stream.b]\n[stream.c]", "cuda") as service:
        streams = service.start().ask("status")["streams"]
        assert streams["a"]["device"] == 0 and all(s["device"] >= 0 for s in streams.values())
        assert "device 255" in service.reload(BASE + "[stream.a]\ndevice = 255")["error"]
