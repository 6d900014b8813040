"""The way back out of a pack, and its comparison with the sources."""

import shutil

import numpy as np
import pytest
from packs import files_in, frames_in_tree, pack, write_varied
from programs import FIXTURES, refusal, run, stats
from systems import scatter, write_system


def write_odd_systems(root, rng):
    """Arrays in every form that NumPy saves, and files that are not arrays of frames."""
    system = write_system(root / "odd/ü x", ["Zn", "unused", "O"], [2, 0, 0], coord=np.eye(9)[:4])
    arrays = {
        "set.000/force": np.asfortranarray(rng.normal(size=(4, 3, 3))).astype(">f8"),
        "set.000/energy": rng.normal(size=4).astype("f2"),
        "set.000/mask": rng.random((4, 2, 1, 2)) < 0.5,
        "set.000/flat": np.asfortranarray(rng.integers(0, 99, (6, 2), "u2")),
        "set.000/virial": np.zeros(0),
        "set.000/words": np.array(["a", "bc"]),
        "set.000/holes": np.array([np.nan, -0.0, np.inf, 5e-324]),
        "set.empty/coord": np.zeros((0, 9), "f4"),
        "set.one/coord": scatter(rng, 1, 3)[0],
        "set.one/energy": np.float64(3),
        "set.tall/coord": np.asfortranarray(scatter(rng, 9000, 3)),
    }
    for name, values in arrays.items():
        (system / name).parent.mkdir(exist_ok=True)
        np.save(system / name, values)
    (system / "notes.txt").write_bytes(b"\0\xff kept")
    for dtype in "f2", "f4", "f8", ">i2", "i1":
        types = rng.integers(-1, 3, (5, 4)).astype(dtype)
        write_system(system / dtype, ["O", "N", "H"], types, coord=scatter(rng, 5, 4))
    return root


@pytest.mark.parametrize("options", [[], ["--shard-size", "64K"], ["--compression", "gzip"]])
def test_the_tree_comes_back_byte_for_byte(tmp_path, rng, options):
    tree = write_odd_systems(write_varied(tmp_path / "data", rng), rng)
    path = pack(tree, tmp_path / "a.h5", *options)
    run("dppack", "unpack", path, "-o", f"{tmp_path}/out/")
    assert files_in(tmp_path / "out") == files_in(tree)
    assert "equals its sources" in run("dppack", "verify", path, "--against", tree).stderr


@pytest.mark.parametrize("name", [path.name for path in sorted(FIXTURES.glob("inputs/same/*"))])
def test_every_spelling_of_a_tree_packs_alike_after_unpacking(tmp_path, name):
    path = pack(FIXTURES / "inputs/same" / name, tmp_path / "a.h5")
    run("dppack", "unpack", path, "-o", tmp_path / "out")
    run("dppack", "verify", path, "--against", tmp_path / "out")


@pytest.mark.plain
def test_a_cache_too_small_for_the_open_sets_changes_nothing(tmp_path, rng):
    for index in range(60):
        atoms = 20 + index % 30
        write_system(
            tmp_path / f"data/{index:02d}",
            ["H"],
            [0] * atoms,
            coord=scatter(rng, 100, atoms),
            other=rng.random((100, 1000)),
        )
    path = pack(tmp_path / "data", tmp_path / "a.h5")
    run("dppack", "unpack", path, "-o", tmp_path / "out", "--memory", "64M")
    assert files_in(tmp_path / "out") == files_in(tmp_path / "data")


def test_several_inputs_get_a_folder_each(tmp_path, rng):
    for name in "here/x/train", "here/y/train", "x/train":
        write_varied(tmp_path / name, rng, count=2)
    here = {"cwd": tmp_path / "here"}
    run("dppack", "x/train", "./y//train/", "../x/train", "-o", "a.h5", **here)
    run("dppack", "unpack", "a.h5", "-o", "out", **here)
    for folder, source in {"x/train": "", "y/train": "", "x/train.2": "../x/train"}.items():
        assert files_in(here["cwd"] / "out" / folder) == files_in(here["cwd"] / (source or folder))
    against = ["--against=x/train", "--against=y/train", "--against=../x/train"]
    run("dppack", "verify", "a.h5", *against, **here)


@pytest.mark.parametrize("options", [["--shard-size", "64K"], ["--layout", "standard"]])
def test_mixed_systems_hold_every_frame(tmp_path, rng, options):
    tree = write_varied(tmp_path / "data", rng)
    if "standard" in options:
        shutil.rmtree(tree / "029")
    path = pack(tree, tmp_path / "a.h5", *options)
    run("dppack", "unpack", path, "-o", tmp_path / "out", "--format", "mixed")
    assert sorted(frames_in_tree(tmp_path / "out")) == sorted(frames_in_tree(tree))
    assert all((s / "real_atom_types.npy").exists() for s in tmp_path.glob("out/*/set.*"))


