"""Reloads: what changes, what is kept, and what never notices."""

import signal
import socket

import numpy as np
import pytest
from service import BASE, FRAME, Service, eventually, free_port, of_type, tones
from signals import noise

N = 64 * FRAME
TONE = tones(N, [40 * FRAME])


def story(service, stream):
    """With its numbers checked."""
    events = [e for e in service.seen if e["stream"] == stream]
    assert [e["seq"] for e in events] == list(range(1, len(events) + 1))
    return [
        f"{e['cause']} at {e['sample']}" if e["type"] in ("start", "gap") else e["type"]
        for e in events
    ]


def test_streams_are_added_removed_and_changed_and_the_untouched_one_never_notices():
    with Service(BASE + "[stream.same]\n[stream.old]\n[stream.other]\n") as service:
        send = service.start().sender()
        # The reload comes in the middle of the second tone, and of a sample.
        data = tones(3 * N, [40 * FRAME, N - 2 * FRAME, 2 * N])
        send(data[: 8 * N + 3], sample=0, time="2026-01-01T00:00:00Z")
        for stream in ("same", "old", "other"):
            service.has_read(N, stream)
        reply = service.reload(BASE + "[stream.same]\n[stream.other]\nfft-size = 512\n[stream.new]")
        assert reply == {"ok": True, "added": ["new"], "removed": ["old"], "changed": ["other"]}
        send(data[8 * N + 3 :], end=True)
        service.until_ends("same", "other", "new")

        found = ["detection"]
        assert story(service, "same") == ["first at 0", *found * 3, "end"]
        assert story(service, "old") == ["first at 0", *found * 2, "end"]
        assert story(service, "other") == [
            "first at 0",
            *found * 2,
            f"settings at {N}",
            *found * 2,
            "end",
        ]
        assert story(service, "new") == [f"first at {N}", *found * 2, "end"]
        assert [e["track"] for e in of_type(service.seen, "detection", "other")] == [1, 2, 3, 4]
        assert of_type(service.seen, "start", "new")[0]["time"] == "2026-01-01T00:00:00.016384000Z"
        streams = service.ask("status")["streams"]
        assert {name: s["samples_processed"] / N for name, s in streams.items()} == {
            "same": 3,
            "other": 3,
            "new": 2,
        }
        assert all(s["samples_received"] == s["samples_processed"] for s in streams.values())


@pytest.mark.parametrize(
    "wrong, words",
    [
        ("[stream.main]\nfft-size = many", "fft-size"),
        ("[stream.main]\nfft-size = 512\n[stream.b]\nlisten = ipc://{folder}/log", "no socket"),
        ("[stream.b]\nfft-size = 256Mi\nchirp-rates = 1:100000:1\nchannels = 1024", "stream b"),
        ("journal = events.db", "only a restart"),
    ],
)
def test_a_bad_file_changes_nothing(wrong, words):
    with Service() as service:
        send = service.start().sender()
        send(TONE[: 8 * 42 * FRAME])
        reply = service.reload(BASE + wrong)
        assert reply["ok"] is False and words in reply["error"]
        assert service.ask("status")["reload_error"] == reply["error"]
        send(TONE[8 * 42 * FRAME :], end=True)
        service.until("end")
        assert story(service, "main") == ["first at 0", "detection", "end"]


def test_a_source_takes_new_settings_on_sighup_and_keeps_its_sender_and_unread_samples():
    slow = "chirp-rates = 1:400:1\n"
    with Service(BASE + slow + "buffer = 1MiB") as service:
        send = service.start().sender()
        send(tones(7 * N))
        eventually(lambda: service.counters()["samples_received"] == 7 * N)
        service.configure(BASE.replace("1M", "2M") + "center-freq = 100M\nbuffer = 2MiB\n")
        service.process.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded: changed main" in service.log())
        send(TONE, end=True)
        (found,) = of_type(service.until("end"), "detection")
        assert found["freq_hz"] == pytest.approx(100.4e6, abs=4e3)
        assert found["sample"] == pytest.approx(7 * N + 40 * FRAME, abs=FRAME)
        assert service.counters()["samples_processed"] == 8 * N
        assert story(service, "main")[-3:] == [f"settings at {7 * N}", "detection", "end"]


def test_a_reloads_settings_beat_an_earlier_header():
    with Service() as service:
        send = service.start().sender()
        send(tones(N), sample_rate=3e6)
        service.has_read(N)
        assert service.reload(BASE.replace("1M", "2M"))["ok"]
        send(TONE, end=True)
        assert [e["sample_rate"] for e in of_type(service.until("end"), "start")] == [3e6, 2e6]


