"""Both programs in poor conditions: little memory, blocked output, odd names, no GPU."""

import os
import re
import resource
import select
import signal
import subprocess

import pytest
from programs import BIN, PATIENCE
from service import BASE, Service, eventually, tones

SAMPLES = ["--format=cf32", "--sample-rate=1M"]
CPU = ["--backend=cpu", "--threads=1"]
RADAR = "--detector=range-doppler --center-freq=1G --slope=1G --pulse-period=1"


def run(program, *words, mib=None, limit=resource.RLIMIT_AS, **options):
    def confine():
        if mib:
            resource.setrlimit(limit, (mib << 20, mib << 20))

    command = [BIN / program, *words]
    return subprocess.run(
        command, capture_output=True, timeout=PATIENCE, preexec_fn=confine, **options
    )


@pytest.fixture(scope="module")
def confinable():
    if run("chirpctl", "--version", mib=100).returncode != 0:
        pytest.skip("this build maps too much to start under ulimit")


@pytest.mark.usefixtures("confinable")
@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
@pytest.mark.parametrize(
    "flags, setting",
    [
        ("--fft-size=16Mi", "fft-size"),
        ("--detector=pulse --max-width=16Mi", "max-width"),
        ("--detector=pulse --center-freq=1G --dm=10 --block-size=64Mi", "block-size"),
        ("--detector=pulse --waveform=lfm:500k:16s", "waveform"),
        ("--detector=pulse --waveform=long.ri8", "waveform"),
        (f"{RADAR} --pulses=4Ki --pulse-samples=16Ki", "pulses"),
        ("--threads=128", "threads"),
    ],
)
def test_a_search_that_ulimit_has_no_room_for_names_its_setting(tmp_path, flags, setting, limit):
    (tmp_path / "a.bin").write_bytes(tones(4096))
    with open(tmp_path / "long.ri8", "wb") as file:
        file.truncate(1 << 24)
    sockets = [f"--{name}=ipc://{name}" for name in ("listen", "publish", "control")]
    words = [*SAMPLES, *CPU[: 1 if setting == "threads" else 2], *flags.split()]
    for command in (["chirpctl", "scan", "a.bin"], ["chirpd", *sockets]):
        done = run(*command, *words, mib=200, limit=limit, cwd=tmp_path)
        last = done.stderr.decode().split(f"{command[0]}: ")[-1]
        assert done.returncode == 2 and setting in last.splitlines()[0], last
        assert re.search(r"ulimit .*\d [MG]iB", last), last


@pytest.mark.usefixtures("confinable")
@pytest.mark.parametrize(
    "words, setting",
    [
        ("chirpd --listen=ipc://in --publish=ipc://p --control=ipc://c --buffer=1GiB", "buffer"),
        ("chirpctl plot a.bin -o a.png --no-search --size=4096x4096", "size"),
        ("chirpctl synth b.bin --detector=pulse --waveform=lfm:1k:8s --echoes=0:0dB", "waveform"),
        ("chirpctl synth b.bin --center-freq=100M --dispersed=10s:1:1000:9dB", "dispersed"),
    ],
)
def test_other_large_settings_are_named_too(tmp_path, words, setting):
    (tmp_path / "a.bin").write_bytes(tones(1 << 16))
    mib = 200 if setting == "buffer" else 100  # The daemon's threads need room too.
    done = run(*words.split(), *SAMPLES, *CPU * ("synth" not in words), mib=mib, cwd=tmp_path)
    assert done.returncode == 2
    assert re.search(rf": {setting} .*ulimit .*\d [MG]iB", done.stderr.decode()), done.stderr


def test_control_characters_in_a_name_are_escaped_by_both_programs(tmp_path):
    name = "größe\x1b[2J\r\nforged\u009b".encode() + b"\x9b.cf32"
    shown = r"größe\x1b[2J\x0d\x0aforged\xc2\x9b\x9b.cf32".encode()
    (tmp_path / os.fsdecode(name)).write_bytes(tones(64))
    pulse = [*SAMPLES, *CPU, "--detector=pulse"]
    for words in (
        ["chirpd", "--check", *pulse, b"--waveform=" + name],
        ["chirpd", "--check", *pulse, b"--waveform=no/" + name],
        ["chirpd", b"--config=no/" + name],
        ["chirpd", *CPU, b"--journal=no/" + name],
        ["chirpctl", "scan", name, *SAMPLES, *CPU, "--annotate"],
        ["chirpctl", "scan", b"no/" + name],
        ["chirpctl", "synth", name],
        ["chirpctl", "keygen", b"no/" + name],
    ):
        done = run(*words, cwd=tmp_path)
        assert shown in done.stderr, words
        assert not re.search(rb"[\x1b\r\x9b]|\nforged", done.stdout + done.stderr), words


@pytest.fixture
def full_pipe():
    reader, writer = os.pipe()
    while select.select([], [writer], [], 0)[1]:
        os.write(writer, bytes(4096))
    yield writer
    os.close(reader)
    os.close(writer)


def catches(process, number):
    with open(f"/proc/{process.pid}/status") as status:
        return int(re.search(r"SigCgt:\s+(\w+)", status.read())[1], 16) >> (number - 1) & 1


@pytest.mark.parametrize("blocked", [["stdout"], ["stdout", "stderr"]])
def test_watch_obeys_sigterm_while_its_output_is_blocked(full_pipe, blocked):
    with Service(BASE) as service:
        command = [BIN / "chirpctl", "watch", f"--publish={service.start().endpoint('publish')}"]
        outputs = {"stderr": subprocess.PIPE} | dict.fromkeys(blocked, full_pipe)
        watch = subprocess.Popen(command, **outputs)
        service.stack.callback(watch.kill)
        eventually(lambda: catches(watch, signal.SIGTERM))
        if watch.stderr:
            while b"watching" not in watch.stderr.readline():
                assert watch.poll() is None
        else:
            service.until("health"), service.until("health")
        watch.terminate()
        status = watch.wait(PATIENCE)
        if watch.stderr:
            assert status == 1 and b"output was blocked" in watch.stderr.read()
        else:
            assert status in (0, 1)


def test_a_gpu_that_is_absent_is_a_failure_and_a_build_without_cuda_a_wrong_setting():
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = run("chirpd", "--check", "--backend=cuda", env=hidden)
    assert b"backend cuda cannot be used" in done.stderr
    assert done.returncode == (2 if b"built without CUDA" in done.stderr else 1)
