"""Snippets: the samples that fired, within a cap, and never at the cost of a sample."""

import contextlib
import json
import shutil
import subprocess

import numpy as np
import pytest
from programs import detections, scan
from service import BASE, FRAME, Service, eventually, of_type, tones
from signals import add_sweep, noise

SNIPPETS = BASE + "snippets = clips\n"


def read(service, event):
    path = service.folder / "clips" / event["snippet"]
    eventually(path.exists)
    return json.loads(path.read_text()), path.with_suffix(".sigmf-data").read_bytes()


def settled(service, count):
    def counters():
        now = service.counters()
        return now["snippets_saved"] + now["snippets_lost"] >= count and now

    return eventually(counters)


def test_a_snippet_runs_a_frame_past_each_end_in_the_original_format_and_stops_at_a_break():
    x = add_sweep(noise(200 * FRAME), 60 * FRAME, 6 * FRAME, 0.2, amplitude=2)
    data = (add_sweep(x, 197 * FRAME, 3 * FRAME, -0.1, amplitude=2).view(float) * 500).astype(">i2")
    with Service(SNIPPETS + "center-freq = 100M") as service:
        send = service.start().sender()
        send(sample=1000, time="2026-01-01T00:00:00Z", format="ci16_be")
        for at in range(0, data.nbytes, 999):
            send(data.tobytes()[at : at + 999])
        send(bytes(40 * FRAME), sample=10**6, end=True)
        inner, last = of_type(service.until("end"), "detection")
        for event, end in (
            (inner, inner["sample"] + inner["samples"] + FRAME),
            (last, 1000 + len(x)),
        ):
            meta, samples = read(service, event)
            first = event["sample"] - FRAME
            assert samples == data[2 * (first - 1000) : 2 * (end - 1000)].tobytes()
            assert meta["global"]["core:datatype"] == "ci16_be"
            (capture,), (note,) = meta["captures"], meta["annotations"]
            assert capture["core:global_index"] == first
            assert capture["core:datetime"] == f"2026-01-01T00:00:00.{first - 1000:06}000Z"
            assert (note["core:sample_start"], note["core:sample_count"]) == (
                FRAME,
                event["samples"],
            )
            assert note["core:freq_lower_edge"] < event["freq_hz"] < note["core:freq_upper_edge"]


def test_a_frames_targets_share_a_snippet_that_gives_them_again():
    shape = {"pulses": 16, "pulse_samples": 64, "pulse_period": 1e-3, "slope": 1e9}
    shape |= {"detector": "range-doppler", "sample_rate": 1e6, "center_freq": 1e9}
    x = noise(5 * 1024).astype(np.complex64)
    for cycles in (0.125, 0.625):
        x[2048:3072] += np.tile(np.exp(2j * np.pi * cycles * np.arange(64)), 16)
    settings = "".join(f"{name} = {value}\n" for name, value in shape.items())
    with Service(settings + "format = cf32\nsnippets = clips") as service:
        service.start().sender()(x.tobytes(), end=True)
        near, far = of_type(service.until("end"), "detection")
        assert near["snippet"] == far["snippet"]
        meta, samples = read(service, near)
        assert samples == x[1024:4096].tobytes() and len(meta["annotations"]) == 2
        again = detections(scan(np.frombuffer(samples, np.complex64), **shape))
        assert [e["range_m"] for e in again] == [near["range_m"], far["range_m"]]


def test_the_oldest_make_room_across_restarts_and_other_files_are_left_alone():
    block = tones(1000 * FRAME, range(40 * FRAME, 990 * FRAME, 20 * FRAME))
    with Service() as service:
        clips = service.folder / "clips"
        clips.mkdir()
        (clips / "mine_1.sigmf-data").write_bytes(bytes(1 << 20))
        names = []
        for mib in (2, 1):
            service.configure(SNIPPETS + f"snippet-limit = {mib}MiB")
            service.start().sender()(block, end=True)
            names += [e["snippet"] for e in of_type(service.until("end"), "detection")]
            assert service.stop() == 0
            service.kill()
        assert len(names) == 96
        kept = {path.name for path in clips.glob("*-meta")}
        assert 30 < len(kept) < 96 and names[-1] in kept and names[0] not in kept
        assert sum(path.stat().st_size for path in clips.glob("main_*")) <= 1 << 20
        assert (clips / "mine_1.sigmf-data").stat().st_size == 1 << 20


