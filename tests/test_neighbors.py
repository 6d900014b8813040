"""dpstats neighbors and dpstats prepare against NumPy."""

import hashlib
import itertools
import json

import h5py
import numpy as np
import pytest
from programs import FIXTURES, assert_close, run, stats
from states import save_parts
from systems import scatter, write_box, write_system

SYSTEMS, TYPES = FIXTURES / "options/systems", ["O", "H", "Cu"]


def neighbourhoods(root):
    """For each atom: its type, and the vectors to and types of all others and their images."""
    for folder in sorted(root.rglob("set.*")):
        arrays = {path.stem: np.load(path) for path in folder.glob("*.npy")}
        for frame, coord in enumerate(arrays["coord"]):
            types = np.loadtxt(folder.parent / "type.raw", int, ndmin=1)
            types = arrays["real_atom_types"][frame] if "real_atom_types" in arrays else types
            coord, types = coord.reshape(-1, 3)[types >= 0], types[types >= 0]
            shifts = np.zeros((1, 3))
            if "box" in arrays:
                cells = np.array(list(itertools.product(range(-2, 3), repeat=3)))
                shifts = cells @ arrays["box"][frame].reshape(3, 3)
            for own, position in zip(types, coord, strict=True):
                vectors = (coord + shifts[:, None] - position).reshape(-1, 3)
                others = vectors.any(axis=1)
                yield own, vectors[others], np.tile(types, len(shifts))[others]


def counts_within(cutoff):
    return np.array(
        [
            np.bincount(types[np.linalg.norm(vectors, axis=1) < cutoff], minlength=3)
            for _, vectors, types in neighbourhoods(SYSTEMS)
        ]
    )


