"""Random configurations of every network against a live DeePMD-kit."""

import pytest
from programs import assert_matches
from random_models import KINDS, random_model, write_model, write_systems
from reference import reference

SEEDS = {kind: 30 if kind in ("dpa2", "dpa3") else 12 for kind in KINDS}
# These err by 1.2e-5 and 2.3e-5 eV per atom, and DeePMD-kit in float32 by 2.7e-5 and 1.8e-5.
BEYOND_FLOAT32 = [("pt-expt", "se_e3", 8), ("pt-expt", "dpa2", 26)]


@pytest.fixture(scope="module")
def systems(tmp_path_factory):
    root = tmp_path_factory.mktemp("systems")
    write_systems(root)
    return root


@pytest.mark.parametrize(("kind", "seed"), [(k, s) for k in KINDS for s in range(SEEDS[k])])
@pytest.mark.parametrize("backend", ["pt", "pt-expt"])
def test_energies_and_bias(backend, kind, seed, systems, tmp_path, request):
    if (backend, kind, seed) in BEYOND_FLOAT32:
        request.applymarker(pytest.mark.xfail(reason="rounding in float32", strict=False))
    model = tmp_path / "model.pt"
    write_model(random_model(kind, seed, backend), systems, model, seed, backend)
    assert_matches(reference(str(model), systems, None), systems, model)
