"""What must hold of every installed form."""

import json
import shutil
import subprocess
from pathlib import Path

from programs import ROOT, assert_close, column, stats

PLUGIN = "lib/dpstats/plugin"
MODULE = "lib/libdpstats-cuda.so"
FILES = [
    "bin/dppack",
    "bin/dpstats",
    f"{PLUGIN}/libh5zstd.so",
    "share/man/man1/dppack.1",
    "share/man/man1/dpstats.1",
    "share/bash-completion/completions/dppack",
    "share/bash-completion/completions/dpstats",
    "share/doc/dpstats/docs/install.md",
]


def call(*words, **options) -> subprocess.CompletedProcess:
    command = list(map(str, words))
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-5000:]
    return result


def assert_does_the_job(prefix: Path, folder: Path, launch) -> None:
    """Packs the example and refits its model in `folder`. `launch` runs a command line there."""
    assert [name for name in FILES if not (prefix / name).is_file()] == []
    assert (prefix / "bin/dpstats").read_bytes().startswith(b"\x7fELF")
    shutil.copytree(ROOT / "examples/molecules", folder / "molecules")
    shutil.copy(ROOT / "examples/model.pt", folder)

    message = launch("dppack", "molecules", "-o", "packed.h5").stderr
    assert f"HDF5_PLUGIN_PATH='{prefix / PLUGIN}'" in message
    launch("dppack", "verify", "packed.h5", "--against", "molecules")
    done = launch("dpstats", "packed.h5", "model.pt", "-o", "new.pt", "--json", "-")
    assert ("has no CUDA backend" in done.stderr) != (prefix / MODULE).exists()

    expected = column(stats(folder / "molecules", folder / "model.pt"), "bias")
    assert_close(column(json.loads(done.stdout), "bias"), expected, 1e-4)
    written = stats(folder / "molecules", folder / "new.pt")
    assert_close(column(written, "old_bias"), expected, 1e-4)