def test_counts_for_several_cutoffs():
    result = stats("neighbors", SYSTEMS, "--rcut", "2.5,4", "-r", 6, "--type-map", "O,H,Cu")
    assert [each["rcut"] for each in result["cutoffs"]] == [2.5, 4, 6]
    for found in result["cutoffs"]:
        counts = counts_within(found["rcut"])
        assert [each["max"] for each in found["types"]] == counts.max(0).tolist()
        assert found["max"] == counts.sum(1).max()
        assert found["sel"] == -(-int(found["max"] * 1.1) // 4) * 4
        assert_close(found["mean"], counts.sum(1).mean(), 1e-12)
    least = min(np.linalg.norm(v, axis=1).min(initial=9) for _, v, _ in neighbourhoods(SYSTEMS))
    assert_close(result["min_distance"], least, 1e-12)


def test_the_closest_pair_is_named_and_padding_is_no_overlap(tmp_path, rng):
    coord, types = scatter(rng, 4, 6), np.tile([-1, 0, -1, 0, 0, 0], (4, 1))
    coord[:, [0, 2]] = coord[:, [1]]
    coord[2, 5] = coord[2, 3]
    write_system(tmp_path / "a", ["H"], types, coord=coord)
    first, second = stats("neighbors", tmp_path, "-r", 4)["closest"][:2]
    assert first == {"distance": 0, "system": "a", "frame": 2, "atoms": [3, 5]}
    assert second["distance"] > 0.9
    assert "a, frame 2, atoms 3 and 5" in run("dpstats", "neighbors", tmp_path, "-r", 4).stdout
    assert stats("neighbors", tmp_path / "a", "-r", 4, "-j", 1)["cutoffs"][0]["max"] == 3


def test_long_names_of_close_pairs_are_whole(tmp_path):
    names = ["/".join([letter * 200] * 9) for letter in "abcdefgh"]
    for at, name in enumerate(names):
        write_system(tmp_path / "data" / name, ["H"], [0, 0], coord=[[0, 0, 0, 0, 0, 2 - at / 9]])
    words = ["neighbors", tmp_path / "data", "-r", 4]
    for found in stats(*words), stats("merge", *save_parts(tmp_path, 3, *words)):
        assert [pair["system"] for pair in found["closest"]] == names[:2:-1]


@pytest.mark.threads
def test_threads_share_a_large_frame(tmp_path, rng):
    write_box(tmp_path, rng, 2, 14)
    assert stats("neighbors", tmp_path, "-r", 5, "-j", 5) == stats(
        "neighbors", tmp_path, "-r", 5, "-j", 1
    )


def training_input(descriptor):
    model = {"type_map": TYPES, "descriptor": descriptor, "fitting_net": {"numb_fparam": 2}}
    training = {"training_data": {"systems": str(SYSTEMS)}, "numb_steps": 10}
    return {
        "model": model,
        "learning_rate": {"start_lr": 1.0, "stop_lr": 1e-8},
        "training": training,
    }


def prepare(folder, text):
    (folder / "input").write_bytes(text if isinstance(text, bytes) else text.encode())
    run(
        "dpstats",
        "prepare",
        "input",
        "--stat-file",
        "stat.hdf5",
        "-o",
        "ready.json",
        "-f",
        cwd=folder,
    )
    return (folder / "ready.json").read_text()


def test_prepare(tmp_path):
    given = training_input({"type": "se_e2_a", "rcut": 4, "rcut_smth": 1.25, "sel": "auto:1.5"})
    ready = prepare(tmp_path, json.dumps(given))
    sel = [-(-int(most * 1.5) // 4) * 4 for most in counts_within(4).max(0)]
    given["model"]["descriptor"]["sel"] = sel
    given["training"] |= {"stat_file": "stat.hdf5", "stat_file_mode": "read"}
    assert json.dumps(json.loads(ready)) == json.dumps(given)  # 1.0 and 4 stay as they are

    key = {
        "type": "se_a",
        "ntypes": 3,
        "rcut": 4.0,
        "rcut_smth": 1.25,
        "nsel": sum(sel),
        "sel": sel,
    }
    name = hashlib.sha1(json.dumps(key | {"mixed_types": False}).encode()).hexdigest()
    expected = np.zeros((3, 3))
    for own, vectors, _ in neighbourhoods(SYSTEMS):
        distance = np.linalg.norm(vectors, axis=1)
        u = np.clip((distance - 1.25) / 2.75, 0, 1)
        radial = (1 - 10 * u**3 + 15 * u**4 - 6 * u**5) / distance
        expected[own] += [sum(sel), radial.sum(), (radial**2).sum()]
    fparam = np.concatenate([np.load(path) for path in SYSTEMS.rglob("fparam.npy")])
    with h5py.File(tmp_path / "stat.hdf5") as file:
        group = file["O H Cu"]
        assert_close([group[f"{name}/r_{t}"][()] for t in range(3)], expected, 1e-9)
        assert_close([group[f"{name}/a_{t}"][2] for t in range(3)], expected[:, 2], 1e-9)
        assert_close(group["fparam"][:, 1], fparam.sum(0), 1e-12)
        assert list(group["observed_type"]) == [b"H", b"O", b"Cu"]
        labels = stats(SYSTEMS, "--type-map", "O,H,Cu")["types"]
        assert_close(group["bias_atom_energy"][:, 0], [each["bias"] for each in labels], 1e-12)


def test_prepare_lists_the_shards(tmp_path, rng):
    for atoms in range(20, 26):
        arrays = {"coord": scatter(rng, 100, atoms), "energy": rng.normal(size=100)}
        arrays["fparam"] = rng.normal(size=(100, 2))
        write_system(tmp_path / f"data/{atoms}", TYPES, np.arange(atoms) % 3, **arrays)
    run("dppack", "data", "-o", "pack.h5", "--shard-size", "64K", cwd=tmp_path)
    shards = sorted(path.name for path in tmp_path.glob("pack.*.h5"))
    given = training_input({"type": "dpa1"})
    given["training"]["training_data"]["systems"] = "pack.h5"
    given["training"]["validation_data"] = {"systems": ["data/20", "pack.h5"]}
    training = json.loads(prepare(tmp_path, json.dumps(given)))["training"]
    assert len(shards) > 1
    assert training["training_data"]["systems"] == shards
    assert training["validation_data"]["systems"] == ["data/20", *shards]


def test_an_input_as_people_save_it(tmp_path):
    text = json.dumps(training_input({"type": "dpa1"}), indent=1)
    clean = prepare(tmp_path, text)
    for encoding in "utf-8-sig", "utf-16":
        assert prepare(tmp_path, text.replace("\n", "\r\n").encode(encoding)) == clean
    yaml = f"""
model:  # a comment
  type_map: [O, H, Cu]
  descriptor: {{type: dpa1}}
  fitting_net:
    numb_fparam: 2
learning_rate: {{start_lr: 1.0, stop_lr: 1e-8}}
training:
  training_data:
    systems: {SYSTEMS}
  numb_steps: 10
"""
    assert prepare(tmp_path, yaml) == clean


@pytest.mark.parametrize(
    ("descriptor", "cause"),
    [
        ({"type": "dpa4"}, "'dpa4' is not implemented"),
        ({"type": "se_e2_a", "sel": [4]}, "a number for each type"),
        ({"type": "dpa1", "sel": "automatic"}, "sel: expected"),
        ({"type": "dpa2", "repinit": {}}, "rcut: expected a length"),
    ],
)
def test_a_wrong_input_is_named(tmp_path, descriptor, cause):
    (tmp_path / "input.json").write_text(json.dumps(training_input(descriptor)))
    result = run("dpstats", "prepare", "input.json", "--stat-file", "a.h5", cwd=tmp_path, status=1)
    assert "input.json: " in result.stderr
    assert cause in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["input.json"]
