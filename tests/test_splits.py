"""Splits, and frames that repeat."""

import csv
import json

import numpy as np
import pytest
from packs import files_in, frames_in_pack, frames_in_tree, info, pack, write_varied
from programs import refusal, run
from systems import scatter, write_system


def split(path, *options):
    sides = [path.with_name("train.h5"), path.with_name("valid.h5")]
    run("dppack", "split", path, "-o", sides[0], "--valid", sides[1], "-f", *options)
    return sides


def origins(path):
    rows = csv.DictReader(run("dppack", "info", path, "--frames").stdout.splitlines())
    return {(row["system"], int(row["frame"])) for row in rows}


def overlap(*packs):
    result = json.loads(run("dppack", "overlap", *packs, "--json", "-").stdout)
    found = [[(f["pack"], f["system"], f["frame"]) for f in each] for each in result["matches"]]
    return result["packs"], found


@pytest.mark.parametrize("by", ["system", "frame"])
def test_a_split_is_a_seeded_partition(tmp_path, rng, by):
    tree = write_varied(tmp_path / "data", rng)
    path = pack(tree, tmp_path / "a.h5", "--shard-size", "100K")
    options = ["--fraction", 0.2, "--by", by]
    train, valid = split(path, *options)
    assert sorted([*frames_in_pack(train), *frames_in_pack(valid)]) == sorted(frames_in_tree(tree))
    assert info(valid)["frames"] == 120
    systems = [{name for name, _ in origins(side)} for side in (train, valid)]
    assert [info(side)["systems"] for side in (train, valid)] == [*map(len, systems)]
    assert systems[0].isdisjoint(systems[1]) == (by == "system")

    run("dppack", "unpack", valid, "-o", tmp_path / "out")
    expected = [list(frames_in_tree(tree / name))[row] for name, row in sorted(origins(valid))]
    assert list(frames_in_tree(tmp_path / "out")) == expected

    before, chosen = files_in(tmp_path), origins(valid)
    split(path, *options, "-j", 1)
    assert files_in(tmp_path) == before
    assert origins(split(path, *options, "--seed", 1)[1]) != chosen


def test_a_split_keeps_the_inputs_apart(tmp_path, rng):
    trees = [write_varied(tmp_path / name, rng, count=5) for name in "ab"]
    for side in split(pack(trees, tmp_path / "a.h5"), "--by=frame", "--fraction=0.5"):
        assert [each["path"] for each in info(side)["inputs"]] == [*map(str, trees)]
        assert all(each["frames"] > 30 for each in info(side)["inputs"])


@pytest.mark.parametrize("by", ["system", "frame"])
def test_a_split_keeps_copies_together_and_every_type_in_training(tmp_path, rng, by):
    rare = ["Li", "Na", "K", "Rb"]
    for index in range(20):
        coord, names = scatter(rng, 1, 4), ["H", rare[index] if index < 4 else "O"]
        write_system(tmp_path / f"data/{index}", names, [0, 0, 0, 1], coord=coord)
        write_system(tmp_path / f"data/{index}b", names, [1, 0, 0, 0], coord=coord[:, ::-1])
    path = pack(tmp_path / "data", tmp_path / "a.h5")
    for seed in range(5):
        train, valid = split(path, "--fraction", 0.7, "--by", by, "--seed", seed)
        assert info(valid)["frames"] == 28
        assert overlap(train, valid)[1] == []
        assert {each["name"] for each in info(train)["types"]} == {"H", "O", *rare}


def test_a_split_that_cannot_be_made_says_why(tmp_path, rng):
    write_system(tmp_path / "data", ["H"], [0, 0], coord=scatter(rng, 9, 2))
    words = ["dppack", "split", pack(tmp_path / "data", tmp_path / "a.h5"), "-o", tmp_path / "t"]
    assert "try --by frame" in refusal(*words, "--valid", tmp_path / "v")
    assert "two outputs" in refusal(*words, "--valid", f"{tmp_path}/./t", "--by=frame", "-f")
    assert "cannot replace" in refusal(*words, "--valid", tmp_path / "a.h5", "--by=frame", "-f")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.h5", "data"]
    assert info(split(tmp_path / "a.h5", "--by=frame")[1])["frames"] == 1


