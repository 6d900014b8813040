"""Checkpoints of `dp --pt-expt`. test_conformance.py holds their energies to DeePMD-kit's."""

import json
import zipfile

import numpy as np
import pytest
from programs import FIXTURES, assert_close, assert_matches, column, predict, refusal, run, stats

from bench import checkpoint

OPTIONS = FIXTURES / "options"
SYSTEMS, MODEL = OPTIONS / "systems", OPTIONS / "pt_expt_dpa1.pt"
BRANCH = "model.Default."


@pytest.mark.parametrize("options", [[], ["--single-task"]])
def test_the_written_model_is_for_that_backend(tmp_path, options):
    new = tmp_path / "new.pt"
    said = run("dpstats", SYSTEMS, MODEL, "-o", new, "--no-outliers", *options).stderr
    assert "next: dp --pt-expt train" in said
    assert checkpoint.read(new)["model"].keys() == checkpoint.read(MODEL)["model"].keys()
    assert_close(column(stats(SYSTEMS, new), "old_bias"), column(stats(SYSTEMS, MODEL), "bias"), 0)


def test_a_compiled_model(tmp_path):
    state = checkpoint.read(MODEL)["model"]
    state = {key.replace(BRANCH, f"{BRANCH}original_model."): value for key, value in state.items()}
    for copy in "compiled_forward_lower._orig_mod._param_constant0", "_task_bias_atom_e":
        state[BRANCH + copy] = np.ones(3)
    checkpoint.write(tmp_path / "compiled.pt", {"model": state})
    expected = json.loads(MODEL.with_suffix(".json").read_text())
    assert_matches(expected, SYSTEMS, tmp_path / "compiled.pt")


def test_sel_cuts_only_if_the_graph_is_switched_off(tmp_path):
    saved = checkpoint.read(MODEL)
    saved["model"][f"{BRANCH}atomic_model.descriptor.graph_lower_disabled"] = np.array(True)
    checkpoint.write(tmp_path / "lists.pt", saved)
    assert stats(SYSTEMS, MODEL)["atoms_cut_short"] == 0
    assert stats(SYSTEMS, tmp_path / "lists.pt")["atoms_cut_short"] > 0


def test_shared_slots_do_not_depend_on_threads_or_memory():
    words = [SYSTEMS, OPTIONS / "pt_expt_dpa2.pt"]
    assert predict(*words, "-j", 1)[1] == predict(*words, "-j", 3, "--memory", "64M")[1]
    assert stats(*words, "--plan")["host"]["least_mib"] > 0


def test_an_exported_model_asks_for_its_checkpoint(tmp_path):
    with zipfile.ZipFile(tmp_path / "frozen.pt2", "w") as archive:
        archive.writestr("model/extra/metadata.json", "{}")
    assert "give the .pt checkpoint" in refusal("dpstats", SYSTEMS, tmp_path / "frozen.pt2")


def test_excluded_pairs_are_refused_where_lists_are_cut_again(tmp_path):
    saved = checkpoint.read(OPTIONS / "pt_expt_hybrid.pt")
    saved["model"]["_extra_state"]["model_params"]["pair_exclude_types"] = [[0, 1]]
    checkpoint.write(model := tmp_path / "pairs.pt", saved)
    assert "pair_exclude_types: not implemented" in refusal("dpstats", SYSTEMS, model)
    run("dpstats", SYSTEMS, model, "--mode", "set")
