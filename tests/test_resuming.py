"""However a run with --checkpoint is stopped, the same command then gives the same result."""

import fcntl
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from packs import pack
from programs import BUILD, CONFORMANCE, fault, refusal, run, stats
from states import NAMES, outputs, prepared, records, save_parts, training_input, write_batches
from systems import scatter, write_system

MODEL = CONFORMANCE / "se_e2_r.pt"
OFTEN = ["--checkpoint-every", 0]
SIGNALS = {"kill": signal.SIGKILL, "term": signal.SIGTERM}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_batches(root / "tree", np.random.default_rng(0), 300)
    pack(root / "tree", root / "pack")
    return root


def stop_after(rows: int, number: int, *words) -> str:
    """Signals a run once it has written so many rows. A narrow pipe holds it back till then."""
    command = [BUILD / "bin/dpstats", *map(str, words), "--energies", "-"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pipesize": 4096, "bufsize": 0}
    with subprocess.Popen(command, **pipes) as process:
        for _ in range(1 + rows):
            assert process.stdout.readline()
        process.send_signal(number)
        messages = process.communicate(timeout=300)[1].decode()
    assert process.returncode == -number, messages
    return messages


def frames_done(messages: str) -> int:
    return int(re.search(r"checkpoint, which has done (\d+) frames", messages)[1])


@pytest.mark.threads
@pytest.mark.parametrize("source", ["tree", "pack"])
def test_signals_at_random_moments(data, tmp_path, rng, source):
    words = [data / source, MODEL, "--forces", "--device", "cpu"]
    expected = outputs(tmp_path / "plain", *words)
    words += ["--checkpoint", tmp_path / "checkpoint"]
    for rows in np.sort(rng.integers(1, 2600, 4)):
        number = rng.choice([signal.SIGKILL, signal.SIGTERM])
        stop_after(rows, number, *words, *OFTEN, "-j", rng.integers(1, 4))
    assert outputs(tmp_path / "resumed", *words) == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == ["plain", "resumed"]


@pytest.mark.threads
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_all_that_is_done(data, tmp_path, rng, number):
    rows = rng.integers(700, 2000)
    words = [data / "pack", MODEL, "--checkpoint", tmp_path / "checkpoint", "-j", 2]
    words += ["--checkpoint-every", 1e6, "--json", tmp_path / "json"]
    assert "the same command continues" in stop_after(rows, number, *words)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint"]
    assert frames_done(run("dpstats", *words, "--energies", "-").stderr) >= rows


@pytest.fixture(scope="module")
def stopped(data):
    """A checkpoint of the tree that is more than half done, and the rest of its command."""
    words = [MODEL, "--device", "cpu", "--energies", "/dev/null", "--checkpoint"]
    stop_after(2200, signal.SIGKILL, data / "tree", *words, data / "stopped", *OFTEN)
    return (data / "stopped").read_bytes(), words


def test_a_rerun_does_not_do_the_work_again(data, stopped, tmp_path):
    def work(*words):
        return float(re.search(r"took (\S+) multiply", run("dpstats", *words, "-v").stderr)[1])

    content, words = stopped
    (tmp_path / "checkpoint").write_bytes(content)
    words = [data / "tree", *words, tmp_path / "checkpoint"]
    assert work(*words) < 0.7 * work(*words)  # the second finds no checkpoint


def test_a_checkpoint_counts_as_far_as_it_is_sound(data, stopped, tmp_path, rng):
    content, words = stopped
    expected = stats(data / "tree", *words[:-1])
    start = next(records(content))[-1]
    cuts, flips = rng.integers(start, len(content), (2, 2))
    damaged = [b"", content + bytes(50), *(content[:size] for size in cuts)]
    damaged += [content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :] for at in flips]
    for each in damaged:
        (tmp_path / "checkpoint").write_bytes(each)
        assert stats(data / "tree", *words, tmp_path / "checkpoint") == expected


def test_the_checkpoint_of_another_job_is_left_alone(data, stopped, tmp_path):
    content, words = stopped
    path, tree = tmp_path / "checkpoint", data / "tree"
    changed = shutil.copytree(tree, tmp_path / "changed")
    np.save(changed / "atomic/set.000/energy.npy", np.zeros(20))
    part = save_parts(tmp_path, 1, tree)[0].read_bytes()
    for before, command, cause in [
        (content, [data / "pack", *words], "other data"),
        (content, [changed, *words], "other data"),
        (content, [tree / "long", *words], "other data"),
        (content, [tree, CONFORMANCE / "se_e3.pt", *words[1:]], "another model"),
        (content, [tree, "--forces", *words], "--forces"),
        (content, [tree, "--part", "1/2", "--save", tmp_path / "s", *words], "number of parts"),
        (content, ["neighbors", tree, "--rcut", 3, "--checkpoint"], "another command"),
        (content[:40], [tree, *words], "damaged"),
        (b"someone's notes\n", [tree, *words], "not a state file"),
        (part, [tree, "--checkpoint"], "a saved part"),
    ]:
        path.write_bytes(before)
        message = refusal("dpstats", *command, path, "-f")
        assert str(path) in message
        assert cause in message
        assert path.read_bytes() == before
    path.write_bytes(content)
    assert "is a checkpoint" in refusal("dpstats", "merge", path)
    with path.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "in use by another run" in refusal("dpstats", tree, *words, path)
    assert path.read_bytes() == content


