"""What defaults protect: inputs from -f, models from faults, and warnings from -q."""

import html
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import lmdb
import msgpack
import numpy as np
import pytest
from programs import (
    CONFORMANCE,
    FIXTURES,
    assert_close,
    column,
    fault,
    predict,
    refusal,
    run,
    stats,
)
from states import save_parts, training_input
from systems import scatter, write_molecules, write_system

BIAS = {"O": -2040.0, "H": -13.6, "C": -1030.0}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    shutil.copy(CONFORMANCE / "se_e2_r.pt", "model.pt")
    write_molecules(Path("data"), rng, BIAS, 30, noise=0.01)


def contents() -> dict:
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "option", ["-o", "--json", "--energies", "--report", "--outliers", "--save", "--checkpoint"]
)
def test_force_replaces_no_input(option):
    write_system(Path("away"), "H", [0], coord=np.zeros((1, 3)), energy=[-13.6])
    Path("data/link").symlink_to("../away")
    run("dppack", "data", "-o", "p.h5", "--shard-size", "20K")
    Path("in.xyz").write_text("1\nenergy=-13.6\nH 0 0 0\n")
    Path("data/notes.txt").write_text("mine\n")
    Path("bad.txt").write_text("# nothing\n")
    Path("more.txt").write_text("in.xyz\n")
    os.link("in.xyz", "same.xyz")
    Path("alias").symlink_to("p.h5")
    targets = ["./p.h5", "alias", min(Path().glob("p.0*.h5")), "same.xyz", "bad.txt", "more.txt"]
    targets += ["data/0001/nopbc", "data/0001/set.000/energy.npy", "data/notes.txt"]
    targets += ["away/type.raw", *([] if option == "-o" else ["model.pt"])]
    before = contents()
    words = ["data", "p.h5", "model.pt", "--exclude-from", "bad.txt", "--files-from", "more.txt"]
    for target in targets:
        assert "replace" in refusal("dpstats", *words, option, target, "-f"), target
    assert contents() == before


def test_force_still_replaces_outputs_and_the_model():
    words = ["data", "model.pt", "-f", "-o", "model.pt"]
    for option in "json", "energies", "report", "outliers":
        words += [f"--{option}", f"data/{option}"]
    run("dpstats", *words)
    first = json.loads(Path("data/json").read_text())
    run("dpstats", *words)
    second = json.loads(Path("data/json").read_text())
    assert_close(column(second, "old_bias"), column(first, "bias"), 1e-9)
    Path("mine").write_text("anything\n")
    run("dpstats", "data", "--json", "mine", "-f")


def test_two_spellings_of_one_output():
    assert "two outputs" in refusal("dpstats", "data", "--json", "a", "--energies", "data/../a")


def spoil(name="0007"):
    path = f"data/{name}/set.000/energy.npy"
    np.save(path, np.load(path) / 27.211386)


@pytest.mark.parametrize("mode", ["change", "set"])
def test_a_bent_model_is_not_written_but_the_list_is(mode):
    spoil()
    words = ["data", "model.pt", "--mode", mode, "-o", "new.pt"]
    assert "0007" in refusal("dpstats", *words, "--outliers", "bad.txt")
    assert "0007" in refusal("dpstats", "merge", *save_parts(Path(), 2, *words[:4]), *words[1:])
    assert not list(Path().glob("new.pt*"))
    run("dpstats", *words, "--exclude-from", "bad.txt")
    sound = stats(*words[:4], "--exclude", "0007")
    assert_close(column(stats("data", "new.pt"), "old_bias"), column(sound, "bias"), 1e-9)
    run("dpstats", *words, "--no-outliers", "-f")


def test_warnings_reach_every_output_and_outlast_quiet_and_parts(rng):
    write_system(Path("data/close"), "H", [0, 0], coord=np.zeros((1, 6)), energy=[-27.2])
    big = {"coord": scatter(rng, 1, 20), "energy": np.array([-40800], "f4")}
    write_system(Path("data/<big>"), "O", [0] * 20, **big)
    write_system(Path("data/broken"), "H", [0], coord=np.zeros((1, 4)))
    words = ["data", "--skip-bad", "--min-distance", 0.5, "--exclude", "x", "--exclude", "y"]
    causes = ["close, frame 0", "float32", "data/broken", "'x' matches no", "'y' matches no"]
    saved = save_parts(Path("parts"), 3, *words)
    run("dpstats", *words, "--checkpoint", "stopped", "--json", "/dev/full", status=1)
    lists = []
    for each in words, ["merge", *saved], [*words, "--checkpoint", "stopped"]:
        said = run("dpstats", *each, "-q", "-f", "--json", "json", "--report", "report").stderr
        lists.append(json.loads(Path("json").read_text())["warnings"])
        assert len(lists[-1]) == len(causes) == said.count("\n")
        for text in said, " ".join(lists[-1]), html.unescape(Path("report").read_text()):
            assert all(cause in text for cause in causes)
        assert "<big>" not in Path("report").read_text()
    assert lists[0] == lists[1] == lists[2]
    for command in ["neighbors", "--rcut", 2], ["--plan"]:
        assert any("'x' matches" in text for text in stats(*command, *words)["warnings"])


def test_very_many_warnings_are_each_said_once():
    coord = np.zeros((1500, 2, 3))
    write_system(Path("data/close"), "H", [0, 0], coord=coord, energy=np.zeros(1500))
    done = run("dpstats", "data", "--min-distance", 0.5, "-q", "--json", "-", "-j", 3)
    frames = [int(line.split("frame ")[1].split(":")[0]) for line in done.stderr.splitlines()]
    assert frames == list(range(1500))
    *listed, rest = json.loads(done.stdout)["warnings"]
    assert len(listed) == 1000 and rest.startswith("500 more")


