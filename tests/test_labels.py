"""Atomic energies, forces, samples, and what the result records."""

import json

import numpy as np
from programs import CONFORMANCE, assert_close, column, predict, run, stats
from systems import scatter, write_molecules, write_system

MODEL = CONFORMANCE / "se_e2_a.pt"


def test_atomic_labels_give_each_type_its_own_mean_and_std(tmp_path, rng):
    types = rng.integers(-1, 2, (30, 5))
    types[:, 0] = 0
    atomic = np.where(types < 0, 99, rng.normal(-10.0 * types, 0.2 + abs(types)))
    energy = (atomic * (types >= 0)).sum(1)
    write_system(
        tmp_path / "a", "HO", types, coord=scatter(rng, 30, 5), atom_ener=atomic, energy=energy
    )
    write_system(tmp_path / "b", ["Cu"], [0], coord=np.zeros((2, 3)), energy=[-3.0, -3.2])
    result = stats(tmp_path)
    assert [each["status"] for each in result["types"]] == ["fitted", "atomic", "atomic"]
    assert_close(column(result, "bias"), [-3.1, *(atomic[types == t].mean() for t in (0, 1))], 1e-9)
    assert_close(
        column(result, "std"), [result["std"], *(atomic[types == t].std() for t in (0, 1))], 1e-9
    )
    (tmp_path / "a/set.000/energy.npy").unlink()
    assert_close(column(stats(tmp_path), "bias"), column(result, "bias"), 1e-9)


def test_atomic_labels_are_less_the_models_atomic_energies(tmp_path, rng):
    atomic = rng.normal(-13, 0.3, (20, 4))
    write_system(tmp_path, ["H"], [0] * 4, coord=scatter(rng, 20, 4), atom_ener=atomic)
    hydrogen = stats(tmp_path, MODEL)["types"][1]
    shift = atomic.mean() - hydrogen["predicted_mean"]
    assert_close(hydrogen["bias"], hydrogen["old_bias"] + shift, 1e-9)


def test_force_rms(tmp_path, rng):
    types, force = np.array([0, 1, 1]), rng.normal(size=(9, 3, 3)) * [[1], [5], [5]]
    write_system(tmp_path, "HO", types, coord=scatter(rng, 9, 3), force=force, energy=np.zeros(9))
    expected = [np.sqrt((force[:, types == t] ** 2).mean()) for t in (0, 1)]
    assert_close(column(stats(tmp_path, "--forces"), "force_rms"), expected, 1e-12)
    assert f"{expected[1]:.6f}" in run("dpstats", tmp_path, "--forces").stdout
    assert np.isnan(column(stats(tmp_path), "force_rms")).all()


def test_a_sample_is_seeded_and_the_same_for_a_tree_and_its_pack(tmp_path, rng):
    for name, frames in ("few", 2), ("many", 9000), ("some", 11):
        arrays = {"coord": scatter(rng, frames, 3), "energy": rng.normal(size=frames)}
        write_system(tmp_path / "data" / name, "HO", rng.integers(0, 2, (frames, 3)), **arrays)
    run("dppack", tmp_path / "data", "-o", tmp_path / "a.h5")
    _, all_rows = predict(tmp_path / "data", MODEL)
    result, rows = predict(tmp_path / "data", MODEL, "-n", 5)
    assert [name for name, _ in rows] == ["few"] * 2 + ["many"] * 5 + ["some"] * 5
    assert result["frames"] == 12
    assert all(row == all_rows[key] for key, row in rows.items())
    assert predict(tmp_path / "a.h5", MODEL, "-n", 5)[1] == rows
    assert predict(tmp_path / "data", MODEL, "-n", 5, "--seed", 1)[1].keys() != rows.keys()


def test_atoms_that_sel_cuts_short(tmp_path):
    line = np.outer(np.arange(3), [3.0, 0, 0])  # with a cutoff of 4, none is short of slots
    write_system(tmp_path / "line", ["H"], [0] * 3, coord=[line], energy=[0.0])
    assert stats(tmp_path, MODEL)["atoms_cut_short"] == 0
    coord = scatter(np.random.default_rng(0), 1, 64, 1.2)
    write_system(tmp_path / "dense", ["H"], [0] * 64, coord=coord, energy=[0.0])
    neighbours = (np.linalg.norm(coord[0, :, None] - coord[0], axis=2) <= 4).sum(1) - 1
    for model, slots in ("se_e2_a", 30), ("dpa1", 44):
        cut = stats(tmp_path, CONFORMANCE / f"{model}.pt")["atoms_cut_short"]
        assert 0 < cut == (neighbours > slots).sum()
    assert "more neighbours than the model's sel" in run("dpstats", tmp_path, MODEL).stdout


def test_the_result_records_what_made_it(tmp_path, rng):
    write_molecules(tmp_path, rng, {"H": -1, "O": -2}, 5)

    def record(model):
        words = [
            tmp_path,
            CONFORMANCE / model,
            "--model-branch",
            "water",
            "--preset",
            "H=1",
            "-n",
            2,
        ]
        return json.loads(run("dpstats", *words, "--json", "-").stdout)["run"]

    found = record("dpa2_branches.pt")
    assert (found["inputs"], found["branch"]) == ([str(tmp_path)], "Water")
    assert (found["presets"], found["frames_per_system"]) == ([{"name": "H", "bias": 1}], 2)
    assert found["arguments"][-6:] == ["--preset", "H=1", "-n", "2", "--json", "-"]
    assert found["model_hash"] != record("dpa3_branches.pt")["model_hash"]
