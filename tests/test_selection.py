"""Choosing systems and frames, and what becomes of broken ones."""

import json

import numpy as np
import pytest
from frames import (
    assert_same_frames,
    make_frames,
    packed_frames,
    write_hdf5,
    write_lmdb,
    write_raw,
    write_xyz,
)
from programs import CONFORMANCE, predict, refusal, run, stats
from systems import write_system


def write_pack(path, frames):
    run("dppack", write_raw(path.with_name("tree"), frames), "-o", path)
    return path


def write_atom(path, energies):
    return write_system(path, "H", [0], coord=np.zeros((len(energies), 3)), energy=energies)


def systems_read(*words, **options):
    return sorted({system for system, _ in predict(*words, **options)[1]})


@pytest.fixture
def tree(tmp_path):
    for name in "a/x", "a/y", "ab", "b/x", "c[1]":
        write_atom(tmp_path / "tree" / name, [1.0, 2.0])
    return tmp_path / "tree"


@pytest.mark.parametrize("write", [write_raw, write_hdf5, write_lmdb, write_xyz, write_pack])
def test_every_kind_of_source_obeys(tmp_path, rng, write):
    frames = make_frames(rng)
    data = write(tmp_path / "data", frames)
    listed = "\ufeff# outliers\r\n./000000002/\r\n\r\n000000004\t1\r\n000000008\t0\r\n000000008\t0"
    (tmp_path / "list").write_bytes(listed.encode())
    words = [data, "--exclude-from", tmp_path / "list", "--exclude", "*6", "--include", "00000000?"]
    kept = [0, 1, 4, 9]
    rows = predict(*words, CONFORMANCE / "se_e2_a.pt")[1]
    assert sorted(int(system) + frame for system, frame in rows) == kept
    assert_same_frames(packed_frames(tmp_path, *words), [frames[i] for i in kept])
    assert predict(tmp_path / "packed.h5")[1] == predict(*words)[1]
    assert (
        json.loads(run("dppack", "info", tmp_path / "packed.h5", "--json=-").stdout)["systems"] == 3
    )
    assert "warning" not in run("dpstats", *words).stderr
    run("dppack", "unpack", tmp_path / "packed.h5", "-o", tmp_path / "unpacked")
    assert_same_frames(packed_frames(tmp_path, tmp_path / "unpacked"), [frames[i] for i in kept])


def test_patterns(tree):
    assert systems_read(tree, "--include", "./a/") == ["a/x", "a/y"]
    assert systems_read(tree, "--include", "a*", "--exclude", "*/y") == ["a/x", "ab"]
    assert systems_read(tree, "--include", "*x", "--include", "c[1]") == ["a/x", "b/x", "c[1]"]


def test_what_matches_nothing_is_pointed_out(tree, tmp_path):
    assert "--exclude 'z' matches no system" in run("dpstats", tree, "--exclude", "z").stderr
    for entry in "ab\t2", "ab 1", "ab,1":
        said = run("dpstats", tree, "--exclude-from", "-", input=entry).stderr
        assert "that the data lacks: 'ab" in said
    assert "line 2: expected a frame" in refusal(
        "dpstats", tree, "--exclude-from=-", input="\nab\t-1"
    )
    assert "nowhere: No such file" in refusal(
        "dpstats", tree, "--exclude-from", tmp_path / "nowhere"
    )


def test_what_is_excluded_may_be_broken(tree):
    (tree / "ab/type.raw").unlink()
    (tree / "b/x/set.000/coord.npy").write_text("")
    np.save(tree / "a/x/set.000/energy.npy", [np.nan, 1])
    for more in [], ["--skip-bad"]:
        assert stats(tree, "--exclude-from=-", *more, input="ab\nb/x\na/x\t0")["frames"] == 5


def test_files_from(tree, tmp_path, rng):
    write_xyz(tmp_path / "a.xyz", make_frames(rng, 2))
    (tmp_path / "list").write_text("./tree/b/\n# note\ntree/a/x\ntree/a\na.xyz\n")
    found = systems_read("--files-from", "list", cwd=tmp_path)
    assert found == ["a.xyz/000000000", "tree/a/x", "tree/a/y", "tree/b/x"]
    absolute = f"{tree}/ab\n{tree}/a/x\n"
    words = ["--files-from=-", tree / "c[1]", CONFORMANCE / "se_e2_a.pt"]
    assert systems_read(*words, input=absolute) == [
        f"{tree}/{name}" for name in ("a/x", "ab", "c[1]")
    ]
    run("dppack", "--files-from", "-", "-o", tmp_path / "packed.h5", input=absolute)
    assert systems_read(tmp_path / "packed.h5") == ["a/x", "ab"]
    assert "line 3: 'typo': No such" in refusal(
        "dpstats", "--files-from=-", input=absolute + "typo"
    )
    assert "names no input" in refusal("dpstats", "--files-from=-", input="")


@pytest.mark.threads
def test_one_run_names_all_broken_systems_and_skipping_takes_them_whole(tree, tmp_path, rng):
    write_atom(tree / "a/long", np.append(np.ones(100_000), np.nan))
    (tree / "ab/type.raw").unlink()
    (tree / "b/x/set.000/energy.npy").write_text("")
    frames = make_frames(rng, 4)
    frames[1]["energy"] = float("inf")
    inputs = [tree, write_xyz(tmp_path / "a.xyz", frames)]
    culprits = [
        "long/set.000/energy.npy, frame 100000",
        "ab/type.raw",
        "b/x/set.000",
        "xyz, frame 1",
    ]
    for words in ("dpstats",), ("dppack", "-o", tmp_path / "packed.h5"):
        for more, status, label in ([], 1, "error: "), (["--skip-bad"], 0, "left out as broken: "):
            *lines, total = run(*words, *inputs, "-q", *more, status=status).stderr.splitlines()
            assert len(lines) == len(culprits)
            assert all(any(label in line and each in line for line in lines) for each in culprits)
            assert ": 4" in total
    for data in [tmp_path / "packed.h5"], [*inputs, "--skip-bad"]:
        assert stats(*data)["frames"] == 3 * 2 + 3


def test_lists_from_dpstats_fit_a_pack_of_several_inputs(tree, tmp_path):
    run("dppack", "a", "b", "ab", "-o", "old.h5", cwd=tree)
    words = ["old.h5", "c[1]", "--exclude-from=-"]
    listed = {"input": "old.h5/a/x\nb/x\nab\t0\nc[1]\t0", "cwd": tree}
    assert stats(*words, **listed)["frames"] == 4
    run("dppack", *words, "-o", tmp_path / "new.h5", **listed)
    kept = {("old.h5/a/y", 0), ("old.h5/a/y", 1), ("old.h5/ab", 1), ("c[1]", 1)}
    assert predict(tmp_path / "new.h5")[1].keys() == kept
    run("dppack", "verify", tmp_path / "new.h5")