def test_a_checkpoint_outlives_a_mistake_in_the_fit(data, tmp_path):
    (tmp_path / "link").symlink_to("checkpoint")
    words = [data / "tree", "--checkpoint", tmp_path / "link", "--preset"]
    assert "no type Xx" in refusal("dpstats", *words, "Xx=1")
    assert (tmp_path / "checkpoint").exists()
    assert stats(*words, "H=1") == stats(data / "tree", "--preset", "H=1")
    assert not (tmp_path / "checkpoint").exists()


@pytest.mark.parametrize("option", ["--json", "--save"])
def test_a_checkpoint_is_not_an_output_too(data, tmp_path, option):
    words = [data / "tree", option, "same", "--checkpoint", "./same"]
    assert "a file of its own" in refusal("dpstats", *words, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_failure_keeps_what_was_done(data, tmp_path, rng):
    words = [data / "tree", tmp_path / "last", MODEL, "--checkpoint", tmp_path / "checkpoint"]
    assert "No such file" in refusal("dpstats", *words)
    assert not (tmp_path / "checkpoint").exists()
    write_system(tmp_path / "last", NAMES, [0, 1], coord=np.zeros((1, 6)), energy=[1.0])
    assert "last, frame 0" in refusal("dpstats", *words)
    np.save(tmp_path / "last/set.000/coord.npy", scatter(rng, 1, 2).reshape(1, 6))
    assert frames_done(run("dpstats", *words).stderr) > 2000


def test_parts_continue_too(data, tmp_path, rng):
    words = [data / "pack", MODEL, "-n", 250]
    expected = outputs(tmp_path, "merge", *save_parts(tmp_path / "plain", 2, *words))
    words += ["--checkpoint", tmp_path / "checkpoint", *OFTEN]
    for number, kind in enumerate(SIGNALS.values(), 1):
        part = ["--part", f"{number}/2", "--save", tmp_path / f"{number}.state"]
        stop_after(rng.integers(800, 1000), kind, *words, *part)
        other = ["--part", f"{3 - number}/2", "--save", "/dev/null"]
        assert "another part" in refusal("dpstats", *words, *other)
        assert frames_done(run("dpstats", *words, *part).stderr) > 0
    assert not list(tmp_path.glob("*.partial"))
    assert outputs(tmp_path, "merge", *tmp_path.glob("*.state")) == expected


@pytest.mark.plain
@pytest.mark.parametrize("kind", ["kill", "term", "full"])
@pytest.mark.parametrize("command", ["neighbors", "prepare", "part"])
def test_a_fault_at_each_call(data, tmp_path, command, kind):
    def result(folder, *more, **options):
        if command == "prepare":
            return prepared(tmp_path / folder, "prepare", given, *more, **options)
        if command == "neighbors":
            return run("dpstats", "neighbors", data / "tree", "-r", 4, *more, **options).stdout
        part = ["--part", "2/2", "--save", tmp_path / "state", "-f"]
        run("dpstats", data / "pack", MODEL, *part, *more, **options)
        found = (tmp_path / "state").read_bytes() if not options else b""
        return found and [each[:3] for each in records(found)][1:]

    given = training_input(tmp_path / "in.json", data / "pack", data / "tree/long", branches=True)
    expected, path = result("plain"), tmp_path / "checkpoint"
    status, continued = 1 if kind == "full" else -SIGNALS[kind], 0
    for step in [1, *range(3, 10 if command == "prepare" else 6)]:
        result("stopped", "--checkpoint", path, *OFTEN, env=fault(kind, step), status=[0, status])
        continued += path.exists() and len(list(records(path.read_bytes()))) > 1
        assert result("resumed", "--checkpoint", path) == expected
        assert not path.exists()
    assert continued >= 2


@pytest.mark.plain
def test_saves_only_append(data, tmp_path):
    """So the bytes written grow with the frames, and not with their square."""
    words = [data / "pack", MODEL, "--checkpoint", tmp_path / "checkpoint", *OFTEN, "--no-outliers"]
    before = b""
    for saves in range(3):
        run("dpstats", *words, env=fault("kill", 1 if saves else 3), status=-signal.SIGKILL)
        content = (tmp_path / "checkpoint").read_bytes()
        assert content.startswith(before)
        assert [kind for kind, *_ in records(content)].count("S") == saves + 1
        before = content
