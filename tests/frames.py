"""Writes frames in the formats other than npy trees, and reads them back from a pack."""

from pathlib import Path

import h5py
import lmdb
import msgpack
import numpy as np
from programs import run
from systems import scatter

NAMES = ["O", "H", "C"]


def make_frames(rng, count=12, atoms=(3, 4, 5, 1)) -> list[dict]:
    """Neighbours in the list share their atoms in pairs. Those of five atoms are not periodic."""
    frames = []
    for index in range(count):
        size = atoms[index // 2 % len(atoms)]
        types = frames[-1]["types"] if index % 2 else rng.integers(0, 3, size)
        frame = {"types": types, "coord": scatter(rng, 1, size)[0], "energy": rng.normal()}
        frame["force"] = rng.normal(size=(size, 3))
        if size != 5:
            frame["box"] = np.eye(3) * 7 + rng.normal(size=(3, 3)) / 4
            frame["virial"] = rng.normal(size=(3, 3))
        frames.append(frame)
    return frames


def words(values) -> str:
    return " ".join(map(repr, np.ravel(values).tolist()))


def xyz_text(frames) -> str:
    lines = []
    for frame in frames:
        header = f"Properties=species:S:1:pos:R:3:forces:R:3 energy={frame['energy']!r}"
        if "box" in frame:
            header += f' Lattice="{words(frame["box"])}" virial="{words(frame["virial"])}"'
        lines += [str(len(frame["types"])), header]
        for kind, *vectors in zip(frame["types"], frame["coord"], frame["force"], strict=True):
            lines.append(f"{NAMES[kind]} {words(vectors)}")
    return "\n".join(lines) + "\n"


def write_xyz(path: Path, frames) -> Path:
    path.write_text(xyz_text(frames))
    return path


def encode(values) -> dict:
    values = np.asarray(values)
    return {"type": str(values.dtype), "shape": values.shape, "data": values.tobytes()}


def write_lmdb(path: Path, frames, change=lambda index, entry: None, **metadata) -> Path:
    keys = {"types": "atom_types", "coord": "coords", "box": "cells", "energy": "energies"}
    keys |= {"force": "forces", "virial": "virials"}
    sizes = [len(frame["types"]) for frame in frames]
    metadata = {"nframes": len(frames), "frame_nlocs": sizes, "type_map": NAMES} | metadata
    with lmdb.open(str(path), map_size=2**30) as database, database.begin(write=True) as writing:
        writing.put(b"__metadata__", msgpack.packb(metadata))
        for index, frame in enumerate(frames):
            entry = {keys[key]: encode(values) for key, values in frame.items()}
            change(index, entry)
            key = format(index, metadata.get("frame_idx_fmt", "012d"))
            writing.put(key.encode(), msgpack.packb(entry))
    return path


def systems_of(frames):
    """A name, the types and the arrays for each pair of frames."""
    for first in range(0, len(frames), 2):
        pair = frames[first : first + 2]
        arrays = {key: np.reshape([each[key] for each in pair], (2, -1)) for key in pair[0]}
        yield f"{first:09d}", arrays.pop("types")[0], arrays


def write_raw(root: Path, frames) -> Path:
    for name, types, arrays in systems_of(frames):
        (root / name).mkdir(parents=True)
        np.savetxt(root / name / "type.raw", types, fmt="%d")
        np.savetxt(root / name / "type_map.raw", NAMES, fmt="%s")
        if "box" not in arrays:
            (root / name / "nopbc").touch()
        for key, values in arrays.items():
            np.savetxt(root / name / f"{key}.raw", values)
    return root


def write_hdf5(path: Path, frames, mixed=False, under="") -> Path:
    with h5py.File(path, "a") as file:
        for name, types, arrays in systems_of(frames):
            group = file.create_group(f"{under}/{name}")
            group["type.raw"] = 0 * types if mixed else types
            group["type_map.raw"] = np.array(NAMES, "S")
            if "box" not in arrays:
                group["nopbc"] = True
            if mixed:
                arrays["real_atom_types"] = np.array([types, types])
            for key, values in arrays.items():
                group.create_dataset(f"set.000/{key}.npy", data=values, compression="gzip")
    return path


def packed_frames(folder: Path, *words) -> list[dict]:
    """Packs, and reads each frame's arrays as DeePMD-kit would, in the order of the energies."""
    run("dppack", *words, "-o", folder / "packed.h5", "-f", "--compression", "gzip")
    frames = []
    with h5py.File(folder / "packed.h5") as file:
        for group in (each for each in file.values() if "type.raw" in each):
            names = np.array([*group["type_map.raw"].asstr()[:], "padding"])
            for members in (each for name, each in group.items() if name.startswith("set.")):
                arrays = {key.removesuffix(".npy"): each[:] for key, each in members.items()}
                for row, types in enumerate(arrays.pop("real_atom_types")):
                    frame = {key: values[row] for key, values in arrays.items()}
                    frames.append(frame | {"names": [*names[types]], "pbc": "nopbc" not in group})
    return sorted(frames, key=lambda frame: frame.get("energy", 0))


def assert_same_frames(found: list[dict], frames: list[dict]) -> None:
    for packed, frame in zip(found, sorted(frames, key=lambda each: each["energy"]), strict=True):
        assert packed["names"] == [NAMES[kind] for kind in frame["types"]]
        assert packed["pbc"] == ("box" in frame)
        assert packed.keys() - {"names", "pbc"} == frame.keys() - {"types"}
        for key in frame.keys() - {"types"}:
            assert np.array_equal(np.ravel(packed[key]), np.ravel(frame[key])), key
