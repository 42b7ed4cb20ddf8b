"""Real NATS and MQTT servers on loopback, and the keys that they ask for."""

import base64
import binascii
import contextlib
import json
import os
import socket
import subprocess

import numpy as np
from programs import PATIENCE
from service import FRAME, eventually, free_port
from signals import add_sweep, noise
from soak_brokers import ask_jetstream, stored_messages


def crowd(bursts):
    """cf32 noise with eight tones in each burst."""
    x = noise(16 * FRAME, 1)
    for tone in range(8):
        add_sweep(x, 4 * FRAME, 4 * FRAME, (tone - 3.5) / 9, amplitude=2)
    return np.tile(x.astype(np.complex64), bursts).tobytes()


def play(daemon, bursts=10):
    daemon.sender()(crowd(bursts), end=True)
    daemon.until("end")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    def __init__(self, folder, settings="", port=None):
        self.folder, self.settings, self.port = folder, settings, port or free_port()
        self.file = folder / f"{self.port}.conf"
        self.url = f"{self.scheme}://127.0.0.1:{self.port}"

    def start(self):
        self.file.write_text(self.head() + self.settings)
        self.process = subprocess.Popen([self.program, "-c", self.file])
        eventually(lambda: self.process.poll() is not None or listens(self.port))
        assert self.process.poll() is None
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Mosquitto(Server):
    program, scheme = "mosquitto", "mqtt"

    def head(self):
        # As root, it would become a user who cannot read the test's folder.
        return f"user root\nmax_queued_messages 0\nlistener {self.port} 127.0.0.1\n"


class Nats(Server):
    """It is read with the bare protocol, and so with none of chirpd's code."""

    program, scheme = "nats-server", "nats"

    def head(self):
        return f"""server_name: n{self.port}\nlisten: 127.0.0.1:{self.port}
            jetstream {{store_dir: "{self.folder}/{self.port}"}}\n"""

    def ask(self, verb, **body):
        with contextlib.suppress(TimeoutError):  # A cluster with no leader is silent.
            return ask_jetstream(self.port, verb, [body], 2)[0]
        return {}

    def state(self):
        return eventually(lambda: self.ask("STREAM.INFO").get("state"))

    def stored(self):
        state = self.state()
        return stored_messages(
            self.port, range(max(state["first_seq"], 1), state["last_seq"] + 1), 2
        )


def openssl(*words):
    done = subprocess.run(["openssl", *words], capture_output=True, check=True, timeout=PATIENCE)
    return done.stdout


def certify(folder, name, signer=None):
    """Makes NAME.pem and NAME.key. With no signer it is an authority."""
    words = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    words += ["-subj", f"/CN={name}", "-keyout", folder / f"{name}.key"]
    if signer:
        words += ["-CA", folder / f"{signer}.pem", "-CAkey", folder / f"{signer}.key"]
        words += ["-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=CA:FALSE"]
    openssl(*words, "-out", folder / f"{name}.pem")


class NKey:
    """An Ed25519 key of a NATS operator, account or user, as `role` is O, A or U."""

    def __init__(self, folder, role):
        seed, prefix = os.urandom(32), (ord(role) - ord("A")) << 3
        self.file = folder / f"{seed.hex()[:8]}.der"
        self.file.write_bytes(bytes.fromhex("302e020100300506032b657004220420") + seed)
        public = openssl("pkey", "-in", self.file, "-pubout", "-outform", "DER")[-32:]
        self.public = self.text(bytes([prefix]) + public)
        self.seed = self.text(bytes([18 << 3 | prefix >> 5, (prefix & 31) << 3]) + seed)

    @staticmethod
    def text(data):
        checked = data + binascii.crc_hqx(data, 0).to_bytes(2, "little")
        return base64.b32encode(checked).decode().rstrip("=")

    def issue(self, subject, **claims):
        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        body = {"iss": self.public, "sub": subject.public, "nats": {"version": 2, **claims}}
        parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
        signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
        message = self.file.with_suffix(".message")
        message.write_bytes(signed)
        signature = openssl("pkeyutl", "-sign", "-rawin", "-inkey", self.file, "-in", message)
        return (signed + b"." + encode(signature)).decode()
