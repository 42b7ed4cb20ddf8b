"""chirpd-archive, the command line of chirpd.archive."""

import argparse
import contextlib
import os
import sys
from typing import Any


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "chirpd-archive",
        usage="%(prog)s FILE... -o OUT.parquet [options] [-- SETTINGS]",
        description="Scans recordings on a Dask cluster, with the settings of chirpctl scan, and "
        "writes their events as Parquet. Run it again to resume.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="a recording, or @LIST for one on each line")
    add("-o", "--output", required=True, metavar="OUT.parquet")
    add("--scheduler", metavar="ADDRESS", help="default: a cluster on this machine")
    add("--workers", type=int, metavar="N", help="on this machine; default: its GPUs, or its cores")
    add("--piece-mib", type=int, default=1024, metavar="N", help="of samples; default: 1024")
    add("--chirpctl", default="chirpctl", metavar="PATH", help="on the workers")
    return parser


def _settings(words: list[str]) -> dict[str, Any]:
    """Of `--name value`, `--name=value` and `--switch`."""
    settings: dict[str, Any] = {}
    name = None
    for word in words:
        if word.startswith("--"):
            key, equals, value = word[2:].partition("=")
            if key in settings:
                raise ValueError(f"{key} is already set. Set it once.")
            settings[key] = value if equals else True
            name = None if equals else key
        elif name is None:
            raise ValueError(f"{word!r} stands among the settings, but is the value of none.")
        else:
            settings[name], name = word, None
    return settings


def _files(words: list[str]) -> list[str]:
    files = []
    for word in words:
        if word.startswith("@"):
            with open(word[1:], encoding="utf-8-sig", errors="surrogateescape") as lines:
                files += [line.strip() for line in lines if line.strip()]
        else:
            files.append(word)
    return files


def _say(text: str) -> None:
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    print("chirpd-archive:", shown.replace("\n", "\n  "), file=sys.stderr)


def main() -> int:
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    options = _parser().parse_args(words[:cut])
    try:
        from distributed import Client  # type: ignore[import-not-found]

        from .archive import scan_archive
    except ImportError as error:
        _say(f"{error}. Install chirpd[archive].")
        return 1
    try:
        files, settings = _files(options.files), _settings(words[cut + 1 :])
        with Client(options.scheduler) if options.scheduler else contextlib.nullcontext() as client:
            outcome = scan_archive(
                files,
                options.output,
                client=client,
                workers=options.workers,
                piece_bytes=options.piece_mib << 20,
                progress=sys.stderr.isatty(),
                chirpctl=options.chirpctl,
                **settings,
            )
    except (ValueError, TypeError, OSError) as error:
        _say(str(error))
        return 1 if isinstance(error, OSError) else 2
    except KeyboardInterrupt:
        _say("interrupted. The same command resumes.")
        return 1
    for path, warnings in outcome.warnings.items():
        for warning in warnings:
            _say(f"warning: {path}: {warning.removeprefix(path + ': ')}")
    for path, reason in outcome.failed.items():
        _say(f"failed: {path}: {reason.removeprefix(path + ': ')}")
    if len(outcome.failed) == len(set(map(os.path.abspath, files))):
        _say(f"every file failed, so {options.output} was not written.")
        return 1
    _say(
        f"{outcome.rows} rows in {options.output}, from {outcome.pieces_scanned} pieces scanned "
        f"and {outcome.pieces_resumed} resumed; {len(outcome.failed)} of {len(files)} files failed"
    )
    return 1 if outcome.failed else 0


if __name__ == "__main__":
    sys.exit(main())
