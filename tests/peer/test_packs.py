"""DeePMD-kit, dpdata and ASE read shards, the standard layout, and what unpack writes."""

import json
import os
import shutil
import subprocess
import sys

import ase.io
import dpdata
import numpy as np
import pytest
from deepmd.dpmodel.utils.lmdb_data import LmdbDataReader
from deepmd.utils.data import DataRequirementItem, DeepmdData
from packs import frames_in_tree, info, pack, write_varied
from programs import BUILD, run
from systems import scatter, write_system

NAMES = ["O", "H", "C"]


def real_frames(tree):
    """Names and float64 arrays of each frame, without padding, in the order of the sources."""
    for names, _, values in frames_in_tree(tree):
        real = np.array(names) != "-"
        arrays = {key: np.frombuffer(data, dtype).astype("f8") for key, dtype, data in values}
        for key in "coord", "force":
            arrays[key] = arrays[key].reshape(-1, 3)[real]
        yield np.array(names)[real].tolist(), arrays


def unordered(names, coord, force, energy):
    rows = np.hstack([np.reshape(coord, (-1, 3)), np.reshape(force, (-1, 3))]).tolist()
    return np.ravel(energy)[0], sorted(zip(names, rows, strict=True))


def expected_frames(tree):
    return sorted(unordered(n, a["coord"], a["force"], a["energy"]) for n, a in real_frames(tree))


def unpacked(tmp_path, tree, name, form):
    path = pack(tree, tmp_path / "a.h5", "--shard-size", "64K")
    run("dppack", "unpack", path, "-o", tmp_path / name, "--format", form)
    return tmp_path / name


def frames_for_deepmd(systems):
    for system in systems:
        data = DeepmdData(str(system), type_map=NAMES, shuffle_test=False)
        data.add("energy", 1, must=True, high_prec=True).add("force", 3, atomic=True, must=True)
        test = data.get_test()
        for types, coord, force, energy in zip(
            *map(test.get, ["type", "coord", "force", "energy"]), strict=True
        ):
            real = types >= 0
            names = [NAMES[number] for number in types[real]]
            yield unordered(names, coord.reshape(-1, 3)[real], force.reshape(-1, 3)[real], energy)


@pytest.mark.parametrize("form", ["npy", "mixed"])
def test_deepmd_reads_unpacked_folders(tmp_path, rng, form):
    tree = write_varied(tmp_path / "data", rng)
    out = unpacked(tmp_path, tree, "out", form)
    assert sorted(frames_for_deepmd(out.iterdir())) == expected_frames(tree)


def test_deepmd_reads_the_standard_layout(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng)
    shutil.rmtree(tree / "029")
    path = pack(tree, tmp_path / "a.h5", "--layout", "standard", "--compression", "gzip")
    groups = [f"{path}#/{group['name']}" for group in info(path)["groups"]]
    assert sorted(frames_for_deepmd(groups)) == expected_frames(tree)


def test_deepmd_finds_the_atoms_of_a_selected_label(tmp_path, rng):
    arrays = {"coord": scatter(rng, 2, 4), "atomic_dipole": rng.normal(size=(2, 6))}
    write_system(tmp_path / "data", ["H", "O"], [0, 1, 0, 1], **arrays)
    path = pack(tmp_path / "data", tmp_path / "a.h5", "--compression", "gzip")
    data = DeepmdData(f"{path}#/group.000000", type_map=NAMES, shuffle_test=False)
    data.add("atomic_dipole", 3, atomic=True, must=True, type_sel=[0])
    np.testing.assert_array_equal(data.get_test()["atom_dipole"], arrays["atomic_dipole"])


def test_deepmd_reads_lmdb(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng)
    reader = LmdbDataReader(str(unpacked(tmp_path, tree, "out.lmdb", "lmdb")), NAMES, batch_size=1)
    reader.add_data_requirement([DataRequirementItem("virial", 9)])
    assert len(reader) == 600
    for index, (names, arrays) in enumerate(real_frames(tree)):
        frame = reader[index]
        assert [NAMES[number] for number in frame["atype"]] == names
        assert frame["find_virial"] == ("virial" in arrays)
        assert ("box" in frame) == ("box" in arrays)  # it cannot train on a cell of zeros
        for key, values in arrays.items():
            np.testing.assert_array_equal(frame[key].ravel(), values.ravel())


def test_dpdata_reads_lmdb(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng)
    for system in sorted(tree.iterdir())[::3]:  # dpdata merges formulas only of one periodicity
        shutil.rmtree(system)
    out = unpacked(tmp_path, tree, "out.lmdb", "lmdb")
    found = [
        unordered([system["atom_names"][number] for number in system["atom_types"]], *frame)
        for system in dpdata.MultiSystems.from_file(str(out), fmt="lmdb")
        for frame in zip(system["coords"], system["forces"], system["energies"], strict=True)
    ]
    assert sorted(found) == expected_frames(tree)


def test_ase_reads_extended_xyz(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng)
    frames = ase.io.read(unpacked(tmp_path, tree, "out.xyz", "extxyz"), ":")
    for index, (atoms, (names, arrays)) in enumerate(zip(frames, real_frames(tree), strict=True)):
        assert atoms.get_chemical_symbols() == names
        assert atoms.pbc.tolist() == ["box" in arrays] * 3
        found = {
            "coord": atoms.positions.astype("f4" if index // 20 % 2 else "f8"),
            "force": atoms.get_forces(),
            "energy": atoms.get_potential_energy(),
            "box": atoms.cell[:],
            "virial": atoms.info.get("virial"),
        }
        for key, values in arrays.items():
            np.testing.assert_array_equal(np.ravel(found[key]), values.ravel())


def train(folder, systems) -> subprocess.CompletedProcess:
    descriptor = {"type": "se_atten_v2", "sel": 10, "rcut": 4, "attn_layer": 0, "neuron": [4, 16]}
    config = {
        "model": {"type_map": NAMES, "descriptor": descriptor, "fitting_net": {"neuron": [8]}},
        "learning_rate": {"start_lr": 1e-3, "stop_lr": 1e-5},
        "loss": {"type": "ener"},
        "training": {"training_data": {"systems": systems, "batch_size": 1}, "numb_steps": 10},
    }
    (folder / "input.json").write_text(json.dumps(config))
    env = os.environ | {"HDF5_PLUGIN_PATH": f"{BUILD}/lib/dpstats/plugin"}
    words = [sys.executable, "-m", "deepmd", "--pt", "train", "input.json"]
    return subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("chosen", [slice(None), slice(1, 2)])
def test_deepmd_trains_on_all_shards_or_on_one(tmp_path, rng, chosen):
    path = pack(write_varied(tmp_path / "data", rng, 6), tmp_path / "a.h5", "--shard-size", "48K")
    shards = info(path)["shards"][chosen]
    result = train(tmp_path, shards)
    assert result.returncode == 0, result.stderr
    groups = sum(len(info(shard)["groups"]) for shard in shards)
    assert f"found {groups} system" in (result.stdout + result.stderr).lower()
    assert np.isfinite(np.loadtxt(tmp_path / "lcurve.out", ndmin=2)[:, 1]).all()


def test_training_on_a_manifest_fails_and_says_why(tmp_path, rng):
    path = pack(write_varied(tmp_path / "data", rng, 6), tmp_path / "a.h5", "--shard-size", "48K")
    result = train(tmp_path, [info(path)["shards"][0], str(path)])
    assert result.returncode != 0
    assert "This_is_a_manifest" in result.stderr
