"""A daemon with a settings file, seen through its bare sockets."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import zmq
from programs import BIN, PATIENCE
from signals import add_sweep, noise

FRAME = 256
BASE = f"format = cf32\nsample-rate = 1M\nfft-size = {FRAME}\nthreshold-db = 16\n"
FAULTS = Path(os.environ.get("CHIRPD_FAULTS", BIN.parent / "tests/libinjected_faults.so"))


def tones(count, starts=(), seed=1):
    """cf32 noise with a tone of four frames at each start."""
    x = noise(count, seed)
    for start in starts:
        add_sweep(x, start, 4 * FRAME, 0.2, amplitude=2)
    return x.astype(np.complex64).tobytes()


def of_type(events, kind, stream=None):
    return [e for e in events if e["type"] == kind and stream in (None, e["stream"])]


def eventually(probe):
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Service:
    """`{folder}` in the settings stands for its folder, which outlasts restarts."""

    def __init__(self, settings=BASE, backend="cpu"):
        self.stack = contextlib.ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="chirpd-")))
        self.context = zmq.Context()
        self.stack.callback(self.context.destroy, linger=0)
        self.stack.callback(self.kill)
        self.backend, self.process, self.sockets, self.port = backend, None, [], None
        self.configure(settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.log())
        self.stack.close()

    def configure(self, settings):
        own = "listen = ipc://{folder}/in\n"
        text = (own + settings).replace("{folder}", str(self.folder))
        (self.folder / "chirpd.conf").write_text(text)

    def command(self):
        words = [BIN / "chirpd", "--config", self.folder / "chirpd.conf", "--threads=1"]
        words += [f"--{name}={self.endpoint(name)}" for name in ("publish", "control")]
        return [*words, f"--backend={self.backend}"]

    def run(self, *flags):
        """For a daemon that is expected to exit by itself."""
        command = [*self.command(), *flags]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    def start(self, *flags, http=False, faults=False, env=None, **streams):
        env = {**os.environ, **(env or {})}
        if faults:
            env |= {"LD_PRELOAD": str(FAULTS), "CHIRPD_FAULT_FOLDER": str(self.folder)}
        if http:
            self.port = free_port()
            flags = (*flags, f"--http=127.0.0.1:{self.port}")
        with open(self.folder / "log", "w") as log:
            streams = {"stderr": log, **streams}
            self.process = subprocess.Popen([*self.command(), *flags], env=env, **streams)
        self.seen = []
        self.subscriber = self.connect(zmq.SUB, "publish", reconnect_ivl=10, rcvhwm=0)
        self.subscriber.subscribe(b"")
        self.until("health")
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        while self.sockets:
            self.sockets.pop().close(linger=0)

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def log(self):
        return (self.folder / "log").read_text() if (self.folder / "log").exists() else ""

    @contextlib.contextmanager
    def fault(self, name):
        """See tests/stand_ins/injected_faults.cpp."""
        (self.folder / name).touch()
        yield
        (self.folder / name).unlink()

    def endpoint(self, name):
        return f"ipc://{self.folder}/{name}"

    def connect(self, kind, name, **options):
        made = self.context.socket(kind)
        self.sockets.append(made)
        for option, value in {
            "sndtimeo": 1000 * PATIENCE,
            "rcvtimeo": 1000 * PATIENCE,
            **options,
        }.items():
            setattr(made, option, value)
        made.connect(self.endpoint(name))
        return made

    def sender(self, name="in"):
        """A function that sends samples under a header."""
        push = self.connect(zmq.PUSH, name, reconnect_ivl=10)
        return lambda data=b"", **header: push.send_multipart([json.dumps(header).encode(), data])

    def ask(self, command, **arguments):
        with self.connect(zmq.REQ, "control") as control:
            self.sockets.pop()
            control.send_json({"command": command, **arguments})
            return control.recv_json()

    def reload(self, settings):
        self.configure(settings)
        return self.ask("reload")

    def counters(self, stream="main"):
        return self.ask("status")["streams"][stream]

    def has_read(self, samples, stream="main"):
        def read():
            counters = self.counters(stream)
            return sum(counters[f"samples_{k}"] for k in ("processed", "unsearched", "dropped"))

        eventually(lambda: read() >= samples)

    def until(self, kind, stream=None):
        """The events up to the next of this type. `seen` keeps all but `health`."""
        events, deadline = [], time.monotonic() + PATIENCE
        while not of_type(events[-1:], kind, stream):
            assert time.monotonic() < deadline, f"no {kind} event"
            if self.subscriber.poll(500):
                events.append(json.loads(self.subscriber.recv_multipart()[1]))
            else:
                assert self.process.poll() is None, "chirpd has exited"
        self.seen += [e for e in events if e["type"] != "health"]
        return events

    def until_ends(self, *streams):
        waiting = set(streams)
        while waiting:
            waiting.discard(self.until("end")[-1]["stream"])

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            reply = opener.open(f"http://127.0.0.1:{self.port}{path}", timeout=PATIENCE)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        return reply.status, reply.read().decode()

    def resident_mib(self):
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGESIZE") / 2**20
