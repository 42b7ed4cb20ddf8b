"""The live page in headless Chromium, against a real daemon."""

import json
import re
import shutil
import signal
import socket
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from browser import Browser, Tab
from programs import PATIENCE
from signals import add_sweep, noise
from test_bursts import chirpctl
from test_objects import FLAGS, LINE, RADAR, road
from web_daemon import Viewer, WebDaemon, eventually

RATE, CENTER, SPAN_S = 204_800, 100e6, 5
PLAIN = {"format": "cf32", "sample-rate": RATE, "center-freq": CENTER}
CHIRPS = {**PLAIN, "fft-size": 1024, "chirp-rates": "-100k:100k"}
ROWS = "#rows tbody tr"
MARKUP = "<img src=x onerror=alert(1)><b>&amp;"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if not program or "snap" in program:
        release = Path("/etc/os-release").read_text().splitlines()
        assert "ID=debian" not in release, "Install chromium-headless-shell, as tools/test.sh does."
        pytest.skip("There is no Chromium here, other than as a snap.")
    with tempfile.TemporaryDirectory(prefix="chirpd-", ignore_cleanup_errors=True) as name:
        started = Browser(program, name)
        yield started
        started.close()


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="chirpd-") as name:
        yield Path(name)


@contextmanager
def page(browser, port, stream, user=""):
    """Open, and with the daemon making that stream's pictures."""
    tab = Tab(browser, f"http://{user}127.0.0.1:{port}/#{stream}")
    try:
        tab.wait_for("#figure[data-stream]")
        yield tab
    finally:
        tab.close()


def sweeps(seconds, *chirps):
    """Each chirp has a start and a length in seconds, an offset in its middle, and a rate."""
    x = noise(seconds * RATE)
    for start_s, length_s, offset_hz, rate_hz_s in chirps:
        first, count = round(start_s * RATE), round(length_s * RATE)
        add_sweep(x, first, count, offset_hz / RATE, rate_hz_s / RATE**2, amplitude=2)
    return 0.01 * x


def play(daemon, tab, stream, *parts):
    """Sends each part's samples from its index, and waits until the page has them all.

    It sends a second at a time, since rows that come faster may be merged.
    """
    with Viewer(daemon.port, stream) as viewer, daemon.feeder(stream) as feeder:
        for sample, x in parts:
            for first in range(0, len(x), RATE):
                if feeder.next_sample:
                    viewer.until("row", lambda row: row["sample"] > feeder.next_sample - RATE / 3)
                feeder.send(x[first : first + RATE], sample=sample + first)
    tab.wait_for(ROWS, "end, after")


def bright(pixels):
    """The top third of the colour map."""
    return (pixels[..., 1] > 170) & (pixels[..., 1] > pixels[..., 2] + 30)


def pink(pixels):
    return np.abs(pixels - [0xFF, 0x6B, 0x9D]).max(axis=-1) < 45


def places(mask, across, upwards):
    """The values on both axes at each pixel of a mask."""
    y, x = np.nonzero(mask)
    height, width = mask.shape
    return np.interp(x + 0.5, [0, width], across), np.interp(y + 0.5, [0, height], upwards[::-1])


def waterfall(mask, seconds):
    """Offsets and times, after `seconds` of signal."""
    return places(mask, (-RATE / 2, RATE / 2), (seconds - SPAN_S, seconds))


def assert_on_sweeps(offset_hz, time_s, chirps):
    """Every point is on one of them, and each is covered from end to end."""
    placed = np.zeros(len(time_s), bool)
    for start_s, length_s, middle_hz, rate_hz_s in chirps:
        late_s = time_s - start_s - length_s / 2
        miss_hz = (offset_hz - middle_hz - rate_hz_s * late_s + RATE / 2) % RATE - RATE / 2
        on = (np.abs(late_s) < length_s / 2 + 0.1) & (np.abs(miss_hz) < 0.1 * abs(rate_hz_s))
        assert np.histogram(late_s[on], 8, (-length_s / 2, length_s / 2))[0].all()
        placed |= on
    assert placed.all()


