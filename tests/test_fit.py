"""The fit against NumPy."""

import numpy as np
import pytest
from programs import CONFORMANCE, assert_close, column, predict, refusal, run, stats
from systems import scatter, write_molecules, write_system

BIAS = {"C": -1030.5, "Cu": -45277.0, "H": -13.6, "O": -2042.1}
MODEL = CONFORMANCE / "se_e2_a.pt"  # of O, H, C, Cu and Li


def write_water(path, rng, frames=20):
    energy = rng.normal(-4000, 0.5, frames)
    write_system(path, "OH", [0, 1, 1] * 2, coord=scatter(rng, frames, 6), energy=energy)
    return energy


@pytest.mark.parametrize("noise", [0.3, 1e-6])
def test_labels_alone(tmp_path, rng, noise):
    counts, energies = write_molecules(tmp_path, rng, BIAS, 60, noise)
    bias = np.linalg.lstsq(counts, energies)[0]
    residual = energies - counts @ bias
    variance = residual @ residual / (len(counts) - 4)
    result = stats(tmp_path)
    assert [each["name"] for each in result["types"]] == list(BIAS)
    assert (result["mode"], result["rank"], result["determined"]) == ("set", 4, [])
    assert (result["frames"], result["atoms"]) == (len(counts), counts.sum())
    assert_close(column(result, "atoms"), counts.sum(0), 0)
    assert_close(column(result, "frames"), (counts > 0).sum(0), 0)
    assert_close(column(result, "bias"), bias, 1e-8)
    assert_close([result["std"], *column(result, "std")], residual.std(), 1e-4 * noise)
    errors = np.sqrt(variance * np.diag(np.linalg.inv(counts.T @ counts)))
    assert_close(column(result, "bias_error"), errors, 1e-4 * noise)
    after = np.sqrt(np.mean((residual / counts.sum(1)) ** 2))
    assert_close(result["rmse_per_atom"]["after"], after, 1e-4 * noise)
    assert result["rmse_per_atom"]["before"] is None


def test_more_types_than_the_first_factor_holds(tmp_path, rng):
    bias = {f"T{i}": -10.0 * i for i in range(70)}
    counts, energies = write_molecules(tmp_path, rng, bias, 200)
    assert_close(column(stats(tmp_path), "bias"), np.linalg.lstsq(counts, energies)[0], 1e-8)


def test_rmse_and_atomic_energies_with_a_model(tmp_path, rng):
    write_molecules(tmp_path, rng, BIAS, 30)
    result, rows = predict(tmp_path, MODEL)
    label, prediction, atoms = (
        np.array([float(row[key]) for row in rows.values()])
        for key in ("label", "prediction", "atoms")
    )
    before = np.sqrt(np.mean(((label - prediction) / atoms) ** 2))
    assert_close(result["rmse_per_atom"]["before"], before, 1e-7)
    total = np.nansum(column(result, "predicted_mean") * column(result, "atoms"))
    assert_close(total, prediction.sum(), 1e-6)


def test_the_spread_of_atomic_energies(tmp_path, rng):
    coord = np.zeros((30, 2, 3))
    coord[:, 1, 0] = rng.uniform(0.7, 3, 30)
    write_system(tmp_path, ["H"], [0, 0], coord=coord, energy=np.zeros(30))
    result, rows = predict(tmp_path, MODEL)
    halves = [float(row["prediction"]) / 2 for row in rows.values()]  # the two atoms are alike
    assert np.std(halves) > 1e-4
    assert_close(result["types"][1]["predicted_std"], np.std(halves), 1e-6)


def test_pure_water_says_what_is_determined(tmp_path, rng):
    energy = write_water(tmp_path, rng)
    result = stats(tmp_path, "--type-map", "O,H")
    assert result["rank"] == 1
    assert_close(column(result, "bias"), np.linalg.lstsq(np.tile([2, 4], (20, 1)), energy)[0], 1e-9)
    assert [(t["status"], t["bias_error"]) for t in result["types"]] == [("undetermined", None)] * 2
    (combination,) = result["determined"]
    assert combination["types"] == [{"name": "O", "weight": 1}, {"name": "H", "weight": 2}]
    assert_close(combination["bias"], energy.mean() / 2, 1e-9)
    assert f"2 H + O = {energy.mean() / 2:.6f} eV" in run("dpstats", tmp_path).stdout


