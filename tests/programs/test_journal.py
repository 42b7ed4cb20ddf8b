"""The journal: what it keeps across crashes, limits and bad disks, and what it refuses."""

import contextlib
import json
import os
import re
import resource
import shutil
import sqlite3
import subprocess

import pytest
from programs import PATIENCE, ROOT
from service import BASE, FRAME, Service, eventually, of_type, tones

JOURNAL = BASE + "journal = events.db\n"
NOISY = JOURNAL.replace("threshold-db = 16", "pfa = 1e-2\nmax-events = 1e9/s")
BLOCK = tones(64 * FRAME, [40 * FRAME])

# Format 1, which every later release must open.
FORMAT_1 = """
PRAGMA application_id = 0x43485250; PRAGMA user_version = 1; PRAGMA journal_mode = WAL;
CREATE TABLE events (id INTEGER PRIMARY KEY, stream TEXT NOT NULL, seq INTEGER NOT NULL,
  type TEXT NOT NULL, json TEXT NOT NULL, UNIQUE (stream, seq));
CREATE TABLE streams (name TEXT PRIMARY KEY, last_seq INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO events VALUES (1, 'main', 3, 'end', '{"seq":3}'), (2, 'main', 6, 'end', '{"seq":6}'),
  (3, 'gone', 1, 'end', '{"seq":1}');
INSERT INTO streams VALUES ('main', 7), ('gone', 1);
"""


def write_database(path, script):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("events.db*")}


def stored(service):
    events, more = [], True
    while more:
        reply = service.ask("events", after=events[-1]["seq"] if events else 0, limit=10**9)
        events, more = events + reply["events"], reply["more"]
    return events


@contextlib.contextmanager
def full_disk(service):
    """No file may grow, or be written past the room that its sequence numbers have."""
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (32 << 10, hard))
    yield
    if service.process.poll() is None:
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (hard, hard))


def search(service, blocks=1):
    send = service.sender()
    for _ in range(blocks):
        send(BLOCK)
    send(end=True)
    return service.until("end")


def test_published_events_survive_a_kill_and_seq_goes_on():
    with Service(JOURNAL) as service:
        seen = []
        for _ in range(2):
            search(service.start())
            service.kill()
            seen += service.seen
        service.start()
        assert [e["seq"] for e in seen] == [1, 2, 3, 4, 5, 6]
        assert stored(service) == seen
        assert service.until("health")[-1]["seq"] == 6
        assert service.counters()["journal"] == "ok"


def test_a_journal_of_format_1_is_replayed_with_its_holes():
    with Service(JOURNAL) as service:
        write_database(service.folder / "events.db", FORMAT_1)
        (service.folder / "events.db-seq").write_text("main 9".ljust(127) + "\n")
        reply = service.start().ask("events", stream="main", after=1)
        assert reply["events"] == [{"seq": 3}, {"seq": 6}]
        assert (reply["oldest"], reply["newest"], reply["more"]) == (3, 9, False)
        assert [(r["first"], r["last"]) for r in reply["missing"]] == [(2, 2), (4, 5), (7, 9)]
        page = service.ask("events", after=2, limit=1)
        assert (page["events"], page["more"], page["missing"]) == ([{"seq": 3}], True, [])
        assert service.ask("events", after=2**64 - 1)["events"] == []
        assert service.ask("events", stream="gone")["events"] == [{"seq": 1}]
        for wrong in ({"stream": "x' OR 1"}, {"stream": 1}, {"after": -1}, {"limit": "all"}):
            assert next(iter(wrong)) in service.ask("events", **wrong)["error"]
        assert search(service)[-1]["seq"] == 12


@pytest.mark.parametrize(
    "script, words",
    [
        (None, "is no journal"),
        ("CREATE TABLE events (x)", "another program"),
        (FORMAT_1 + "PRAGMA user_version = 2", "has format 2"),
    ],
)
def test_a_file_that_is_no_journal_of_ours_is_refused_and_left_untouched(script, words):
    with Service(JOURNAL) as service:
        path = service.folder / "events.db"
        write_database(path, script) if script else path.write_text("notes " * 100)
        before = files(service.folder)
        for flags in ([], ["--check"]):
            done = service.run(*flags)
            assert done.returncode == 2 and words in done.stderr and ".conf:6:" in done.stderr
        assert files(service.folder) == before


