"""Resident memory against --memory, where the systems are many or a frame is large."""

import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
from packs import info, pack
from programs import BUILD, CONFORMANCE, refusal, run, stats
from systems import write_box

PAIR = "2\nenergy=-445\nO 0 0 0\nH 0 0 1\n2\nenergy=-27\nH 0 0 0\nH 0 0 1\n"
SYSTEMS = 150_000

# A child starts with its parent's peak, so the parent must be small.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def capped(cap: int, program: str, *words) -> str:
    """The output of a run that succeeds and stays under `cap` MiB."""
    command = [BUILD / "bin" / program, *words, "--memory", f"{cap}M"]
    done = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, *map(str, command)],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stderr.split()[-1]) <= cap * 1024
    return done.stdout


def assert_plan_holds(*words, threads=(64,)) -> int:
    least = stats(*words, "--plan", "-j", 2)["host"]["least_mib"]
    expected = stats(*words)
    for count in threads:
        result = json.loads(capped(least, "dpstats", *words, "-j", count, "--json", "-"))
        del result["run"]
        assert result == expected
    return least


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """A pack of systems of one frame."""
    root = tmp_path_factory.mktemp("many")
    (root / "in.xyz").write_text(PAIR * (SYSTEMS // 2))
    return pack(root / "in.xyz", root / "many.h5")


@pytest.mark.plain
@pytest.mark.parametrize("words", [[], ["-n", 1]])
def test_the_plan_holds_for_many_systems(many, words):
    assert assert_plan_holds(many, *words, threads=(1, 256)) <= 56


@pytest.mark.plain
def test_the_plan_holds_for_large_frames_at_any_threads(tmp_path, rng):
    words = [write_box(tmp_path / "box", rng, 3, 30), CONFORMANCE / "se_e2_a.pt", "--device", "cpu"]
    assert_plan_holds(*words, threads=(2, 16, 256))


@pytest.mark.plain
def test_a_pack_of_many_systems_is_taken_in_order_under_the_cap(many, tmp_path):
    capped(32, "dppack", "unpack", many, "-o", tmp_path / "small.xyz", "--format", "extxyz")
    lines = (tmp_path / "small.xyz").read_text().splitlines()
    assert [line[0] for line in lines[2::4]] == ["O", "H"] * (SYSTEMS // 2)
    capped(36, "dppack", "unpack", many, "-o", tmp_path / "db.lmdb", "--format", "lmdb")
    assert stats(tmp_path / "db.lmdb")["frames"] == SYSTEMS
    capped(48, "dppack", many, "-o", tmp_path / "new.h5", "--exclude", "*7", "-j", 64)
    assert info(tmp_path / "new.h5")["systems"] == SYSTEMS // 10 * 9


def test_a_summary_of_thousands_of_groups_is_whole(tmp_path):
    (tmp_path / "in.xyz").write_text(PAIR * 2100)
    path = pack(tmp_path / "in.xyz", tmp_path / "a.h5", "--layout", "standard")
    groups = info(path)["groups"]
    assert [group["name"] for group in groups] == [f"group.{i:06d}" for i in range(4200)]
    assert {(group["sets"], group["frames"]) for group in groups} == {(1, 1)}


def write_hdf5_system(group, frames, **storage):
    group["type.raw"], group["type_map.raw"] = [0, 1], np.array([b"O", b"H"])
    group["nopbc"] = True
    group["set.000/coord.npy"] = np.tile([0, 0, 0, 0, 0, 1.0], (frames, 1))
    group.create_dataset("set.000/energy.npy", data=-np.arange(frames) / frames, **storage)


@pytest.mark.plain
@pytest.mark.parametrize("rows", [1, 7])
def test_an_hdf5_dataset_of_many_chunks_is_read_under_the_cap(tmp_path, rows):
    for name, storage in ("plain", {}), ("chunked", {"chunks": (rows,)}):
        with h5py.File(tmp_path / f"{name}.hdf5", "w") as file:
            write_hdf5_system(file.create_group("a"), 15_000, **storage)
    assert assert_plan_holds(tmp_path / "chunked.hdf5") <= 48
    assert stats(tmp_path / "chunked.hdf5") == stats(tmp_path / "plain.hdf5")


@pytest.mark.plain
def test_an_hdf5_chunk_that_cannot_fit_is_named(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        storage = {"chunks": (2_000_000,), "maxshape": (None,), "compression": "gzip"}
        write_hdf5_system(file.create_group("a"), 10, **storage)
    message = refusal("dpstats", tmp_path / "a.hdf5", "--memory", "48M")
    assert "a chunk of /a/set.000/energy.npy: out of host memory" in message


@pytest.mark.plain
@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_a_long_hdf5_group_is_walked_in_order_and_each_system_once(tmp_path, version):
    with h5py.File(tmp_path / "a.hdf5", "w", libver=version) as file:
        for i in range(2500):
            file.create_group(f"{i:0200d}")
        for name in "cab":
            write_hdf5_system(file.create_group(name), 1)
        file["d"], file["e"] = file["a"], h5py.SoftLink("/b")
    words = [tmp_path / "a.hdf5", "--memory", "56M"]
    rows = run("dpstats", *words, "--energies", "-").stdout.splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == ["a", "b", "c"]


@pytest.mark.plain
def test_neighbours_of_large_frames_are_counted_in_turn_under_a_tight_cap(tmp_path, rng):
    words = ["neighbors", write_box(tmp_path / "box", rng, 6, 40), "--rcut", 3]
    assert capped(56, "dpstats", *words, "-j", 16) == run("dpstats", *words).stdout


def test_a_missing_temporary_folder_points_to_no_outliers(tmp_path, rng):
    box, env = write_box(tmp_path / "box", rng, 2, 2), {"TMPDIR": str(tmp_path / "none")}
    assert "--no-outliers" in refusal("dpstats", box, env=env)
    run("dpstats", box, "--no-outliers", env=env)


def test_sampling_says_nothing_twice(tmp_path):
    close = "2\nenergy=-27\nH 0 0 0\nH 0 0 0.01\n"
    (tmp_path / "in.xyz").write_text(PAIR + close + "1\nstep=3\nO 0 0 0\n")
    words = [tmp_path / "in.xyz", "--min-distance", 0.5, "-q"]
    once = run("dpstats", *words).stderr
    assert once
    assert run("dpstats", *words, "-n", 5).stderr == once