def test_one_type_is_determined_beside_two_that_are_not(tmp_path, rng):
    write_water(tmp_path / "water", rng)
    write_system(tmp_path / "metal", ["Cu"], [0], coord=np.zeros((2, 3)), energy=[-3.0, -3.2])
    copper, hydrogen, _ = stats(tmp_path)["types"]
    assert (copper["status"], hydrogen["status"]) == ("fitted", "undetermined")
    assert_close(copper["bias"], -3.1, 1e-9)
    assert copper["bias_error"] > 0


@pytest.mark.parametrize("mode", ["change", "set"])
def test_a_type_without_atoms_keeps_its_bias(tmp_path, rng, mode):
    write_water(tmp_path, rng)
    carbon = stats(tmp_path, MODEL, "--mode", mode)["types"][2]
    assert carbon["bias"] == carbon["old_bias"] != 0
    assert (carbon["status"], carbon["atoms"], carbon["bias_error"]) == ("absent", 0, None)
    assert "not fitted" in run("dpstats", tmp_path, MODEL, "--mode", mode).stdout.splitlines()[3]


def test_frames_without_a_label_are_counted_and_left_out(tmp_path, rng):
    write_system(tmp_path / "bare", ["O"], [0], coord=np.zeros((3, 3)))
    assert "no frame has an energy label" in refusal("dpstats", tmp_path)
    write_water(tmp_path / "water", rng)
    result, rows = predict(tmp_path, MODEL)
    assert (result["frames"], result["unlabelled_frames"]) == (20, 3)
    assert result["types"] == stats(tmp_path / "water", MODEL)["types"]
    assert rows["bare", 2]["label"] == "" != rows["bare", 2]["prediction"]


def test_presets_are_absolute_in_both_modes(tmp_path, rng):
    counts, energies = write_molecules(tmp_path, rng, BIAS, 40)
    others = np.linalg.lstsq(counts[:, [0, 1, 3]], energies + 12 * counts[:, 2])[0]
    result = stats(tmp_path, "--preset", "H=-12")
    assert_close(column(result, "bias"), np.insert(others, 2, -12), 1e-8)

    result, rows = predict(tmp_path, MODEL, "--preset", "H = -12, Li=5")
    old, counts = column(result, "old_bias"), counts[:, [3, 2, 0, 1]]
    network = np.array([float(row["prediction"]) for row in rows.values()]) - counts @ old[:4]
    others = np.linalg.lstsq(counts[:, [0, 2, 3]], energies - network + 12 * counts[:, 1])[0]
    assert_close(column(result, "bias"), [*np.insert(others, 1, -12), 5], 1e-7)
    assert "the model has no type Xe" in refusal("dpstats", tmp_path, MODEL, "--preset", "Xe=1")


def test_a_models_own_presets_count_the_same_way(tmp_path, rng, changed_model):
    write_molecules(tmp_path / "data", rng, BIAS, 20)
    presets = {"energy": [None, [-12.0], "3", None, None]}
    model = changed_model("se_e2_a", lambda settings, _: settings.update(preset_out_bias=presets))
    expected = stats(tmp_path / "data", MODEL, "--preset", "H=-12,C=4")["types"]
    assert stats(tmp_path / "data", model, "--preset", "C=4")["types"] == expected


def test_rcond(tmp_path, rng):
    counts, energies = write_molecules(tmp_path, rng, BIAS, 40)
    bias, _, rank, _ = np.linalg.lstsq(counts, energies, rcond=0.35)
    result = stats(tmp_path, "--rcond", 0.35)
    assert result["rank"] == rank < 4
    assert_close(column(result, "bias"), bias, 1e-7)
