"""Runs a daemon while its senders, subscribers and brokers are killed, then checks its books."""

import argparse
import contextlib
import multiprocessing
import os
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import soak_books as books
import zmq
from soak_brokers import PROGRAMS, Broker, Mqtt, Nats, eventually, free_port
from soak_peers import Mishaps, listen, send, send_packets
from soak_streams import SETTINGS, SOURCES

SPAWNER = multiprocessing.get_context("forkserver")


class Daemon:
    def __init__(self, program: Path, folder: str, flags: list[str]) -> None:
        self.folder, self.size, self.alarms, self.began = folder, 1024, 1, time.monotonic()
        self.ports = {n: free_port(socket.SOCK_DGRAM) for n, s in SOURCES.items() if s.is_udp}
        self.configure()
        self.process = subprocess.Popen([program, f"--config={folder}/soak.conf", *flags])

    def configure(self) -> None:
        values = {"folder": self.folder, "size": self.size, "alarms": self.alarms}
        Path(self.folder, "soak.conf").write_text(SETTINGS.format(**values, **self.ports))

    def ask(self, command: str) -> Any:
        with zmq.Context() as context, context.socket(zmq.REQ) as link:
            link.rcvtimeo, link.linger = 60_000, 0
            link.connect(f"ipc://{self.folder}/control")
            link.send_json({"command": command})
            reply: Any = link.recv_json()
        if not reply["ok"]:
            raise RuntimeError(reply["error"])
        return reply

    def reload(self, widely: bool) -> None:
        self.size = 2048 if self.size == 1024 else 1024
        if widely:
            self.alarms = 2 if self.alarms == 1 else 1
        self.configure()
        self.ask("reload")

    def is_at_rest(self) -> bool:
        status = self.ask("status")
        stalled = all(stream["state"] == "stalled" for stream in status["streams"].values())
        return stalled and not any(s["waiting"] or s["error"] for s in status["sinks"].values())

    def footprint(self) -> books.Footprint:
        own = Path(f"/proc/{self.process.pid}")
        mib = int((own / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
        files, threads = (len(os.listdir(own / each)) for each in ("fd", "task"))
        return books.Footprint(time.monotonic() - self.began, mib, files, threads)

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait()


class Peer:
    def __init__(self, work: Callable[..., None], daemon: Daemon, name: str, rng: random.Random):
        self.work, self.arguments, self.rng = work, (daemon.folder, name, daemon.began), rng
        self.start()

    def start(self) -> None:
        arguments = (*self.arguments, self.rng.randrange(1 << 30))
        self.process = SPAWNER.Process(target=self.work, args=arguments, daemon=True)
        self.process.start()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


def torment(
    daemon: Daemon, brokers: list[Broker], seconds: float, rng: random.Random
) -> tuple[list[books.Footprint], dict[str, Mishaps]]:
    """A UDP sender is not killed, since it must tell what it has lost. It makes its own outages."""
    pipes = {name: SPAWNER.Pipe() for name in daemon.ports}
    for name, port in daemon.ports.items():
        arguments = (name, port, rng.randrange(1 << 30), pipes[name][1])
        SPAWNER.Process(target=send_packets, args=arguments, daemon=True).start()
    peers = [Peer(send, daemon, name, rng) for name in SOURCES if name not in daemon.ports]
    peers += [Peer(listen, daemon, name, rng) for name in "ab"]
    victims: list[Peer | Broker] = [*peers, *brokers]
    kills, footprints = 0, []
    while time.monotonic() - daemon.began < seconds:
        time.sleep(rng.uniform(0.2, 4))
        footprints.append(daemon.footprint())  # Here, since a reload holds two detectors at first.
        victim = rng.choice(victims)
        victim.stop()
        time.sleep(rng.choice([0, 0, 0.3, 1.5]))
        victim.start()
        kills += 1
        if kills % 5 == 0:
            # A leak within a detector shows only if it is then left alone.
            daemon.reload(widely=time.monotonic() - daemon.began < seconds / 2)
    for peer in peers:
        peer.stop()
    for ours, _ in pipes.values():
        ours.send("stop")
    print(f"{kills} kills and {kills // 5} reloads in {time.monotonic() - daemon.began:.0f} s")
    return footprints, {name: ours.recv() for name, (ours, _) in pipes.items()}


def soak(
    options: argparse.Namespace, folder: str, brokers: list[Broker]
) -> dict[str, books.Claims]:
    flags = [f"--backend={options.backend}", "--log-level=error", *(b.flag for b in brokers)]
    daemon = Daemon(options.bin / "chirpd", folder, flags)
    try:
        daemon.ask("status")
        rng = random.Random(options.seed)
        footprints, mishaps = torment(daemon, brokers, 60 * options.minutes, rng)
        rested = eventually(daemon.is_at_rest)
        footprints.append(daemon.footprint())
        status = daemon.ask("status")
    finally:
        exit_status = daemon.stop()

    rows = sqlite3.connect(f"{folder}/events.db").execute("SELECT json FROM events ORDER BY id")
    texts = [text for (text,) in rows]
    journal = books.by_stream(texts)
    claims = {"daemon": {"it comes to rest, and exits with 0": rested and exit_status == 0}}
    claims["daemon"] |= books.audit_footprints(footprints) | books.audit_subscribers(folder, texts)
    for name, counters in status["streams"].items():
        claims[name] = books.audit_counters(name, counters, journal[name])
        claims[name] |= books.audit_findings(name, journal[name])
        if name in mishaps:
            claims[name] |= books.audit_packets(name, counters, journal[name], mishaps[name])
    for broker in brokers:
        sink = status["sinks"][f"publish-{broker.scheme}"]
        claims[broker.scheme] = books.audit_broker(sink, broker.events(len(texts)), journal)
    return claims


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="where chirpd is")
    parser.add_argument("--no-brokers", action="store_true", help="leave out NATS and MQTT")
    parser.add_argument("--keep", type=Path, help="a new folder, which keeps the journal and logs")
    options = parser.parse_args()
    missing = [program for program in PROGRAMS if not shutil.which(program)]
    if missing and not options.no_brokers:
        parser.error(
            f"PATH lacks {', '.join(missing)}. See docs/contributing.md, or give --no-brokers."
        )
    SPAWNER.set_forkserver_preload(["numpy", "zmq"])
    with contextlib.ExitStack() as stack:
        if options.keep:
            options.keep.mkdir()
            folder = str(options.keep.resolve())
        else:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="chirpd-soak-"))
        brokers = [] if options.no_brokers else [Nats(folder), Mqtt(folder)]
        for broker in brokers:
            broker.open()
            stack.callback(broker.close)
        claims = soak(options, folder, brokers)
    for subject, own in claims.items():
        for claim, holds in own.items():
            print(f"{'ok' if holds else 'FAILED':8}{subject}: {claim}")
    return 0 if all(all(own.values()) for own in claims.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
