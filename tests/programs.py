"""Runs the programs as a user does. DPSTATS_BUILD names the build folder."""

import csv
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests/fixtures"
CONFORMANCE = FIXTURES / "conformance"
BUILD = Path(os.environ.get("DPSTATS_BUILD", ROOT / "build")).resolve()


def run(program: str, *words, status=0, env=None, **options) -> subprocess.CompletedProcess:
    command = [BUILD / "bin" / program, *map(str, words)]
    options = {"capture_output": True, "text": True, "timeout": 300} | options
    result = subprocess.run(command, env=os.environ | (env or {}), check=False, **options)
    assert result.returncode in np.atleast_1d(status), result.stderr
    return result


def refusal(program: str, *words, **options) -> str:
    """The one line of a run that fails."""
    result = run(program, *words, "-q", status=1, **options)
    assert result.stdout == ""
    assert result.stderr.startswith(f"{program.split('-')[0]}: error: "), result.stderr
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def fault(kind: str, step: int = 0) -> dict:
    """The environment in which tests/faults.c strikes at that call."""
    return {"LD_PRELOAD": str(BUILD / "lib/libfaults.so"), "FAULT": kind, "FAULT_STEP": str(step)}


def stats(*words, program="dpstats", **options) -> dict:
    """The JSON result, less the record of the run."""
    result = json.loads(run(program, *words, "--json", "-", **options).stdout)
    result.pop("run", None)
    return result


def column(result: dict, key: str) -> np.ndarray:
    """One value for each type; NaN for null."""
    return np.array([each[key] for each in result["types"]], float)


def predict(*words, **options) -> tuple[dict, dict]:
    """The result, and the rows of --energies by system and frame."""
    with tempfile.TemporaryDirectory() as folder:
        result = stats(*words, "--energies", f"{folder}/energies.csv", **options)
        with open(f"{folder}/energies.csv", newline="") as file:
            rows = list(csv.DictReader(file))
    by_frame = {(row["system"], int(row["frame"])): row for row in rows}
    assert len(by_frame) == len(rows)
    return result, by_frame


def assert_close(found, expected, tolerance) -> None:
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def assert_energies(rows: dict, expected: dict, tolerance: float) -> None:
    """`expected` maps each system to its frames' energies; the tolerance is per atom."""
    wanted = {(name, i): value for name, all in expected.items() for i, value in enumerate(all)}
    assert rows.keys() == wanted.keys()
    errors = [
        (float(row["prediction"]) - wanted[key]) / max(int(row["atoms"]), 1)
        for key, row in rows.items()
    ]
    assert_close(errors, 0, tolerance)


def energies_of(rows: dict) -> dict:
    """The form that assert_energies expects."""
    energies = {}
    for (system, _), row in sorted(rows.items()):
        energies.setdefault(system, []).append(float(row["prediction"]))
    return energies


def assert_matches(reference: dict, *words, **options) -> None:
    """Compares with what tests/peer/reference.py gave."""
    result, rows = predict(*words, **options)
    assert_energies(rows, reference["energies"], 1e-5)
    assert [each["name"] for each in result["types"]] == reference["type_map"]
    assert_close(column(result, "old_bias"), reference["old_bias"], 1e-9)
    assert_close(column(result, "bias"), reference["change"]["bias"], 1e-4)
    assert_close(result["std"], reference["change"]["std"], 1e-4)
