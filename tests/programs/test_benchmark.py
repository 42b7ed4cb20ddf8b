"""The benchmarks' own workings. No test depends on how fast anything is."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from programs import BIN, PATIENCE, ROOT

FOUND = {"signals_sent": 4, "signals_found": 4, "false_detections": 0}
# A chirpctl that answers from a file, on a GPU of round numbers.
CANNED = """#!{python}
import json, sys
answer = json.load(open(__file__ + ".json"))[sys.argv[2]]
if isinstance(answer, str):
    print(answer, file=sys.stderr)
    sys.exit(2)
for line in answer:
    print(json.dumps(dict(line, hardware="GPU 0, Round")))
"""
LIMITS = [
    {"ours": {"instructions_per_s": 46e12, "memory_bytes_per_s": 1e12, "bus_bytes_per_s": 1e12}}
]


def tool(name, *words):
    command = [sys.executable, "-B", ROOT / "tools/bench/table" / name, *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def table(folder, answers, *rows):
    program, out = folder / "chirpctl", folder / "out.json"
    program.write_text(CANNED.format(python=sys.executable))
    program.chmod(0o755)
    program.with_suffix(".json").write_text(json.dumps({"limits": LIMITS} | answers))
    done = tool("run.py", *rows, "--programs", folder, "--json", out)
    return done, json.loads(out.read_text())["rows"]


def chirp(ours, **score):
    sides = {
        "ours": FOUND | score | {"cells_per_s": ours},
        "baseline": FOUND | {"cells_per_s": 1e11},
    }
    return {"chirp": [sides | {"fft_size": 4096, "rates": 256}]}


def test_a_row_has_its_ratio_and_share_of_the_limit(tmp_path):
    # Six passes of radix 4 are 39 instructions a cell, and the product and the test are 7.
    done, rows = table(tmp_path, chirp(4e11), "chirp:4096", "chirp:8192", "cufftdx")
    assert done.returncode == 0
    assert ["not_run" in row for row in rows] == [False, False, True]
    assert (rows[0]["ratio"], rows[0]["share_of_limit"]) == pytest.approx((4, 0.4))
    assert "40% of fp32" in done.stdout and "chirpd-cufftdx-bench is not built" in done.stdout


def test_speed_with_a_missed_signal_is_a_failure(tmp_path):
    done, rows = table(tmp_path, chirp(9e11, signals_found=3), "chirp:4096")
    assert (done.returncode, rows[0]["failed"]) == (1, True)


def test_a_busy_row_stands_beside_noise_and_fails_if_nothing_is_found(tmp_path):
    def line(trials, detections):
        ours = FOUND | {"samples_per_s": 5e7, "unchecked_detections": detections}
        return {"trials": trials, "ours": ours, "baseline": FOUND | {"samples_per_s": 2e8}}

    done, rows = table(tmp_path, {"busy": [line(257, 60), line(256, 0)]}, "busy:257", "busy:256")
    assert [(row["ratio"], row["failed"]) for row in rows] == [(0.25, False), (0.25, True)]
    assert "50.0 MS/s" in done.stdout and "200 MS/s" in done.stdout


def test_a_row_that_cannot_run_says_why(tmp_path):
    done, rows = table(tmp_path, {"limits": "backend cuda cannot be used"}, "pulse")
    assert done.returncode == 0 and [row["not_run"] for row in rows] == ["no usable GPU"] * 2


def test_a_misspelt_row_is_refused():
    done = tool("run.py", "chrip")
    assert done.returncode == 2 and "'chrip' names no row" in done.stderr


def test_the_page_gets_one_table_however_often_it_is_refreshed(tmp_path):
    page = tmp_path / "performance.md"
    original = (ROOT / "docs/performance.md").read_text()
    page.write_text(original)
    for ours in (4e11, 5e11):
        table(tmp_path, chirp(ours), "chirp:4096")
        assert tool("page.py", tmp_path / "out.json", "--page", page).returncode == 0
    text = page.read_text()
    assert "| 500 Gcell/s | 100 Gcell/s | 5.00 |" in text and "400 Gcell/s" not in text
    assert text.endswith(original[-500:])
    assert "5.00" in ElementTree.parse(page.with_suffix(".svg")).getroot().itertext()


def test_every_signal_comes_through_the_real_programs():
    command = [BIN / "chirpctl", "bench", "scan", "ingest", "latency", "--passes=1"]
    done = subprocess.run(
        [*command, "--backend=cpu", "--threads=1"], capture_output=True, timeout=3 * PATIENCE
    )
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["workload"] for line in lines] == ["scan", *["ingest"] * 4, "latency"]
    assert all(line["ours"]["signals_found"] == line["ours"]["signals_sent"] > 0 for line in lines)
    assert lines[-1]["ours"]["median_s"] > 0  # No event came before the samples that it needs.


def test_every_udp_packet_comes_through_the_source_and_its_baseline():
    command = [BIN / "chirpctl", "bench", "udp", "--passes=1", "--backend=cpu"]
    done = subprocess.run(command, capture_output=True, timeout=3 * PATIENCE)
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["payload_bytes"] for line in lines] == [1456, 8972]
    assert all(line["ratio"] > 0 for line in lines)


def test_an_unknown_workload_is_refused_with_each_name_once():
    command = [BIN / "chirpctl", "bench", "nosuch"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 2
    assert done.stderr.count("channels") == 1
