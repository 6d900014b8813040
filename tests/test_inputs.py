"""Data as people really have it: the same result as clean data, or a message with the cause."""

import numpy as np
import pytest
from programs import CONFORMANCE, FIXTURES, assert_close, column, predict, refusal, run, stats
from systems import scatter, write_system

INPUTS = FIXTURES / "inputs"
MODEL = CONFORMANCE / "se_e2_a.pt"
SAME = sorted(path.name for path in (INPUTS / "same").iterdir())
REFUSED = sorted(path.name for path in (INPUTS / "refuse").iterdir())


@pytest.mark.parametrize("name", SAME)
def test_other_spellings_equal_the_clean_tree(name, tmp_path):
    clean = stats(INPUTS / "clean", MODEL)
    run("dppack", INPUTS / "same" / name, "-o", tmp_path / "packed.h5")
    for data in INPUTS / "same" / name, tmp_path / "packed.h5":
        result = stats(data, MODEL)
        assert (result["frames"], result["atoms"]) == (clean["frames"], clean["atoms"])
        assert_close(column(result, "bias"), column(clean, "bias"), 1e-6)
        assert_close(result["std"], clean["std"], 1e-6)


@pytest.mark.parametrize("name", REFUSED)
def test_broken_trees_are_refused_with_no_output(name, tmp_path):
    tree = INPUTS / "refuse" / name
    culprit = (tree / "CULPRIT").read_text().strip()
    assert culprit in refusal("dppack", tree, "-o", tmp_path / "packed.h5")
    outputs = ["--json", tmp_path / "a.json", "--energies", tmp_path / "a.csv"]
    assert culprit in refusal("dpstats", tree, MODEL, *outputs)
    assert not list(tmp_path.iterdir())


def test_missing_and_empty_inputs(tmp_path):
    assert "nowhere: No such file" in refusal("dpstats", tmp_path / "nowhere")
    assert "typo.pt: No such file" in refusal("dpstats", INPUTS / "clean", tmp_path / "typo.pt")
    assert str(tmp_path) in refusal("dpstats", tmp_path)
    assert str(tmp_path) in refusal("dppack", tmp_path, "-o", tmp_path / "packed.h5")


def test_an_element_that_the_model_lacks(tmp_path, rng):
    types = [[0, 0], [0, 0], [0, 1]]
    write_system(
        tmp_path / "a", ["O", "Xe", "Kr"], types, coord=scatter(rng, 3, 2), energy=[1, 2, 3]
    )
    message = refusal("dpstats", f"{tmp_path}/", MODEL)
    assert f"{tmp_path}/a, frame 2: the model has no type Xe; its types are O, H, C" in message


def test_a_name_that_no_atom_has_does_no_harm(tmp_path, rng):
    write_system(tmp_path, ["Xe", "O"], [1, 1], coord=scatter(rng, 1, 2), energy=[1.0])
    assert stats(tmp_path, MODEL)["types"][0]["atoms"] == 2


def test_types_without_names_are_the_models_only_if_all_occur(tmp_path, rng):
    tree = tmp_path / "tree"
    write_system(tree / "a", None, [1, 3, 3], coord=scatter(rng, 1, 3), energy=[1.0])
    run("dppack", tree, "-o", tmp_path / "packed.h5")
    for data in tree, tmp_path / "packed.h5":
        for more in [], ["--mode", "set"], ["--part", "1/2", "--save", tmp_path / "part"]:
            assert "only 2 of the model's 5 types" in refusal("dpstats", data, MODEL, *more)
        named = stats(data, MODEL, "--type-map", "Cu,O,Li,H")
        assert_close(column(named, "atoms"), [1, 2, 0, 0, 0], 0)
    write_system(tree / "b", None, [0, 2, 4], coord=scatter(rng, 1, 3), energy=[1.0])
    assert_close(column(stats(tree, MODEL), "atoms"), [1, 1, 1, 2, 1], 0)
    run("dpstats", tree, MODEL, "--part", "1/2", "--save", tmp_path / "part")


@pytest.mark.parametrize(
    ("position", "box", "cause"),
    [
        ([0, 0, 0], None, "atoms 0 and 1 are less than 0.001 Å apart"),
        ([5, 0, 0], np.eye(3) * 5, "atoms 0 and 1 are less than 0.001 Å apart"),
        ([1e30, 0, 0], None, "atom 1 has the coordinate 1e+30"),
        ([1, 0, 0], np.zeros((3, 3)), "the cell has no volume"),
        ([1, 0, 0], [[5, 0, 0], [0, 5, 0], [5, 5, 0]], "the cell has no volume"),
        ([1, 0, 0], np.eye(3) * 0.05, "too small or too flat"),
    ],
)
def test_impossible_geometry_names_the_frame(tmp_path, position, box, cause):
    arrays = {"coord": [[0, 0, 0, 1.0, 0, 0], [0, 0, 0, *position]], "energy": [0.0, 0]}
    if box is not None:
        arrays["box"] = [np.eye(3) * 9, box]
    write_system(tmp_path / "a", "OH", [0, 1], **arrays)
    message = refusal("dpstats", tmp_path, MODEL)
    assert ("/a/set.000/box.npy" if "no volume" in cause else "/a") + ", frame 1: " in message
    assert cause in message


def test_lengths_in_the_wrong_unit_are_refused_quickly(tmp_path, rng):
    write_system(tmp_path, ["H"], [0] * 10**5, coord=scatter(rng, 1, 10**5, 0.1), energy=[0.0])
    assert "are the lengths in Å?" in refusal("dpstats", tmp_path, MODEL)


def test_parameters_that_the_model_needs(copy_of):
    system = copy_of(CONFORMANCE / "systems/periodic/crystal")
    model = CONFORMANCE / "se_e2_a_pairs_params.pt"
    np.save(system / "set.000/fparam.npy", np.load(system / "set.000/fparam.npy")[:, :1])
    assert "needs 2 values of fparam a frame; found 1" in refusal("dpstats", system, model)
    (system / "set.000/fparam.npy").unlink()
    assert "crystal, frame 0: the model needs fparam.npy" in refusal("dpstats", system, model)


def test_paths_stay_text_in_csv(tmp_path):
    for name in 'a,"b"', "=1+1", "line\nbreak":
        write_system(tmp_path / name, ["H"], [0], coord=np.zeros((1, 3)), energy=[1.0])
    assert {name for name, _ in predict(tmp_path)[1]} == {'a,"b"', "./=1+1", "line\nbreak"}
