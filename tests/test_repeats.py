"""The search for repeated frames against a comparison of all pairs."""

import csv
import itertools
import json

import numpy as np
import pytest
from packs import pack
from programs import run
from systems import write_system

TOLERANCE, FRAMES = 1e-4, 300
SITES = np.array([[0, 0, 0], [2, 0, 0], [0, 2, 0], [2, 2, 0.0]]) + 1
ORDERS = [list(order) for order in itertools.permutations(range(4))]


def steps(rng, most, *shape):
    """Two steps are within the tolerance and three are not, both by more than any rounding."""
    return rng.integers(0, most, shape) * 0.41 * TOLERANCE


def one_atom_moves(rng, data):
    data["coord"][:, 1] += steps(rng, 22, FRAMES, 3)


def scan(rng, data):
    data["coord"][:, 1, 0] += np.cumsum(steps(rng, 4, FRAMES))


def strain(rng, data):
    data["box"] += steps(rng, 6, FRAMES, 3, 3)


def jitter(rng, data):
    data["coord"] += steps(rng, 5, FRAMES, 4, 3)


def phonons(rng, data):
    for _ in range(2):
        moved = np.arange(FRAMES), rng.integers(0, 4, FRAMES), rng.integers(0, 3, FRAMES)
        data["coord"][moved] += rng.choice([-0.01, 0.01], FRAMES)
    data["coord"] += steps(rng, 2, FRAMES, 4, 3)


def species(rng, data):
    data["types"] = rng.permuted(data["types"], axis=1)
    data["coord"][:, 0, 2] += steps(rng, 150, FRAMES)


def coinciding_atoms(rng, data):
    data["coord"][:, :3] = steps(rng, 7, FRAMES, 3, 3)


def small_crowds(rng, data):
    data["coord"] += rng.integers(0, 70, (FRAMES, 1, 1)) * 0.0731
    data["coord"][:, :, 0] += steps(rng, 8, FRAMES, 1)


def energies(rng, data):
    data["energy"] += steps(rng, 400, FRAMES)


def forces(rng, data):
    data["force"][:, :, 0] = rng.choice([-1, 1], (FRAMES, 4))
    data["force"][:, 0, 1] += steps(rng, 20, FRAMES)


def matches(data, columns, shared):
    """For each pair of frames, whether some order of the atoms makes all values agree."""
    atoms = np.concatenate([data["types"][..., None], *(data[key] for key in columns)], 2)
    whole = np.concatenate([data[key].reshape(FRAMES, -1) for key in shared], 1)
    close = (abs(atoms[:, None, :, None] - atoms[None, :, None]) <= TOLERANCE).all(-1)
    paired = np.any([close[:, :, range(4), order].all(-1) for order in ORDERS], 0)
    return paired & (abs(whole[:, None] - whole) <= TOLERANCE).all(-1)


def classes_of(match):
    first = np.arange(FRAMES)
    while (first != (least := np.where(match, first, FRAMES).min(1))).any():
        first = least
    classes = [np.flatnonzero(first == each).tolist() for each in np.unique(first)]
    return [each for each in classes if len(each) > 1]


def kept_by_dedup(tmp_path):
    path = pack(tmp_path / "data", tmp_path / "unique.h5", "--dedup")
    rows = csv.DictReader(run("dppack", "info", path, "--frames").stdout.splitlines())
    return sorted((row["system"], int(row["frame"])) for row in rows)


VARIATIONS = [one_atom_moves, scan, strain, jitter, phonons, species, coinciding_atoms]


@pytest.mark.parametrize("vary", [*VARIATIONS, small_crowds, energies, forces])
def test_no_match_is_missed_or_made_up(tmp_path, rng, vary):
    data = {
        "types": np.tile([0, 0, 0, 1], (FRAMES, 1)),
        "coord": np.tile(SITES, (FRAMES, 1, 1)),
        "force": np.zeros((FRAMES, 4, 3)),
        "box": np.tile(np.eye(3) * 5, (FRAMES, 1, 1)),
        "energy": np.full(FRAMES, -142213.0),
    }
    vary(rng, data)
    orders = np.arange(FRAMES)[:, None], np.array(ORDERS)[rng.integers(0, 24, FRAMES)]
    data |= {key: data[key][orders] for key in ("types", "coord", "force")}
    write_system(tmp_path / "data", ["H", "O"], **data)

    path = pack(tmp_path / "data", tmp_path / "a.h5")
    found = json.loads(run("dppack", "overlap", path, "--json", "-").stdout)["matches"]
    expected = classes_of(matches(data, ["coord"], ["box"]))
    assert expected
    assert [[each["frame"] for each in frames] for frames in found] == expected

    kept, match = [], matches(data, ["coord", "force"], ["box", "energy"])
    for frame in range(FRAMES):
        if not match[frame, kept].any():
            kept.append(frame)
    assert 1 < len(kept) < FRAMES
    assert kept_by_dedup(tmp_path) == [(".", frame) for frame in kept]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (-142213.0, -142213.004, False),
        (-142213.0, -142213.00005, True),
        (np.float32(-142213.004), -142213.004, False),
        (np.float32(-14.004), -14.004, True),
        (2**24, 2**24 + 1, False),
        (2**60, 2**60 + 1, False),
        (2**60, 2.0**60, True),
        (np.uint64(2**64 - 1), np.uint64(2**64 - 2), False),
        (np.uint64(2**64 - 1), -1, False),
        (1e300, 2e300, False),
        (np.inf, -np.inf, False),
        (np.nan, 0.0, False),
        (np.nan, np.float32(np.nan), True),
    ],
)
def test_dedup_compares_labels_as_they_are_stored(tmp_path, first, second, same):
    for name, value in ("a", first), ("b", second):
        write_system(tmp_path / "data" / name, ["H"], [0], coord=[[0, 0, 1.0]], label=[value])
    assert kept_by_dedup(tmp_path) == [("a", 0), ("b", 0)][: 1 if same else 2]


def test_dedup_keeps_atoms_that_an_unknown_array_labels_otherwise(tmp_path):
    coord = [SITES[:2], SITES[1::-1], SITES[:2] + 1e-5]
    write_system(tmp_path / "data", ["Fe"], [0, 0], coord=coord, magmoms=[[2.0, -2]] * 3)
    assert kept_by_dedup(tmp_path) == [(".", 0), (".", 1)]


@pytest.mark.plain
def test_a_crowd_larger_than_the_memory_is_searched(tmp_path, rng):
    frames = 30_000
    box = np.eye(3).ravel() * 3 + rng.normal(0, 0.1, (frames, 9))
    box[-100:] = box[:10_000:100] + 5e-5
    write_system(tmp_path / "data", ["Cu"], [0], coord=np.zeros((frames, 3)), box=box)
    path = pack(tmp_path / "data", tmp_path / "a.h5")
    found = json.loads(run("dppack", "overlap", path, "--json", "-", "--memory", "48M").stdout)
    pairs = [[each["frame"] for each in frames] for frames in found["matches"]]
    assert pairs == [[100 * i, frames - 100 + i] for i in range(100)]
