"""The HTTP server of a real daemon: its routes, refusals, limits, keys and feed."""

import base64
import json
import os
import random
import re
import resource
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from programs import BIN, PATIENCE, ROOT
from signals import add_sweep, noise
from web_daemon import Viewer, WebDaemon, eventually

import chirpd

RATE, FRAME = 20_480, 1024  # A frame is a twentieth of a second, and so a row.
MAIN = {"main": {"format": "cf32", "sample-rate": RATE, "fft-size": FRAME, "overlap": 0}}
KEY, OTHER_KEY = "0123456789abcdef-one", "with:a:colon-0123456789"
HOST = b"Host: localhost\r\n"


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="chirpd-") as name:
        yield Path(name)


@pytest.fixture
def daemon(folder):
    with WebDaemon(folder, MAIN) as started:
        yield started


@pytest.fixture(scope="module")
def shared():
    """For the tests that leave it as they found it."""
    with tempfile.TemporaryDirectory(prefix="chirpd-") as name, WebDaemon(name, MAIN) as started:
        yield started


def read_all(connection):
    with connection.makefile("rb") as file:
        return file.read()


def exchange(daemon, request):
    with daemon.connect() as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return read_all(connection)


def tone(frames, first, count, cycles=0.25):
    """`count` frames of a tone 10 dB above the noise, from frame `first`."""
    return 0.01 * add_sweep(noise(frames * FRAME), first * FRAME, count * FRAME, cycles, 0, 10**0.5)


def end_of(span):
    return span["sample"] + span["samples"]


def test_health_metrics_and_status_are_served(shared):
    health = shared.get("/healthz")
    assert (health.status, health.body) == (200, b"ok\n")
    assert b'chirpd_samples_received_total{stream="main"} 0' in shared.get("/metrics?a=b").body
    assert json.loads(shared.get("/status").body)["streams"]["main"]["state"] == "waiting"


def test_head_gives_the_length_and_no_body(shared):
    answer = exchange(shared, b"HEAD /healthz HTTP/1.1\r\n" + HOST + b"\r\n")
    assert b"Content-Length: 3\r\n" in answer and answer.endswith(b"\r\n\r\n")
    assert exchange(shared, b"HEAD /live HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\n")


def test_a_stream_that_cannot_be_searched_fails_the_health_check(folder):
    with WebDaemon(folder, MAIN, "--chirp-rates=-1k:1k") as daemon, daemon.feeder() as feeder:
        feeder.send(noise(FRAME), sample_rate=0.01)
        eventually(lambda: daemon.get("/healthz").status == 503)
        assert re.fullmatch(rb"stream main: .*chirp-rates.*\n", daemon.get("/healthz").body)


def test_the_page_is_in_the_binary_and_may_load_nothing_else(shared):
    for file in (ROOT / "daemon/web/page").iterdir():
        response = shared.get(f"/{file.name}")
        assert response.body == file.read_bytes()
        policy = response.getheader("Content-Security-Policy")
        assert "default-src 'none'" in policy and not re.search(r"unsafe|\*|:", policy)
    assert shared.get("/").body == shared.get("/index.html").body


