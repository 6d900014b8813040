"""Data with something for every output, and helpers for runs that keep state files."""

import csv
import json
import re
import struct
from pathlib import Path

import h5py
import numpy as np
from programs import assert_close, run
from systems import scatter, write_box, write_molecules, write_system

NAMES = ["O", "H", "C"]


def write_everything(root: Path, rng, molecules=40) -> Path:
    write_molecules(root / "molecules", rng, {"H": -13.6, "C": -1030, "O": -2040}, molecules)
    bias = np.array([-2040, -13.6, -1030, 0])

    def add(name, types, frames, names=NAMES, **more):
        atoms = np.shape(types)[-1]
        energy = bias[types].sum(-1) + rng.normal(0, 0.1, frames) + more.pop("error", 0)
        arrays = {"coord": scatter(rng, frames, atoms), "energy": energy}
        arrays |= {"force": rng.normal(size=(frames, atoms, 3))} | more
        write_system(
            root / name, names, types, **{k: v for k, v in arrays.items() if v is not None}
        )

    add("long", np.arange(12) % 3, 150, error=40 * (np.arange(150) % 70 == 9))
    add("shifted", np.arange(7) % 3, 9, error=25)
    add("padded", rng.integers(-1, 3, (30, 8)), 30)
    add("unlabelled, with a comma", np.arange(5) % 3, 6, energy=None)
    add("atomic", [0, 0, 0], 20, names=["Li"], atom_ener=rng.normal(-680, 0.1, (20, 3)), error=4080)
    write_box(root / "a_box", rng, 2, 3)
    return root


def write_batches(root: Path, rng, frames: int) -> Path:
    """The same, and ten systems of so many frames, which every command takes in several batches."""
    write_everything(root, rng)
    for atoms in range(10, 20):
        types, energy = rng.integers(0, 3, (frames, atoms)), rng.normal(-1e4, 1, frames)
        coord = scatter(rng, frames, atoms, 3.5)
        write_system(root / f"mixed{atoms}", NAMES, types, coord=coord, energy=energy)
    return root


def save_parts(folder: Path, count: int, *words, **options) -> list[Path]:
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{number}.state" for number in range(1, count + 1)]
    for number, path in enumerate(paths, 1):
        run("dpstats", *words, "--part", f"{number}/{count}", "--save", path, **options)
    return paths


def outputs(folder: Path, *words, **options) -> dict:
    """Every output of the main job, less what records the command line."""
    folder.mkdir(exist_ok=True)
    files = {name: folder / name for name in ["json", "energies", "report", "outliers"]}
    asked = [word for name, path in files.items() for word in (f"--{name}", path)]
    table = run("dpstats", *words, *asked, "-f", **options).stdout
    found = {name: path.read_text() for name, path in files.items()}
    found["json"] = json.loads(found["json"])
    for key in "arguments", "parts":
        found["json"]["run"].pop(key, None)
    found["report"] = re.sub(r"<tr><th>(arguments|parts)<td>[^<]*", "", found["report"])
    return found | {"table": table}


def assert_alike(found, expected, tolerance: float) -> None:
    """Trees of JSON values, whose real numbers may differ."""
    assert type(found) is type(expected)
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_alike(one, other, tolerance)
    elif isinstance(expected, float):
        assert_close(found, expected, tolerance)
    else:
        assert found == expected


def assert_same_rows(found: str, expected: str, tolerance: float) -> None:
    """Two texts of --energies; the tolerance is of the predictions per atom."""
    found, expected = (list(csv.reader(text.splitlines())) for text in (found, expected))
    assert [row[:4] for row in found] == [row[:4] for row in expected]
    errors = [
        (float(one[4]) - float(other[4])) / max(int(one[2]), 1)
        for one, other in zip(found[1:], expected[1:], strict=True)
    ]
    assert_close(errors, 0, tolerance)


def training_input(path: Path, *systems, branches=False) -> Path:
    """With `branches`, each of the systems is a task."""
    model = {"type_map": [*NAMES, "Li"], "descriptor": {"type": "dpa1", "rcut": 4, "sel": "auto"}}
    model["fitting_net"] = {"numb_fparam": 1, "default_fparam": [0.5]}
    training = {"training_data": {"systems": [str(each) for each in systems]}}
    if branches:
        data = {f"t{i}": {"training_data": {"systems": str(s)}} for i, s in enumerate(systems)}
        shared, branch = {"types": model["type_map"]}, model | {"type_map": "types"}
        model = {"shared_dict": shared, "model_dict": dict.fromkeys(data, branch)}
        training = {"data_dict": data}
    path.write_text(json.dumps({"model": model, "training": training}))
    return path


def prepared(folder: Path, *words, **options) -> dict:
    """Every output of dpstats prepare, unless it is allowed to fail."""
    folder.mkdir(exist_ok=True)
    asked = ["--stat-file", "stat.hdf5", "-o", "ready.json", "-f", "--no-outliers"]
    found = {"text": run("dpstats", *words, *asked, cwd=folder, **options).stdout}
    if "status" in options:
        return found
    found["ready"] = (folder / "ready.json").read_text()
    for path in sorted(folder.glob("*.hdf5")):
        with h5py.File(path) as file:
            names = []
            file.visit(names.append)
            for name in filter(lambda name: isinstance(file[name], h5py.Dataset), names):
                found[f"{path.name}/{name}"] = file[name][()].tolist()
    return found


def records(data: bytes):
    """The kind, position, content and end of each record, as docs/state-format.md lays them out."""
    assert data[:12] == b"DPSTATE\n\2\0\0\0"
    end = 12
    while end < len(data):
        kind, size, position = struct.unpack_from("<cIq", data, end)
        content = data[end + 13 : end + 13 + size]
        end += 13 + size + 8
        yield kind.decode(), position, content, end