def test_a_chirp_is_in_the_table_and_in_its_place_on_the_waterfall(browser, folder):
    chirps = [(1.2, 0.8, -40e3, 50e3), (2.6, 0.8, 95e3, -70e3)]  # The second wraps round.
    with WebDaemon(folder, {"main": CHIRPS}) as daemon, page(browser, daemon.port, "main") as tab:
        play(daemon, tab, "main", (0, sweeps(4, *chirps)))
        rows = [re.search(r"(\d+\.\d{5}) MHz(\S+) kHz/s", row) for row in tab.texts(ROWS)]
        shown = [(float(row[1][-8:]), float(row[2].replace("−", "-"))) for row in rows if row]
        assert shown[1] == (pytest.approx(99.96, abs=1e-3), pytest.approx(50, abs=5))
        assert len(shown) == 2 and shown[0][1] == pytest.approx(-70, abs=5)

        assert_on_sweeps(*waterfall(pink(tab.screenshot("#heat")), 4), chirps)
        tab.press("m")
        unmarked = tab.screenshot("#heat")
        assert_on_sweeps(*waterfall(bright(unmarked), 4), chirps)
        assert not pink(unmarked).any()
        tab.press("m")

        box = tab.box("#heat")
        point = box["x"] + box["width"] * (0.5 - 40e3 / RATE), box["y"] + box["height"] * 2.4 / 5
        tab.mouse("mouseMoved", *point)
        tab.wait_for("#readout", "dBFS")
        readout = re.findall(r"-?[\d.]+", tab.texts("#readout")[0].replace("−", "-"))
        assert [float(number) for number in readout] == [
            pytest.approx(99.96, abs=1e-3),
            pytest.approx(-2.4, abs=0.06),
            pytest.approx(20 * np.log10(0.02), abs=2),
        ]

        tab.mouse("mousePressed", *point)
        tab.mouse("mouseReleased", *point)
        tab.wait_for("#details:not([hidden])", "Chirp in main")
        event = json.loads(tab.texts("#details pre")[0])
        assert event["chirp_rate_hz_s"] > 0
        name = event["snippet"].replace("-meta", "-data")
        eventually((daemon.snippets / event["snippet"]).exists)
        browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        tab.click("#snippet a")
        saved = (daemon.snippets / name).read_bytes()
        eventually(lambda: (folder / name).exists() and (folder / name).read_bytes() == saved)

        tab.resize(360, 740)
        assert tab.value("document.documentElement.scrollWidth") == 360
        assert tab.errors() == []