def test_a_stream_that_moves_or_comes_back_goes_on_counting():
    with Service(BASE + "[stream.a]") as service:
        service.start()
        steps = [
            ("[stream.a]\nlisten = ipc://{folder}/moved", "moved", 1),
            ("[stream.a]\nlisten = ipc://{folder}/moved\nmax-message = 1GiB", "moved", 2),
            ("[stream.b]", None, 0),
            ("[stream.a]", "in", 1),
        ]
        for settings, endpoint, blocks in steps:
            assert service.reload(BASE + settings)["ok"]
            if endpoint:
                service.sender(endpoint)(TONE, end=True)
                service.until("detection", "a")
                service.until("end", "a")
                assert service.counters("a")["samples_processed"] == blocks * N
                service.sockets.pop().close()
        assert story(service, "a").count("detection") == 3
        assert [e["track"] for e in of_type(service.seen, "detection")] == [1, 2, 3]
        assert not (service.folder / "moved").exists()


def test_a_radar_keeps_its_frames_across_a_reload_in_the_middle_of_one():
    radar = (
        "format = cf32\nsample-rate = 1M\ncenter-freq = 1G\ndetector = range-doppler\npulses = 16\n"
        "pulse-samples = 64\npulse-period = 1ms\nslope = 1G\n"
    )
    frame = 16 * 64
    x = noise(4 * frame) + np.tile(np.exp(2j * np.pi * 0.25 * np.arange(64)), 4 * 16)
    data = x.astype(np.complex64).tobytes()
    with Service(radar + "[stream.a]") as service:
        send = service.start().sender()
        send(data[: 8 * (frame + 100)])
        service.until("detection")
        assert service.counters("a")["samples_processed"] == frame, "a counter must never fall"
        assert service.reload(radar + "[stream.a]\ncfar = os\n[stream.b]")["ok"]
        send(data[8 * (frame + 100) :], end=True)
        service.until_ends("a", "b")
        for stream, frames in (("a", [0, 2, 3]), ("b", [2, 3])):
            assert [
                e["sample"] / frame for e in of_type(service.seen, "detection", stream)
            ] == frames
            counters = service.counters(stream)
            assert counters["samples_processed"] == len(frames) * frame
            assert counters["samples_received"] == len(frames) * frame + counters["samples_dropped"]


def test_a_stall_outlasts_a_reload_and_a_shorter_timeout_needs_no_message():
    with Service(BASE + "stall-timeout = 1h\n[stream.a]") as service:
        send = service.start().sender()
        send(format="none")
        send(tones(N))
        service.has_read(N, "a")
        assert service.reload(BASE + "stall-timeout = 10ms\n[stream.a]")["ok"]
        service.until("stalled")
        assert service.reload(BASE + "stall-timeout = 10ms\n[stream.a]\noverlap = 0\n[stream.b]")[
            "ok"
        ]
        service.until("stalled", "b")
        streams = service.ask("status")["streams"].values()
        assert [(s["state"], s["messages_rejected"]) for s in streams] == [
            ("stalled", 1),
            ("stalled", 0),
        ]


def test_a_socket_that_is_opened_again_remembers_its_senders_format_and_index():
    with Service("") as service:
        service.start().sender()(tones(N), format="cf32", sample_rate=1e6, sample=0)
        service.has_read(N)
        service.sockets.pop().close()
        assert service.reload("max-message = 1GiB")["ok"]
        service.until("end")
        service.sender()(tones(N), sample=N + 500, end=True)
        (gap,) = of_type(service.until("end"), "gap")
        assert (gap["cause"], gap["sample"], gap["samples"]) == ("reconnect", N, 500)
        counters = service.counters()
        assert (counters["samples_processed"], counters["samples_missing"]) == (2 * N, 500)


def test_a_stream_that_is_left_out_makes_the_daemon_unhealthy():
    port = free_port()
    with Service(BASE + f"[stream.a]\nlisten = tcp://127.0.0.1:{port}") as service:
        service.start(http=True)
        with socket.create_server(("127.0.0.2", port)):
            reply = service.reload(BASE + f"[stream.a]\nlisten = tcp://127.0.0.2:{port}")
            assert "Its streams have ended" in reply["error"] and service.get("/healthz")[0] == 503
        assert service.ask("reload")["added"] == ["a"] and service.get("/healthz")[0] == 200
