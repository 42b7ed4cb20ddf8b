"""Reads a daemon's events, and makes up for those that are missed."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from typing import TypeVar, cast

import zmq

from .errors import Error, EventsLost, NoAnswer
from .events import Event
from .follower import Follower
from .keys import KeyFile, read_keys
from .link import Link
from .replay import checked_seq
from .sockets import json_object, new_socket

_Result = TypeVar("_Result")


def name_set(given: str | Iterable[str] | None) -> frozenset[str] | None:
    return None if given is None else frozenset([given] if isinstance(given, str) else given)


def _control_beside(publish: str) -> str | None:
    """The default port, beside a publisher on its own default port."""
    host, _, port = publish.rpartition(":")
    return f"{host}:5557" if host.startswith("tcp://") and port == "5556" else None


def _on_a_thread(work: Callable[[Event], _Result], event: Event) -> Future[_Result]:
    """Unlike an executor's, this thread does not hold up an exit."""
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(work(event))
        except Exception as problem:
            future.set_exception(problem)

    threading.Thread(target=run, daemon=True).start()
    return future


class Subscriber:
    """An iterator over events. It has joined when it is made, so nothing later goes unnoticed.

    `types` and `streams` are a name or several; None is all. `until_end` stops the iteration when
    each of those streams has ended. Missed events raise EventsLost, after which reading may go on,
    or are given to `on_loss`. A daemon speaks every second, so `timeout` seconds of silence raise
    NoAnswer; None waits for ever.

    If the daemon has a journal, missed events are fetched through `control`, and only those that
    cannot be had are lost. `since` starts after a seq, or after one for each stream that it names;
    0 is all that is kept. `secret_key` and `server_key` are certificate files.
    """

    def __init__(
        self,
        endpoint: str = "tcp://127.0.0.1:5556",
        *,
        types: str | Iterable[str] | None = None,
        streams: str | Iterable[str] | None = None,
        until_end: bool = False,
        on_loss: Callable[[EventsLost], object] | None = None,
        timeout: float | None = 10.0,
        since: int | Mapping[str, int] | None = None,
        control: str | None = None,
        secret_key: KeyFile = None,
        server_key: KeyFile = None,
    ) -> None:
        if endpoint.lower().startswith(("nats://", "tls://")):
            raise ValueError("A NATS server holds a whole fleet. Read it with FleetSubscriber.")
        control = control or _control_beside(endpoint)
        if since is not None and control is None:
            raise ValueError("since reads the journal through the daemon's control. Give control.")
        named: dict[str, int] = {}
        others = None
        if isinstance(since, Mapping):
            named = {stream: checked_seq(seq) for stream, seq in since.items()}
        elif since is not None:
            others = checked_seq(since)
        keys = read_keys(secret_key, server_key)
        self._follower = Follower(control, keys, lambda stream: named.get(stream, others))
        self._endpoint = endpoint
        self._types = name_set(types)
        self._streams = name_set(streams)
        self._until_end = until_end
        self._on_loss = on_loss
        self._timeout = math.inf if timeout is None else timeout
        self._expected = {*named, *(self._streams or ())}
        self._heard: set[str] = set()
        self._missed: deque[Event | EventsLost] = deque()  # These come before `_held`.
        self._fetch: Future[list[Event | EventsLost]] | None = None  # Of the next of those.
        self._ended: set[str] = set()
        self._healthy: set[str] = set()
        self._knows_all_streams = False
        self._heard_at = time.monotonic()
        self._socket = new_socket(zmq.SUB)
        try:
            # `seq` counts every type, so a filter in ZeroMQ would look like a loss.
            self._socket.subscribe(b"")
            self._link = Link(self._socket, endpoint, keys)
        except BaseException:
            self._socket.close()
            raise
        try:
            self._held = self._receive(math.inf)
        except BaseException:
            self.close()
            raise

    def get(self, timeout: float | None = None) -> Event | None:
        """The next event. None if `timeout` seconds pass first, or if `until_end` is met."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self._finished():
            if self._socket.closed:
                raise ValueError("The subscriber is closed.")
            # Held, so that it is still there after an exception.
            self._held = self._held or self._receive(deadline)
            if self._held is None:
                break
            if not self._find_missed(self._held, deadline):
                break
            item = self._step(self._held)
            if isinstance(item, EventsLost):
                if self._on_loss is None:
                    raise item
                self._on_loss(item)
            elif item is not None:
                if item["type"] == "end":
                    self._ended.add(item["stream"])
                if self._types is None or item["type"] in self._types:
                    return item
            # A flood of unwanted events must not outlast the timeout, but get(0) reads the queue.
            if time.monotonic() > deadline + 0.1:
                break
        return None

    def close(self) -> None:
        self._link.close()
        self._socket.close()

    def __iter__(self) -> "Subscriber":
        return self

    def __next__(self) -> Event:
        event = self.get()
        if event is None:
            raise StopIteration
        return event

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _receive(self, deadline: float) -> Event | None:
        silent_at = self._heard_at + self._timeout
        while not self._link.wait(min(deadline, silent_at) - time.monotonic()):
            now = time.monotonic()
            if now >= silent_at:
                self._heard_at = now
                raise NoAnswer(
                    f"Nothing came from {self._endpoint} in {self._timeout:g} s. "
                    + (self._link.doubt() or "Is it where a running chirpd publishes?")
                )
            if now >= deadline:
                return None
        self._heard_at = time.monotonic()
        event = json_object(self._socket.recv_multipart()[-1], self._endpoint)
        if not event.keys() >= {"type", "stream", "seq"}:
            raise Error(f"{self._endpoint} publishes something other than chirpd's events.")
        return cast(Event, event)

    def _wants(self, stream: str) -> bool:
        named = self._streams is None or stream in self._streams
        return named and not (self._until_end and stream in self._ended)

    def _find_missed(self, held: Event, deadline: float) -> bool:
        """False if the daemon has yet to answer. It is asked on a thread, which outlasts a call."""
        if self._missed or not self._wants(held["stream"]):
            return True
        if self._fetch is None and not self._follower.may_wait(held):
            self._missed.extend(self._follower.missed_before(held))
            return True
        fetch = self._fetch = self._fetch or _on_a_thread(self._follower.missed_before, held)
        left = max(deadline - time.monotonic(), 0.05)
        if not wait([fetch], left if left < threading.TIMEOUT_MAX else None).done:
            return False
        self._fetch = None
        self._missed.extend(fetch.result())
        return True

    def _step(self, held: Event) -> Event | EventsLost | None:
        """The next of what was missed before the held event, or else that event if it is wanted."""
        wanted = self._wants(held["stream"])
        if wanted and self._missed:
            return self._missed.popleft()
        self._missed.clear()
        self._held = None
        wanted = wanted and self._follower.is_new(held)
        self._note_state(held)
        return held if wanted else None

    def _note_state(self, event: Event) -> None:
        stream = event["stream"]
        self._heard.add(stream)
        if event["type"] != "health" or self._knows_all_streams:
            return
        # Between two health events of one stream lies one of every other.
        self._knows_all_streams = stream in self._healthy
        self._healthy.add(stream)
        if self._knows_all_streams and (unknown := self._expected - self._heard):
            raise Error(
                f"{self._endpoint} has no stream {', '.join(sorted(unknown))}. "
                f"It has {', '.join(sorted(self._heard))}."
            )

    def _finished(self) -> bool:
        if not self._until_end:
            return False
        if self._streams is not None:
            return self._ended >= self._streams
        return self._knows_all_streams and self._ended >= self._heard
