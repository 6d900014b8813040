"""DeePMD-kit starts training from what dpstats prepared, and keeps the bias that it wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from deepmd.entrypoints.neighbor_stat import neighbor_stat
from make_model import deepmd
from programs import CONFORMANCE, assert_close, column, run, stats
from random_models import TYPES, random_model
from systems import scatter, write_system
from training_inputs import datasets


@pytest.fixture
def data(tmp_path, rng, monkeypatch):
    """Systems of one frame, so that DeePMD-kit's sample of each is all of it."""
    monkeypatch.chdir(tmp_path)
    for index in range(8):
        atoms = 27 if index % 2 else 9 + index
        arrays = {
            "coord": scatter(rng, 1, atoms),
            "energy": rng.normal(-3 * atoms, 1, 1),
            "force": rng.normal(size=(1, 3 * atoms)),
            "fparam": rng.normal(size=(1, 2)),
            "aparam": rng.normal(size=(1, atoms)),
            "atom_ener": rng.normal(size=(1, atoms)),
            "charge_spin": [[0.0, 1]],
        }
        if index % 2:
            arrays["box"] = [np.eye(3) * 5.1]
        write_system(tmp_path / f"data/{index}", TYPES, rng.integers(0, 3, atoms), **arrays)
    return "data"


def train(config, *words):
    with open("train.json", "w") as file:
        json.dump(config, file)
    deepmd("train", "train.json", *words)
    return torch.load("model.ckpt.pt", weights_only=True)["model"]


def training_input(model, data, **loss):
    training = {"training_data": {"systems": data, "batch_size": 1}, "numb_steps": 1}
    rate = {"start_lr": 1e-6, "stop_lr": 1e-7}
    return {
        "model": model,
        "learning_rate": rate,
        "loss": {"type": "ener"} | loss,
        "training": training,
    }


def make_automatic(settings):
    for key, value in settings.items():
        if isinstance(value, dict):
            make_automatic(value)
        elif key.endswith("sel") and key != "use_dynamic_sel":
            settings[key] = "auto:1.3"


def prepare(config):
    with open("input.json", "w") as file:
        json.dump(config, file)
    run("dpstats", "prepare", "input.json", "--stat-file", "ours.hdf5", "-o", "ready.json")
    with open("ready.json") as file:
        return json.load(file)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "kind", ["se_e2_a", "se_e2_r", "se_e3", "se_e3_tebd", "dpa1", "dpa2", "dpa3", "hybrid"]
)
def test_the_statistics_are_deepmds_own(data, kind, seed):
    model = random_model(kind, seed) | {"data_stat_nbatch": 1}
    if seed % 2 and kind != "hybrid":
        make_automatic(model["descriptor"])
    config = training_input(
        model, data, **({"start_pref_ae": 1, "limit_pref_ae": 1} if seed == 2 else {})
    )
    ready = prepare(config)
    config["training"]["stat_file"] = "theirs.hdf5"
    theirs = train(config)
    ours = train(ready, "--skip-neighbor-stat")

    expected, found = datasets("theirs.hdf5"), datasets("ours.hdf5")
    for name, values in expected.items():
        if values.dtype.kind == "S":
            assert list(found[name]) == list(values)
        else:  # a sum of magnitudes is at least the root of the sum of squares
            scale = np.sqrt(values[2]) if values.shape == (3,) else np.abs(values).max()
            assert_close(found[name], values, 1e-8 * max(scale, 1))
    for name in (name for name in theirs if name.endswith(("mean", "stddev", "out_bias", "_avg"))):
        assert_close(ours[name], theirs[name], 1e-8)


def test_a_multi_task_input(data):
    descriptor = {"type": "dpa1", "rcut": 4.0, "sel": "auto", "neuron": [4, 16], "attn_layer": 0}
    branch = {"type_map": "types", "descriptor": "shared", "fitting_net": {"neuron": [4]}}
    config = training_input({"shared_dict": {"types": TYPES, "shared": descriptor}}, data)
    config["model"]["model_dict"] = {"open": branch, "periodic": branch}
    systems = {"open": ["data/0", "data/2", "data/4"], "periodic": ["data/1", "data/3", "data/5"]}
    config["loss_dict"] = dict.fromkeys(systems, config.pop("loss"))
    config["training"] = {
        "numb_steps": 1,
        "data_dict": {
            name: {"training_data": {"systems": paths}} for name, paths in systems.items()
        },
    }
    state = train(prepare(config), "--skip-neighbor-stat")
    for labels in Path(data).rglob("atom_ener.npy"):
        labels.unlink()
    for name, paths in systems.items():
        bias = column(stats(*paths, "--type-map", ",".join(TYPES)), "bias")
        assert_close(state[f"model.{name}.atomic_model.out_bias"].ravel(), bias, 1e-9)


@pytest.mark.parametrize("mixed", [False, True])
def test_neighbors_are_those_of_neighbor_stat(data, mixed):
    least, most = neighbor_stat(
        system=data, rcut=4.5, type_map=TYPES, mixed_type=mixed, backend="pytorch"
    )
    result = stats("neighbors", data, "-r", 4.5, "--type-map", ",".join(TYPES))
    found = result["cutoffs"][0]
    assert list(most) == ([found["max"]] if mixed else [each["max"] for each in found["types"]])
    assert_close(result["min_distance"], least, 1e-12)


@pytest.mark.parametrize("name", ["dpa2_branches", "dpa3_branches"])
@pytest.mark.parametrize("single", [True, False])
def test_fine_tuning_keeps_the_bias(data, name, single):
    shutil.copy(CONFORMANCE / f"{name}.pt", "old.pt")
    words = [data, "old.pt", "--model-branch", "Drugs"]
    message = run("dpstats", *words, "-o", "new.pt", *["--single-task"] * single).stderr
    options = message.split("input.json ")[1].splitlines()[0].replace("'", "").split()
    model = {"type_map": ["O", "H", "C", "Cu", "Li"], "descriptor": {}, "fitting_net": {}}
    config = training_input(model, data)
    if not single:
        shared, branch = {"types": model["type_map"]}, model | {"type_map": "types"}
        config["model"] = {"shared_dict": shared, "model_dict": {"Drugs": branch}}
        config["loss_dict"] = {"Drugs": config.pop("loss")}
        config["training"]["data_dict"] = {
            "Drugs": {"training_data": config["training"].pop("training_data")}
        }
    state, old = train(config, *options), torch.load("old.pt", weights_only=True)["model"]
    prefix = f"model.{'Default' if single else 'Drugs'}.atomic_model."
    assert_close(state[prefix + "out_bias"].ravel(), column(stats(*words), "bias"), 0)
    for key in (key for key in state if key.endswith(("case_embd", "stddev", "layers.0.matrix"))):
        assert_close(state[key], old[key.replace("Default", "Drugs")], 1e-4)
