"""The package of the programs: its control data, the demo, the man pages and completion."""

import os
import re

import pytest


@pytest.fixture(scope="module")
def helps(root, run):
    """Each command's --help, by its words."""
    overview = run(root / "usr/bin/chirpctl", "--help")
    commands = [("chirpctl", name) for name in re.findall(r"^  ([a-z]+) ", overview, re.MULTILINE)]
    assert ("chirpctl", "scan") in commands
    commands += [("chirpd",), *(("chirpctl", "bench", own) for own in ("sensitivity", "scoreboard", "objects"))]
    return {words: run(root / "usr/bin" / words[0], *words[1:], "--help") for words in commands}


def flags_in(help_text):
    return set(re.findall(r"^  (--[a-z0-9-]+)", help_text, re.MULTILINE))


@pytest.fixture(scope="module")
def bash_offers(root, run):
    def offers(*words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); "_$1"; echo "${COMPREPLY[*]}"'
        completion = root / "usr/share/bash-completion/completions" / words[0]
        return set(run("bash", "-c", script, completion, *words).split())

    return offers


def test_the_demo_runs_outside_the_checkout(root, run, tmp_path):
    # It exits with 1 if a signal is missed.
    assert run(root / "usr/bin/chirpctl", "demo", cwd=tmp_path, env={"PATH": "/nowhere"})


def test_it_depends_on_what_it_links_and_on_nothing_of_nvidias(archives, root, run):
    depends = run("dpkg-deb", "--field", archives[0], "Depends")
    assert all(name in depends for name in ("libzmq5", "libsqlite3-0", "libnats", "libmosquitto1"))
    for program in (root / "usr/bin").iterdir():
        assert not re.search(r"libcu(da|fft)|RUNPATH|RPATH", run("objdump", "-p", program))


def test_the_settings_survive_an_upgrade_and_are_valid(archives, root, run, tmp_path):
    assert run("dpkg-deb", "--info", archives[0], "conffiles") == "/etc/chirpd/chirpd.conf\n"
    run(root / "usr/bin/chirpd", "--check", "--config", root / "etc/chirpd/chirpd.conf",
        "--journal", tmp_path / "events.db")


def test_the_examples_and_the_manual_are_there(root, source):
    for folder in ("config/examples", "docs"):
        installed = root / "usr/share/doc/chirpd" / folder
        assert sorted(os.listdir(installed)) == sorted(os.listdir(source / folder))


def test_each_command_has_a_man_page_with_all_of_its_help(helps, root, run):
    for words, text in helps.items():
        page = root / f"usr/share/man/man1/{'-'.join(words)}.1.gz"
        shown = run("man", "--local-file", page, env={**os.environ, "LC_ALL": "C.UTF-8"}).split()
        said = re.sub(r"^(Usage:|Options:|[A-Z][^.:\n]*:$)", "", text, flags=re.MULTILINE).split()
        assert set(said) - set(shown) == set(), words


def test_bash_offers_each_commands_own_flags(helps, bash_offers):
    for words, text in helps.items():
        assert bash_offers(*words, "--") == flags_in(text)


def test_bash_offers_commands_and_values(bash_offers):
    assert bash_offers("chirpctl", "sc") == {"scan"}
    assert bash_offers("chirpd", "--backend", "c") == {"cpu", "cuda"}
    assert bash_offers("chirpctl", "scan", "a.wav", "--window", "=", "b") == {"blackman-harris"}
    assert bash_offers("chirpd", "--sample-rate", "") == set()


def test_zsh_is_given_each_commands_own_flags(helps, root, run):
    script = '_arguments() { print -rl -- "$@" }; words=("$@"); CURRENT=$#; source "$0"'
    for words, text in helps.items():
        completion = root / f"usr/share/zsh/vendor-completions/_{words[0]}"
        specs = run("zsh", "-fc", script, completion, *words, "--")
        assert set(re.findall(r"^--[a-z0-9-]+", specs, re.MULTILINE)) == flags_in(text)
