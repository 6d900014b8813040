"""Models of everyday size and of every element, written models, and models out of reach."""

import json
import shutil

import numpy as np
import pytest
import torch
from deepmd.entrypoints.convert_backend import convert_backend
from deepmd.utils.econf_embd import type_map as elements
from make_model import deepmd, make_model
from programs import CONFORMANCE, ROOT, assert_close, assert_matches, column, refusal, run, stats
from random_models import TYPES, write_systems
from reference import reference
from systems import scatter, write_system

from bench import blueprint, checkpoint, make_dataset


@pytest.mark.parametrize("plan", sorted((ROOT / "bench/models").iterdir()), ids=lambda p: p.stem)
def test_everyday_models_against_float64(plan, tmp_path, rng):
    make_dataset.write_system(tmp_path / "water/0", "liquid", 1, "float64", rng, 4)
    saved = blueprint.build(json.loads(plan.read_text()))
    checkpoint.write(tmp_path / "single.pt", saved)
    settings = saved["model"]["_extra_state"]["model_params"]
    settings["descriptor"]["precision"] = settings["fitting_net"]["precision"] = "float64"
    checkpoint.write(tmp_path / "double.pt", saved)
    expected = reference(str(tmp_path / "double.pt"), tmp_path / "water", None)
    assert_matches(expected, tmp_path / "water", tmp_path / "single.pt")


def test_the_electrons_of_every_element(tmp_path, rng):
    arrays = {"coord": scatter(rng, 2, 118), "energy": [0.0, 1], "force": np.zeros((2, 354))}
    write_system(tmp_path / "data/all", elements, range(118), **arrays)
    descriptor = {"type": "dpa1", "sel": 60, "rcut": 3.0, "neuron": [4, 16], "use_econf_tebd": True}
    settings = {"type_map": elements, "descriptor": descriptor, "fitting_net": {"neuron": [8]}}
    make_model(settings, tmp_path / "data", tmp_path / "model.pt")
    expected = reference(str(tmp_path / "model.pt"), tmp_path / "data", None)
    assert_matches(expected, tmp_path / "data", tmp_path / "model.pt")


@pytest.mark.parametrize("ending", ["pt", "pth", "dp", "branch"])
def test_deepmd_predicts_with_the_written_bias(ending, tmp_path):
    branch, systems = "Drugs" if ending == "branch" else None, CONFORMANCE / "systems"
    old, new = (tmp_path / f"{name}.{'pt' if branch else ending}" for name in ("old", "new"))
    if ending in ("pth", "dp"):
        convert_backend(INPUT=str(CONFORMANCE / "dpa2.pt"), OUTPUT=str(old))
    else:
        shutil.copy(CONFORMANCE / ("dpa2_branches.pt" if branch else "dpa2.pt"), old)
    result = stats(systems, old, "-o", new, *(["--model-branch", branch] if branch else []))
    if ending == "dp":  # reference.py reads the bias from a PyTorch model
        convert_backend(INPUT=str(new), OUTPUT=str(new := tmp_path / "new.pth"))
    after = reference(str(new), systems, branch)
    assert_close(after["old_bias"], column(result, "bias"), 0)
    assert_close(after["change"]["bias"], after["old_bias"], 1e-4)


def test_change_bias_takes_the_printed_values(tmp_path):
    words = [CONFORMANCE / "systems", CONFORMANCE / "se_e2_a.pt", "--preset", "Li=-2e-5"]
    values = run("dpstats", *words).stdout.split("dp change-bias: ")[1].split()
    deepmd("change-bias", words[1], "-o", tmp_path / "new.pt", *values)
    written = stats(words[0], tmp_path / "new.pt")
    assert_close(column(written, "old_bias"), column(stats(*words), "bias"), 1e-9)


OUT_OF_REACH = {
    "spin": {"spin": {"use_spin": [True, False, False], "virtual_scale": [0.3]}},
    "dipole": {"fitting_net": {"type": "dipole", "neuron": [4]}},
    "dpa4": {
        "type": "dpa4",
        "descriptor": {"sel": 30, "rcut": 4.0, "channels": 8},
        "fitting_net": {},
    },
}


@pytest.mark.parametrize("kind", OUT_OF_REACH)
def test_a_model_out_of_reach_is_named_and_its_labels_fit(kind, tmp_path):
    from deepmd.pt.model.model import get_model
    from deepmd.pt.train.wrapper import ModelWrapper
    from deepmd.utils.argcheck import model_args

    write_systems(tmp_path / "data")
    settings = {"type_map": TYPES, "descriptor": {"type": "dpa1", "sel": 20}, "fitting_net": {}}
    settings = model_args().normalize_value(settings | OUT_OF_REACH[kind])
    wrapper = ModelWrapper(get_model(json.loads(json.dumps(settings))), model_params=settings)
    torch.save({"model": wrapper.state_dict()}, model := tmp_path / "model.pt")
    message = refusal("dpstats", tmp_path / "data", model)
    assert kind in message.split("model.pt")[1]
    assert "--mode set" in message
    labels = stats(tmp_path / "data", "--type-map", ",".join(TYPES))
    assert_close(
        column(stats(tmp_path / "data", model, "--mode", "set"), "bias"),
        column(labels, "bias"),
        1e-9,
    )