def test_a_newer_format_that_stands_only_in_the_log_is_refused_too():
    with Service(JOURNAL) as service:
        path = service.folder / "events.db"
        write_database(path, FORMAT_1)
        with contextlib.closing(sqlite3.connect(path)) as newer:
            newer.execute("PRAGMA user_version = 2")
            done = service.run()
            assert done.returncode == 2 and "has format 2" in done.stderr
            assert newer.execute("SELECT count(*) FROM events").fetchone() == (3,)


def test_a_second_daemon_cannot_share_a_journal():
    with Service(JOURNAL) as first:
        first.start()
        with Service(BASE + f"journal = {first.folder}/events.db") as second:
            assert "in use by another chirpd" in second.run().stderr
        assert search(first)[-1]["seq"] == len(stored(first))


def test_the_oldest_events_make_room_and_a_lower_limit_shrinks_the_file():
    with Service(NOISY + "journal-limit = 2MiB") as service:
        service.start()
        for mib in (2, 1):
            assert service.reload(NOISY + f"journal-limit = {mib}MiB")["ok"]
            before = len(service.seen)
            while len(service.seen) < before + 4000 * mib:
                search(service, blocks=8)
            assert mib / 2 < sum(map(len, files(service.folder).values())) / 2**20 <= mib
            kept = stored(service)
            assert kept == service.seen[-len(kept) :]
            assert service.ask("events")["missing"] == [{"first": 1, "last": kept[0]["seq"] - 1}]


def test_on_a_full_disk_events_go_on_and_are_stored_when_there_is_room():
    with Service(NOISY) as service:
        service.start(http=True)
        with full_disk(service):
            assert of_type(search(service, blocks=2), "detection")
            assert service.until("health")[-1]["journal"] == "failing"
            status, text = service.get("/healthz")
            assert status == 503 and "journal" in text
            assert "chirpd_journal_failing 1" in service.get("/metrics")[1]
        eventually(lambda: service.counters()["journal"] == "ok")
        assert stored(service) == service.seen
        assert service.get("/healthz")[0] == 200


def test_a_seq_that_a_full_disk_lost_is_not_used_again():
    with Service(NOISY) as service:
        with full_disk(service.start()):
            last = search(service, blocks=2)[-1]["seq"]
            service.kill()
        assert search(service.start())[-1]["seq"] == last + len(service.seen)
        assert service.ask("events")["missing"][-1]["last"] == last


def test_an_event_waits_for_its_commit_but_not_for_a_disk_that_hangs():
    with Service(JOURNAL) as service:
        service.start(faults=True)
        with service.fault("hung-disk"):
            send = service.sender()
            send(BLOCK, end=True)
            service.until("start")
            assert service.counters()["journal"] == "failing", "it came out only by giving up"
            service.until("end")
        eventually(lambda: service.counters()["journal"] == "ok")
        assert stored(service) == service.seen


def test_a_journal_that_is_removed_is_made_anew_and_seq_goes_on():
    with Service(JOURNAL) as service:
        search(service.start())
        for path in service.folder.glob("events.db*"):
            path.unlink()
        search(service)
        eventually(lambda: "removed or replaced" in service.log())
        eventually(lambda: service.counters()["journal"] == "ok")
        assert stored(service) == service.seen[3:]
        service.kill()
        assert search(service.start())[-1]["seq"] == len(stored(service)) + 3


def test_large_events_keep_to_the_limit_and_a_lower_one_holds_with_no_event():
    spectra = (
        JOURNAL.replace(str(FRAME), "8192") + "spectrum-interval = 1ms\nspectrum-points = 8192\n"
    )
    with Service(spectra + "journal-limit = 8MiB") as service:

        def mib():
            return sum(path.stat().st_size for path in service.folder.glob("events.db*")) / 2**20

        service.start().sender()(tones(1 << 19))
        sizes = [service.until("spectrum") and mib() for _ in range(100)]
        assert 5 < max(sizes) <= 8
        assert service.reload(spectra + "journal-limit = 2MiB")["ok"]
        eventually(lambda: mib() <= 2)


def stop(service):
    """With the events of its stopping."""
    service.process.terminate()
    events = service.until("end")
    assert service.process.wait(PATIENCE) == 0
    return events


def overwrite(path, at, data):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(data)


def kept_aside(service, name="events.db"):
    (path,) = service.folder.glob(f"{name}.damaged-*Z")
    assert path.name in service.log()
    return path


