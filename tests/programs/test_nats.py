"""Events in NATS JetStream, through real servers."""

import contextlib
import json
import select
import shutil
import signal
import socket
import sqlite3
import subprocess
import threading
from datetime import datetime, timedelta, timezone

import pytest
from brokers import Nats, NKey, certify, crowd, play
from programs import BIN, PATIENCE
from service import BASE, Service, eventually, free_port

import chirpd

JOURNAL = "journal = {folder}/events.db\n"


def sensor(url, node="roof", more=JOURNAL):
    return Service(f"{BASE}max-events = 1G\nnode = {node}\npublish-nats = {url}\n{more}")


def sink(daemon):
    return daemon.ask("status")["sinks"]["publish-nats"]


def settle(daemon):
    eventually(lambda: (now := sink(daemon))["delivered"] and not now["waiting"])


def journal(daemon):
    path = f"file:{daemon.folder}/events.db?mode=ro"
    with contextlib.closing(sqlite3.connect(path, uri=True)) as database:
        return [text for (text,) in database.execute("SELECT json FROM events ORDER BY id")]


def texts(server):
    return [text for _, text in server.stored()]


def fleet(url, **options):
    return chirpd.FleetSubscriber(url, chirpctl=BIN / "chirpctl", **options)


def take(subscriber, count):
    return [subscriber.get(PATIENCE) for _ in range(count)]


def test_eight_daemons_lose_and_repeat_nothing_when_the_leader_and_one_of_them_are_killed(tmp_path):
    routes = [f"127.0.0.1:{free_port()}" for _ in range(3)]
    urls = ",".join(f"nats://{route}" for route in routes)
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(Nats(tmp_path, f"cluster {{name: c, listen: {r}, routes: [{urls}]}}"))
            for r in routes
        ]
        # The one that will be killed is told of every server. The others must learn of them.
        told = [",".join(s.url for s in servers), *(servers[k % 3].url for k in range(7))]
        daemons = [stack.enter_context(sensor(url, f"n{k}")) for k, url in enumerate(told)]
        daemons[0].start()
        name = eventually(lambda: servers[0].ask("STREAM.INFO").get("cluster", {}).get("leader"))
        leader = next(server for server in servers if f"n{server.port}" == name)
        assert leader.ask("STREAM.INFO")["config"]["num_replicas"] == 3
        reader = stack.enter_context(fleet(leader.url, since=0))
        for daemon in daemons:
            play(daemon if daemon.process else daemon.start(), 1)
            settle(daemon)

        senders = [daemon.sender() for daemon in daemons]
        for send in senders:
            send(crowd(100))
        eventually(lambda: leader.state()["messages"] > 500)
        for send in senders:
            send(crowd(50))
        leader.kill()
        daemons[0].kill()
        senders[0] = daemons[0].start().sender()
        for send in senders:
            send(crowd(20), end=True)
        for daemon in daemons:
            daemon.until("end")
            settle(daemon)
            assert sink(daemon)["lost"] == 0

        stored = next(server for server in servers if server is not leader).stored()
        heard = take(reader, len(stored))
        assert len(stored) > 7 * 170 * 8
        for k, daemon in enumerate(daemons):
            kept = journal(daemon)
            assert [text for subject, text in stored if subject.split(".")[1] == f"n{k}"] == kept
            assert [event for event in heard if event["node"] == f"n{k}"] == [*map(json.loads, kept)]


def test_the_journal_outlasts_an_outage_and_a_kill_with_no_help_from_the_servers_ids(tmp_path):
    with Nats(tmp_path) as server, sensor(server.url) as daemon:
        server.ask("STREAM.CREATE", name="CHIRPD", subjects=["chirpd.>"], duplicate_window=10**8)
        play(daemon.start())
        settle(daemon)
        server.stop()
        play(daemon)
        assert eventually(lambda: sink(daemon)["error"]) and sink(daemon)["waiting"] > 80
        daemon.kill()
        (daemon.folder / "events.db-nats").unlink(missing_ok=True)
        server.start()
        play(daemon.start())
        settle(daemon)
        assert texts(server) == journal(daemon)
        for subject, text in server.stored():
            assert subject == "chirpd.{node}.{stream}.{type}".format(**json.loads(text))

        # What the server has dropped on purpose is not sent again. What it has lost is.
        assert daemon.stop() == 0
        earlier = len(journal(daemon))
        server.ask("STREAM.PURGE")
        play(daemon.start())
        settle(daemon)
        assert texts(server) == journal(daemon)[earlier:]
        server.kill()
        shutil.rmtree(tmp_path / str(server.port))
        server.start()
        eventually(lambda: texts(server) == journal(daemon))


@pytest.mark.parametrize("more", ["", JOURNAL])
def test_numbers_that_start_again_are_not_taken_for_stored(tmp_path, more):
    with Nats(tmp_path) as server:
        seen = []
        for bursts in (2, 4, 1):
            with sensor(server.url, more=more) as daemon:
                play(daemon.start(), bursts)
                settle(daemon)
                seen += daemon.seen
        assert [json.loads(text) for text in texts(server)] == seen


