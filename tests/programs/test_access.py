"""Keys on the daemon's sockets, what it refuses to bind, and messages that are too large."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import zmq
import zmq.auth
from programs import BIN, PATIENCE, detections
from signals import tone_in_noise

import chirpd

GUARDED = "secret-key = daemon.key_secret\nallowed-keys = allowed\n"


def eventually(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Site:
    """A folder with keys, a settings file and a daemon. Only the stranger's key is not allowed."""

    def __init__(self, folder):
        self.folder, self.process = Path(folder), None
        self.context, self.sockets = zmq.Context(), []
        self.samples, self.publish, self.control, self.pmt = (f"ipc://{folder}/{n}" for n in "ipcm")
        (self.folder / "allowed").mkdir()
        for name in ("daemon", "laptop", "stranger"):
            assert self.run("chirpctl", "keygen", name).returncode == 0
        zmq.auth.create_certificates(folder, "desk", metadata={"name": "desk's = #1"})
        for name in ("laptop.key", "desk.key"):
            (self.folder / "allowed" / name).write_bytes((self.folder / name).read_bytes())

    def run(self, program, *words):
        command = [BIN / program, *words]
        options = {"capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run(command, cwd=self.folder, **options)

    def start(self, text, source="listen"):
        (self.folder / "site.conf").write_text(
            f"{text}{source} = {self.samples}\npublish = {self.publish}\ncontrol = {self.control}\n"
            f"publish-pmt = {self.pmt}\nbackend = cpu\nthreads = 1\n"
            "format = cf32\nsample-rate = 1M\n"
        )
        with open(self.folder / "log", "w") as log:
            command = [BIN / "chirpd", f"--config={self.folder}/site.conf"]
            self.process = subprocess.Popen(command, stderr=log)
        self.counters()

    def counters(self):
        answer = self.run("chirpctl", "status", "--config=site.conf", f"--timeout={PATIENCE - 1}")
        assert answer.returncode == 0, answer.stderr + self.log()
        return json.loads(answer.stdout)["streams"]["main"]

    def log(self):
        return (self.folder / "log").read_text()

    def keys(self, name, server="daemon"):
        secret, server = self.folder / f"{name}.key_secret", self.folder / f"{server}.key"
        return {"secret_key": secret, "server_key": server, "timeout": PATIENCE}

    def pair(self, name):
        return zmq.auth.load_certificate(self.folder / f"{name}.key_secret")

    def socket(self, kind, name=None):
        """Plain pyzmq, with no part of the project's client."""
        socket = self.context.socket(kind)
        self.sockets.append(socket)
        socket.rcvtimeo = socket.sndtimeo = 1000 * PATIENCE
        if kind == zmq.SUB:
            socket.subscribe(b"")
        if name:
            socket.curve_publickey, socket.curve_secretkey = self.pair(name)
            socket.curve_serverkey = self.pair("daemon")[0]
        return socket

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.context.destroy(linger=0)


@pytest.fixture
def site():
    with tempfile.TemporaryDirectory(prefix="chirpd-") as folder:
        made = Site(folder)
        yield made
        made.close()


def test_keygen_writes_what_pyzmq_reads_and_never_overwrites(site):
    made = site.run("chirpctl", "keygen", "new")
    public, secret = site.pair("new")
    assert made.stdout.strip().encode() == public == zmq.curve_public(secret)
    assert zmq.auth.load_certificate(site.folder / "new.key") == (public, None)
    assert (site.folder / "new.key_secret").stat().st_mode & 0o777 == 0o600
    again = site.run("chirpctl", "keygen", "new")
    assert again.returncode == 2 and "never overwritten" in again.stderr
    assert site.pair("new") == (public, secret)
    assert site.run("chirpctl", "keygen", "allowed/laptop").returncode == 2
    assert not (site.folder / "allowed/laptop.key_secret").exists()


def test_strangers_get_nothing_on_any_socket_while_allowed_keys_work(site):
    site.start(GUARDED)
    strangers = []
    for name in ("stranger", None):
        for kind, endpoint in (
            (zmq.PUSH, site.samples),
            (zmq.SUB, site.publish),
            (zmq.SUB, site.pmt),
            (zmq.REQ, site.control),
        ):
            socket = site.socket(kind, name)
            monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED, f"inproc://{id(socket)}")
            site.sockets.append(monitor)
            socket.connect(endpoint)
            if kind != zmq.SUB:
                try:
                    socket.send(b'{"command": "status"}   ', zmq.DONTWAIT)  # Or three samples.
                except zmq.Again:
                    pass  # It has been refused already.
            assert monitor.poll(1000 * PATIENCE)
            socket.disable_monitor()
            strangers.append(socket)
    pmt = site.socket(zmq.SUB, "desk")
    pmt.connect(site.pmt)
    with chirpd.Subscriber(
        site.publish, streams="main", until_end=True, **site.keys("desk")
    ) as sub:
        with chirpd.Feeder(site.samples, **site.keys("laptop")) as feeder:
            feeder.send(tone_in_noise())
        assert len(detections(sub)) == 1
    assert pmt.recv()
    counters = chirpd.status(site.control, **site.keys("desk"))["streams"]["main"]
    assert (counters["samples_received"], counters["messages_rejected"]) == (250_000, 0)
    assert [socket.poll(0) for socket in strangers] == [0] * 8
    eventually(lambda: site.log().count(site.pair("stranger")[0].decode()) >= 3)


