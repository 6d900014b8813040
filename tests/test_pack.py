"""Packs as HDF5 readers see them."""

import csv
import json
import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from packs import (
    files_in,
    frames_in_group,
    frames_in_pack,
    frames_in_tree,
    info,
    pack,
    write_varied,
)
from programs import BUILD, CONFORMANCE, assert_close, column, refusal, run, stats
from systems import scatter, write_molecules, write_system

SYSTEMS = CONFORMANCE / "systems"


@pytest.mark.parametrize("compression", ["zstd", "gzip", "none"])
def test_every_array_is_stored_in_its_own_precision(copy_of, tmp_path, rng, compression):
    tree = copy_of(SYSTEMS)
    arrays = {"coord": scatter(rng, 5000, 9).astype("f4"), "mine": rng.integers(0, 9, 5000, "i2")}
    write_system(tree / "long", ["Zn"], [0] * 9, **arrays)
    run("dppack", tree, "-o", tmp_path / "a.h5", "--compression", compression)
    assert sorted(frames_in_pack(tmp_path / "a.h5")) == sorted(frames_in_tree(tree))


@pytest.mark.plain
def test_the_plugin_lets_plain_h5py_read_zstd(tmp_path):
    message = run("dppack", SYSTEMS, "-o", tmp_path / "a.h5").stderr
    assert f"export HDF5_PLUGIN_PATH='{BUILD}/lib/dpstats/plugin'" in message
    name = "group.000000/set.000000/coord.npy"
    code = f"import h5py, sys; print(h5py.File(sys.argv[1])['{name}'][()].tobytes().hex())"
    env = os.environ | {"HDF5_PLUGIN_PATH": f"{BUILD}/lib/dpstats/plugin"}
    read = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.h5"], env=env)
    with h5py.File(tmp_path / "a.h5") as file:
        assert read.decode().strip() == file[name][()].tobytes().hex()


