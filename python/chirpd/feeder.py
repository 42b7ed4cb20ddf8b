"""Sends arrays to a daemon."""

import contextlib
import json
import operator
from datetime import datetime, timezone
from types import TracebackType

import numpy as np
from numpy.typing import ArrayLike

from .errors import ConnectionLost
from .keys import KeyFile, read_keys
from .push_connection import PushConnection
from .samples import as_samples

_MAX_SAMPLE = 1 << 62


def _tuning(sample_rate: float | None, center_freq: float | None) -> dict[str, float]:
    """The daemon drops a bad header without a reply, so its limits are checked here."""
    tuning = {}
    for name, value, low, high in (
        ("sample_rate", sample_rate, 1e-3, 1e12),
        ("center_freq", center_freq, -1e15, 1e15),
    ):
        if value is not None:
            tuning[name] = float(value)
            if not low <= tuning[name] <= high:
                raise ValueError(f"{name} is {value}. It takes Hz from {low:g} to {high:g}.")
    return tuning


def _layout(channels: int, channel_width: float | None, sideband: str | None) -> dict[str, object]:
    most = 1024 if channel_width is None else 1 << 28
    if not 1 <= operator.index(channels) <= most:
        raise ValueError(f"channels is {channels}. It takes a number from 1 to {most}.")
    layout: dict[str, object] = {"channels": operator.index(channels)} if channels > 1 else {}
    if channel_width is not None:
        if not 0 < float(channel_width) <= 1e12:
            raise ValueError(f"channel_width is {channel_width}. It takes Hz above 0, up to 1e12.")
        layout["channel_width"] = float(channel_width)
    if sideband is not None:
        if sideband not in ("upper", "lower"):
            raise ValueError(f"sideband is {sideband!r}. It takes 'upper' or 'lower'.")
        layout["sideband"] = sideband
    return layout


def _rfc3339(time: datetime | np.datetime64) -> str:
    if isinstance(time, datetime):
        if time.utcoffset() is None:
            raise ValueError("time has no zone. Give it a tzinfo, such as timezone.utc.")
        return time.astimezone(timezone.utc).isoformat()
    if not isinstance(time, np.datetime64):
        raise TypeError(f"time is a {type(time).__name__}. It takes a datetime or a datetime64.")
    if not np.datetime64("0000") <= time.astype("datetime64[Y]") <= np.datetime64("9999"):
        raise ValueError(f"time is {time}. It must lie in the years 0000 to 9999.")
    return f"{np.datetime_as_string(time, unit='ns')}Z"


class Feeder:
    """One sender's stream of samples. Use it in a `with` block, and from one thread.

    `sample_rate` and `center_freq` are in Hz. They replace the daemon's settings, as do `sideband`
    and `channels` above 1. With `channel_width`, in Hz, each sample is a power spectrum in rising
    frequency. `iq` says whether an array that is not complex holds pairs of I and Q; integer
    voltages need it. Raises NoAnswer if no daemon is there within `timeout` seconds.
    `secret_key` and `server_key` are certificate files, for a daemon that has keys.
    """

    def __init__(
        self,
        endpoint: str = "tcp://127.0.0.1:5555",
        *,
        sample_rate: float | None = None,
        center_freq: float | None = None,
        channels: int = 1,
        channel_width: float | None = None,
        sideband: str | None = None,
        iq: bool | None = None,
        timeout: float = 10.0,
        secret_key: KeyFile = None,
        server_key: KeyFile = None,
    ) -> None:
        self._layout = _layout(channels, channel_width, sideband)
        self._tuning = _tuning(sample_rate, center_freq)
        self._channels = channels
        self._iq = iq if channel_width is None else False
        self._next_sample = 0
        self._needs_end = False
        keys = read_keys(secret_key, server_key)
        self._connection: PushConnection | None = PushConnection(endpoint, timeout, keys)

    @property
    def next_sample(self) -> int:
        """The index that the next sample gets."""
        return self._next_sample

    def send(
        self,
        samples: ArrayLike,
        *,
        sample: int | None = None,
        time: datetime | np.datetime64 | None = None,
        sample_rate: float | None = None,
        center_freq: float | None = None,
        frame_start: bool = False,
    ) -> None:
        """Sends an array of any length, which may be changed as soon as this returns.

        `sample` and `time` are those of its first sample. An index past `next_sample` is a gap,
        and one before it a restart. `sample_rate` and `center_freq` hold from here on.
        Waits while the daemon holds the sender back, and raises ConnectionLost if it goes away.
        """
        connection = self._open_connection()
        given = as_samples(samples, self._iq, self._channels)
        first = self._next_sample if sample is None else operator.index(sample)
        if not 0 <= first <= _MAX_SAMPLE - len(given.rows):
            raise ValueError(f"sample is {first}. Indices run from 0 to 2**62.")
        once: dict[str, object] = {"frame_start": True} if frame_start else {}
        if time is not None:
            once["time"] = _rfc3339(time)
        self._tuning |= _tuning(sample_rate, center_freq)
        self._next_sample = first
        self._needs_end = True
        for count, piece in given.pieces() if len(given.rows) else [(0, b"")]:
            header = {"sample": self._next_sample, "format": given.format, **self._tuning, **once}
            connection.send(json.dumps(header | self._layout).encode(), piece)
            self._next_sample += count
            once = {}

    def end(self) -> None:
        """Has the daemon search what is left and publish `end`. More samples may follow.

        Returns once the daemon's end of the connection has taken every byte.
        """
        self._open_connection().send_and_deliver(b'{"end":true}')
        self._needs_end = False

    def close(self) -> None:
        """Calls end() if anything was sent since the last, and disconnects."""
        if self._connection is None:
            return
        try:
            if self._needs_end:
                self.end()
            self._connection.finish()
        finally:
            self._disconnect()

    def __enter__(self) -> "Feeder":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._disconnect()
        # A failure to close must not hide the exception that is on its way.
        with contextlib.suppress(ConnectionLost) if kind else contextlib.nullcontext():
            self.close()

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = None

    def _open_connection(self) -> PushConnection:
        if self._connection is None:
            raise ValueError("The feeder is closed.")
        return self._connection
