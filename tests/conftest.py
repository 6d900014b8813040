import json
import shutil
import signal

import numpy as np
import pytest
from programs import CONFORMANCE

from bench import checkpoint

# A shell's background job ignores SIGINT, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def hdf5_may_leak(monkeypatch):
    """HDF5 1.10 leaks an object header whose checksum fails, in the process that then exits."""
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")


@pytest.fixture
def copy_of(tmp_path):
    """Copies a fixture folder, for a test to change."""
    return lambda folder: shutil.copytree(folder, tmp_path / folder.name)


@pytest.fixture
def changed_model(tmp_path):
    """Writes a conformance model after `change(settings, state)` has edited it."""

    def make(name, change):
        saved = checkpoint.read(CONFORMANCE / f"{name}.pt")
        settings = json.loads(json.dumps(saved["model"]["_extra_state"]["model_params"]))
        saved["model"]["_extra_state"]["model_params"] = settings
        change(settings, saved["model"])
        checkpoint.write(tmp_path / "changed.pt", saved)
        return tmp_path / "changed.pt"

    return make