def least_distances(coord, types, box):
    shifts = (np.indices((9, 9, 9)).reshape(3, -1).T - 4) @ box if box is not None else [[0, 0, 0]]
    for positions, real in zip(coord, types >= 0, strict=True):
        vectors = positions[real, None, None] - positions[None, real, None] + np.array(shifts)
        distances = np.linalg.norm(vectors, axis=-1)
        yield distances[distances > 0].min(initial=np.inf)


@pytest.mark.threads
@pytest.mark.parametrize("box", [None, np.array([[4, 0, 0], [3.5, 3, 0], [-1, 1, 5.0]])])
@pytest.mark.parametrize("atoms", [6, 110])
def test_min_distance_leaves_out_just_the_close_frames(rng, box, atoms):
    frames = 40 if atoms < 100 else 6
    coord, types = rng.uniform(0, 4, (frames, atoms, 3)), rng.integers(-1, 2, (frames, atoms))
    arrays = {"coord": coord, "energy": np.zeros(frames)}
    arrays |= {} if box is None else {"box": np.tile(box, (frames, 1, 1))}
    write_system(Path("s"), "OH", types, **arrays)
    least = np.array([*least_distances(coord, types, box)])
    limit = np.median(least)
    expected = {(".", frame) for frame in np.flatnonzero(least >= limit)}
    run("dppack", "s", "-o", "all.h5")
    for source in "s", "all.h5":
        assert predict(source, "--min-distance", limit)[1].keys() == expected
        said = run("dppack", source, "-o", "p.h5", "-f", "--min-distance", limit).stderr
        assert said.count("left out, since atoms") == frames - len(expected)
        assert predict("p.h5")[1].keys() == expected


def test_frames_of_zero_weight_are_counted_and_not_fitted(rng):
    copies = np.array([1, 0, 0, 3, 0])
    arrays = {"coord": scatter(rng, 5, 2), "energy": np.where(copies, -27.2, 0)}
    arrays["force"] = np.where(copies, 1.0, 50)[:, None] * np.ones(6)
    write_system(Path("data/pair"), "H", [0, 0], numb_copy=copies, **arrays)
    run("dppack", "data", "-o", "p.h5")
    for more in [], ["model.pt"]:
        listed = {"input": "pair\t1\npair\t2\npair\t4"}
        expected = stats("data", *more, "--forces", "--exclude-from=-", **listed)
        saved = save_parts(Path(f"parts{len(more)}"), 2, "data", *more, "--forces")
        for words in ["data", *more], ["p.h5", *more], ["merge", *saved]:
            result, rows = predict(*words, "--forces")
            assert (result["frames"], result["zero_weight_frames"]) == (expected["frames"], 3)
            assert_close(column(result, "bias"), column(expected, "bias"), 1e-6)
            assert_close(np.nanmax(column(result, "force_rms")), 1, 1e-12)
            assert rows["pair", 1]["label"] == "0"


def test_a_file_says_how_many_frames_lack_a_label():
    frames = [f"1\n{key}=-13.6\nH 0 0 0\n" for key in ("energy", "enrgy", "energy")]
    Path("in.xyz").write_text("".join(frames))
    said = run("dppack", "in.xyz", "data", "-o", "p.h5", "-q").stderr
    assert "in.xyz: 1 of 3 frames have no energy" in said
    assert "1 frames have no energy" in run("dpstats", "in.xyz", "-q").stderr


@pytest.mark.parametrize("name", ["it's $new.pt", "a\n`b'\\.pt", os.fsdecode(b"\xff.pt")])
def test_printed_commands_are_valid_shell(name):
    said = run("dpstats", "data", "model.pt", "-o", name).stderr
    [command] = [line.split("next: ")[1] for line in said.splitlines() if "next: " in line]
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"]).split(b"\0")
    assert os.fsencode(name) in words
    assert not name.isprintable() or name in shlex.split(command)


@pytest.mark.parametrize("value", ["TRUE", "BEST_EFFORT", "FALSE"])
def test_hdf5s_locking_variable_changes_nothing(value):
    env = {"HDF5_USE_FILE_LOCKING": value}
    run("dppack", "data", "-o", "p.h5", env=env)
    assert stats("p.h5", env=env) == stats("p.h5")


@pytest.mark.plain
def test_a_full_disk_is_reported_when_a_pack_is_packed():
    run("dppack", "data", "-o", "p.h5")
    assert (
        "No space left"
        in run("dppack", "p.h5", "-o", "q.h5", env=fault("full", 1), status=1).stderr
    )


def test_a_unit_is_never_ignored():
    assert "only for extended XYZ" in refusal("dpstats", "data", "--energy-unit", "hartree")


def test_a_released_pack_with_a_flat_cell_is_not_packed_again():
    assert "no volume" in refusal("dppack", FIXTURES / "flat_cell.h5", "-o", "p.h5")


def test_prepare_runs_again_in_the_folder_of_its_data():
    training_input(Path("data/input.json"), ".")
    Path("data/other.json").write_text("{}")
    words = ["prepare", "input.json", "--stat-file", "stat.hdf5", "-f", "-o"]
    for _ in range(2):
        run("dpstats", *words, "ready.json", cwd="data")
    for name in "input.json", "other.json":
        assert "replace" in refusal("dpstats", *words, name, cwd="data")


def test_frames_in_open_space_get_no_cell_in_lmdb():
    run("dppack", "data", "-o", "p.h5")
    run("dppack", "unpack", "p.h5", "-o", "out.lmdb", "--format", "lmdb")
    with lmdb.open("out.lmdb", readonly=True) as database, database.begin() as reading:
        frame = msgpack.unpackb(reading.get(b"0" * 12))
    assert "coords" in frame and "cells" not in frame