@pytest.mark.parametrize("form", ["lmdb", "extxyz"])
def test_single_frames_pack_again_as_they_were(tmp_path, rng, form):
    tree = write_varied(tmp_path / "data", rng, count=9)
    for system in sorted(tree.iterdir())[1::2]:  # float32
        shutil.rmtree(system)
    shutil.rmtree(tree / "008")  # padded
    path = pack(tree, tmp_path / "a.h5", "--shard-size", "48K")
    run("dppack", "unpack", path, "-o", tmp_path / "frames", "--format", form)
    again = pack(tmp_path / "frames", tmp_path / "b.h5")
    run("dppack", "verify", again, "--against", tmp_path / "frames")
    run("dppack", "unpack", again, "-o", tmp_path / "out")
    assert list(frames_in_tree(tmp_path / "out")) == list(frames_in_tree(tree))


def test_extended_xyz_says_what_it_cannot_hold(tmp_path):
    arrays = {"coord": [[0.1, 2, 1e-30]], "energy": [-3.0], "a b": [1]}
    write_system(tmp_path / "data", None, [0], **arrays)
    words = ["dppack", "unpack", pack(tmp_path / "data", tmp_path / "a.h5"), "--format=extxyz"]
    assert "--type-map" in refusal(*words, "-o", tmp_path / "a.xyz")
    result = run(*words, "-o", "-", "--type-map", "He")
    comment = 'energy=-3.0 Properties=species:S:1:pos:R:3 pbc="F F F"'
    assert result.stdout == f"1\n{comment}\nHe 0.1 2.0 1e-30\n"
    assert "left out a b" in result.stderr


def test_a_folder_with_files_is_never_replaced(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng, count=2)
    path, before = pack(tree, tmp_path / "a.h5"), files_in(tmp_path)
    for target in tree, path:
        assert "exists" in refusal("dppack", "unpack", path, "-o", target, "-f")
    assert files_in(tmp_path) == before
    (tmp_path / "empty").mkdir()
    run("dppack", "unpack", path, "-o", tmp_path / "empty")
    assert files_in(tmp_path / "empty") == files_in(tree)


def change_value(path, index, change):
    values = np.load(path)
    values[index] = change(values[index])
    np.save(path, values)


CHANGES = {
    "001, frame 7: force differs": lambda tree: change_value(
        tree / "001/set.000/force.npy", (7, 2), lambda value: np.nextafter(value, 9)
    ),
    "003, frame 5: the list of types differs": lambda tree: change_value(
        tree / "003/set.000/real_atom_types.npy", (5, 0), lambda value: (value + 1) % 3
    ),
    "001: type_map.raw differs": lambda tree: (tree / "001/type_map.raw").write_text("A B C"),
    "000: nopbc differs": lambda tree: (tree / "000/nopbc").touch(),
    "002: notes differs": lambda tree: (tree / "002/notes").touch(),
    "002: set.000 differs": lambda tree: (tree / "002/set.000/energy.npy").unlink(),
    "004 is not in": lambda tree: shutil.copytree(tree / "000", tree / "004"),
    "holds 003, which the sources do not": lambda tree: shutil.rmtree(tree / "003"),
    "a.h5 with 001": lambda tree: shutil.rmtree(tree / "001"),
}


@pytest.mark.parametrize("message", CHANGES)
def test_verify_names_what_differs_from_the_sources(tmp_path, rng, message):
    tree = write_varied(tmp_path / "data", rng, count=4)
    path = pack(tree, tmp_path / "a.h5")
    CHANGES[message](tree)
    assert message in refusal("dppack", "verify", path, "--against", tree)


def test_numbers_that_a_pack_could_not_give_back_are_refused(tmp_path, rng):
    arrays = {"coord": scatter(rng, 1, 2), "energy": [1.0], "real_atom_types": [[0, 2]]}
    write_system(tmp_path / "data", ["H", "O", "H"], [0, 0], **arrays)
    assert "types 0 and 2 are both H" in refusal("dppack", tmp_path / "data", "-o", tmp_path / "a")
    assert stats(tmp_path / "data")["types"][0]["atoms"] == 2


@pytest.mark.parametrize("command", ["unpack", "split"])
def test_a_selection_is_not_passed_over(tmp_path, command):
    words = [command, FIXTURES / "packs/sharded.h5", "-o", tmp_path / "out", "--include", "a"]
    assert "takes a whole pack" in run("dppack", *words, status=2).stderr
