"""Reads trees and packs without the programs, for tests to compare."""

import json
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (registers its own zstd filter)
import numpy as np
from programs import run
from systems import scatter, write_system


def frames_of(names, types, periodic, arrays):
    """Each frame as a value that can be compared bit for bit."""
    for row, own in enumerate(types):
        values = sorted((key, a.dtype.str, a[row].tobytes()) for key, a in arrays.items())
        yield tuple([*names, "-"][t] for t in own), periodic, tuple(values)


def frames_in_tree(root):
    for folder in sorted(root.rglob("set.*")):
        system, arrays = folder.parent, {path.stem: np.load(path) for path in folder.glob("*.npy")}
        same = np.tile(np.loadtxt(system / "type.raw", int, ndmin=1), (len(arrays["coord"]), 1))
        names = (system / "type_map.raw").read_text().split()
        types = arrays.pop("real_atom_types", same)
        yield from frames_of(names, types, not (system / "nopbc").exists(), arrays)


def frames_in_group(group):
    names = [name.decode() for name in group["type_map.raw"]]
    for name in (name for name in group if name.startswith("set.")):
        arrays = {key.removesuffix(".npy"): data[()] for key, data in group[name].items()}
        same = np.tile(group["type.raw"][()], (len(arrays["coord"]), 1))
        assert "real_atom_types" not in arrays or not same.any()
        types = arrays.pop("real_atom_types", same)
        yield from frames_of(names, types, "nopbc" not in group, arrays)


def frames_in_pack(path):
    for shard in info(path)["shards"]:
        with h5py.File(shard) as file:
            for group in (group for group in file.values() if "type.raw" in group):
                yield from frames_in_group(group)


def info(path) -> dict:
    return json.loads(run("dppack", "info", path, "--json", "-").stdout)


def pack(source, path: Path, *options) -> Path:
    run("dppack", *np.atleast_1d(source), "-o", path, *options)
    return path


def files_in(root: Path) -> dict:
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def write_varied(root: Path, rng, count=30, frames=20) -> Path:
    """Systems of several sizes, every third one periodic, and a last one with padding."""
    for index in range(count):
        atoms = rng.integers(3, 9)
        arrays = {
            "coord": scatter(rng, frames, atoms).astype("f4" if index % 2 else "f8"),
            "energy": rng.normal(-100, 5, frames),
            "force": rng.normal(size=(frames, atoms, 3)),
        }
        if index % 3 == 0:
            arrays["box"] = np.eye(3) * 9 + rng.uniform(0, 1, (frames, 3, 3))
            virial = rng.normal(size=(frames, 3, 3))
            arrays["virial"] = virial + virial.transpose(0, 2, 1)
        names, types = list(rng.permutation(["H", "C", "O"])), rng.integers(0, 3, atoms)
        if index == count - 1:
            types = rng.integers(0, 3, (frames, atoms))
            types[::2, 1] = -1
        write_system(root / f"{index:03d}", names, types, **arrays)
    return root
