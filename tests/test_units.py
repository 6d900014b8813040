"""Runs the C unit tests."""

import pytest
from programs import ROOT, run

UNITS = sorted(path.stem for path in (ROOT / "tests/unit").glob("test_*.c"))


@pytest.mark.parametrize(
    "unit",
    [pytest.param(name, marks=[pytest.mark.threads] * ("pipeline" in name)) for name in UNITS],
)
def test_unit(unit):
    assert "PASSED" in run(unit).stderr