DAMAGE = {
    "header": lambda path: overwrite(path, 0, b"?" * 100),
    "cut short": lambda path: os.truncate(path, 3 * 4096),
    "cut in its header": lambda path: os.truncate(path, 50),
    "a page of events": lambda path: overwrite(path, 2 * 4096, bytes(4096)),
    "a table": lambda path: write_database(path, "DROP TABLE streams"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_journal_is_kept_aside_at_the_start_and_no_seq_is_used_again(damage):
    with Service(JOURNAL) as service:
        search(service.start())
        last = stop(service)[-1]["seq"]
        service.kill()
        DAMAGE[damage](service.folder / "events.db")
        damaged = files(service.folder)["events.db"]
        assert service.run("--check").returncode == 0
        search(service.start())
        assert last < service.seen[0]["seq"] <= last + 100_001
        assert stored(service) == service.seen and service.counters()["journal"] == "ok"
        assert kept_aside(service).read_bytes() == damaged


@pytest.mark.parametrize("damaged", [["-seq"], [""], ["", "-seq"]])
def test_a_seq_that_no_file_has_any_more_goes_on_from_the_clock(damaged):
    with Service(JOURNAL) as service:
        write_database(service.folder / "events.db", FORMAT_1)
        (service.folder / "events.db-seq").write_text((" " * 127 + "\n") * 256)
        for ending in damaged:
            overwrite(service.folder / f"events.db{ending}", 0, b"?" * 200)
        search(service.start())
        assert 10**15 < service.seen[0]["seq"] < 2**53
        assert stored(service) == [{"seq": 3}, {"seq": 6}] * ("" not in damaged) + service.seen
        for ending in damaged:
            assert kept_aside(service, f"events.db{ending}").read_bytes().startswith(b"???")


def test_a_log_that_is_lost_in_a_crash_takes_no_seq_with_it():
    with Service(JOURNAL) as service:
        last = search(service.start())[-1]["seq"]
        service.kill()
        overwrite(service.folder / "events.db-wal", 0, bytes(4096))
        assert search(service.start())[-1]["seq"] == last + len(service.seen)


def test_other_files_at_the_journals_names_are_left_alone():
    with Service(JOURNAL) as service:
        (service.folder / "events.db-seq").write_text("notes")
        assert "which another file has" in service.run().stderr
        assert files(service.folder) == {"events.db-seq": b"notes"}
        (service.folder / "events.db-seq").write_text((" " * 127 + "\n") * 256)
        (service.folder / "events.db").write_text("notes " * 100)
        before = files(service.folder)
        assert "is no journal" in service.run().stderr
        assert files(service.folder) == before


def test_damage_while_running_costs_no_event_and_the_old_ones_can_be_recovered():
    with Service(NOISY) as service:
        path = service.folder / "events.db"
        search(service.start(), blocks=2)
        old = list(service.seen)
        with contextlib.closing(sqlite3.connect(path)) as database:
            query = "SELECT rootpage FROM sqlite_master WHERE name = 'streams'"
            (page,) = database.execute(query).fetchone()
            assert database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
        overwrite(path, (page - 1) * 4096, b"?" * 4096)
        overwrite(service.folder / "events.db-seq", 0, b"?" * 4096)
        search(service)
        assert [e["seq"] for e in service.seen] == list(range(1, len(service.seen) + 1))
        assert stored(service) == service.seen[len(old) :]
        assert service.counters()["journal"] == "ok"
        eventually(lambda: "is damaged" in service.log())
        aside, last = kept_aside(service), service.seen[-1]["seq"]
        service.kill()
        assert search(service.start())[-1]["seq"] == last + len(service.seen)
        overwrite(aside, 0, bytes(4096))
        (recipe,) = re.findall(r"LC_ALL=C grep[^`]*", (ROOT / "docs/operating.md").read_text())
        recipe = recipe.replace("/var/lib/chirpd/", "")
        subprocess.run(recipe, shell=True, cwd=service.folder, check=True)
        lines = (service.folder / "old.jsonl").read_text().splitlines()
        assert sorted(map(json.loads, lines), key=lambda e: e["seq"]) == old


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("sqlite3"), reason="needs root, sqlite3")
def test_one_who_may_only_read_can_copy_the_journal_while_the_daemon_is_stopped():
    with Service(JOURNAL) as service:
        (service.folder / "out").mkdir()
        (service.folder / "out").chmod(0o777)
        search(service.start(umask=0o007))
        stop(service)
        service.folder.chmod(0o750)
        command = ["sqlite3", "-readonly", "events.db", "VACUUM INTO 'out/copy.db'"]
        subprocess.run(command, cwd=service.folder, user=65534, check=True)
        with contextlib.closing(sqlite3.connect(service.folder / "out/copy.db")) as copy:
            rows = copy.execute("SELECT json FROM events")
            assert [json.loads(row[0]) for row in rows] == service.seen
