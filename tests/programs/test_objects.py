"""A radar's objects, in every form that the programs give them."""

import csv
import json

import numpy as np
import pytest
from service import Service, of_type
from test_bursts import chirpctl
from test_plot import plot, run

FRAME = 32 * 64
RADAR = {
    "format": "ci16",
    "sample-rate": "5M",
    "center-freq": "77G",
    "detector": "range-doppler",
    "slope": "40e12",
    "pulses": 32,
    "pulse-samples": 64,
    "pulse-period": "100us",
    "frame-period": "50ms",
}
FLAGS = [f"--{name}={value}" for name, value in RADAR.items()]
LINE = ["--channels=4", "--antennas=0:0,1:0,2:0,3:0"]
SETTINGS = "".join(f"{name} = {value}\n" for name, value in RADAR.items())


def road(folder, targets, *flags):
    chirpctl("synth", folder / "road.bin", *FLAGS, *flags, f"--targets={targets}", "--frames=20")
    return folder / "road.bin"


def test_an_object_is_in_the_json_the_table_the_csv_and_the_annotations(tmp_path):
    # Two reflectors of one car, whose velocity folds to 7.5 m/s.
    words = ["scan", road(tmp_path, "16:-12:0,17.2:-12:-3"), *FLAGS, "--backend=cpu"]
    words += ["--group=objects"]
    reports = of_type(map(json.loads, chirpctl(*words, "--json").splitlines()), "object")
    *going, last = reports
    assert {r["object"] for r in reports} == {1}
    assert [r["frame"] for r in going] == list(range(going[0]["frame"], 20))
    assert [r["final"] for r in reports] == [False] * len(going) + [True]
    assert (last["sample"], last["samples"], last["first_sample"]) == (19 * FRAME, FRAME, 0)
    assert last["range_m"] == pytest.approx(16.6 - 12 * 19 * 0.05, abs=0.15)
    assert last["velocity_m_s"] == pytest.approx(-12, abs=0.1)
    assert going[-1]["points"] == 2 and "x_m" not in last

    assert "object 1+ in frame 19: 5." in chirpctl(*words, "--table")
    *_, row = csv.DictReader(chirpctl(*words, "--csv").splitlines())
    assert (row["detector"], row["track"], row["final"]) == ("object", "1", "true")
    assert float(row["length_m"]) == pytest.approx(last["length_m"])
    chirpctl(*words, "--annotate")
    notes = json.loads((tmp_path / "road.sigmf-meta").read_text())["annotations"]
    (note,) = [n for n in notes if n["core:label"] == "object"]
    assert (note["core:sample_start"], note["core:sample_count"]) == (0, 20 * FRAME)


@pytest.mark.parametrize("ending", ["end", "stalled", "start"])
def test_an_object_outlasts_a_gap_and_ends_with_its_stream(tmp_path, ending):
    data = road(tmp_path, "5:3:0").read_bytes()
    stall = "stall-timeout = 1s\n" if ending == "stalled" else ""
    with Service(f"{SETTINGS}{stall}group = objects\n") as service:
        service.start()
        send = service.sender()
        send(data[: 4 * (8 * FRAME + 100)], sample=0)
        send(data[4 * (9 * FRAME + 500) :], sample=9 * FRAME + 500, end=ending == "end")
        events = service.until("gap")
        if ending == "start":
            service.has_read(18 * FRAME + 1648)
            assert service.reload(SETTINGS)["changed"] == ["main"]
        reports = of_type(events + service.until(ending), "object")
    assert {r["object"] for r in reports} == {1}
    assert [r["frame"] for r in reports[-12:]] == [7, *range(10, 20), 19]
    assert [r["final"] for r in reports[-2:]] == [False, True]


def test_without_angles_a_plot_has_range_over_time(tmp_path):
    (chart,) = plot(road(tmp_path, "5:6:0"), *FLAGS, "--above")
    time, share = chart.places(chart.curve)
    slope, start = np.polyfit(time, share, 1)
    assert slope / start == pytest.approx(6 / 5, abs=0.15)


def test_from_above_a_crossing_target_leaves_a_level_trail(tmp_path):
    (chart,) = plot(road(tmp_path, "10:0:0:0:0:8", *LINE), *FLAGS, *LINE, "--above")
    x, y = chart.places(chart.curve)
    height, width = chart.curve.shape
    assert np.ptp(y) < 0.05
    # It is 10 m ahead, and crosses 6.4 m from frame 3 on.
    assert np.ptp(x) * width / (np.median(y) * height) == pytest.approx(0.64, abs=0.08)


def test_the_benchmark_scores_a_scene():
    lines = chirpctl("bench", "objects", "angles", "--backend=cpu", "--json").splitlines()
    whole, *kinds = map(json.loads, lines)
    assert whole["objects"] == sum(kind["objects"] for kind in kinds) == 20
    assert whole["followed_percent"] > 80 and whole["switches"] <= 4 and whole["median_m"] < 0.5


def test_only_a_radar_is_drawn_from_above(tmp_path):
    words = [road(tmp_path, "none"), "--format=ci16", "--sample-rate=5M", "-o", tmp_path / "a.png"]
    assert "only for the range-doppler" in run(*words, "--above").stderr
    assert "objects are made of" in run(*words, "--group=objects").stderr
