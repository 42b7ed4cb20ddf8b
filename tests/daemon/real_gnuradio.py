"""Runs chirpd between GNU Radio's own ZeroMQ and UDP blocks. Usage: real_gnuradio.py CHIRPD

Exits with 77, which CTest shows as skipped, where GNU Radio is not installed.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from typing import Any

try:
    import numpy as np
    import pmt
    import zmq
    from gnuradio import blocks, gr, network, zeromq
except ImportError as missing:
    print(f"skipped: {missing}")
    sys.exit(77)

Event = dict[str, Any]

PATIENCE_S = 60
EPOCH_S = 1_800_000_000  # 2027-01-15T08:00:00Z
SAMPLES = 80_000
TONE_AT = 60_000
TONE_HZ = 125_000


def scene() -> Any:
    x = np.random.default_rng(1).normal(0, 0.05, 2 * SAMPLES).astype("f4").view("c8")
    x[TONE_AT : TONE_AT + 4096] += 0.1 * np.exp(2j * np.pi * TONE_HZ / 1e6 * np.arange(4096))
    return x


def tag(offset: int, key: str, value: Any) -> Any:
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), value, pmt.PMT_F))


def rx_time(offset: int, fraction_s: float) -> Any:
    value = pmt.make_tuple(pmt.from_uint64(EPOCH_S), pmt.from_double(fraction_s))
    return tag(offset, "rx_time", value)


class RealGnuRadio(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name
        self.context = zmq.Context()
        self.addCleanup(self.context.destroy, linger=0)
        self.events: list[Event] = []

    def endpoint(self, name: str) -> str:
        return f"ipc://{self.folder}/{name}"

    def start(self, *flags: str) -> None:
        names = ["publish", "control", "publish-pmt"]
        self.daemon = subprocess.Popen(
            [sys.argv[1], "--backend=cpu", "--threads=1", "--format=cf32", "--sample-rate=1M"]
            + ["--fft-size=512", *flags]
            + [f"--{name}={self.endpoint(name)}" for name in names]
        )
        self.addCleanup(self.daemon.wait)
        self.addCleanup(self.daemon.kill)
        self.subscriber = self.context.socket(zmq.SUB)
        self.subscriber.subscribe(b"")
        self.subscriber.connect(self.endpoint("publish"))

    def until(self, holds: Callable[[], Any]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not holds():
            self.assertLess(time.monotonic(), deadline, self.events)
            if self.subscriber.poll(20):
                self.events.append(json.loads(self.subscriber.recv_multipart()[1]))

    def of_type(self, kind: str) -> list[Event]:
        return [event for event in self.events if event["type"] == kind]

    def run_graph(self, *chains: tuple[Any, ...]) -> None:
        graph = gr.top_block()
        graph.chains = chains  # A sink that is collected closes its socket.
        for chain in chains:
            graph.connect(*chain)
        self.run_until_cleanup(graph)

    def run_until_cleanup(self, graph: Any) -> None:
        graph.start()
        self.addCleanup(graph.wait)
        self.addCleanup(graph.stop)

    def test_tags_hold_from_their_sample_and_events_come_back_as_pmts(self) -> None:
        listener, store = gr.top_block(), blocks.message_debug()
        messages = zeromq.sub_msg_source(self.endpoint("publish-pmt"), 20)
        listener.msg_connect(messages, "out", store, "store")
        self.run_until_cleanup(listener)
        self.start(f"--input={self.endpoint('input')}")
        self.until(lambda: self.of_type("health") and store.num_messages())

        others = [None, True, 1 << 40, 1j, "text", (1, 2.5), {"a": [1, "b"]}, np.ones(3, "c8")]
        tags = [tag(7, "other", pmt.to_pmt(value)) for value in others] + [
            rx_time(0, 0.25),
            tag(0, "rx_rate", pmt.from_double(1e6)),
            tag(10_001, "rx_freq", pmt.from_double(915e6)),
            tag(10_002, "rx_rate", pmt.from_double(2e6)),
            rx_time(50_002, 0.25 + 0.010_002 + 0.02 + 0.001),
        ]
        sink = zeromq.push_sink(gr.sizeof_gr_complex, 1, self.endpoint("input"), 20, True)
        self.run_graph((blocks.vector_source_c(scene(), False, 1, tags), sink))
        self.until(lambda: self.of_type("detection"))

        self.assertEqual(
            [(e["cause"], e["sample"], e["time"]) for e in self.of_type("start")],
            [
                ("first", 0, "2027-01-15T08:00:00.250000000Z"),
                ("retune", 10_001, "2027-01-15T08:00:00.260001000Z"),
                ("rate", 10_002, "2027-01-15T08:00:00.260002000Z"),
            ],
        )
        gaps = [(e["cause"], e["sample"], e["samples"]) for e in self.of_type("gap")]
        self.assertEqual(gaps, [("radio", 50_002, 2000)])
        found = self.of_type("detection")[0]
        self.assertAlmostEqual(found["sample"], TONE_AT + 2000, delta=512)
        self.assertAlmostEqual(found["freq_hz"], 915e6 + 2 * TONE_HZ, delta=2e6 / 512)

        def as_pmt() -> list[Event]:
            got = [pmt.to_python(store.get_message(i)) for i in range(store.num_messages())]
            return [event for event in got if event["type"] == "detection"]

        self.until(as_pmt)
        copy = as_pmt()[0]
        seconds, fraction_s = copy["time"]
        self.assertEqual(seconds, EPOCH_S)
        self.assertAlmostEqual(fraction_s, 0.260_002 + (found["sample"] - 10_002) / 2e6, places=9)
        self.assertEqual({**copy, "time": found["time"], "wall_time": found["wall_time"]}, found)

    def test_each_kind_of_sink_is_read(self) -> None:
        kinds = [("pull", False, ""), ("sub", False, ""), ("sub", False, "iq")]
        kinds += [("sub", True, ""), ("sub", True, "iq")]
        chains, sections = [], ""
        for i, (kind, tags, key) in enumerate(kinds):
            address = self.endpoint(f"sink{i}")
            sections += f"[stream.s{i}]\ninput = {address}\nsocket = {kind}\nkey = '{key}'\n"
            shape = gr.sizeof_gr_complex, 1, address, 20, tags, -1
            sink = zeromq.pub_sink(*shape, key) if kind == "sub" else zeromq.push_sink(*shape)
            pace = blocks.throttle(gr.sizeof_gr_complex, 2e5)
            chains.append((blocks.vector_source_c(scene(), True), pace, sink))
        with open(f"{self.folder}/sinks.conf", "w") as file:
            file.write(sections)
        self.start(f"--config={self.folder}/sinks.conf")
        self.run_graph(*chains)

        def streams_with_the_tone() -> set[str]:
            found = self.of_type("detection")
            return {e["stream"] for e in found if abs(e["offset_hz"] - TONE_HZ) < 1e6 / 512}

        self.until(lambda: len(streams_with_the_tone()) == len(kinds))
        self.events.clear()
        self.until(lambda: len(self.of_type("health")) >= len(kinds))
        self.assertEqual({e["messages_rejected"] for e in self.of_type("health")}, {0})

    def test_the_udp_sink_is_read_with_and_without_sequence_numbers(self) -> None:
        """Its third header, with the size too, crashes GNU Radio 3.10.5 itself."""
        ports = []
        for _ in range(2):
            probe = socket.socket(type=socket.SOCK_DGRAM)
            self.addCleanup(probe.close)
            probe.bind(("127.0.0.1", 0))
            ports.append((probe, probe.getsockname()[1]))
        with open(f"{self.folder}/udp.conf", "w") as file:
            for header, (probe, port) in enumerate(ports):
                file.write(f"[stream.h{header}]\ninput = udp://127.0.0.1:{port}\n")
                probe.close()
        self.start(f"--config={self.folder}/udp.conf", "--framing=bare")
        self.until(lambda: self.of_type("health"))
        for header, (_, port) in enumerate(ports):
            # 100 packets, which fit any kernel's buffer.
            samples = scene()[TONE_AT - 9000 :][: 100 * 160]
            size = 160 * gr.sizeof_gr_complex + 8 * header
            graph = gr.top_block()
            source = blocks.vector_source_c(samples)
            sink = network.udp_sink(gr.sizeof_gr_complex, 1, "127.0.0.1", port, header, size, True)
            graph.connect(source, sink)
            graph.run()
        self.until(lambda: len(self.of_type("end")) == len(ports))

        self.assertEqual([e["samples"] for e in self.of_type("end")], [16_000] * 2)
        self.assertEqual(self.of_type("gap"), [])
        for header in range(2):
            found = [e for e in self.of_type("detection") if e["stream"] == f"h{header}"]
            best = max(found, key=lambda e: e["snr_db"])
            self.assertAlmostEqual(best["sample"], 9000, delta=1024)
            self.assertAlmostEqual(best["offset_hz"], TONE_HZ, delta=1e6 / 512)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
