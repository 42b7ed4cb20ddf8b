"""Times chirpd.archive on one large file with more and more workers, beside one chirpctl scan.

Usage: PYTHONPATH=python python3 tools/bench/archive_scaling.py [--bin DIR] [--workers 1,2,4,8]
Each worker and the baseline have one thread of the CPU back end. It needs chirpd[archive].
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import distributed
import numpy as np
import pyarrow.parquet

from chirpd.archive import scan_archive
from chirpd.scanner import as_flags

BLOCK = 1 << 21
SETTINGS: dict[str, Any] = {
    "sample_rate": "1M",
    "chirp_rates": "-8M:8M",
    "false_alarm_rate": "0.01/d",
    "backend": "cpu",
    "threads": 1,
}


def write_recording(path: Path, blocks: int) -> None:
    """Noise, with one sweep in each block."""
    rng = np.random.default_rng(1)
    t = np.arange(40_000) / 1e6
    with open(path, "wb") as file:
        for _ in range(blocks):
            x = rng.standard_normal(2 * BLOCK, "f4").view("c8")
            at = rng.integers(BLOCK - len(t))
            x[at : at + len(t)] += 0.3 * np.exp(2j * np.pi * (1e5 * t + 1e6 * t**2))
            file.write((16 * x.view("f4")).round().astype("i1").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--workers", default="1,2,4,8")
    parser.add_argument("--pieces", type=int, default=16, help="of 16 MiB each")
    options = parser.parse_args()
    chirpctl = options.bin.resolve() / "chirpctl"
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "a.ci8"), Path(folder, "a.parquet")
        write_recording(path, 4 * options.pieces)
        began = time.monotonic()
        command = [str(chirpctl), "scan", str(path), *as_flags(SETTINGS)]
        lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        whole_s = time.monotonic() - began
        tracks = sum(bool(json.loads(line).get("final")) for line in lines)
        print(f"one scan: {whole_s:.2f} s, {tracks} tracks of {4 * options.pieces} signals")
        one_s = 0.0
        for count in map(int, options.workers.split(",")):
            began = time.monotonic()
            with (
                distributed.LocalCluster(
                    n_workers=count,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                ) as cluster,
                cluster.get_client() as client,
            ):
                ready = time.monotonic()
                scan_archive(
                    [path],
                    output,
                    client=client,
                    piece_bytes=16 << 20,
                    chirpctl=chirpctl,
                    **SETTINGS,
                )
                took_s = time.monotonic() - ready
            one_s = one_s or took_s * count
            tracks = sum(pyarrow.parquet.read_table(output)["final"].to_pylist())
            print(
                f"{count} workers: {took_s:.2f} s, after {ready - began:.1f} s to start; "
                f"{one_s / took_s / count:.0%} of linear, {whole_s / took_s:.2f} times one scan, "
                f"{tracks} tracks",
                flush=True,
            )


if __name__ == "__main__":
    main()
