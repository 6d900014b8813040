"""Unmodified DeePMD-kit and dpdata read packs."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from programs import BUILD, ROOT, assert_close, run, stats
from systems import scatter, write_system

MANUAL = ROOT / "docs/training.md"
SKIP = "--skip-neighbor-stat"
FINE_TUNING = ["--use-pretrain-script", SKIP]
BIAS = {"H": -13.6, "C": -1030.0, "O": -2042.0, "Li": -203.0}


def train(folder, *words):
    env = os.environ | {"HDF5_PLUGIN_PATH": f"{BUILD}/lib/dpstats/plugin"}
    command = [sys.executable, "-m", "deepmd", "--pt", "train", *words]
    subprocess.run(command, cwd=folder, env=env, check=True)
    assert np.isfinite(np.loadtxt(folder / "lcurve.out")).all()
    return folder / "model.ckpt.pt"


def write_data(root, rng):
    """200 systems of one size, of which one holds lithium."""
    for index in range(200):
        types = rng.integers(0, 3, 8)
        types[0] = 3 if index == 150 else types[0]
        arrays = {
            "coord": scatter(rng, 4, 8),
            "energy": np.array([*BIAS.values()])[types].sum() + rng.normal(0, 0.01, 4),
            "force": np.zeros((4, 8, 3)),
        }
        write_system(root / f"{index:03d}", list(BIAS), types, **arrays)


@pytest.mark.parametrize(("compression", "seed"), [("zstd", 1), ("zstd", 2), ("gzip", 3)])
def test_deepmd_trains_from_a_pack_and_sees_a_rare_element(tmp_path, rng, compression, seed):
    write_data(tmp_path / "data", rng)
    run("dppack", tmp_path / "data", "-o", tmp_path / "packed.h5", "--compression", compression)
    descriptor = {"type": "se_atten_v2", "sel": 10, "rcut": 4, "attn_layer": 0, "neuron": [4, 16]}
    config = {
        "model": {"type_map": list(BIAS), "descriptor": descriptor, "fitting_net": {"neuron": [8]}},
        "learning_rate": {"start_lr": 1e-3, "stop_lr": 1e-5},
        "loss": {"type": "ener"},
        "training": {
            "training_data": {"systems": "packed.h5", "batch_size": 1},
            "numb_steps": 20,
            "disp_freq": 10,
            "seed": seed,
        },
    }
    (tmp_path / "input.json").write_text(json.dumps(config))
    state = torch.load(train(tmp_path, "input.json"), weights_only=True)["model"]
    assert_close(state["model.Default.atomic_model.out_bias"].flatten(), [*BIAS.values()], 0.05)


@pytest.mark.parametrize("recipe", ["from scratch", "fine-tuning"])
def test_the_manuals_input_trains_and_keeps_the_bias(tmp_path, recipe):
    """For fine-tuning, its type_map is neither the model's nor in the model's order."""
    config = json.loads(re.search(r"```json(.*?)```", MANUAL.read_text(), re.S)[1])
    config["training"]["numb_steps"] = 2
    (tmp_path / "input.json").write_text(json.dumps(config))
    run("dppack", ROOT / "examples/molecules", "-o", "packed.h5", cwd=tmp_path)
    run("dppack", "split", "packed.h5", "-o", "train.h5", "--valid", "valid.h5", cwd=tmp_path)
    if recipe == "fine-tuning":
        words = [ROOT / "examples/model.pt", "--single-task", "-o", "start.pt"]
        fitted = stats("train.h5", *words, cwd=tmp_path)
        trained = train(tmp_path, "input.json", "--init-model", "start.pt", *FINE_TUNING)
    else:
        words = ["input.json", "--stat-file", "stat.hdf5", "-o", "ready.json"]
        run("dpstats", "prepare", *words, cwd=tmp_path)
        fitted, trained = stats("train.h5", cwd=tmp_path), train(tmp_path, "ready.json", SKIP)
    found = {
        each["name"]: each["old_bias"] for each in stats(tmp_path / "train.h5", trained)["types"]
    }
    present = [each for each in fitted["types"] if each["atoms"]]
    assert_close(
        [found[each["name"]] for each in present], [each["bias"] for each in present], 1e-6
    )
