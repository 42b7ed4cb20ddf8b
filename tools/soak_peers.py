"""The soak test's senders and subscribers. Each runs in a process of its own."""

import itertools
import json
import math
import random
import socket
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

import zmq
from soak_streams import SOURCES, Source

MISHAPS = 3 * ["loss"] + 8 * ["repeat", "swap"] + ["outage"]


def in_real_time(source: Source, began: float, seed: int) -> Iterator[tuple[int, bytes]]:
    """Numbers the messages from 0 at `began`, and gives those that are still to come."""
    messages = source.messages(seed)
    period_s = source.seconds / len(messages)
    for index in itertools.count(max(int((time.monotonic() - began) / period_s) + 1, 0)):
        if index % source.bunch == 0:
            time.sleep(max(began + index * period_s - time.monotonic(), 0))
        yield index, messages[index % len(messages)]


def send(folder: str, name: str, began: float, seed: int) -> None:
    source = SOURCES[name]
    pushes = source.link == "push"
    link = zmq.Context().socket(zmq.PUSH if pushes else zmq.PUB)
    (link.connect if pushes else link.bind)(f"ipc://{folder}/{name}")
    for index, message in in_real_time(source, began, seed):
        header = json.dumps({"sample": index * source.message_samples}).encode()
        link.send_multipart([header, message] if pushes else [message])


@dataclass
class Mishaps:
    """What a UDP sender has done to its packets, which it numbers from 0."""

    packets: int = 0
    lost: set[int] = field(default_factory=set)
    repeated: int = 0


def packet_of(source: Source, index: int, message: bytes) -> bytes:
    if source.link == "dca1000":
        return struct.pack("<IQ", index + 1, index * len(message))[:10] + message
    return struct.pack("<Q", index + 1) + message


def send_packets(name: str, port: int, seed: int, owner: Connection) -> None:
    """About once a second it loses, repeats or swaps packets, or loses those of up to 2 s.

    After a word from `owner` it ends on a whole bunch, and answers with its Mishaps."""
    source, rng, mishaps = SOURCES[name], random.Random(seed), Mishaps()
    link = socket.socket(type=socket.SOCK_DGRAM)
    per_s = round(len(source.messages(seed)) / source.seconds)
    silent_until, last, held = 0, math.inf, list[bytes]()
    for index, message in in_real_time(source, time.monotonic() + 1, seed):
        if last == math.inf and index % source.bunch == 0 and index > silent_until and owner.poll():
            last = index + 2 * source.bunch - 1
        # The first packets tell the framing, and only a later one can show a loss.
        spared = index <= max(per_s, silent_until) or last < math.inf or held
        mishap = rng.choice(MISHAPS) if not spared and rng.random() < 1 / per_s else ""
        if mishap in ("loss", "outage"):
            silent_until = index + rng.randint(1, 3 if mishap == "loss" else 2 * per_s)
        packet = packet_of(source, index, message)
        if index < silent_until:
            mishaps.lost.add(index)
        elif mishap == "swap":
            held = [packet]
        else:
            mishaps.repeated += mishap == "repeat"
            for each in [packet] * (2 if mishap == "repeat" else 1) + held:
                link.sendto(each, ("127.0.0.1", port))
            held = []
        if index == last:
            mishaps.packets = index + 1
            return owner.send(mishaps)


def listen(folder: str, name: str, began: float, seed: int) -> None:
    """Notes every event that it gets. One in four never reads."""
    link = zmq.Context().socket(zmq.SUB)
    link.subscribe(b"")
    link.connect(f"ipc://{folder}/events")
    time.sleep(1e6 if seed % 4 == 0 else 0)
    with open(f"{folder}/{name}.heard", "ab", buffering=0) as heard:
        while True:
            topic, body = link.recv_multipart()
            if not topic.startswith(b"health"):
                heard.write(b"\n" + body)
