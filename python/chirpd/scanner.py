"""Searches an array with `chirpctl scan`."""

import contextlib
import json
import os
import subprocess
import tempfile
import warnings

import numpy as np
from numpy.typing import ArrayLike

from .errors import ScanError, ScanWarning, SettingsError
from .events import Event
from .samples import Samples, as_samples

_NOT_SETTINGS = ("json", "table", "csv", "annotate", "plan", "help", "version")


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return ":".join(map(_text, value))
    if isinstance(value, list | range | np.ndarray):
        return ",".join(map(_text, value))
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def as_flags(settings: dict[str, object]) -> list[str]:
    """Keywords as the flags of `chirpctl scan`."""
    for name in _NOT_SETTINGS:
        if name in settings:
            raise ValueError(f"{name} is not a setting: a scan always gives events.")
    return [f"--{k.replace('_', '-')}={_text(v)}" for k, v in settings.items() if v is not None]


def warnings_in(log: str) -> list[str]:
    return [line.partition("warning: ")[2] for line in log.splitlines() if "warning: " in line]


def _run(command: list[str], samples: Samples) -> tuple[int, list[Event], str]:
    # With its output in files, the program never waits for us while we wait for it.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=err)
        except OSError as error:
            raise ScanError(
                f"{command[0]} cannot be run: {error.strerror}. Put chirpctl on PATH, or pass its "
                "path as chirpctl=."
            ) from error
        assert process.stdin is not None
        try:
            # A program that stops reading says why on stderr.
            with contextlib.suppress(BrokenPipeError), process.stdin as pipe:
                for _, piece in samples.pieces():
                    pipe.write(piece)
            status = process.wait()
        finally:
            process.kill()
            process.wait()
        out.seek(0)
        err.seek(0)
        events = [json.loads(line) for line in out] if status == 0 else []
        return status, events, err.read().decode(errors="replace")


def scan(
    samples: ArrayLike,
    *,
    iq: bool | None = None,
    channels: int | None = None,
    chirpctl: str | os.PathLike[str] = "chirpctl",
    **settings: object,
) -> list[Event]:
    """Searches an array, and gives every event from `start` to `end`. It needs no daemon.

    A keyword is a setting, with `_` for `-`. A tuple is a range such as MIN:MAX, a list is a comma
    list, and None is left out. The array gives the format and the channels; `iq` is as for Feeder.
    Raises SettingsError or ScanError, and passes the program's warnings on as ScanWarning.
    """
    if "format" in settings:
        raise ValueError("format follows from the array's dtype and from iq. Leave it out.")
    given = as_samples(samples, iq if settings.get("channel_width") is None else False, channels)
    settings["format"] = given.format
    # A flat array says nothing of its channels, which a `config` may then give.
    if channels is not None or np.ndim(samples) > 1:
        settings["channels"] = given.channels
    flags = as_flags(settings)
    status, events, log = _run([os.fspath(chirpctl), "scan", "-", "--json", *flags], given)
    if status == 2:
        raise SettingsError(log.strip())
    if status != 0:
        raise ScanError(f"{log.strip()}\nchirpctl ended with status {status}.".lstrip())
    for warning in warnings_in(log):
        warnings.warn(warning, ScanWarning, stacklevel=2)
    return events
