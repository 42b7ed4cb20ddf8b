"""Scans many recordings, or one in pieces, on a Dask cluster. It needs `chirpd[archive]`."""

import contextlib
import itertools
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import distributed  # type: ignore[import-not-found]
import pyarrow  # type: ignore[import-not-found]
import pyarrow.parquet  # type: ignore[import-not-found]
from tqdm import tqdm  # type: ignore[import-untyped]

from .pieces import Division, Piece, divide, read_result, scan_piece
from .scanner import as_flags
from .seams import Row, join_pieces, mend

PIECE_BYTES = 1 << 30
_BATCH_ROWS = 1 << 16
_INTEGERS = (
    "coarse_channel segment track sample samples frame suppressed "
    "train packet object count spreading_factor symbols points first_sample"
).split()


@dataclass
class Outcome:
    """`failed` has the reason for each file that is not in the output."""

    rows: int = 0
    pieces_scanned: int = 0
    pieces_resumed: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, list[str]] = field(default_factory=dict)


def _gpus() -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        # As for CUDA, the list ends at what names no GPU, such as -1.
        names = map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(","))
        return list(itertools.takewhile(re.compile(r"\d+|(GPU|MIG)-.+").fullmatch, names))
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, text=True)
    return done.stdout.split() if done.returncode == 0 else []