def test_each_client_says_why_it_was_turned_away(site):
    site.start(GUARDED + "journal = journal\n")
    (site.folder / "x.cf32").write_bytes(bytes(8000))
    control = f"--control={site.control}"
    for words in (
        ["feed", "x.cf32", "--format=cf32", "--sample-rate=1M", f"--to={site.samples}"],
        ["watch", f"--publish={site.publish}", control, "--since=0", "--until-end"],
        *([command, control] for command in ("status", "events", "reload")),
    ):
        words = ["chirpctl", *words, "--server-key=daemon.key"]
        refused = site.run(*words, "--secret-key=stranger.key_secret")
        assert refused.returncode == 1 and "does not allow the key" in refused.stderr
        assert refused.stdout == ""
        assert site.run(*words, "--secret-key=desk.key_secret").returncode == 0
    for client, endpoint in (
        (chirpd.Feeder, site.samples),
        (chirpd.Subscriber, site.publish),
        *((call, site.control) for call in (chirpd.status, chirpd.events, chirpd.reload)),
    ):
        with pytest.raises(chirpd.KeyRefused, match="does not allow the key"):
            client(endpoint, **site.keys("stranger"))


def test_no_key_and_a_wrong_server_key_are_named(site):
    """Here the daemon just hangs up, so on a slow machine a first try may learn nothing."""
    site.start(GUARDED)

    def says(words, *flags):
        status = "chirpctl", "status", f"--control={site.control}", "--timeout=0.3"
        return words in site.run(*status, *flags).stderr

    def raises(words, **keys):
        with pytest.raises(chirpd.Error) as caught:
            chirpd.status(site.control, **keys | {"timeout": 0.3})
        return words in str(caught.value)

    eventually(lambda: says("needs keys"))
    eventually(
        lambda: says("not its key", "--secret-key=laptop.key_secret", "--server-key=stranger.key")
    )
    eventually(lambda: raises("needs keys"))
    eventually(lambda: raises("not its key", **site.keys("laptop", server="stranger")))


def test_a_withdrawn_key_is_cut_off_and_others_miss_nothing(site):
    site.start(GUARDED)
    laptop, pmt, desk = (site.socket(zmq.SUB, name) for name in ("laptop", "laptop", "desk"))
    for socket, endpoint in ((laptop, site.publish), (pmt, site.pmt), (desk, site.publish)):
        socket.connect(endpoint)
        socket.recv_multipart()
    (site.folder / "allowed/laptop.key").unlink()
    assert site.run("chirpctl", "reload", "--config=site.conf").returncode == 0
    push = site.socket(zmq.PUSH, "desk")
    push.connect(site.samples)
    push.send_multipart([b'{"end": true}', bytes(80)])
    heard = []
    while b"end/main/" not in heard or heard[-1] != b"health/main/":
        heard.append(desk.recv_multipart()[0])
    assert b"start/main/" in heard
    for socket in (laptop, pmt):
        while socket.poll(100):
            assert b"health" in socket.recv_multipart()[-1]
    assert site.log().count("cut off a subscriber") == 2


def test_a_reload_withdraws_one_key_and_allows_another(site):
    site.start(GUARDED)
    push, request = site.socket(zmq.PUSH, "laptop"), site.socket(zmq.REQ, "laptop")
    push.connect(site.samples)
    request.connect(site.control)
    push.send(bytes(80))
    request.send_json({"command": "status"})
    assert request.recv_json()["ok"]
    eventually(lambda: site.counters()["samples_received"] == 10)

    (site.folder / "allowed/laptop.key").unlink()
    (site.folder / "allowed/stranger.key").symlink_to("../stranger.key")
    as_desk = "--config=site.conf", "--secret-key=desk.key_secret"
    assert site.run("chirpctl", "reload", *as_desk).returncode == 0
    request.send_json({"command": "status"})
    push.send(bytes(80))
    eventually(lambda: site.counters()["messages_rejected"] == 1)
    for client, endpoint in (
        (chirpd.Feeder, site.samples),
        (chirpd.Subscriber, site.publish),
        (chirpd.status, site.control),
    ):
        with pytest.raises(chirpd.KeyRefused):
            client(endpoint, **site.keys("laptop"))
    counters = chirpd.status(site.control, **site.keys("stranger"))["streams"]["main"]
    assert counters["samples_received"] == 10
    assert not request.poll(0)


