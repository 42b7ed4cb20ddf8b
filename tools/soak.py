"""Runs a daemon while its senders and subscribers are killed at random, then checks its books.

Usage: python3 tools/soak.py [--minutes 20] [--seed 1] [--backend cpu] [--bin build/bin]
"""

import argparse
import json
import multiprocessing
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import zmq

RATE = 1_000_000
BLOCK = 20_000
SETTINGS = """
format = ci16
sample-rate = 1M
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
"""


def scene(seed: int) -> list[bytes]:
    """A second of noise with five bursts of a tone, in blocks."""
    x = np.random.default_rng(seed).normal(0, 300, 2 * RATE).view(complex)
    for start in range(50_000, RATE, 200_000):
        x[start : start + 900] += 600 * np.exp(2j * np.pi * 0.1 * np.arange(900))
    return [part.view(float).astype("<i2").tobytes() for part in np.split(x, RATE // BLOCK)]


def send(folder: str, name: str, began: float, seed: int) -> None:
    """In real time. The indexed sender counts its samples from the start of the soak."""
    socket = zmq.Context().socket(zmq.PUSH if name == "indexed" else zmq.PUB)
    (socket.connect if name == "indexed" else socket.bind)(f"ipc://{folder}/{name}")
    blocks = scene(seed)
    for index in range(int((time.time() - began) * RATE / BLOCK) + 1, sys.maxsize):
        time.sleep(max(began + index * BLOCK / RATE - time.time(), 0))
        header = [json.dumps({"sample": index * BLOCK}).encode()] if name == "indexed" else []
        socket.send_multipart([*header, blocks[index % len(blocks)]])


def listen(folder: str, name: str, began: float, seed: int) -> None:
    """Notes every event that it gets. One in four never reads."""
    socket = zmq.Context().socket(zmq.SUB)
    socket.subscribe(b"")
    socket.connect(f"ipc://{folder}/events")
    time.sleep(1e6 if seed % 4 == 0 else 0)
    with open(f"{folder}/{name}.heard", "ab", buffering=0) as heard:
        while True:
            topic, body = socket.recv_multipart()
            if not topic.startswith(b"health"):
                heard.write(b"\n" + body)


def ask(folder: str, command: str) -> Any:
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.rcvtimeo, socket.linger = 60_000, 0
        socket.connect(f"ipc://{folder}/control")
        socket.send_json({"command": command})
        reply: Any = socket.recv_json()
    if not reply["ok"]:
        raise RuntimeError(reply["error"])
    return reply


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / 2**20


def configure(folder: str, size: int) -> None:
    Path(folder, "soak.conf").write_text(SETTINGS.format(folder=folder, size=size))


def torment(folder: str, pid: int, seconds: float, rng: random.Random) -> list[float]:
    """Gives the daemon's memory at each kill after the first minute."""
    parts: dict[str, Callable[..., None]] = {
        "indexed": send,
        "bare": send,
        "a": listen,
        "b": listen,
    }
    spawner = multiprocessing.get_context("forkserver")
    spawner.set_forkserver_preload(["numpy", "zmq"])
    began, kills, memory = time.time(), 0, []

    def start(name: str) -> Any:
        arguments = (folder, name, began, rng.randrange(1 << 30))
        process = spawner.Process(target=parts[name], args=arguments, daemon=True)
        process.start()
        return process

    running = {name: start(name) for name in parts}
    while time.time() - began < seconds:
        time.sleep(rng.uniform(0.2, 4))
        if time.time() - began > 60:  # Here, since a reload holds two detectors for a moment.
            memory.append(resident_mib(pid))
        name = rng.choice(list(parts))
        running[name].kill()
        running[name].join()
        time.sleep(rng.choice([0, 0, 0.3, 1.5]))
        running[name], kills = start(name), kills + 1
        if kills % 5 == 0:
            configure(folder, 2048 if kills % 10 else 1024)
            ask(folder, "reload")
    for process in running.values():
        process.kill()
    print(f"{kills} kills and {kills // 5} reloads in {time.time() - began:.0f} s")
    return memory


def audit(name: str, counters: dict[str, int], events: list[Any]) -> dict[str, bool]:
    def of_type(kind: str) -> list[Any]:
        return [event for event in events if event["type"] == kind]

    def in_gaps(ours: bool) -> int:
        return sum(e["samples"] or 0 for e in of_type("gap") if (e["cause"] == "overload") == ours)

    received, missing = counters["samples_received"], counters["samples_missing"]
    dropped, found = counters["samples_dropped"], counters["detections"]
    snippets = counters["snippets_saved"] + counters["snippets_lost"]
    print(
        f"{name}: {received} samples received, {dropped} dropped, {missing} missing; {found} "
        f"detections, {len(of_type('gap'))} gaps, {len(of_type('stalled'))} stalls, "
        f"{counters['snippets_lost']} snippets lost"
    )
    read = counters["samples_processed"] + counters["samples_unsearched"]
    checks = {
        "received is processed, unsearched and dropped": received == read + dropped,
        "the end event gives what was received": events[-1].get("samples") == received,
        "gaps hold what was dropped and missed": (in_gaps(True), in_gaps(False))
        == (dropped, missing),
        "seq has no hole": [e["seq"] for e in events] == list(range(1, len(events) + 1)),
        "every detection is in the journal": len(of_type("detection")) >= found > 0,
        "every snippet is counted": 0.9 * found <= snippets <= found,
    }
    return {f"{name}: {claim}": holds for claim, holds in checks.items()}


def check_books(folder: str, streams: dict[str, Any], memory: list[float]) -> dict[str, bool]:
    rows = sqlite3.connect(f"{folder}/events.db").execute("SELECT json FROM events ORDER BY id")
    texts = [text for (text,) in rows]
    events = [json.loads(text) for text in texts]
    checks: dict[str, bool] = {}
    for name, counters in streams.items():
        checks |= audit(name, counters, [event for event in events if event["stream"] == name])
    heard = [line for path in Path(folder).glob("*.heard") for line in path.read_text().split("\n")]
    whole = {line for line in heard if line.endswith('Z"}')}  # A kill may cut one short.
    checks[f"all {len(whole)} events heard are in the journal"] = whole <= set(texts)
    if memory:
        first, last = memory[0], memory[-1]
        print(f"MiB: {first:.1f} after a minute, {max(memory):.1f} at most, {last:.1f} at the end")
        checks["memory stays within 5%"] = all(abs(mib / first - 1) <= 0.05 for mib in memory)
    return checks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="chirpd-soak-") as folder:
        configure(folder, 1024)
        flags = [
            f"--config={folder}/soak.conf",
            f"--backend={options.backend}",
            "--log-level=error",
        ]
        daemon = subprocess.Popen([options.bin / "chirpd", *flags])
        try:
            ask(folder, "status")
            memory = torment(folder, daemon.pid, 60 * options.minutes, random.Random(options.seed))
            streams = ask(folder, "status")["streams"]
            while any(stream["state"] != "stalled" for stream in streams.values()):
                time.sleep(1)
                streams = ask(folder, "status")["streams"]
        finally:
            daemon.terminate()
        checks = {"the daemon exits with 0": daemon.wait() == 0}
        checks |= check_books(folder, streams, memory)
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED':8}{claim}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
