"""Checkpoints of `dp --pt-expt`. test_random_models.py covers their networks."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from make_model import deepmd, make_model, training_input
from programs import assert_close, assert_matches, column, refusal, run, stats
from random_models import TYPES, random_graph_dpa2, write_model, write_systems
from reference import reference

DESCRIPTOR = {"type": "se_atten_v2", "sel": 12, "rcut": 4.0, "attn_layer": 0, "neuron": [4, 16]}
SINGLE = {"type_map": TYPES, "descriptor": DESCRIPTOR, "fitting_net": {"neuron": [8]}}
BRANCH = SINGLE | {"type_map": "types", "descriptor": "shared"}
BRANCHES = {
    "shared_dict": {"types": TYPES, "shared": DESCRIPTOR},
    "model_dict": {"first": BRANCH, "second": BRANCH},
}


@pytest.fixture
def systems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_systems(tmp_path / "data")
    return tmp_path / "data"


def made(settings: dict, systems: Path) -> Path:
    make_model(settings, systems / "crystal", systems.parent / "old.pt", backend="pt-expt")
    return systems.parent / "old.pt"


@pytest.mark.parametrize("seed", range(16))
def test_neighbours_that_share_the_slots(seed, systems, tmp_path):
    write_model(random_graph_dpa2(seed), systems, model := tmp_path / "model.pt", seed, "pt-expt")
    assert_matches(reference(str(model), systems, None), systems, model)


def test_a_pair_table(systems, tmp_path):
    distances = np.linspace(0, 4, 201)
    pairs = [height * np.exp(-2 * distances) * (4 - distances) for height in range(1, 7)]
    np.savetxt(tmp_path / "table.txt", np.transpose([distances, *pairs]))
    table = {"use_srtab": str(tmp_path / "table.txt"), "sw_rmin": 1.2, "sw_rmax": 1.9}
    model = made(SINGLE | table | {"smin_alpha": 0.3}, systems)
    assert_matches(reference(str(model), systems, None), systems, model)


@pytest.mark.parametrize("route", ["single", "one branch", "branches"])
def test_the_printed_command_keeps_the_written_bias(route, systems):
    model = made(SINGLE if route == "single" else BRANCHES, systems)
    branch = None if route == "single" else "second"
    words = [systems, model, *(["--model-branch", branch] if branch else [])]
    assert_matches(reference(str(model), systems, branch), *words)
    bias = column(stats(*words), "bias")

    alone = ["--single-task"] if route == "one branch" else []
    said = run("dpstats", *words, *alone, "-o", "new.pt", "--no-outliers").stderr
    written = reference("new.pt", systems, None if alone else branch)
    assert_close(written["old_bias"], bias, 0)
    assert_close(written["change"]["bias"], bias, 1e-4)

    settings = BRANCHES | {"model_dict": {"second": BRANCH}} if route == "branches" else SINGLE
    Path("input.json").write_text(json.dumps(training_input(settings, systems / "crystal")))
    deepmd(*shlex.split(said.split(" dp --pt-expt ")[1].splitlines()[0]), backend="pt-expt")
    assert_close(column(stats(systems, "model.ckpt.pt"), "old_bias"), bias, 0)


def test_an_exported_model_asks_for_its_checkpoint(systems):
    deepmd("freeze", "-c", made(SINGLE, systems), "-o", "frozen.pte", backend="pt-expt")
    (exported,) = Path().glob("frozen.*")
    assert "give the .pt checkpoint" in refusal("dpstats", systems, exported)