@pytest.mark.parametrize("curve", [False, True])
@pytest.mark.parametrize("source", ["listen", "input"])
def test_an_oversized_message_never_silences_a_source(site, source, curve):
    push = site.socket(zmq.PUSH, "laptop" if curve and source == "listen" else None)
    push.immediate = True
    keys = GUARDED
    if source == "listen":
        push.connect(site.samples)
    else:
        keys = "secret-key = daemon.key_secret\nserver-key = laptop.key\n"
        if curve:
            push.curve_server, push.curve_secretkey = True, site.pair("laptop")[1]
        push.bind(site.samples)
    site.start("max-message = 1KiB\n" + keys * curve, source)
    push.send(bytes(1032))
    push.send(bytes(1024))
    eventually(lambda: site.counters()["samples_received"] == 128)
    assert site.counters()["messages_rejected"] == 1
    push.send(bytes(65 << 20))  # So large that libzmq cuts the connection.

    def is_heard():
        push.send(bytes(8))
        return site.counters()["samples_received"] > 128

    eventually(is_heard)
    eventually(lambda: "far larger than max-message" in site.log() or source == "listen")


def check(site, *flags):
    return site.run("chirpd", "--check", "--backend=cpu", *flags)


def test_only_loopback_is_bound_without_keys_or_consent(site):
    (site.folder / "passwords").write_text("# Prometheus\n0123456789abcdef\n")
    curve = "--secret-key=daemon.key_secret", "--allowed-keys=allowed"
    for setting, keys, others in (
        ("--control=tcp://", curve, ["--http-keys=passwords"]),
        ("--http=", ["--http-keys=passwords"], curve),
    ):
        for host in ("127.0.0.1", "127.8.9.1", "localhost", "[::1]", "[::ffff:127.0.0.1]", "lo"):
            assert check(site, f"{setting}{host}:7000").returncode == 0, host
        for host in ("*", "0.0.0.0", "0", "[::]", "192.0.2.1", "127.0.0.1.example", "eth0"):
            refused = check(site, f"{setting}{host}:7000")
            assert refused.returncode == 2 and "--insecure" in refused.stderr, host
        assert check(site, f"{setting}*:7000", *keys).returncode == 0
        assert check(site, f"{setting}*:7000", *others).returncode == 2
        accepted = check(site, f"{setting}*:7000", "--insecure")
        assert accepted.returncode == 0 and "beyond loopback" in accepted.stderr
    to_connect = "--secret-key=daemon.key_secret", "--server-key=laptop.key", "--input=ipc://i"
    assert check(site, *to_connect).returncode == 0
    assert check(site, *to_connect, "--control=tcp://*:7000").returncode == 2


def test_doubtful_settings_get_a_warning(site):
    (site.folder / "desk.key_secret").chmod(0o644)
    for flags, words in (
        (["--listen=tcp://*:7000"], "can send samples"),
        (["--publish=tcp://*:7000"], "can read the events"),
        (["--secret-key=desk.key_secret", "--allowed-keys=laptop.key"], "every user"),
    ):
        accepted = check(site, *flags)
        assert accepted.returncode == 0 and words in accepted.stderr


def test_wrong_keys_are_refused_with_their_line(site):
    (site.folder / "spaced").write_text("\ntwo words\n")
    (site.folder / "empty").write_text("# none\n")
    for text, words in (
        ("allowed-keys = allowed", "x.conf:1: allowed-keys needs secret-key"),
        ("secret-key = daemon.key_secret", "x.conf:1: secret-key alone"),
        ("input = ipc://i\nserver-key = laptop.key", "x.conf:2: server-key needs secret-key"),
        (
            "allowed-keys = allowed\nsecret-key = laptop.key",
            "x.conf:2: secret-key laptop.key is a pub",
        ),
        (
            "secret-key = laptop.key_secret\nallowed-keys = no",
            "x.conf:2: allowed-keys no cannot be",
        ),
        ("http-keys = empty", "x.conf:1: http-keys empty holds no password"),
        ("http-keys = spaced", "spaced:2: http-keys takes one password"),
    ):
        (site.folder / "x.conf").write_text(text)
        refused = check(site, "--config=x.conf")
        assert refused.returncode == 2 and words in refused.stderr
    for secret, words in (
        ("laptop.key", "is public"),
        ("empty", "no ZeroMQ"),
        ("no", "not the path"),
    ):
        with pytest.raises(ValueError, match=words):
            chirpd.status(
                site.control, **site.keys("laptop") | {"secret_key": site.folder / secret}
            )