def test_a_pulse_a_gap_and_an_ignored_band_are_marked(browser, folder):
    settings = {**PLAIN, "detector": "pulse", "ignore": "99.92M:99.94M"}
    x = sweeps(4, (2, 0.004, 50e3, 0))
    with WebDaemon(folder, {"sky": settings}) as daemon, page(browser, daemon.port, "sky") as tab:
        play(daemon, tab, "sky", (0, x[: 3 * RATE]), (7 * RATE // 2, x[7 * RATE // 2 :]))
        assert re.search(r"ms−3\d\.\d dBFS", " ".join(tab.texts(ROWS)))
        marked = tab.screenshot("#heat")
        offset_hz, time_s = waterfall(pink(marked), 4)
        assert np.abs(offset_hz - 50e3).max() < 5e3 and np.abs(time_s - 2).max() < 0.1
        _, time_s = waterfall(np.abs(marked - [0xFF, 0xB4, 0x54]).max(axis=-1) < 10, 4)
        assert [time_s.min(), time_s.max()] == pytest.approx([3, 3.5], abs=0.06)

        tab.press("m")
        offset_hz, time_s = waterfall((tab.screenshot("#heat") != marked).any(axis=-1), 4)
        hatched = offset_hz[time_s < 1.5]
        assert [hatched.min(), hatched.max()] == pytest.approx([-80e3, -60e3], abs=600)
        assert tab.errors() == []


def test_a_transmission_is_boxed_and_a_train_is_listed(browser, folder):
    settings = {**PLAIN, "detector": "burst", "group": "trains"}
    beacon = [(0.3 + 0.15 * k, 0.02, 80e3, 0) for k in range(20)]
    x = sweeps(4, (2, 0.2, -50e3, 2e5), *beacon)
    with WebDaemon(folder, {"band": settings}) as daemon, page(browser, daemon.port, "band") as tab:
        with daemon.feeder("band") as feeder:
            feeder.send(x)
        tab.wait_for(ROWS, "end, after")
        assert "20 pulses of" in " ".join(tab.texts(ROWS))
        offset_hz, time_s = waterfall(pink(tab.screenshot("#heat")), 4)
        box = offset_hz < 0
        assert [offset_hz[box].min(), offset_hz[box].max()] == pytest.approx([-7e4, -3e4], abs=3e3)
        assert [time_s[box].min(), time_s[box].max()] == pytest.approx([2, 2.2], abs=0.06)
        assert tab.errors() == []


def test_a_radars_target_is_ringed_on_its_map(browser, folder):
    pulses, samples, period_s, slope, carrier, light = 32, 128, 1e-3, 1e9, 10e9, 299_792_458
    range_m, velocity = 9000, 3
    settings = {**PLAIN, "detector": "range-doppler", "center-freq": carrier, "slope": slope}
    settings |= {"pulses": pulses, "pulse-samples": samples, "pulse-period": period_s}
    ranges = range_m + velocity * period_s * np.arange(pulses)[:, None]
    beat = np.exp(4j * np.pi * ranges * (slope * np.arange(samples) / RATE + carrier) / light)
    x = 0.01 * (noise(4 * beat.size) + np.tile(beat.ravel(), 4))
    far_m, fastest = RATE * light / (2 * slope), light / (4 * carrier * period_s)
    with WebDaemon(folder, {"r": settings}) as daemon, page(browser, daemon.port, "r") as tab:
        play(daemon, tab, "r", (0, x))
        tab.wait_for("#summary", "frame 3")
        pixels = tab.screenshot("#heat")
        for mask in bright(pixels), pink(pixels):
            across, upwards = places(mask, (0, far_m), (-fastest, fastest))
            assert np.abs(across - range_m).max() < 4 * far_m / samples
            assert np.abs(upwards - velocity).max() < 3 * 2 * fastest / pulses
        assert tab.errors() == []


def test_an_object_and_its_trail_are_shown_from_above(browser, folder):
    # It is 10 m ahead, and crosses from x = 0 to 7.6 m.
    recording = road(folder, "10:0:0:0:0:8", *LINE)
    settings = {**RADAR, **dict(flag[2:].split("=") for flag in LINE), "group": "objects"}
    with WebDaemon(folder, {"r": settings}) as daemon, page(browser, daemon.port, "r") as tab:
        chirpctl("feed", recording, *FLAGS, LINE[0], f"--to=ipc://{folder}/in-r")
        tab.wait_for(ROWS, "end, after")
        assert sum("object 1 at 12.5" in text for text in tab.texts(ROWS)) == 1
        tab.wait(lambda: re.search(r"frame 1[6-9]", tab.texts("#summary")[0]))
        pixels = tab.screenshot("#above")[8:-40, 52:-12]
        height, width, _ = pixels.shape
        row, column = np.nonzero(np.abs(pixels - [0x6F, 0xDC, 0x9B]).max(axis=-1) < 45)
        ahead = height - np.median(row)
        assert np.ptp(row) < 40
        assert (column.min() - width / 2) / ahead == pytest.approx(0.12, abs=0.05)
        assert (column.max() - width / 2) / ahead == pytest.approx(0.8, abs=0.15)
        assert tab.errors() == []


def test_the_table_is_filtered_paused_and_walked_with_the_keyboard(browser, folder):
    with WebDaemon(folder, {"main": CHIRPS}) as daemon, page(browser, daemon.port, "main") as tab:
        play(daemon, tab, "main", (0, sweeps(1, (0.3, 0.1, -40e3, 0), (0.6, 0.1, 60e3, 0))))
        tab.press("/", *"100.06", "Enter")
        assert len(tab.texts(ROWS)) == 1
        tab.press("ArrowDown")
        assert json.loads(tab.texts("#details pre")[0])["offset_hz"] == pytest.approx(60e3, abs=200)

        with daemon.feeder() as feeder:
            feeder.send(sweeps(1, (0.5, 0.1, 62e3, 0)), sample=RATE)
        tab.wait_for("#health div", "Detections3")
        assert len(tab.texts(ROWS)) == 1 and tab.texts("#pause") == ["Resume"]
        tab.press(" ")
        tab.wait(lambda: len(tab.texts(ROWS)) == 2)
        assert tab.errors() == []


def test_it_connects_again_after_a_restart(browser, folder):
    with WebDaemon(folder, {"main": CHIRPS}) as daemon, page(browser, daemon.port, "main") as tab:
        play(daemon, tab, "main", (0, sweeps(1, (0.5, 0.2, -40e3, 0))))
        tab.value("document.getElementById('figure').removeAttribute('data-stream')")
        daemon.kill()
        tab.wait_for("#link", "reconnecting")
        daemon.start()
        tab.wait_for("#figure[data-stream]")
        assert tab.texts("#link") == ["live"]
        chirp = (0.6, 0.3, 30e3, 80e3)
        with daemon.feeder() as feeder:
            feeder.send(sweeps(1, chirp))
        tab.wait(lambda: sum("end, after" in row for row in tab.texts(ROWS)) == 2)
        assert sum("Hz/s" in row for row in tab.texts(ROWS)) == 2
        # The first run's detection has the same segment and like samples, and is not drawn.
        assert_on_sweeps(*waterfall(pink(tab.screenshot("#heat")), 1), [chirp])
        assert all("net::ERR_" in error for error in tab.errors())


def test_it_works_behind_a_password(browser, folder):
    key = "0123456789abcdef"
    (folder / "keys").write_text(key)
    with (
        WebDaemon(folder, {"main": CHIRPS}, f"--http-keys={folder}/keys") as daemon,
        page(browser, daemon.port, "main", f"anyone:{key}@") as tab,
    ):
        assert tab.texts("#link") == ["live"] and tab.errors() == []


def test_old_rows_are_merged_without_losing_time_or_peaks(browser, folder):
    script = """import("./history.js").then(({ History }) => {
        const history = new History();
        for (let i = 0; i < 72000; ++i) {
          const power = Uint16Array.of(i === 77 ? 40000 : 30000);
          history.addPicture({ sample: 10 * i, samples: 10, points: 1, power, floor: [] });
        }
        return history.pictures.map((row) => [row.sample, row.samples, row.power[0]]);
    })"""
    with WebDaemon(folder, {"main": CHIRPS}) as daemon, page(browser, daemon.port, "main") as tab:
        first, length, level = np.array(tab.value(script)).T
    assert len(first) <= 4096 and (length[-256:] == 10).all()
    assert first.tolist() == [0, *np.cumsum(length)[:-1]]
    (lit,) = np.flatnonzero(level == 40000)
    assert first[lit] <= 770 < first[lit] + length[lit]


def test_a_hidden_tab_is_no_viewer(browser, folder):
    def hide(hidden):
        tab.value(f"""Object.defineProperty(document, "hidden", {{value: {hidden}, configurable: 1}});
            document.dispatchEvent(new Event("visibilitychange"))""")

    with WebDaemon(folder, {"main": CHIRPS}) as daemon, page(browser, daemon.port, "main") as tab:
        others = [Viewer(daemon.port) for _ in range(31)]
        assert daemon.get("/live", "HEAD").status == 503
        hide("true")
        eventually(lambda: daemon.get("/live", "HEAD").status == 200)
        for viewer in others:
            viewer.close()
        with daemon.feeder() as feeder:
            feeder.send(sweeps(1, (0.5, 0.2, -40e3, 0)))
        hide("false")
        tab.wait_for(ROWS, "Hz/s")


def test_streams_named_like_parts_of_javascript_come_and_go(browser, folder):
    streams = dict.fromkeys(["__proto__", "constructor"], CHIRPS)
    with WebDaemon(folder, streams) as daemon, page(browser, daemon.port, "__proto__") as tab:
        assert tab.texts("#streams a span") == list(streams)
        play(daemon, tab, "__proto__", (0, sweeps(1, (0.5, 0.2, -40e3, 0))))
        assert pink(tab.screenshot("#heat")).any()
        tab.press("]")
        tab.wait_for("#figure[data-stream=constructor]")
        assert tab.texts(ROWS) == []
        daemon.configure(dict.fromkeys(["toString"], CHIRPS))
        daemon.process.send_signal(signal.SIGHUP)
        tab.wait_for("#figure[data-stream=toString]")
        assert tab.texts("#streams a span") == ["toString"]
        assert tab.errors() == []


def test_the_daemon_refuses_markup_in_a_name(folder):
    daemon = WebDaemon(folder, {"<b>": CHIRPS})
    done = subprocess.run(daemon.command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 2 and "web.conf:1" in done.stderr and "<b>" in done.stderr


@contextmanager
def proxy(port, old, new):
    """Swaps one word for another of the same length, in all that the daemon sends."""
    assert len(old) == len(new)

    class Relay(socketserver.StreamRequestHandler):
        def handle(self):
            path = b"".join(self.rfile.readline().split()[1:2])
            while self.rfile.readline().strip():
                pass
            path = re.sub(rb"stream=.+", b"stream=" + old, path)
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as daemon:
                daemon.sendall(b"GET %s HTTP/1.0\r\n\r\n" % path)
                for line in daemon.makefile("rb"):
                    self.wfile.write(line.replace(old, new))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay, False) as server:
        server.daemon_threads, server.request_queue_size = True, 64
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def test_markup_in_a_name_or_a_setting_is_shown_as_text(browser, folder):
    name = "n" * len(MARKUP)
    waveform = folder / "<i>code.cf32"
    np.exp(2j * np.pi * np.random.default_rng(1).random(256)).astype("c8").tofile(waveform)
    x = sweeps(1)
    x[150_000:150_256] += 0.02 * np.fromfile(waveform, "c8")
    settings = {**PLAIN, "detector": "pulse", "waveform": waveform, "max-width": "1ms"}
    with (
        WebDaemon(folder, {name: settings}) as daemon,
        proxy(daemon.port, name.encode(), MARKUP.encode()) as port,
        page(browser, port, "") as tab,
        daemon.feeder(name) as feeder,
    ):
        feeder.send(x)
        feeder.send(x[:100], sample_rate=1e12)
        tab.wait_for("#troubles", MARKUP)
        tab.wait_for(ROWS, "error: ")
        tab.click("#everywhere")
        assert tab.texts("#streams a span") == [MARKUP] and MARKUP in tab.value("document.title")
        assert set(tab.texts("td.stream")) == {MARKUP}
        details = ""
        for _ in tab.texts(ROWS):
            tab.press("ArrowDown")
            assert MARKUP in tab.texts("#details h2")[0]
            assert tab.texts("body b, body i, img:not(h1 img)") == []
            details += tab.texts("#details dl")[0]
        assert waveform.name in details
        assert tab.errors() == []
