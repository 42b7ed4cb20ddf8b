"""Runs clang-tidy on C++ files, a folder to a unit, with the flags of a configured build.

Usage: tidy.py BUILD_FOLDER FILE...
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
# GCC gives the warnings, to one file at a time.
NO_WARNINGS = "-w"


def flags_of(command: str) -> tuple[str, ...]:
    """A compile command's flags, without GCC's precompiled header, which Clang cannot read."""
    flags = []
    words = iter(shlex.split(command)[1:])
    for word in words:
        if word in ("-o", "-c", "-include"):
            next(words)
        else:
            flags.append(word)
    return tuple(flags)


def target_of(command: str) -> str:
    return command.partition(" -o ")[2].partition(".dir/")[0]


def unit_of(file: Path) -> Path:
    """Files share a unit as they do in a build: see cmake/sources.cmake."""
    alone = file.parent.name in ("cpu", "cuda", "fuzz", "rivals", "stand_ins")
    return file if alone else file.parent


def files_in(compiled: Path) -> list[Path]:
    """A unit of a unity build is a list of #include lines."""
    if compiled.parent.name != "Unity":
        return [compiled.resolve()]
    return [Path(name).resolve() for name in re.findall(r'#include "(.*)"', compiled.read_text())]


def commands(build: Path, files: list[Path], scratch: Path) -> list[list[str]]:
    entries = json.loads((build / "compile_commands.json").read_text())
    # The files of two targets may define the same name, so they never share a unit.
    known = {file: (target_of(entry["command"]), flags_of(entry["command"]))
             for entry in entries for file in files_in(Path(entry["file"]))}
    alike = defaultdict(list)
    for file in files:
        if file in known:
            alike[unit_of(file), *known[file]].append(file)

    # A file that this build leaves out, such as a stand-in for CUDA, takes the library's flags.
    library = known[ROOT / "dsp/core/backend.cpp"][1]
    strays = [[*TIDY, str(file), "--", *library, NO_WARNINGS] for file in files if file not in known]
    units = [(batch, flags) for (_, _, flags), batch in alike.items()]
    units.sort(key=lambda unit: -len(unit[0]))
    made = []
    for number, (batch, flags) in enumerate(units):
        unit = batch[0]
        if len(batch) > 1:
            unit = scratch / f"unit_{number}.cpp"
            unit.write_text("".join(f'#include "{file}"  // NOLINT\n' for file in batch))
        made.append([*TIDY, str(unit), "--", *flags, NO_WARNINGS])
    return made + strays


def passes(command: list[str]) -> bool:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout + done.stderr, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    if len(sys.argv) < 3:
        print(__doc__, file=sys.stderr)
        return 2
    build, *files = (Path(word).resolve() for word in sys.argv[1:])
    cores = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(os.sched_getaffinity(0))))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores) as pool:
        results = list(pool.map(passes, commands(build, sorted(files), Path(scratch))))
    print(f"clang-tidy: {len(files)} files in {len(results)} units, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