def test_overlap_sees_through_order_precision_and_padding(tmp_path, rng):
    frames, types = 400, np.array([0, 1, 1, 2, 2, 2, 0, 1])
    coord, box = scatter(rng, frames, 8) + 40, np.tile(np.eye(3) * 60, (frames, 1, 1))
    write_system(tmp_path / "a/x", ["H", "C", "O"], types, coord=coord, box=box)
    order, moved = rng.permutation(8), coord.copy()
    moved[:, 3, 1] += 3e-4
    padded = np.tile([-1, *types], (frames, 1))
    copies = {
        "float32": (["O", "C", "H"], 2 - types[order], coord[:, order].astype("f4"), box),
        "padded": (["H", "C", "O"], padded, np.concatenate([coord[:, :1] * 0, coord], 1), box),
        "text": (["H", "C", "O"], types[order], coord[:, order].round(4), box),
        "x_cell": (["H", "C", "O"], types, coord, box * 1.001),
        "x_moved": (["H", "C", "O"], types, moved, box),
        "x_swapped": (["H", "C", "O"], types[[1, 0, 2, 3, 4, 5, 6, 7]], coord, box),
    }
    for name, (names, own, values, cell) in copies.items():
        write_system(tmp_path / "b" / name, names, own, coord=values, box=cell)
    a, b = (pack(tmp_path / name, tmp_path / f"{name}.h5") for name in "ab")
    counts, found = overlap(a, b)
    assert found == [
        [(0, "x", i), (1, "float32", i), (1, "padded", i), (1, "text", i)] for i in range(frames)
    ]
    assert [(each["repeated"], each["shared"]) for each in counts] == [(0, 400), (800, 1200)]
    assert overlap(a)[1] == []
    assert len(overlap(b)[1]) == frames
    assert f"{b}: {tmp_path}/b/text, frame 399\n" in run("dppack", "overlap", a, b).stdout


def test_overlap_of_more_frames_than_one_sorted_run_holds(tmp_path, rng):
    coord = rng.uniform(0, 30, (140_000, 6))
    coord[-1000:] = coord[:100_000:100] + rng.uniform(-9e-5, 9e-5, (1000, 6))
    write_system(tmp_path / "data", ["H"], [0, 0], coord=coord)
    found = overlap(pack(tmp_path / "data", tmp_path / "a.h5"))[1]
    assert found == [[(0, ".", 100 * i), (0, ".", 139_000 + i)] for i in range(1000)]


def test_dedup_drops_a_frame_only_if_its_labels_repeat_too(tmp_path, rng):
    first = {"coord": scatter(rng, 6, 3), "force": rng.normal(size=(6, 3, 3))}
    write_system(tmp_path / "data/a", ["O", "H"], [0, 1, 1], **first, energy=np.arange(6.0))
    again = {key: values[:, ::-1].astype("f4") for key, values in first.items()}
    write_system(tmp_path / "data/b", ["O", "H"], [1, 1, 0], **again, energy=np.arange(6.0))
    again["force"][4, 0, 0] += 0.01
    write_system(tmp_path / "data/c", ["O", "H"], [1, 1, 0], **again, energy=[0, 1.01, 2, 3, 4, 5])
    result = run("dppack", tmp_path / "data", "-o", tmp_path / "a.h5", "--dedup")
    assert "dropped 10 frames" in result.stderr
    assert origins(tmp_path / "a.h5") == {*(("a", i) for i in range(6)), ("c", 1), ("c", 4)}
    run("dppack", "unpack", tmp_path / "a.h5", "-o", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a", "c"]
    assert np.load(tmp_path / "out/c/set.000/energy.npy").tolist() == [[1.01], [4]]
