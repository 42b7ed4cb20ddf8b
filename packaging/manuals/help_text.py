"""Reads what a program's --help says of its commands and options."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

HEADING = re.compile(r"[A-Z][^.:]*:")
OPTION = re.compile(r"  (--[a-z0-9-]+)(?: (\S+))?(?:  +(.*))?")
COMMAND = re.compile(r"^  ([a-z][a-z0-9-]*)  +(\S.*)$", re.MULTILINE)
CHOICES = re.compile(r"Takes ((?:[a-z0-9-]+, )*[a-z0-9-]+ or [a-z0-9-]+(?:, or auto)?)\.")


@dataclass
class Option:
    flag: str
    value: str  # The value's name; empty for a switch.
    text: str

    @property
    def choices(self) -> list[str]:
        """The values that it takes, where they are a few words."""
        found = CHOICES.search(self.text)
        return re.split(",? or |, ", found[1]) if found and self.value else []


@dataclass
class Help:
    words: list[str]  # Such as chirpctl, scan.
    summary: str
    usage: str = ""
    about: str = ""
    sections: dict[str, list[Option]] = field(default_factory=dict)
    commands: list["Help"] = field(default_factory=list)

    @property
    def options(self) -> list[Option]:
        return [option for section in self.sections.values() for option in section]

    def family(self) -> Iterator["Help"]:
        """This, and every command below it."""
        yield self
        for command in self.commands:
            yield from command.family()


def parse_sections(text: str) -> dict[str, list[Option]]:
    sections: dict[str, list[Option]] = {}
    options: list[Option] = []
    for line in filter(None, text.splitlines()):
        if HEADING.fullmatch(line):
            options = sections.setdefault(line[:-1], [])
        elif found := OPTION.fullmatch(line):
            options.append(Option(found[1], found[2] or "", found[3] or ""))
        elif line.startswith("    ") and options:
            options[-1].text = f"{options[-1].text} {line.strip()}".lstrip()
        else:
            raise ValueError(f"this line of --help is no heading and no option: {line!r}")
    return sections


def ask(program: Path, *arguments: str) -> str:
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=True).stdout


def read_help(program: Path, summary: str, commands: tuple[str, ...] = ()) -> Help:
    words = [program.name, *commands]
    name = " ".join(words)
    usage, _, rest = ask(program, *commands, "--help").partition("\n")
    about, heading, options = rest.partition("\nOptions:\n")
    made = Help(words, summary, usage.removeprefix(f"Usage: {name}").strip(), about.strip("\n"),
                parse_sections(heading + options))
    if made.usage.startswith("COMMAND"):
        listed = COMMAND.findall(about)
        made.about = COMMAND.sub("", about).strip("\n")
    else:  # A command below a command is named in a sentence.
        sentence = rf"{name} ([a-z]+) ([^.]*), and has a --help of its own"
        listed = re.findall(sentence, " ".join(about.split()))
    made.commands = [read_help(program, text, (*commands, word)) for word, text in listed]
    return made
