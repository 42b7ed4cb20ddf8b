"""UDP input through the real programs, and a stand-in for TI's capture card. All on loopback."""

import json
import socket
import struct
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from programs import BIN, PATIENCE
from service import Service, eventually, of_type
from signals import add_sweep, noise

SENSOR = Path(__file__).parents[2] / "config/examples/ti-capture.cfg"
RADAR = [f"--radar-config={SENSOR}", "--pulses=8", "--backend=cpu"]
RECORDER = '{"DCA1000Config": {"lvdsMode": 2, "dataFormatConfig": {"reorderEnable": 1}}}'


def chirpctl(*words):
    command = [BIN / "chirpctl", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def udp_socket(host="127.0.0.1", port=0):
    made = socket.socket(type=socket.SOCK_DGRAM)
    made.bind((host, port))
    made.settimeout(PATIENCE)
    return made


def free_udp_port():
    with udp_socket() as probe:
        return probe.getsockname()[1]


def capture(folder):
    """Four frames in the card's lanes, with a target at 2 m."""
    path = folder / "capture.bin"
    done = chirpctl("synth", path, *RADAR[:2], "--targets=2:2.5:0dB", "--frames=4")
    assert done.returncode == 0, done.stderr
    return path.read_bytes()


def card_packets(data):
    starts = range(0, len(data), 1456)
    return [struct.pack("<IQ", k + 1, n)[:10] + data[n : n + 1456] for k, n in enumerate(starts)]


class Card:
    """Answers as a DCA1000 does: from another port, to the host's port of its own number."""

    def __init__(self, count, statuses=None, on_start=None):
        self.commands = udp_socket("127.0.0.2")
        self.port = self.commands.getsockname()[1]
        self.flags = [f"--card=127.0.0.2:{self.port}", f"--local=127.0.0.1:{self.port}"]
        self.flags.append(f"--timeout={PATIENCE}")
        self.heard = []
        self.thread = threading.Thread(target=self.serve, args=(count, statuses or {}, on_start))
        self.thread.start()

    def serve(self, count, statuses, on_start):
        with self.commands, udp_socket("127.0.0.2") as out:
            for _ in range(count):
                request = self.commands.recv(99)
                self.heard.append(request.hex())
                for code, status in (0x0A, 0x100), (request[2], statuses.get(request[2], 0)):
                    reply = struct.pack("<4H", 0xA55A, code, status, 0xEEAA)
                    out.sendto(reply, ("127.0.0.1", self.port))
                if request[2] == 5 and on_start:
                    on_start(out)

    def run(self, *words):
        done = chirpctl("dca1000", *words, *self.flags)
        self.thread.join()
        return done


def test_the_card_is_started_and_its_frames_stay_aligned_after_a_loss(tmp_path):
    port, packets = free_udp_port(), card_packets(capture(tmp_path))
    del packets[30]
    packets[50:52] = packets[51], packets[50], packets[50]
    settings = f"[stream.main]\ninput = udp://127.0.0.1:{port}\nframing = dca1000\n"
    with Service(settings + f"radar-config = {SENSOR}\npulses = 8\n") as service:
        service.start(http=True)

        def stream(out):
            for packet in packets:
                out.sendto(packet, ("127.0.0.1", port))

        card = Card(5, on_start=stream)
        done = card.run("start", "--config", service.folder / "chirpd.conf")
        assert done.returncode == 0, done.stderr
        assert card.heard == [
            "5aa509000000aaee",
            "5aa501000000aaee",
            "5aa50300060001020102031eaaee",
            "5aa50b000600be05350c0000aaee",
            "5aa505000000aaee",
        ]
        while service.until("detection")[-1]["frame"] < 3:
            pass
        found = [e for e in of_type(service.seen, "detection") if e["snr_db"] > 15]
        assert [e["frame"] for e in found] == [0, 2, 3]
        assert [e["range_m"] for e in found] == pytest.approx([2, 2.5, 2.75], abs=0.1)
        gaps = [(e["sample"], e["samples"]) for e in of_type(service.seen, "gap")]
        assert gaps == [(30 * 1456 // 32, 46)]
        eventually(lambda: service.counters()["packets_repeated"] == 1)
        metrics = 'chirpd_packets_repeated_total{stream="main"} 1'
        eventually(lambda: metrics in service.get("/metrics")[1])


def test_the_card_is_stopped_and_its_refusal_or_silence_is_named():
    card = Card(1)
    assert card.run("stop").returncode == 0 and card.heard == ["5aa506000000aaee"]

    card = Card(3, {3: 1})
    done = card.run("start", "--lanes=4")
    assert done.returncode == 1 and "refused to set its FPGA up" in done.stderr
    assert card.heard[2] == "5aa50300060001010102031eaaee"

    with udp_socket("127.0.0.2") as deaf:
        port = deaf.getsockname()[1]
        flags = [f"--card=127.0.0.2:{port}", f"--local=127.0.0.1:{port}", "--timeout=10ms"]
        done = chirpctl("dca1000", "stop", *flags)
        assert done.returncode == 1 and "has not answered" in done.stderr
        done = chirpctl("dca1000", "start", *flags)
        assert done.returncode == 2 and "--lanes" in done.stderr


def test_a_difi_stream_needs_no_settings_of_its_samples():
    def difi(kind, k, body):
        head = kind << 28 | 0x08600000 | k % 16 << 16 | 7 + len(body) // 4
        return struct.pack(">5IQ", head, 0, 0x6A621E, 0, 1_800_000_000, k * 128 * 10**6) + body

    x = noise(100 * 256)
    add_sweep(x, 16_384, 1024, 0.2, amplitude=2)
    data = (500 * x.view(float)).astype(">i2").tobytes()
    fields = [0xFBB98000, 100, 0, 0, 915_000_000 << 20, 0, 0, 2_000_000 << 20, 0, 0, 0xA00003CF, 0]
    port = free_udp_port()
    settings = f"[stream.main]\ninput = udp://127.0.0.1:{port}\nfft-size = 256\nthreshold-db = 16\n"
    with Service(settings) as service, udp_socket() as out:
        service.start()
        out.sendto(difi(4, 0, struct.pack(">2I8q2I", *fields)), ("127.0.0.1", port))
        for k in range(100):
            out.sendto(difi(1, k, data[1024 * k :][:1024]), ("127.0.0.1", port))
        found = service.until("detection")[-1]
        assert of_type(service.seen, "start")[0]["time"] == "2027-01-15T08:00:00.000000000Z"
        assert found["sample"] == pytest.approx(16_384, abs=256)
        assert found["freq_hz"] == pytest.approx(915.4e6, abs=2e6 / 256)


def test_a_capture_is_searched_only_in_the_order_that_it_has(tmp_path):
    data = capture(tmp_path)
    lanes, pairs, packets, recorder = (tmp_path / name for name in ("capture.bin", "a", "b", "c"))
    pairs.write_bytes(np.frombuffer(data, "<i2").reshape(-1, 2, 2).transpose(0, 2, 1).tobytes())
    stored = [p[:4] + struct.pack("<I", len(p) - 10) + p[4:] for p in card_packets(data)]
    packets.write_bytes(b"".join(stored))
    recorder.write_text(RECORDER)
    reordered = f"--recorder-config={recorder}"

    def targets(*words):
        done = chirpctl("scan", *words, *RADAR)
        events = of_type(map(json.loads, done.stdout.splitlines()), "detection")
        return done.returncode, [e["range_m"] for e in events], done.stderr

    assert targets(lanes)[:2] == targets(pairs, reordered)[:2] == targets(packets)[:2]
    assert targets(lanes)[1][0] == pytest.approx(2, abs=0.1)
    for words, advice in [
        ([pairs], "Set recorder-config"),
        ([lanes, reordered], "Leave any recorder-config out"),
        ([packets, reordered], "Leave recorder-config out"),
    ]:
        status, ranges, said = targets(*words)
        assert (status, ranges) == (2, []) and advice in said
    done = chirpctl("plot", pairs, *RADAR, "--no-search", "-o", tmp_path / "map.png")
    assert done.returncode == 2 and "reorderEnable" in done.stderr

    with Service(f"radar-config = {SENSOR}\npulses = 8\n") as service:
        done = service.run(f"--input=udp://127.0.0.1:{free_udp_port()}", reordered)
        assert done.returncode == 2 and "Leave recorder-config out" in done.stderr
        service.start().sender()(pairs.read_bytes(), end=True)
        events = service.until("end")
        assert "reorderEnable" in of_type(events, "error")[0]["message"]
        assert not of_type(events, "detection")
        assert [e["samples"] for e in of_type(events, "gap")] == [len(data) // 32]
