"""Reads a snippet as an array."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .events import Event


@dataclass(frozen=True)
class Snippet:
    """Samples as shares of full scale: `(n,)`, or `(n, channels)` where there are several."""

    samples: NDArray[Any]
    sample_rate: float
    center_freq: float
    time: str | None
    annotations: list[dict[str, Any]]


def read_snippet(folder: str | os.PathLike[str], event: Event | str) -> Snippet:
    """The snippet of a detection, or the one of this name, from the folder of `snippets`.

    Raises ValueError if the detection has none, and FileNotFoundError if it is not written yet or
    has been removed to make room.
    """
    name = event if isinstance(event, str) else event.get("snippet")
    if name is None:
        raise ValueError("This event has no snippet. Set snippets, or see the log for why not.")
    if Path(name).name != name:
        raise ValueError(f"{name!r} is not the name of a snippet in {os.fspath(folder)!r}.")
    path = Path(folder, name)
    meta = json.loads(path.with_suffix(".sigmf-meta").read_bytes())
    datatype = meta["global"]["core:datatype"]
    parts = re.fullmatch(r"([cr])([fiu])(8|16|32|64)(?:_([lb])e)?", datatype)
    if parts is None:
        raise ValueError(f"{path} has samples of {datatype!r}, which chirpd does not write.")
    domain, kind, bits, order = parts.groups()
    stored = np.dtype(f"{'>' if order == 'b' else '<'}{kind}{int(bits) // 8}")
    values = np.fromfile(path.with_suffix(".sigmf-data"), stored)
    samples: NDArray[Any] = values.astype(np.result_type(stored.type, np.float32))
    if kind != "f":
        full_scale = 2.0 ** (int(bits) - 1)
        samples -= full_scale - 0.5 if kind == "u" else 0
        samples /= full_scale
    if domain == "c":
        samples = samples.view(np.result_type(samples, np.complex64))
    channels = meta["global"].get("core:num_channels", 1)
    capture = meta["captures"][0]
    return Snippet(
        samples.reshape(-1, channels) if channels > 1 else samples,
        meta["global"]["core:sample_rate"],
        capture["core:frequency"],
        capture.get("core:datetime"),
        meta["annotations"],
    )
