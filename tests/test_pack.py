"""Packs as HDF5 readers see them."""

import json
import os
import subprocess
import sys

import h5py
import hdf5plugin  # noqa: F401 (registers its own zstd filter)
import numpy as np
import pytest
from programs import BUILD, CONFORMANCE, refusal, run, stats
from systems import scatter, write_molecules, write_system

SYSTEMS = CONFORMANCE / "systems"


def frames_of(names, types, periodic, arrays):
    """Each frame as a value that can be compared bit for bit."""
    for row, own in enumerate(types):
        values = sorted((key, a.dtype.str, a[row].tobytes()) for key, a in arrays.items())
        yield tuple([*names, "-"][t] for t in own), periodic, tuple(values)


def frames_in_tree(root):
    for folder in root.rglob("set.*"):
        system, arrays = folder.parent, {path.stem: np.load(path) for path in folder.glob("*.npy")}
        same = np.tile(np.loadtxt(system / "type.raw", int, ndmin=1), (len(arrays["coord"]), 1))
        names = (system / "type_map.raw").read_text().split()
        types = arrays.pop("real_atom_types", same)
        yield from frames_of(names, types, not (system / "nopbc").exists(), arrays)


def frames_in_pack(path):
    with h5py.File(path) as file:
        for group in (group for group in file.values() if "type.raw" in group):
            names = [name.decode() for name in group["type_map.raw"]]
            for name in (name for name in group if name.startswith("set.")):
                arrays = {key.removesuffix(".npy"): data[()] for key, data in group[name].items()}
                types = arrays.pop("real_atom_types")
                assert not group["type.raw"][()].any()
                yield from frames_of(names, types, "nopbc" not in group, arrays)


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
    assert f"export HDF5_PLUGIN_PATH='{BUILD}/lib/plugin'" in message
    name = "group.000000/set.000000/coord.npy"
    code = f"import h5py, sys; print(h5py.File(sys.argv[1])['{name}'][()].tobytes().hex())"
    env = os.environ | {"HDF5_PLUGIN_PATH": f"{BUILD}/lib/plugin"}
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
    info = json.loads(run("dppack", "info", tmp_path / "a.h5", "--json", "-").stdout)
    assert (info["systems"], info["frames"], info["atoms"]) == (
        21,
        len(counts) + 3,
        counts.sum() + 3,
    )
    atoms = {each["name"]: each["atoms"] for each in info["types"]}
    assert atoms == {"H": counts[:, 0].sum() + 3, "O": counts[:, 1].sum()}
    groups = len(info["groups"])
    assert [each["groups"] for each in info["inputs"]] == [[0, groups - 1], [groups - 1, groups]]
    assert f"{groups - 1}:{groups}" in run("dppack", "info", tmp_path / "a.h5").stdout


def test_a_truncated_pack_is_named(tmp_path):
    run("dppack", SYSTEMS, "-o", tmp_path / "a.h5")
    os.truncate(tmp_path / "a.h5", (tmp_path / "a.h5").stat().st_size - 100)
    assert "a.h5" in refusal("dpstats", tmp_path / "a.h5")
    assert "a.h5" in refusal("dppack", "info", tmp_path / "a.h5")


def test_a_flipped_bit_never_gives_a_wrong_number(tmp_path, rng):
    pack = tmp_path / "a.h5"
    run("dppack", SYSTEMS / "periodic/crystal", "-o", pack)
    whole, words = pack.read_bytes(), [pack, CONFORMANCE / "se_e2_r.pt"]
    expected, refused = stats(*words)["types"], 0
    for at in rng.integers(0, len(whole), 60):
        pack.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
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