@pytest.mark.parametrize("more", ["", JOURNAL])
def test_a_frozen_server_delays_nothing_and_only_the_journal_saves_a_full_queue(tmp_path, more):
    # Room for the largest spectra makes the queue short: 1365 events.
    more += "spectrum-interval = 1h\nspectrum-points = 8192\n"
    with Nats(tmp_path) as server, sensor(server.url, more=more) as daemon:
        play(daemon.start(http=True), 1)
        settle(daemon)
        server.process.send_signal(signal.SIGSTOP)
        play(daemon, 250)
        lost = 0 if JOURNAL in more else len(daemon.seen) - sink(daemon)["delivered"] - 1365
        assert sink(daemon)["lost"] == lost and len(daemon.seen) > 2000
        assert f'chirpd_sink_lost_total{{sink="publish-nats"}} {lost}\n' in daemon.get("/metrics")[1]
        status, text = daemon.get("/healthz")
        assert status == (503 if lost else 200) and ("publish-nats has lost" in text) == (lost > 0)
        server.process.send_signal(signal.SIGCONT)
        settle(daemon)
        assert [json.loads(text) for text in texts(server)] == daemon.seen[: len(daemon.seen) - lost]

        server.process.send_signal(signal.SIGSTOP)
        assert daemon.stop() == 0


def drop_one(listener, port, seq, strays, holed):
    """Relays one connection but for one event, as a change of leader may, and then cuts it."""
    with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as server:
        lines, later = client.makefile("rb", buffering=0), 0
        while later < strays:
            ready = select.select([client, server], [], [])[0]
            if server in ready:
                client.sendall(server.recv(1 << 16))
            if client not in ready:
                continue
            message = lines.readline()
            if message.startswith(b"HPUB"):
                message += client.recv(int(message.split()[-1]) + 2, socket.MSG_WAITALL)
                number = json.loads(message.splitlines()[-1])["seq"]
                later += number > seq
                if number == seq:
                    continue
            server.sendall(message)
        holed.wait(PATIENCE)


@pytest.mark.parametrize("seq, strays", [(1, 1), (29, 3), (33, 3)])
def test_events_stored_behind_a_hole_are_put_in_order_after_a_kill(tmp_path, seq, strays):
    with Nats(tmp_path) as server, socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        with sensor(f"nats://127.0.0.1:{listener.getsockname()[1]}") as daemon:
            play(daemon.start())
            holed = threading.Event()
            listener.listen()
            given = listener, server.port, seq, strays, holed
            relay = threading.Thread(target=drop_one, args=given)
            with fleet(server.url, since=0) as reader:
                relay.start()
                eventually(lambda: server.state()["messages"] == seq - 1 + strays)
                heard = take(reader, seq - 1)
                assert reader.get(0.5) is None
                daemon.kill()
                holed.set()
                relay.join()
                daemon.start(f"--publish-nats={server.url}")
                settle(daemon)
                assert texts(server) == journal(daemon)
                assert f"dropped event {seq} of stream main" in daemon.log()
                kept = [*map(json.loads, journal(daemon))]
                assert heard + take(reader, len(kept) - len(heard)) == kept


def test_an_event_that_is_too_large_is_counted_and_holds_up_no_other(tmp_path):
    with Nats(tmp_path) as server, sensor(server.url) as daemon:
        server.ask("STREAM.CREATE", name="CHIRPD", subjects=["chirpd.>"], max_msg_size=2000)
        play(daemon.start("--spectrum-interval=10ms"))
        settle(daemon)
        small = [event for event in daemon.seen if event["type"] != "spectrum"]
        assert [json.loads(text) for text in texts(server)] == small
        assert sink(daemon)["lost"] == len(daemon.seen) - len(small) > 0
        with fleet(server.url, since=0) as reader, pytest.raises(chirpd.EventsLost) as loss:
            take(reader, len(small))
        assert (loss.value.stream, loss.value.first) == ("roof/main", 2)
        assert loss.value.count == small[1]["seq"] - 2


def test_a_fleet_is_read_live_or_from_a_time(tmp_path):
    with Nats(tmp_path) as server, sensor(server.url) as roof, sensor(server.url, "mast") as mast:
        play(roof.start(), 1)
        settle(roof)
        between, early = datetime.now(timezone.utc), len(roof.seen)
        with fleet(server.url) as live:
            play(mast.start(), 1)
            settle(mast)
            play(roof, 1)
            later = mast.seen + roof.seen[early:]
            assert take(live, len(later)) == later and live.get(0) is None
        with fleet(server.url, since=between) as reader:
            assert take(reader, len(later)) == later
        with fleet(server.url, since=timedelta(hours=1), nodes="roof", types="end") as reader:
            assert take(reader, 2) == [event for event in roof.seen if event["type"] == "end"]

        words = ["watch", f"--publish-nats={server.url}", "--node=mast", "--since=1h", "--table"]
        command = [BIN / "chirpctl", *words, "--until-end"]
        rows = subprocess.check_output(command, text=True, timeout=PATIENCE).splitlines()
        assert sum("mast/main" in row for row in rows) == len(mast.seen) == len(rows) - 1
    with pytest.raises(chirpd.NoAnswer, match="cannot connect"):
        fleet(server.url)
    with pytest.raises(ValueError, match="has no unit"):
        fleet(server.url, since=120)


