"""Usage: DPSTATS_BUILD=FOLDER python tests/make_stored.py NAME

Writes tests/fixtures/stored/NAME.tar.xz: packs and state files from the programs of a release, with
their sources and what that release made of them. Run it once for each release, and never again.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from programs import CONFORMANCE, FIXTURES, fault, run, stats
from systems import scatter, write_box, write_molecules, write_system

PACKS = {
    "zstd.h5": ["iter.0", "iter.1"],
    "gzip.h5": ["iter.1", "--compression", "gzip", "--layout", "standard"],
    "plain.h5": ["frames.xyz", "--compression", "none"],
    "sharded.h5": ["iter.0", "--shard-size", "100K"],
}
JOBS = {
    "bias-tree": ["iter.0", "model.pt", "--forces", "--device", "cpu"],
    "bias-pack": ["zstd.h5", "model.pt", "--device", "cpu"],
    "neighbors": ["neighbors", "iter.0", "--rcut", "3"],
}
PREPARE = ["prepare", "input.json"]


def write_sources(rng):
    bias = {"O": -2040.0, "H": -13.6, "C": -1030.0}
    for name in "iter.0", "iter.1":
        write_molecules(Path(name), rng, bias, 8)
        write_box(Path(name, "box"), rng, 2, 2)
    Path("iter.1/0001/notes.txt").write_text("kept\n")
    # Several batches of frames, which compress well.
    coord = np.tile(scatter(rng, 1, 12), (2500, 1, 1))
    energy = 4 * sum(bias.values()) + rng.integers(-9, 10, 2500) / 64
    arrays = {"coord": coord, "force": coord / 8, "energy": energy, "numb_copy": np.ones(2500, int)}
    write_system(Path("iter.0/long"), list(bias), np.arange(12) % 3, **arrays)
    frames = [f"2\nenergy={-2053 - i / 8} step={i}\nO 0 0 0\nH 0 0 {1 + i / 8}\n" for i in range(4)]
    Path("frames.xyz").write_text("".join(frames))
    shutil.copy(CONFORMANCE / "se_e3_tebd.pt", "model.pt")
    model = {"type_map": list(bias), "descriptor": {"type": "se_atten", "rcut": 3.0, "sel": "auto"}}
    training = {"numb_steps": 1, "training_data": {"systems": "iter.1"}}
    Path("input.json").write_text(json.dumps({"model": model, "training": training}))


def stop_midway(words, checkpoint: Path):
    """Kills the run at ever later calls, until it has saved some frames."""
    for step in range(1, 100):
        checkpoint.unlink(missing_ok=True)
        more = ["--checkpoint", checkpoint, "--checkpoint-every", 0, "-j", 1]
        run("dpstats", *words, *more, env=fault("kill", step), status=-9)
        if checkpoint.exists():
            probe = shutil.copy(checkpoint, "probe")
            if "continuing" in run("dpstats", *words, "--checkpoint", probe).stderr:
                return
    raise AssertionError(words)


def write_all():
    write_sources(np.random.default_rng(1))
    expected = {}
    for name, words in PACKS.items():
        run("dppack", *words, "-o", name)
        expected[name] = stats(name)
    for part in 1, 2:
        run("dppack", "iter.1", "-o", f"part{part}.h5", "--part", f"{part}/2")
    run("dppack", "join", "part1.h5", "part2.h5", "-o", "joined.h5")
    expected["joined.h5"] = stats("joined.h5")
    for name, words in (JOBS | {"prepare": PREPARE}).items():
        for part in 1, 2:
            run("dpstats", *words, "--part", f"{part}/2", "--save", f"{name}.{part}")
    for name, words in JOBS.items():
        expected[name] = stats(*words)
        stop_midway(words, Path(f"{name}.checkpoint"))
    run("dpstats", *PREPARE, "--stat-file", "expected.hdf5")
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    archive = FIXTURES / f"stored/{sys.argv[1]}.tar.xz"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_all()
        with tarfile.open(archive, "x:xz") as tar:
            for path in sorted(Path().iterdir()):
                tar.add(path)
