"""The soak test's NATS and MQTT servers, on loopback. They are read with none of chirpd's code."""

import base64
import json
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PROGRAMS = ("nats-server", "mosquitto", "mosquitto_sub")


def free_port(kind: int = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def eventually(holds: Callable[[], bool], seconds: float = 60) -> bool:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


def ask_jetstream(port: int, verb: str, bodies: list[Any], timeout_s: float) -> list[Any]:
    with socket.create_connection(("127.0.0.1", port), timeout_s) as link:
        link.sendall(b'CONNECT {"verbose":false}\r\nSUB me 1\r\n')
        for body in map(json.dumps, bodies):
            link.sendall(f"PUB $JS.API.{verb}.CHIRPD me {len(body)}\r\n{body}\r\n".encode())
        with link.makefile("rb") as lines:
            replies = (lines.readline() for line in lines if line.startswith(b"MSG"))
            return [json.loads(reply) for _, reply in zip(bodies, replies, strict=False)]


def stored_messages(port: int, indices: range, timeout_s: float) -> list[tuple[str, str]]:
    """Each message's subject and text, in the stream's order."""
    found: list[Any] = []
    for first in range(0, len(indices), 500):
        some = [{"seq": index} for index in indices[first : first + 500]]
        replies = ask_jetstream(port, "STREAM.MSG.GET", some, timeout_s)
        found += [reply["message"] for reply in replies if "message" in reply]
    found.sort(key=lambda message: message["seq"])
    return [(m["subject"], base64.b64decode(m["data"]).decode()) for m in found]


class Broker:
    program: str
    scheme: str

    def __init__(self, folder: str) -> None:
        self.folder, self.port = Path(folder), free_port()
        self.flag = f"--publish-{self.scheme}={self.scheme}://127.0.0.1:{self.port}"

    def settings(self) -> str:
        raise NotImplementedError

    def events(self, count: int) -> list[str]:
        """Those that it has been given, in order. It waits a while for so many."""
        raise NotImplementedError

    def start(self) -> None:
        file = self.folder / f"{self.scheme}.conf"
        file.write_text(self.settings())
        with file.with_suffix(".log").open("ab") as log:
            self.process = subprocess.Popen([self.program, "-c", file], stdout=log, stderr=log)
        if not eventually(self.listens):
            raise RuntimeError(f"{self.program} does not start:\n{Path(log.name).read_text()}")

    def listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def open(self) -> None:
        self.start()

    def close(self) -> None:
        self.stop()


class Nats(Broker):
    program, scheme = "nats-server", "nats"

    def settings(self) -> str:
        return f'listen: 127.0.0.1:{self.port}\njetstream {{store_dir: "{self.folder}"}}\n'

    def events(self, count: int) -> list[str]:
        last = ask_jetstream(self.port, "STREAM.INFO", [{}], 60)[0]["state"]["last_seq"]
        return [text for _, text in stored_messages(self.port, range(1, last + 1), 60)]


class Mqtt(Broker):
    """It has one subscriber, whose session outlasts the broker's restarts."""

    program, scheme = "mosquitto", "mqtt"

    def settings(self) -> str:
        # As root, it would become a user who cannot write to the folder.
        return (
            f"user root\nlistener {self.port} 127.0.0.1\nallow_anonymous true\n"
            f"max_queued_messages 0\npersistence true\npersistence_location {self.folder}/\n"
        )

    def stop(self) -> None:
        """It hangs up at once. If it were killed, it would itself lose what it has confirmed."""
        self.process.terminate()
        self.process.wait()

    def open(self) -> None:
        self.start()
        words = ["mosquitto_sub", "-h", "127.0.0.1", "-p", str(self.port), "-t", "chirpd/+/+/+"]
        words += ["--qos", "1", "--id", "soak", "--disable-clean-session"]
        subprocess.run([*words, "-E"], check=True)  # It exits once it has subscribed.
        with (self.folder / "mqtt.events").open("wb") as heard:
            self.subscriber = subprocess.Popen(words, stdout=heard)

    def close(self) -> None:
        self.subscriber.kill()
        self.subscriber.wait()
        self.stop()

    def events(self, count: int) -> list[str]:
        """Without the repeats that QoS 1 allows."""

        def heard() -> list[str]:
            return list(dict.fromkeys((self.folder / "mqtt.events").read_text().splitlines()))

        eventually(lambda: len(heard()) >= count)
        return heard()
