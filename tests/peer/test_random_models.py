"""Random configurations of every network against a live DeePMD-kit."""

import pytest
from programs import assert_matches
from random_models import KINDS, random_model, write_model, write_systems
from reference import reference

SEEDS = {kind: 30 if kind in ("dpa2", "dpa3") else 12 for kind in KINDS}


@pytest.fixture(scope="module")
def systems(tmp_path_factory):
    root = tmp_path_factory.mktemp("systems")
    write_systems(root)
    return root


@pytest.mark.parametrize(("kind", "seed"), [(k, s) for k in KINDS for s in range(SEEDS[k])])
def test_energies_and_bias(kind, seed, systems, tmp_path):
    model = tmp_path / "model.pt"
    write_model(random_model(kind, seed), systems, model, seed)
    assert_matches(reference(str(model), systems, None), systems, model)
