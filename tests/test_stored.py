"""What users stored with each release still opens, whole. tests/make_stored.py makes the files."""

import json
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from make_stored import JOBS, PACKS
from programs import FIXTURES, assert_close, column, refusal, run, stats
from states import records

ARCHIVES = sorted((FIXTURES / "stored").glob("*.tar.xz"))
SOURCES = {
    name: [w for w in words if w.startswith(("iter", "frames"))] for name, words in PACKS.items()
}
SOURCES["joined.h5"] = ["iter.1"]


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.split(".tar")[0])
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(request.param) as tar:
        tar.extractall(filter="data")
    return json.loads(Path("expected.json").read_text())


def assert_same_result(found: dict, expected: dict):
    assert (found["frames"], found["atoms"]) == (expected["frames"], expected["atoms"])
    if "cutoffs" in expected:
        assert found["cutoffs"] == expected["cutoffs"]
        assert_close(found["min_distance"], expected["min_distance"], 1e-12)
        return
    assert_close(column(found, "bias"), column(expected, "bias"), 1e-5)
    assert_close(column(found, "atoms"), column(expected, "atoms"), 0)
    assert_close(found["std"], expected["std"], 1e-5)


def test_there_is_a_release():
    assert ARCHIVES


@pytest.mark.parametrize("name", SOURCES)
def test_packs(expected, name):
    against = [word for source in SOURCES[name] for word in ("--against", source)]
    run("dppack", "verify", name, *against)
    assert_same_result(stats(name), expected[name])
    run("dppack", "unpack", name, "-o", "unpacked")
    assert_same_result(stats("unpacked"), expected[name])


@pytest.mark.parametrize("name", JOBS)
def test_parts_merge_with_each_other_and_with_new_ones(expected, name):
    assert_same_result(stats("merge", f"{name}.1", f"{name}.2"), expected[name])
    run("dpstats", *JOBS[name], "--part", "2/2", "--save", "new")
    assert_same_result(stats("merge", f"{name}.1", "new"), expected[name])


def test_parts_of_prepare(expected):
    run("dpstats", "merge", "prepare.1", "prepare.2", "--stat-file", "found.hdf5", "--no-outliers")
    with h5py.File("found.hdf5") as found, h5py.File("expected.hdf5") as wanted:
        names = []
        wanted.visit(names.append)
        datasets = [name for name in names if isinstance(wanted[name], h5py.Dataset)]
        numbers = [name for name in datasets if wanted[name].dtype.kind == "f"]
        assert numbers
        for name in numbers:
            assert_close(found[name][()], wanted[name][()], 1e-8)


@pytest.mark.parametrize("name", JOBS)
def test_checkpoints_continue(expected, name):
    checkpoint = Path(f"{name}.checkpoint")
    done = run("dpstats", *JOBS[name], "--checkpoint", checkpoint, "--json", "-")
    assert "continuing from the checkpoint" in done.stderr
    assert_same_result(json.loads(done.stdout), expected[name])


def test_a_continued_checkpoint_is_of_this_version(expected):
    words = [*JOBS["bias-tree"], "--checkpoint", "bias-tree.checkpoint"]
    run("dpstats", *words, "--json", "/dev/full", status=1)
    assert [*records(Path("bias-tree.checkpoint").read_bytes())][-1][0] == "E"
    assert_same_result(stats(*words), expected["bias-tree"])


def test_a_part_that_fitted_frames_of_zero_weight_goes_with_no_new_one(expected):
    np.save("iter.0/long/set.000/numb_copy.npy", np.arange(2500) % 7)
    run("dpstats", *JOBS["bias-tree"], "--part", "2/2", "--save", "new")
    assert "other data" in refusal("dpstats", "merge", "bias-tree.1", "new")