def test_a_disk_that_hangs_costs_counted_snippets_and_no_sample():
    noisy = SNIPPETS.replace("threshold-db = 16", "pfa = 1e-2\nmax-events = 1e9/s")
    with Service(noisy.replace(str(FRAME), "64") + "snippet-limit = 1MiB") as service:
        service.start(faults=True)
        with service.fault("hung-disk"):
            service.sender()(tones(1 << 21), end=True)
            found = of_type(service.until("end"), "detection")
            counters = service.counters()
            assert counters["samples_processed"] == 1 << 21 and counters["snippets_saved"] == 0
            assert counters["snippets_lost"] == sum("snippet" not in e for e in found) > 0
        named = len({e["snippet"] for e in found if "snippet" in e})
        assert settled(service, named + counters["snippets_lost"])["snippets_saved"] == named


def test_a_span_longer_than_the_history_is_counted_and_the_log_says_what_to_change():
    x = add_sweep(noise(300 * FRAME), 40 * FRAME, 200 * FRAME, -0.2, 1e-7, amplitude=2)
    with Service(SNIPPETS + "buffer = 64KiB") as service:
        service.start().sender()(x.astype(np.complex64).tobytes(), end=True)
        assert "snippet" not in of_type(service.until("end"), "detection")[0]
        assert settled(service, 1)["snippets_lost"] >= 1
        eventually(lambda: "raise buffer" in service.log())


def test_a_steady_spur_pushes_out_its_own_snippets_and_no_others_across_restarts():
    spur = add_sweep(noise(2000 * FRAME), 40 * FRAME, 1960 * FRAME, -0.3, amplitude=2)
    with Service(SNIPPETS + "snippet-limit = 1MiB\nreport-interval = 10ms") as service:
        service.start().sender()(tones(200 * FRAME, [50 * FRAME, 150 * FRAME]), end=True)
        signals = {e["snippet"] for e in of_type(service.until("end"), "detection")}
        for _ in range(2):
            service.sender()(spur.astype(np.complex64).tobytes(), end=True)
            reports = [e["snippet"] for e in of_type(service.until("end"), "detection")]
            assert service.stop() == 0
            kept = {path.name for path in (service.folder / "clips").glob("*-meta")}
            assert len(signals) == 2 and signals < kept
            assert reports[-1] in kept and reports[0] not in kept
            service.kill()
            service.start()


@contextlib.contextmanager
def small_disk(service, options):
    disk = service.folder / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk]).returncode != 0:
        pytest.skip("needs the right to mount")
    try:
        yield disk
    finally:
        service.kill()
        subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("options", ["size=4m", "size=64m,nr_inodes=100"])
def test_snippets_leave_room_on_a_small_disk_whatever_their_limit(options):
    block = tones(1000 * FRAME, range(40 * FRAME, 990 * FRAME, 20 * FRAME))
    settings = BASE + "snippets = disk/clips\njournal = disk/events.db\njournal-limit = 1MiB"
    with Service(settings) as service, small_disk(service, options) as disk:
        send = service.start().sender()
        for _ in range(6):
            send(block, end=True)
            last = of_type(service.until("end"), "detection")[-1]
        assert settled(service, len(of_type(service.seen, "detection")))["snippets_lost"] == 0
        assert (disk / "clips" / last["snippet"]).exists()
        assert service.ask("events")["events"] == service.seen and "journal" not in service.log()

        # Another program takes what was left free, and snippets give way with no new detection.
        (disk / "other").write_bytes(bytes(900 << 10))
        eventually(lambda: shutil.disk_usage(disk).free >= 1 << 20)