def test_a_rare_element_gets_a_group_of_its_own(tmp_path, rng):
    for index in range(50):
        names = ["H", "Li" if index == 37 else "O"]
        arrays = {"coord": scatter(rng, 2, 8), "energy": [1.0, 2]}
        write_system(tmp_path / f"data/{index}", names, [1, *rng.integers(0, 2, 7)], **arrays)
    run("dppack", tmp_path / "data", "-o", tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5") as file:
        lithium = list(file["group.000000/type_map.raw"]).index(b"Li")
        sets = [file[f"{name}/set.000000/real_atom_types.npy"][()] for name in file if "." in name]
    assert len(sets) < 10
    assert any((types == lithium).any(axis=1).all() for types in sets)


def test_info(tmp_path, rng):
    counts, _ = write_molecules(tmp_path / "a", rng, {"H": -1, "O": -2}, 20)
    write_system(tmp_path / "b", ["H"], [0], coord=np.zeros((3, 3)))
    run("dppack", tmp_path / "a", tmp_path / "b", "-o", tmp_path / "a.h5")
    found = info(tmp_path / "a.h5")
    assert (found["systems"], found["frames"], found["atoms"]) == (
        21,
        len(counts) + 3,
        counts.sum() + 3,
    )
    atoms = {each["name"]: each["atoms"] for each in found["types"]}
    assert atoms == {"H": counts[:, 0].sum() + 3, "O": counts[:, 1].sum()}
    groups = len(found["groups"])
    assert [each["groups"] for each in found["inputs"]] == [[0, groups - 1], [groups - 1, groups]]
    assert f"{groups - 1}:{groups}" in run("dppack", "info", tmp_path / "a.h5").stdout


def test_a_truncated_pack_is_named(tmp_path):
    run("dppack", SYSTEMS, "-o", tmp_path / "a.h5")
    os.truncate(tmp_path / "a.h5", (tmp_path / "a.h5").stat().st_size - 100)
    assert "a.h5" in refusal("dpstats", tmp_path / "a.h5")
    assert "a.h5" in refusal("dppack", "info", tmp_path / "a.h5")


@pytest.mark.usefixtures("hdf5_may_leak")
def test_a_flipped_bit_never_gives_a_wrong_number(tmp_path, rng):
    path = pack(SYSTEMS / "periodic/crystal", tmp_path / "a.h5")
    whole, words = path.read_bytes(), [path, CONFORMANCE / "se_e2_r.pt"]
    expected, refused = stats(*words)["types"], 0
    for at in rng.integers(0, len(whole), 60):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        result = run("dpstats", *words, "--json", "-", status=(0, 1))
        refused += result.returncode
        assert (
            "a.h5" in result.stderr
            if result.returncode
            else json.loads(result.stdout)["types"] == expected
        )
    assert refused > 5


def test_a_newer_format_is_refused(tmp_path):
    run("dppack", SYSTEMS, "-o", tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["dppack"].attrs.modify("format_version", 2)
    assert "pack format 2" in refusal("dpstats", tmp_path / "a.h5")


def test_shards_keep_to_their_size_and_hold_everything(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng)
    path = pack(tree, tmp_path / "out.h5", "--shard-size", "64K")
    found, whole = info(path), info(pack(tree, tmp_path / "whole.h5"))
    sizes = [os.path.getsize(shard) for shard in found["shards"]]
    assert len(sizes) > 3
    assert 32768 < min(sizes[:-1]) <= max(sizes) <= 65536
    assert all(info(shard)["frames"] > 0 for shard in found["shards"])
    assert sorted(frames_in_pack(path)) == sorted(frames_in_tree(tree))
    assert all(found[key] == whole[key] for key in ["systems", "frames", "atoms", "types"])
    listed = run("dppack", "info", path).stdout.split("for a training input:")[1]
    assert json.loads(f"{{{listed}}}") == {"systems": found["shards"]}
    assert_close(column(stats(path), "bias"), column(stats(tree), "bias"), 1e-9)
    assert "name the manifest" in refusal("dppack", found["shards"][0], "-o", tmp_path / "b.h5")


@pytest.mark.parametrize("options", [[], ["--shard-size", "600K"], ["--layout", "standard"]])
def test_the_bytes_do_not_depend_on_the_threads(tmp_path, rng, options):
    tree = write_varied(tmp_path / "data", rng, frames=300)
    shutil.rmtree(tree / "029")
    for threads in "1", "5":
        (tmp_path / threads).mkdir()
        pack(tree, tmp_path / threads / "a.h5", "-j", threads, *options)
    assert files_in(tmp_path / "1") == files_in(tmp_path / "5")


def test_info_gives_the_source_of_each_row(tmp_path, rng):
    tree = write_varied(tmp_path / "data, raw", rng, count=12)
    path = pack(tree, tmp_path / "a.h5", "--shard-size", "48K")
    rows = list(csv.DictReader(run("dppack", "info", path, "--frames").stdout.splitlines()))
    sources = {system.name: list(frames_in_tree(system)) for system in tree.iterdir()}
    assert len({(row["system"], row["frame"]) for row in rows}) == len(rows) == 240
    for row in rows[::7]:
        with h5py.File(row["file"]) as file:
            stored = list(frames_in_group(file[row["group"]]))[int(row["row"])]
        assert row["input"] == str(tree)
        assert stored == sources[row["system"]][int(row["frame"])]


def test_the_standard_layout_has_a_group_for_each_system(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng, count=6)
    words = ["dppack", tree, "-o", tmp_path / "a.h5", "--layout", "standard"]
    assert "005, frame 0: it has padding atoms" in refusal(*words)
    shutil.rmtree(tree / "005")
    run(*words)
    assert len(info(tmp_path / "a.h5")["groups"]) == 5
    assert list(frames_in_pack(tmp_path / "a.h5")) == list(frames_in_tree(tree))
    with h5py.File(tmp_path / "a.h5") as file:
        assert "real_atom_types.npy" not in file["group.000000/set.000000"]
    assert_close(column(stats(tmp_path / "a.h5"), "bias"), column(stats(tree), "bias"), 1e-9)


def test_labels_on_selected_atoms_choose_the_standard_layout(tmp_path, rng):
    write_molecules(tmp_path / "data", rng, {"H": -1, "O": -2}, 20)
    arrays = {"coord": scatter(rng, 2, 3), "atomic_dipole": rng.normal(size=(2, 3))}
    write_system(tmp_path / "data/water", ["O", "H"], [0, 1, 1], **arrays)
    words = ["dppack", tmp_path / "data", "-o", tmp_path / "a.h5", "--shard-size", "32K"]
    assert "atomic_dipole labels only some atoms" in refusal(*words, "--layout", "mixed")
    run(*words)
    assert info(tmp_path / "a.h5")["layout"] == "standard"
    assert list(frames_in_pack(tmp_path / "a.h5")) == list(frames_in_tree(tmp_path / "data"))
    assert not list(tmp_path.glob("*partial*"))


def test_packs_join_with_each_other_and_with_folders(tmp_path, rng):
    trees = [write_varied(tmp_path / "data" / name, rng, count=8) for name in "abcd"]
    first = pack(trees[:2], tmp_path / "first.h5", "--shard-size", "64K")
    second = pack(trees[3], tmp_path / "second.h5", "--compression", "gzip")
    joined = pack([first, trees[2], second], tmp_path / "all.h5")
    assert [each["frames"] for each in info(joined)["inputs"]] == [320, 160, 160]
    assert sorted(frames_in_pack(joined)) == sorted(frames_in_tree(tmp_path / "data"))
    run("dppack", "unpack", joined, "-o", tmp_path / "out")
    for tree, folder in zip(
        trees, ["first.h5/a", "first.h5/b", "data/c", "second.h5"], strict=True
    ):
        assert files_in(tmp_path / "out" / folder) == files_in(tree)


@pytest.mark.parametrize(
    "words",
    [
        "a -o b --shard-size big",
        "a -o b --layout other",
        "a -o b --frames",
        "a -o b --part 0/2",
        "a -o b --part 1/2 --dedup",
        "join -o b",
        "info a --dedup",
        "verify a -o b",
        "unpack a",
        "unpack a -o b --format csv",
        "split a -o b",
        "split a -o b --valid c --fraction 5",
        "split a -o b --valid c --seed -1",
        "split a -o b --valid c --by atom",
        "overlap a b c",
    ],
)
def test_wrong_usage(words):
    assert "--help" in run("dppack", *words.split(), status=2).stderr
