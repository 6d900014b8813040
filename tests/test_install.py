"""`cmake --install`. The packages have a group of their own, `tools/test install`."""

import os
import re
import shlex

import pytest
from installed import MODULE, assert_does_the_job, call
from programs import BUILD, run

pytestmark = pytest.mark.plain


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place, then moved."""
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def complete(prefix, *words, cwd="bin") -> set:
    """What bash offers for the last word."""
    script = f"""source share/bash-completion/completions/{words[0]}; cd "$0"
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        read -r _ _ _ _ _ _ function _ < <(complete -p {words[0]})
        $function {shlex.join([words[0], words[-1], words[-2]])}
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    env = os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    done = call("bash", "-c", script, cwd, cwd=prefix, env=env)
    assert done.stderr == ""
    return set(done.stdout.split())


def page(prefix, name: str) -> str:
    done = call("groff", "-man", "-Tascii", "-P-cbou", "-ww", prefix / f"share/man/man1/{name}.1")
    assert done.stderr == ""
    return done.stdout


def commands_of(program: str) -> set:
    return set(re.findall(rf"^ +{program} ([a-z]+) ", run(program, "--help").stdout, re.M))


def test_it_does_the_job_through_links(prefix, tmp_path):
    assert (prefix / MODULE).exists() == (BUILD / MODULE).exists()
    (tmp_path / "links").mkdir()
    for program in "dppack", "dpstats":
        (tmp_path / "links" / program).symlink_to(prefix / "bin" / program)
    env = {"PATH": str(tmp_path / "links")}
    assert_does_the_job(prefix, tmp_path, lambda *words: call(*words, cwd=tmp_path, env=env))


@pytest.mark.parametrize("program", ["dppack", "dpstats"])
def test_every_option_and_command_is_completed(prefix, program):
    # To an empty name, getopt answers with its whole table.
    table = set(re.findall(r"'(--[a-z-]+)'", run(program, "--=", status=2).stderr))
    assert {"--json", "--threads"} < table
    assert complete(prefix, program, "--") == table
    offered = complete(prefix, program, "", cwd="share/man")
    assert offered == commands_of(program) | {"man1"}


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("dpstats neighbors data --rc", "--rcut"),
        ("dpstats data --rc", "--rcond"),
        ("dpstats data --mode ", "change set"),
        ("dpstats data --mode = ", "change set"),
        ("dppack unpack a.h5 --format = l", "lmdb"),
        ("dppack data --compression g", "gzip"),
        ("dppack un", "unpack"),
        ("dppack data un", ""),
        ("dppack data --json ", ""),
    ],
)
def test_completion_follows_the_line(prefix, line, offers):
    assert complete(prefix, *line.split(" ")) == set(offers.split())


@pytest.mark.parametrize("program", ["dppack", "dpstats"])
def test_the_man_pages_say_all_that_help_does(prefix, program):
    texts = {run(program, "--help").stdout: program}
    for command in commands_of(program):
        texts.setdefault(run(program, command, "--help").stdout, f"{program}-{command}")
    assert {path.stem for path in prefix.glob(f"share/man/man1/{program}*")} == {*texts.values()}
    for text, name in texts.items():
        shown = page(prefix, name)
        body = shown[shown.index("SYNOPSIS") : shown.index("SEE ALSO")]
        words = re.sub(r"^(SYNOPSIS|DESCRIPTION|OPTIONS|EXIT STATUS)$", "", body, flags=re.M)
        assert words.split() == re.sub("Usage:|Exit status:", "", text).split()
        source = (prefix / f"share/man/man1/{name}.1").read_text()
        assert source.count(".TP\n") == len(re.findall(r"^(?:  |      )-", text, re.M))