@pytest.mark.parametrize(
    "request_, code, words",
    [
        (b"POST / HTTP/1.1\r\n" + HOST + b"Content-Length: 2\r\n\r\nab", 405, b"Allow: GET, HEAD"),
        (b"BREW / HTTP/1.1\r\n" + HOST + b"\r\n", 405, b"Only GET and HEAD"),
        (b"GET / HTTP/1.1\r\n" + HOST + b"Content-Length: 999999999999\r\n\r\n", 413, b"no body"),
        (b"GET / HTTP/1.1\r\n" + HOST + b"Transfer-Encoding: chunked\r\n\r\n", 413, b"no body"),
        (b"GET /" + b"a" * 40_000, 431, b"32768 bytes"),
        (b"GET / HTTP/1.1\r\n" + HOST + b"A: b\r\n" * 6000 + b"\r\n", 431, b"32768 bytes"),
        (b"GET / HTTP/1.1\r\n\r\n", 400, b"one Host"),
        (b"GET / HTTP/1.1\r\n" + HOST + HOST + b"\r\n", 400, b"one Host"),
        (b"GET /%f HTTP/1.0\r\n\r\n", 400, b"hexadecimal"),
        (b"GET /%-1 HTTP/1.0\r\n\r\n", 400, b"hexadecimal"),
        (b"\x16\x03\x01\x02\x00\x01", 400, b"not HTTP"),
        (b"GET /live?other HTTP/1.0\r\n\r\n", 400, b"stream=NAME"),
        (b"GET /nothing HTTP/1.0\r\n\r\n", 404, b"no such page"),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_wrong_request_is_told_why(shared, request_, code, words):
    answer = exchange(shared, request_)
    assert answer.startswith(b"HTTP/1.1 %d " % code) and words in answer


def test_a_request_may_fill_the_limit_and_come_in_any_pieces(shared):
    start = b"GET /healthz HTTP/1.1\r\n" + HOST + b"Cookie: "
    request = start.ljust(32768 - 4, b"a") + b"\r\n\r\n"
    with shared.connect() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for first, end in pairwise([*range(50), *range(32760, 32769)]):
            connection.sendall(request[first:end])
            time.sleep(0.001)
        assert read_all(connection).endswith(b"\r\n\r\nok\n")
    assert exchange(shared, request.replace(b"Cookie", b"Cookies")).startswith(b"HTTP/1.1 431 ")


def test_a_damaged_request_gets_a_whole_answer_or_none(shared):
    rng = random.Random(1)
    codes = set()
    for _ in range(400):
        request = bytearray(
            b"GET /%68ealthz?a=b HTTP/1.1\r\nHost: [::1]:80\r\nAuthorization: Basic YTpi\r\n\r\n"
        )
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(request))
            request[at : at + rng.randint(0, 2)] = rng.choice(
                [b"", b"%", b"\r\n", b"\0", b" ", b":", b"]", b"=", rng.randbytes(1)]
            )
        if answer := exchange(shared, request):
            head, body = answer.split(b"\r\n\r\n", 1)
            assert b"Content-Length: %d\r\n" % len(body) in head
            codes.add(int(head.split()[1]))
    assert {200, 400, 404} <= codes <= {200, 400, 403, 404, 405}


def test_without_keys_only_this_machines_names_are_served(shared):
    for host in "localhost", "LOCALHOST:9000", "127.0.0.1", "[::1]:80", "radar.localhost":
        assert shared.get("/", Host=host).status == 200
    for host in "example.com", "localhost.example.com", "127.0.0.1.example.com:80", "127", "":
        assert shared.get("/", Host=host).status == 403
        assert shared.get("/live", Host=host).status == 403


def test_with_keys_every_route_needs_one(folder):
    def basic(text):
        return "Basic " + base64.b64encode(text.encode()).decode()

    (folder / "keys").write_text(f"{KEY}\n{OTHER_KEY}\n")
    with WebDaemon(folder, MAIN, f"--http-keys={folder}/keys") as daemon:
        for path in "/", "/healthz", "/metrics", "/status", "/live", "/snippets/a.sigmf-meta", "/x":
            refusal = daemon.get(path)
            assert refusal.status == 401 and "Basic" in refusal.getheader("WWW-Authenticate")
        for right in f"Bearer {KEY}", f"bearer {OTHER_KEY}", basic(f"anyone:{OTHER_KEY}"):
            assert daemon.get("/", Authorization=right, Host="example.com").status == 200
        wrong_keys = ["", KEY[:-1], KEY + "0", KEY * 2, KEY.upper()]
        wrongs = [f"Bearer {key}" for key in wrong_keys] + [basic(f":{key}") for key in wrong_keys]
        for wrong in [*wrongs, KEY, basic(KEY), basic(f"{KEY}:"), "Basic !", f"Digest {KEY}"]:
            assert daemon.get("/", Authorization=wrong).status == 401
        assert KEY[:-1] not in daemon.log()


def test_a_key_that_a_reload_removes_loses_its_feed(folder):
    (folder / "keys").write_text(KEY)
    with WebDaemon(folder, MAIN, f"--http-keys={folder}/keys") as daemon:
        with Viewer(daemon.port, "main", KEY) as viewer:
            viewer.until("watching")
            (folder / "keys").write_text(OTHER_KEY)
            daemon.process.send_signal(signal.SIGHUP)
            with pytest.raises(AssertionError, match="feed ended"):
                viewer.until("anything")
        assert daemon.get("/", Authorization=f"Bearer {KEY}").status == 401
        assert daemon.get("/", Authorization=f"Bearer {OTHER_KEY}").status == 200


def test_a_port_in_use_is_named(shared, folder):
    second = WebDaemon(folder, MAIN)
    command = [word for word in second.command if not str(word).startswith("--http=")]
    address = f"127.0.0.1:{shared.port}"
    done = subprocess.run([*command, "--http", address], capture_output=True, timeout=PATIENCE)
    assert done.returncode == 1 and f"http {address} cannot be bound" in done.stderr.decode()


def test_connections_past_the_limit_are_turned_away_and_idle_ones_closed(daemon):
    with ExitStack() as stack:
        daemon.process.send_signal(signal.SIGSTOP)  # So that it finds them all at once.
        crowd = [stack.enter_context(daemon.connect()) for _ in range(140)]
        for connection in crowd:
            connection.sendall(b"GET / HT")
        daemon.process.send_signal(signal.SIGCONT)
        codes = [int(read_all(connection).split()[1]) for connection in crowd]
    # The connection that saw it start may not have been closed yet.
    assert codes.count(408) in (127, 128) and set(codes) == {408, 503}
    eventually(lambda: exchange(daemon, b"GET /healthz HTTP/1.0\r\n\r\n").endswith(b"ok\n"))


def test_with_no_descriptors_it_rests_and_then_goes_on(daemon):
    pid = daemon.process.pid

    def loop_seconds():
        fields = Path(f"/proc/{pid}/task/{pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with daemon.connect() as connection:
        connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        eventually(lambda: "cannot take a connection" in daemon.log())
        before = loop_seconds()
        time.sleep(0.6)
        assert loop_seconds() - before < 0.2
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        assert read_all(connection).endswith(b"ok\n")


def test_viewers_past_the_limit_are_refused_until_one_leaves(daemon):
    with ExitStack() as stack:
        viewers = [stack.enter_context(Viewer(daemon.port)) for _ in range(33)]
        assert [viewer.status for viewer in viewers] == [200] * 32 + [503]
        assert daemon.get("/healthz").status == 200
        viewers[0].close()
        eventually(lambda: daemon.get("/live", "HEAD").status == 200)


def test_a_late_viewer_gets_the_start_and_the_events_but_no_pictures_were_made(daemon):
    with Viewer(daemon.port) as early, daemon.feeder() as feeder:
        feeder.send(tone(64, 40, 4))
        feeder.end()
        seen = early.until("end")
    with Viewer(daemon.port, "main") as late:
        replayed = late.until("watching")
        assert "row" not in {**seen, **late.until("status")}
    assert replayed["start"][0]["settings"]["fft-size"] == str(FRAME)
    assert [round(event["offset_hz"] / RATE, 2) for event in replayed["detection"]] == [0.25]


def test_a_fast_replay_is_merged_and_keeps_its_peaks(daemon):
    with Viewer(daemon.port, "main") as viewer, daemon.feeder() as feeder:
        viewer.until("watching")
        feeder.send(tone(200, 133, 1, cycles=-0.125))
        feeder.end()
        rows = viewer.until("row", lambda row: end_of(row) >= 200 * FRAME)["row"]
    assert all(end_of(row) == after["sample"] for row, after in pairwise(rows))
    (lit,) = (row for row in rows if row["dbfs"][: row["points"]].max() > -40)
    assert lit["sample"] <= 133 * FRAME < end_of(lit)
    power = lit["dbfs"][: lit["points"]]
    at_hz = np.interp(power.argmax() + 0.5, [0, len(power)], [lit["low_hz"], lit["high_hz"]])
    assert at_hz == pytest.approx(-0.125 * RATE, abs=RATE / FRAME)
    assert power.max() == pytest.approx(-30, abs=1)


def test_a_stuck_viewer_holds_nobody_back_and_then_skips_to_the_present(daemon):
    rounds, frames = 24, 32
    with (
        Viewer(daemon.port, "main", window=4096) as stuck,
        Viewer(daemon.port, "main") as lively,
        chirpd.Subscriber(daemon.publish, until_end=True, timeout=PATIENCE) as subscriber,
        daemon.feeder() as feeder,
    ):
        lively.until("watching")
        feeder.send(noise(2 * frames * FRAME))
        for i in range(rounds):
            feeder.send(noise(frames * FRAME, seed=i + 2))
            lively.until("row", lambda row: end_of(row) >= feeder.next_sample - 8 * FRAME)
        feeder.end()
        assert list(subscriber)[-1]["samples"] == feeder.next_sample
        assert daemon.get("/healthz").status == 200
        rows = stuck.until("row", lambda row: end_of(row) >= feeder.next_sample)["row"]
    assert any(end_of(row) < after["sample"] for row, after in pairwise(rows))


def test_in_a_flood_each_detection_is_sent_or_counted(folder):
    pulses = {"format": "cf32", "sample-rate": "1M", "detector": "pulse", "max-width": 2}
    x = noise(400_000)
    x[100::200] += 12
    with WebDaemon(folder, {"main": pulses}) as daemon, Viewer(daemon.port, "main") as viewer:
        viewer.until("watching")
        with daemon.feeder() as feeder:
            feeder.send(0.01 * x)
        viewer.until("end")
        # What was sent with the `end` comes before the next status.
        viewer.until("status")
    assert viewer.counts["detection"] + viewer.counts["skipped"] == 2000


def test_a_viewer_follows_a_stream_that_a_reload_removes_and_brings_back(daemon):
    with Viewer(daemon.port, "main") as viewer:
        viewer.until("watching")
        daemon.configure({"other": MAIN["main"]})
        daemon.process.send_signal(signal.SIGHUP)
        viewer.until("status", lambda text: list(json.loads(text)["streams"]) == ["other"])
        daemon.configure(MAIN)
        daemon.process.send_signal(signal.SIGHUP)
        viewer.until("watching")
        with daemon.feeder() as feeder:
            feeder.send(noise(64 * FRAME))
        assert viewer.until("row")["start"][0]["stream"] == "main"


def test_a_detections_snippet_is_served_as_soon_as_it_is_named(daemon):
    x = tone(64, 40, 4).astype("c8")
    with Viewer(daemon.port) as viewer, daemon.feeder() as feeder:
        feeder.send(x)
        feeder.end()
        name = viewer.until("detection")["detection"][0]["snippet"]
    eventually(lambda: daemon.get(f"/snippets/{name}").status == 200)
    assert daemon.get(f"/snippets/{name}").body == (daemon.snippets / name).read_bytes()
    data = daemon.get(f"/snippets/{name.replace('-meta', '-data')}")
    assert data.getheader("Content-Disposition") == "attachment"
    assert x[40 * FRAME : 44 * FRAME].tobytes() in data.body


def test_only_plain_files_of_the_snippets_folder_are_served(daemon):
    outside = daemon.folder / "outside.sigmf-meta"
    (daemon.snippets / "below").mkdir()
    for name in outside, "notes.txt", ".hidden.sigmf-meta", "below/a.sigmf-meta", "a.sigmf-meta":
        (daemon.snippets / name).write_text("private")
    (daemon.snippets / "link.sigmf-meta").symlink_to(outside)
    (daemon.snippets / "folder.sigmf-meta").mkdir()
    os.mkfifo(daemon.snippets / "pipe.sigmf-data")
    assert daemon.get("/snippets/a.sigmf-meta").body == b"private"
    for name in "link.sigmf-meta", "folder.sigmf-meta", "pipe.sigmf-data":
        assert daemon.get(f"/snippets/{name}").status == 403
    for name in (
        *("../outside.sigmf-meta", "..%2foutside.sigmf-meta", "%2e%2e/outside.sigmf-meta"),
        *(outside, "below/a.sigmf-meta", "notes.txt", "notes.txt%00.sigmf-meta", ""),
        *(".hidden.sigmf-meta", "a" * 300 + ".sigmf-meta", "evicted.sigmf-meta"),
    ):
        assert daemon.get(f"/snippets/{name}").status == 404


def test_stuck_downloads_hold_up_nothing_not_even_an_exit(daemon):
    size = 16 << 20
    with open(daemon.snippets / "large.sigmf-data", "wb") as file:
        file.truncate(size)
    with ExitStack() as stack:
        stuck = [stack.enter_context(daemon.connect()) for _ in range(8)]
        for connection in stuck:
            connection.sendall(b"GET /snippets/large.sigmf-data HTTP/1.0\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert daemon.get("/snippets/large.sigmf-data").status == 503
        assert daemon.get("/healthz").status == 200
        (daemon.snippets / "large.sigmf-data").unlink()
        assert len(read_all(stuck[0]).split(b"\r\n\r\n", 1)[1]) == size
        stack.enter_context(Viewer(daemon.port, "main")).until("watching")
        daemon.process.terminate()
        assert daemon.process.wait(PATIENCE) == 0


def test_the_demo_serves_every_detector_until_it_is_interrupted(folder):
    command = [BIN / "chirpctl", "demo", "--serve", "--backend=cpu"]
    env = {**os.environ, "TMPDIR": str(folder)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as demo:
        try:
            with Viewer(urlsplit(demo.stdout.readline()).port) as viewer:
                found = set()
                for kind, event in viewer:
                    if kind == "detection" and "snippet" in event:
                        found.add(event["detector"])
                    if len(found) == 4:
                        break
        finally:
            demo.send_signal(signal.SIGINT)
    assert found == {"chirp", "pulse", "range-doppler", "burst"}
    assert demo.returncode == 0 and not list(folder.iterdir())
