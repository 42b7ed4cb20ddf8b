"""Reads the events that a fleet of daemons stores in NATS."""

import contextlib
import json
import math
import os
import select
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import cast

from .errors import Error, EventsLost, NoAnswer
from .events import Event
from .subscriber import name_set

Path = str | os.PathLike[str] | None


def _since_text(since: datetime | timedelta | str | int) -> str:
    if isinstance(since, datetime):
        if since.utcoffset() is None:
            raise ValueError("since needs a time zone.")
        return since.isoformat()
    return f"{since.total_seconds()}s" if isinstance(since, timedelta) else str(since)


class FleetSubscriber:
    """An iterator over a fleet's events: once each, and in order within a node's stream. It has
    joined when it is made, and outlasts any outage of the servers. It runs `chirpctl watch`.

    `types`, `streams` and `nodes` are a name or several; None is all. `since` starts at what was
    stored then: a datetime, a timedelta before now, either as text, or 0 for all that is kept.
    Events that the server lacks raise EventsLost, after which reading may go on, or are given to
    `on_loss`. `credentials`, `ca`, `cert` and `key` are files, as the daemon's `nats-` settings.
    """

    def __init__(
        self,
        url: str = "nats://127.0.0.1:4222",
        *,
        types: str | Iterable[str] | None = None,
        streams: str | Iterable[str] | None = None,
        nodes: str | Iterable[str] | None = None,
        since: datetime | timedelta | str | int | None = None,
        on_loss: Callable[[EventsLost], object] | None = None,
        credentials: Path = None,
        ca: Path = None,
        cert: Path = None,
        key: Path = None,
        chirpctl: str | os.PathLike[str] = "chirpctl",
    ) -> None:
        self._types, self._streams, self._nodes = map(name_set, (types, streams, nodes))
        self._on_loss = on_loss
        self._places: dict[str, tuple[str | None, int]] = {}
        self._items: deque[Event | EventsLost] = deque()
        self._partial = self._notes = b""
        command = [os.fspath(chirpctl), "watch", "--json", f"--publish-nats={url}"]
        files = {"credentials": credentials, "ca": ca, "cert": cert, "key": key}
        command += [f"--nats-{name}={os.fspath(path)}" for name, path in files.items() if path]
        if since is not None:
            command.append(f"--since={_since_text(since)}")
        # The server can pick by one name, which saves sending the rest.
        for option, names in (("node", self._nodes), ("stream", self._streams)):
            if names is not None and len(names) == 1:
                command.append(f"--{option}={min(names)}")
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for the caller, who may read on afterwards.
            )
        except OSError as error:
            raise Error(
                f"{command[0]} cannot be run: {error.strerror}. Put chirpctl on PATH, or pass its "
                "path as chirpctl=."
            ) from error
        assert self._process.stdout is not None and self._process.stderr is not None
        self._out, self._err = self._process.stdout, self._process.stderr
        try:
            while b": watching chirpd." not in self._notes:
                self._read(math.inf, events=False)
        except BaseException:
            self.close()
            raise

    def get(self, timeout: float | None = None) -> Event | None:
        """The next event. None if `timeout` seconds pass first."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            while self._items:
                item = self._items.popleft()
                if not isinstance(item, EventsLost):
                    return item
                if self._on_loss is None:
                    raise item
                self._on_loss(item)
            self._read(deadline - time.monotonic())
            if not self._items and time.monotonic() >= deadline:
                return None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._out.close()
        self._err.close()

    def __iter__(self) -> "FleetSubscriber":
        return self

    def __next__(self) -> Event:
        return cast(Event, self.get())

    def __enter__(self) -> "FleetSubscriber":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        with contextlib.suppress(AttributeError):
            self.close()

    def _read(self, seconds: float, events: bool = True) -> None:
        if self._out.closed:
            raise ValueError("The subscriber is closed.")
        pipes = select.poll()
        for pipe in (self._out, self._err) if events else (self._err,):
            pipes.register(pipe, select.POLLIN)
        ready = dict(pipes.poll(1000 * min(max(seconds, 0), 3600)))
        if self._err.fileno() in ready:
            notes = os.read(self._err.fileno(), 1 << 16)
            if not notes:
                problem = ValueError if self._process.wait() == 2 else NoAnswer
                raise problem(self._notes.decode(errors="replace").strip())
            self._notes = self._notes[-2000:] + notes
        if self._out.fileno() in ready:
            text = self._partial + os.read(self._out.fileno(), 1 << 16)
            *lines, self._partial = text.split(b"\n")
            for line in lines:
                self._take(json.loads(line))

    def _take(self, event: Event) -> None:
        def wants(names: frozenset[str] | None, name: str) -> bool:
            return names is None or name in names

        if not (wants(self._nodes, event["node"]) and wants(self._streams, event["stream"])):
            return
        stream = f"{event['node']}/{event['stream']}"
        run, seq = self._places.get(stream, (None, 0))
        self._places[stream] = event.get("run"), event["seq"]
        if run == event.get("run") and event["seq"] > seq + 1:
            lost = EventsLost(stream, event["seq"] - seq - 1, seq + 1, "the server lacks them")
            self._items.append(lost)
        if wants(self._types, event["type"]):
            self._items.append(event)
