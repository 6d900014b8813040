"""Unmodified DeePMD-kit and dpdata read packs."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from programs import BUILD, assert_close, run
from systems import scatter, write_system

BIAS = {"H": -13.6, "C": -1030.0, "O": -2042.0, "Li": -203.0}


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
    env = os.environ | {"HDF5_PLUGIN_PATH": f"{BUILD}/lib/dpstats/plugin"}
    train = [sys.executable, "-m", "deepmd", "--pt", "train", "input.json"]
    subprocess.run(train, cwd=tmp_path, env=env, check=True)
    assert np.isfinite(np.loadtxt(tmp_path / "lcurve.out")).all()
    state = torch.load(tmp_path / "model.ckpt.pt", weights_only=True)["model"]
    assert_close(state["model.Default.atomic_model.out_bias"].flatten(), [*BIAS.values()], 0.05)