def test_tls_and_a_password_are_checked_both_ways_and_stay_out_of_the_log(tmp_path):
    for name, signer in [("ca", None), ("other", None), ("localhost", "ca"), ("roof", "ca")]:
        certify(tmp_path, name, signer)
    (tmp_path / "right").write_bytes(b"\xef\xbb\xbfroof:open:sesame\r\n")
    (tmp_path / "wrong").write_text("roof:shut:sesame\n")
    (tmp_path / "reader").write_text("reader:let-me-in")
    # The least that the manual says each needs.
    writes = [f"STREAM.{verb}.CHIRPD" for verb in ("INFO", "MSG.GET", "MSG.DELETE", "CREATE")]
    reads = ["STREAM.INFO.CHIRPD", "CONSUMER.CREATE.CHIRPD", "CONSUMER.MSG.NEXT.CHIRPD.*"]
    users = [
        dict(user=user, password=password, permissions=dict(publish=may, subscribe="_INBOX.>"))
        for user, password, may in [
            ("roof", "open:sesame", ["chirpd.roof.>", *(f"$JS.API.{verb}" for verb in writes)]),
            ("reader", "let-me-in", [f"$JS.API.{verb}" for verb in reads]),
        ]
    ]
    settings = f"""authorization {{users: {json.dumps(users)}}}
        tls {{cert_file: "{tmp_path}/localhost.pem", key_file: "{tmp_path}/localhost.key"
              ca_file: "{tmp_path}/ca.pem", verify: true}}"""
    files = dict(credentials="right", ca="ca.pem", cert="roof.pem", key="roof.key")
    files = {name: tmp_path / file for name, file in files.items()}
    more = "".join(f"nats-{name} = {path}\n" for name, path in files.items())
    with Nats(tmp_path, settings) as server:
        url = f"tls://localhost:{server.port}"
        with sensor(url, more=more) as daemon:
            for flag, why in [
                (f"--nats-credentials={tmp_path}/wrong", "Authorization"),
                (f"--nats-ca={tmp_path}/other.pem", "SSL"),
                (f"--publish-nats=tls://127.0.0.1:{server.port}", "SSL"),
            ]:
                daemon.start(flag)
                assert why in eventually(lambda: sink(daemon)["error"])
                assert "sesame" not in daemon.log() + json.dumps(daemon.ask("status"))
                daemon.kill()
            with fleet(url, **files | {"credentials": tmp_path / "reader"}) as reader:
                play(daemon.start(), 1)
                assert take(reader, len(daemon.seen)) == daemon.seen

            for flag, why in [
                ("--publish-nats=nats://roof:sesame@127.0.0.1:1", "nats-credentials"),
                (f"--nats-credentials={tmp_path}/roof.key", "one line"),
                (f"--nats-ca={tmp_path}/right", "no certificate"),
                (f"--nats-ca={tmp_path}/absent", "cannot be read"),
                ("--nats-key=off", "needs nats-key"),
            ]:
                refused = daemon.run(flag, "--check")
                assert refused.returncode == 2 and why in refused.stderr
                assert "sesame" not in refused.stderr


def test_a_creds_file_signs_the_daemon_in(tmp_path):
    operator, system, account, user = (NKey(tmp_path, role) for role in "OAAU")
    free = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = {**free, "conn": -1, "disk_storage": -1}
    (tmp_path / "user.creds").write_text(
        f"-----BEGIN NATS USER JWT-----\n{account.issue(user, type='user', **free)}\n"
        "------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed}\n------END USER NKEY SEED------\n"
    )
    settings = f"""operator: {operator.issue(operator, type="operator")}
        system_account: {system.public}\nresolver: MEMORY
        resolver_preload {{{system.public}: {operator.issue(system, type="account")}
            {account.public}: {operator.issue(account, type="account", limits=limits)}}}"""
    with Nats(tmp_path, settings) as server, sensor(server.url) as daemon:
        play(daemon.start(f"--nats-credentials={tmp_path}/user.creds"), 1)
        with fleet(server.url, since=0, credentials=tmp_path / "user.creds") as reader:
            assert take(reader, len(daemon.seen)) == daemon.seen
        with pytest.raises(chirpd.NoAnswer, match="Authorization"):
            fleet(server.url)
