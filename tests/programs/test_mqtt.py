"""Events and a status through a real mosquitto."""

import contextlib
import json
import subprocess

from brokers import Mosquitto, certify, play
from programs import PATIENCE
from service import BASE, Service, eventually, of_type

OPEN = "allow_anonymous true\n"


@contextlib.contextmanager
def listening(broker, *flags, topic="chirpd/#"):
    """Gives a function for the next message's retain flag, topic and text."""
    command = ["mosquitto_sub", "-p", str(broker.port), "-t", topic, "-F", "%r %t %p"]
    command += ["-q", "1", "-W", str(PATIENCE), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield lambda: process.stdout.readline().rstrip("\n").split(" ", 2)
        finally:
            process.kill()


def retained_status(broker):
    with listening(broker, topic="chirpd/roof/status") as hear:
        retained, _, text = hear()
        return text if retained == "1" else None


def sink(daemon):
    return daemon.ask("status")["sinks"]["publish-mqtt"]


def assert_heard(hear, events):
    for event in events:
        _, topic, text = hear()
        assert (topic, json.loads(text)) == (f"chirpd/roof/main/{event['type']}", event)


def test_events_come_in_order_and_the_status_follows_a_stop_and_a_kill(tmp_path):
    with Mosquitto(tmp_path, OPEN) as broker:
        with Service(f"{BASE}node = roof\npublish-mqtt = {broker.url}\n") as daemon:
            daemon.start()
            eventually(lambda: retained_status(broker) == "online")
            with listening(broker) as hear:
                assert hear() == ["1", "chirpd/roof/status", "online"]
                play(daemon)
                assert len(daemon.seen) > 80
                assert_heard(hear, daemon.seen)
                daemon.kill()
                assert hear()[1:] == ["chirpd/roof/status", "offline"]
                assert retained_status(broker) == "offline"

                play(daemon.start(), 1)
                assert daemon.stop() == 0
                assert hear()[1:] == ["chirpd/roof/status", "online"]
                assert_heard(hear, daemon.seen)
                while (last := hear())[1] == "chirpd/roof/main/end":
                    pass
                assert last[1:] == ["chirpd/roof/status", "offline"]
                assert retained_status(broker) == "offline"


def test_events_wait_for_a_broker_that_is_away(tmp_path):
    keeps = f"persistence true\npersistence_location {tmp_path}/\n"
    session = ["-c", "-i", "reader"]
    with Mosquitto(tmp_path, OPEN + keeps) as broker:
        with listening(broker, *session, "-E", topic="chirpd/+/+/+") as hear:
            assert hear() == [""]  # It has subscribed, and left.
        with Service(f"{BASE}node = roof\npublish-mqtt = {broker.url}\n") as daemon:
            play(daemon.start(), 1)
            eventually(lambda: sink(daemon)["delivered"] == len(daemon.seen))
            broker.stop()
            play(daemon)
            assert eventually(lambda: sink(daemon)["error"]) and sink(daemon)["waiting"] > 80
            broker.start()
            with listening(broker, *session, topic="chirpd/+/+/+") as hear:
                assert_heard(hear, daemon.seen)
            assert retained_status(broker) == "online"


def test_an_event_that_the_broker_hangs_up_on_is_counted_and_holds_up_no_other(tmp_path):
    with Mosquitto(tmp_path, OPEN + "max_packet_size 2000\n") as broker:
        with Service(f"{BASE}node = roof\npublish-mqtt = {broker.url}\n") as daemon:
            play(daemon.start("--spectrum-interval=10ms"), 3)
            large = len(of_type(daemon.seen, "spectrum"))
            eventually(lambda: not sink(daemon)["waiting"])
            assert sink(daemon)["lost"] == large > 0
            assert sink(daemon)["delivered"] == len(daemon.seen) - large


def test_tls_and_a_password_are_checked_both_ways_and_stay_out_of_the_log(tmp_path):
    for name, signer in [("ca", None), ("other", None), ("localhost", "ca"), ("roof", "ca")]:
        certify(tmp_path, name, signer)
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "roof", "open sesame"])
    (tmp_path / "right").write_text("roof:open sesame\n")
    (tmp_path / "wrong").write_text("roof:shut sesame\n")
    settings = f"""password_file {tmp_path}/users\nrequire_certificate true
cafile {tmp_path}/ca.pem\ncertfile {tmp_path}/localhost.pem\nkeyfile {tmp_path}/localhost.key\n"""
    files = dict(credentials="right", ca="ca.pem", cert="roof.pem", key="roof.key")
    more = "".join(f"mqtt-{name} = {tmp_path}/{file}\n" for name, file in files.items())
    with Mosquitto(tmp_path, settings) as broker:
        more += f"node = roof\npublish-mqtt = mqtts://localhost:{broker.port}\n"
        with Service(BASE + more) as daemon:
            for flag, why in [
                (f"--mqtt-credentials={tmp_path}/wrong", "not authorised"),
                (f"--mqtt-ca={tmp_path}/other.pem", "certificate verify failed"),
                ("--mqtt-ca=off", "certificate verify failed"),
                (f"--publish-mqtt=mqtts://127.0.0.1:{broker.port}", "host name"),
            ]:
                daemon.start(flag)
                assert why in eventually(lambda: sink(daemon)["error"])
                assert "sesame" not in daemon.log() + json.dumps(daemon.ask("status"))
                daemon.kill()
            daemon.start()
            flags = ["-h", "localhost", "-u", "roof", "-P", "open sesame"]
            for flag, file in [("cafile", "ca.pem"), ("cert", "roof.pem"), ("key", "roof.key")]:
                flags += [f"--{flag}", tmp_path / file]
            with listening(broker, *flags) as hear:
                assert hear()[1:] == ["chirpd/roof/status", "online"]
                play(daemon, 1)
                assert_heard(hear, daemon.seen)
