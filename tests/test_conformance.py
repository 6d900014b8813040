"""Energies, bias and std against what DeePMD-kit computed in float64."""

import json
import os
import re
import shutil
from subprocess import PIPE

import pytest
from programs import (
    FIXTURES,
    assert_close,
    assert_energies,
    assert_matches,
    column,
    energies_of,
    predict,
    run,
    stats,
)

CASES = sorted(FIXTURES.glob("conformance/*.json")) + sorted(FIXTURES.glob("options/*.json"))

# Their embedding nets run directly on little data, and take enough of the work for a table to show.
WITH_OPTIONAL_TABLES = {
    "dpa1",
    "dpa1_11",
    "dpa2",
    "dpa2_branches",
    "dpa2_early",
    "se_e3_tebd_3",
    "se_e3_tebd_48",
}
assert WITH_OPTIONAL_TABLES.issubset(path.stem for path in CASES)


@pytest.fixture(params=CASES, ids=lambda path: path.stem)
def case(request):
    """The reference, and the arguments: the systems, the model, and its branch."""
    path = request.param
    reference = json.loads(path.read_text())
    branch = ["--model-branch", reference["branch"]] if reference["branch"] else []
    return reference, [path.parent / reference["systems"], path.with_suffix(".pt"), *branch]


@pytest.mark.parametrize("device", ["cpu", "cpu:generic"])
def test_change_mode(case, device):
    reference, words = case
    assert_matches(reference, *words, "--device", device)


def test_cuda_kernels_on_the_stand_in(case):
    reference, words = case
    assert_matches(reference, *words, "--device", "cuda", program="dpstats-stand-in")


def test_set_mode_keeps_the_bias_of_types_that_it_cannot_fit(case):
    reference, words = case
    result = stats(*words, "--mode", "set")
    kept = [each["status"] in ("absent", "excluded") for each in result["types"]]
    both = zip(kept, reference["old_bias"], reference["set"]["bias"], strict=True)
    assert_close(column(result, "bias"), [old if keep else new for keep, old, new in both], 1e-4)
    assert_close(result["std"], reference["set"]["std"], 1e-4)


def test_a_pack_gives_what_its_tree_gives(case, tmp_path):
    _, (systems, *model) = case
    run("dppack", systems, "-o", tmp_path / "packed.h5")
    _, from_tree = predict(systems, *model, "--device", "cpu")
    _, from_pack = predict(tmp_path / "packed.h5", *model, "--device", "cpu")
    assert_energies(from_pack, energies_of(from_tree), 1e-9)


def multiply_adds(said: str) -> float:
    return float(re.search(r"took (\S+) multiply-adds", said)[1])


def test_tables_give_what_the_nets_give(case, tmp_path):
    """With enough data, nets that ran directly become tables."""
    reference, (systems, *model) = case
    copies, words = 24, [*model, "--device", "cpu", "-v"]
    for copy in range(copies):
        shutil.copytree(systems, tmp_path / "data" / str(copy), copy_function=os.symlink)
    with open(tmp_path / "said", "w") as said:
        _, rows = predict(tmp_path / "data", *words, capture_output=False, stdout=PIPE, stderr=said)
    if model[0].stem in WITH_OPTIONAL_TABLES:
        direct = multiply_adds(run("dpstats", systems, *words).stderr)
        tabulated = multiply_adds((tmp_path / "said").read_text()) / copies
        # Other batches alone move the count by up to 1.5%. A tiny net costs less than its table.
        assert tabulated != pytest.approx(direct, rel=0.03)
    last = {
        (name.removeprefix("9/"), frame): row
        for (name, frame), row in rows.items()
        if name.startswith("9/")
    }
    assert_energies(last, reference["energies"], 1e-5)