@contextlib.contextmanager
def _local_client(workers: int | None, flags: list[str]) -> Iterator[tuple[Any, list[str]]]:
    """A worker for each GPU, or else for each core, and flags that share the cores among them."""
    gpus = [] if "--backend=cpu" in flags else _gpus()
    cores = len(os.sched_getaffinity(0))
    count = workers or len(gpus) or cores
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    nannies = {}
    for i in range(count):
        env = {"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} if gpus else {}
        options = loopback | {"nthreads": 1, "memory_limit": 0, "env": env, "silence_logs": 40}
        nannies[i] = {"cls": distributed.Nanny, "options": options}
    scheduler = {"cls": distributed.Scheduler, "options": loopback}
    if not any(flag.startswith("--threads=") for flag in flags):
        flags = [*flags, f"--threads={max(cores // count, 1)}"]
    with (
        distributed.SpecCluster(nannies, scheduler, silence_logs=40) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client, flags


def _replace(path: Path, content: bytes) -> None:
    with open(path.with_suffix(".new"), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


@dataclass
class _Run:
    store: Path  # Has a file for each piece that is done.
    outcome: Outcome = field(default_factory=Outcome)
    divisions: dict[str, Division] = field(default_factory=dict)

    def scan(
        self, client: Any, paths: list[str], chirpctl: str, flags: list[str], size: int, bar: Any
    ) -> None:
        # Planning goes first, so that the bar soon has its total.
        jobs: dict[Any, tuple[str, str | None]] = {
            client.submit(divide, chirpctl, path, flags, size, pure=False, priority=1): (path, None)
            for path in paths
        }
        done = distributed.as_completed(jobs, loop=client.loop)
        running: Counter[str] = Counter()
        known: set[str] = set()
        sound: set[tuple[Piece, Piece]] = set()

        def go_on(path: str) -> None:
            """Starts the pieces that are missing. Once none is, those that their seams call for."""
            while True:
                division = self.divisions[path]
                for piece in division.pieces:
                    if piece.key in known:
                        continue
                    known.add(piece.key)
                    if (self.store / piece.key).exists():
                        self.outcome.pieces_resumed += 1
                        continue
                    more = client.submit(scan_piece, chirpctl, path, flags, piece, pure=False)
                    jobs[more] = (path, piece.key)
                    done.add(more)
                    running[path] += 1
                    bar.total += 1
                if running[path]:
                    return
                self.divisions[path] = mend(division, lambda piece: self.read(piece)[1], sound)
                if self.divisions[path] == division:
                    return

        for job in done:
            path, key = jobs.pop(job)
            try:
                result = job.result()
            except Exception as error:  # Also the scheduler's, for a piece that kills its workers.
                self.outcome.failed.setdefault(path, str(error))
                bar.update()
                continue
            if key is None:
                self.divisions[path] = result
                bar.total -= 1
            else:
                _replace(self.store / key, result)
                self.outcome.pieces_scanned += 1
                running[path] -= 1
            if not running[path]:
                go_on(path)
            bar.update(key is not None)

    def read(self, piece: Piece) -> tuple[list[str], list[Row]]:
        return read_result((self.store / piece.key).read_bytes())

    def events(self, path: str, piece: Piece) -> list[Row]:
        warnings, events = self.read(piece)
        if warnings:
            known = self.outcome.warnings.get(path, [])
            self.outcome.warnings[path] = list(dict.fromkeys(known + warnings))
        return events

    def rows(self, paths: list[str]) -> Iterator[Row]:
        for path in paths:
            if path in self.outcome.failed:
                continue
            division = self.divisions[path]
            name = os.fsencode(path).decode(errors="backslashreplace")
            for channel, pieces in itertools.groupby(division.pieces, lambda p: p.coarse_channel):
                results = ((piece, self.events(path, piece)) for piece in pieces)
                for row in join_pieces(results, division.streams):
                    yield {"file": name, "coarse_channel": channel} | row


def _column_type(key: str, value: object) -> Any:
    if key == "time":
        return pyarrow.timestamp("ns", "UTC")
    if key in _INTEGERS:
        return pyarrow.int64()
    if isinstance(value, list):
        return pyarrow.list_(pyarrow.float64())
    return {str: pyarrow.string(), bool: pyarrow.bool_()}.get(type(value), pyarrow.float64())


def _write(run: _Run, paths: list[str], output: Path) -> None:
    """The rows are made twice, since the columns must be known first and may not fit in memory."""
    examples: Row = {"file": "", "coarse_channel": 0, "type": "", "stream": "", "time": 0}
    for row in run.rows(paths):
        run.outcome.rows += 1
        examples |= {k: v for k, v in row.items() if v is not None and k not in examples}
    schema = pyarrow.schema([(key, _column_type(key, value)) for key, value in examples.items()])
    draft = run.store / "output.new"
    rows = run.rows(paths)
    with pyarrow.parquet.ParquetWriter(draft, schema) as writer:
        while batch := list(itertools.islice(rows, _BATCH_ROWS)):
            writer.write_table(pyarrow.Table.from_pylist(batch, schema))
    os.replace(draft, output)


def scan_archive(
    files: Iterable[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    *,
    client: Any = None,
    workers: int | None = None,
    piece_bytes: int = PIECE_BYTES,
    progress: bool = False,
    chirpctl: str | os.PathLike[str] = "chirpctl",
    **settings: object,
) -> Outcome:
    """Writes the files' events to `output`, whose name ends in .parquet.

    `client` is a `distributed.Client`; without one, `workers` are started on this machine. The
    settings are keywords as for scan(). Finished pieces are kept in OUTPUT.pieces until every file
    has succeeded, so the same call resumes a run that was killed, and tries failed files again.
    """
    target = Path(output)
    if target.suffix != ".parquet":
        raise ValueError(f"output is {target}. Its name must end in .parquet.")
    if isinstance(files, str | os.PathLike):
        raise TypeError("files is one path. It takes a list of them.")
    if workers is not None and (client is not None or not 1 <= workers <= 1024):
        raise ValueError(f"workers is {workers}. It takes 1 to 1024, and no cluster of your own.")
    for name in ("start", "length", "snippets"):
        if name in settings:
            raise ValueError(f"{name} is for one scan, and not for an archive.")
    for name, value in settings.items():  # A worker has another working folder.
        if name.endswith(("config", "waveform")) and os.path.isfile(str(value)):
            settings[name] = os.path.abspath(str(value))
    program = os.path.abspath(chirpctl) if os.path.dirname(chirpctl) else os.fspath(chirpctl)
    flags = as_flags(settings)
    paths = list(dict.fromkeys(os.path.abspath(file) for file in files))
    if not paths:
        raise ValueError("There are no files to scan.")
    if not target.parent.is_dir():
        raise ValueError(f"output is {target}, and there is no folder {target.parent}.")
    run = _Run(target.with_name(target.name + ".pieces"))
    run.store.mkdir(exist_ok=True)
    with contextlib.ExitStack() as stack:
        if client is None:
            client, flags = stack.enter_context(_local_client(workers, flags))
        bar = stack.enter_context(tqdm(total=len(paths), unit="piece", disable=not progress))
        run.scan(client, paths, program, flags, piece_bytes, bar)
    if len(run.outcome.failed) < len(paths):  # A wrong setting must not wipe out an earlier output.
        _write(run, paths, target)
    if not (run.outcome.failed and any(run.store.iterdir())):
        shutil.rmtree(run.store)
    return run.outcome
