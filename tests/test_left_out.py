"""What a run passes over in its inputs, and what its outputs may replace."""

import csv
import json
import shutil

import h5py
import numpy as np
import pytest
from packs import files_in, info, pack, write_varied
from programs import refusal, run, stats

XYZ = "1\nenergy=-13.6\nH 0 0 0\n"


@pytest.fixture
def tree(tmp_path, rng):
    return write_varied(tmp_path / "data", rng, count=4)


def add(path, text=XYZ):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a") as file:
        file.write(text)
    return path


def verify(path, *inputs, options=(), status=0):
    words = [f"--against={each}" for each in inputs]
    return run("dppack", "verify", path, *words, *options, status=status).stderr


WITHIN_SYSTEMS = {
    "000/scf/deep/OUTCAR": "x",
    "000/OUTCAR": "x" * 300_000,
    "000/set.000/OUTCAR": "x" * 300_000,
    "000/set.000/old/deep/OUTCAR": "x",
    "000/set.000/energy.npy": "x",
    "001/nopbc": "a note",
}
ELSEWHERE = dict.fromkeys(["README", "a/b/.notes", "more.xyz", "x.lmdb/data.mdb", "set.1/a"], XYZ)


@pytest.mark.parametrize("name", [*WITHIN_SYSTEMS, *ELSEWHERE])
def test_verify_fails_on_what_the_pack_lacks(tree, tmp_path, name):
    file = add(tree / name, (WITHIN_SYSTEMS | ELSEWHERE)[name])
    said = run("dppack", tree, "-o", tmp_path / "a.h5", "-q").stderr
    assert name not in WITHIN_SYSTEMS or file.name in said
    error = verify(tmp_path / "a.h5", tree, status=1).splitlines()[-1]
    assert file.name in error
    assert "left out: 1;" in error
    said = verify(tmp_path / "a.h5", tree, options=["--allow-left-out"])
    assert file.name in said
    assert "equals" not in said


def test_verify_names_the_first_few_and_counts_all(tree, tmp_path):
    for number in range(40):
        add(tree / f"note{number:02d}")
    path = pack(tree, tmp_path / "a.h5")
    error = refusal("dppack", "verify", path, "--against", tree)
    assert "left out: 40;" in error
    assert error.count("/note") == 5
    assert verify(path, tree, options=["-v"], status=1).count(f"left out {tree}/note") == 40


@pytest.mark.parametrize("folder", [".", "000"])
def test_what_is_no_loss(tree, tmp_path, folder):
    for name in "empty/within", "000/empty", "000/set.000/empty/within":
        (tree / name).mkdir(parents=True)
    for name in ".DS_Store", "Thumbs.db", "000/set.000/._coord.npy", "000/notes":
        add(tree / name)
    add(tree / "000/type.raw", "# a comment\n")
    add(tree / "001/nopbc", "\n")
    (tree / "latest").symlink_to("002")
    other = pack(tree / "000", tree / "other.h5", "--shard-size", "16K")
    run("dppack", "unpack", other, "-o", tree / "x.lmdb", "--format", "lmdb")
    inputs = [
        tree,
        add(tree / "sub/frames.txt"),
        add(tree / "002/sub/a.xyz"),
        other,
        tree / "x.lmdb",
    ]
    path = tree / folder / "all.h5"
    for _ in range(2):
        assert run("dppack", *inputs, "-o", path, "--shard-size=64K", "-f", "-q").stderr == ""
    assert len(info(path)["shards"]) > 1
    assert "equals its sources" in verify(path, *inputs)
    add(tree / "x.lmdb/README")
    assert "x.lmdb/README" in verify(path, *inputs, status=1)


@pytest.mark.parametrize("how", ["exclude", "include", "frame", "broken", "stray"])
def test_data_that_options_left_out(tree, tmp_path, how):
    options = {
        "exclude": ["--exclude=001"],
        "include": ["--include=00[023]"],
        "frame": ["--exclude-from", add(tmp_path / "list", "001\t3\n001\t4\n")],
    }.get(how, ["--skip-bad"])
    if how in ("exclude", "include"):
        add(tree / "001/scf/more.xyz")
    if how in ("broken", "stray"):
        (tree / ("001/type.raw" if how == "stray" else "001/set.000/coord.npy")).unlink()
    path = pack(tree, tmp_path / "a.h5", *options)
    said = verify(path, tree, options=options)
    assert "holds only the chosen part" in said
    assert "more.xyz" not in said
    assert "001" in verify(path, tree, status=1)
    if "--skip-bad" not in options:
        said = verify(path, tree, options=["--allow-left-out"])
        assert ("001, frame 3: it and the next 1" if how == "frame" else "001 is not in") in said


def test_allowing_what_is_left_out_allows_no_difference(tree, tmp_path):
    path = pack(tree, tmp_path / "a.h5", "--exclude=001")
    allow = ["--allow-left-out"]
    fewer = [*allow, "--exclude-from", add(tmp_path / "list", "002\t19\n")]
    assert "holds frame 19 of 002" in verify(path, tree, options=fewer, status=1)
    np.save(tree / "002/set.000/energy.npy", np.zeros((20, 1)))
    assert "002, frame 0: energy differs" in verify(path, tree, options=allow, status=1)


def test_the_sides_of_a_split_agree_with_the_sources(tree, tmp_path):
    systems, sides = sorted(tree.iterdir()), [tmp_path / "t.h5", tmp_path / "v.h5"]
    whole = pack(systems, tmp_path / "a.h5")
    for by in "frame", "system":
        run("dppack", "split", whole, "-o", sides[0], "--valid", sides[1], "--by", by, "-f")
        for side in sides:
            assert "not in" in verify(side, *systems, status=1)
            assert "agrees" in verify(side, *systems, options=["--allow-left-out"])


@pytest.mark.parametrize("name", ["notes", "a/text", "a/scf/log", "a/set.000/old/x", "author"])
def test_verify_fails_on_what_hdf5_holds_besides(tmp_path, name):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["a/type.raw"], file["a/nopbc"], file["a/set.000/coord.npy"] = [0], True, np.eye(3)
        file.create_group("a/set.000/empty")
    path = pack(tmp_path / "in.h5", tmp_path / "a.h5")
    assert "equals" in verify(path, tmp_path / "in.h5")
    with h5py.File(tmp_path / "in.h5", "r+") as file:
        (file["a/set.000/coord.npy"].attrs if name == "author" else file)[name] = "text"
    assert name.removesuffix("/x") in verify(path, tmp_path / "in.h5", status=1)


def test_verify_fails_on_the_text_keys_of_xyz(tmp_path):
    source = add(tmp_path / "in.xyz", XYZ.replace("energy", "config_type=atom energy"))
    assert "config_type" in verify(pack(source, tmp_path / "a.h5"), source, status=1)


DATA_FILES = ["a.xyz", "b/c.EXTXYZ.gz", "d.hdf5", "e/data.mdb", "f.aselmdb", "000/g.traj"]
DATA_FILES += ["001/sub/h.db", "002/set.000/i.xyz"]


def test_any_run_names_the_data_files_that_it_passes_over(tree, tmp_path):
    for name in [*DATA_FILES, "README", "e/lock.mdb", "Thumbs.db", "unwanted/j.xyz"]:
        add(tree / name)
    words = [tree, add(tree / "input.xyz"), "--exclude=unwanted", "-q"]
    parts = [["-o", tmp_path / f"{i}.h5", f"--part={i}/2"] for i in (1, 2)]
    for said in (
        run("dpstats", *words).stderr,
        run("dppack", *words, "-o", tmp_path / "a.h5").stderr,
        "".join(run("dppack", *words, *part).stderr for part in parts),
    ):
        named = {line.split()[2] for line in said.splitlines() if "looks like data" in line}
        assert named == {str(tree / name) for name in DATA_FILES}
    assert sum("looks like data" in text for text in stats(*words)["warnings"]) == len(DATA_FILES)


@pytest.mark.plain
def test_a_folder_too_long_for_the_memory_is_read_in_order(tree, tmp_path):
    whole = pack(tree, tmp_path / "a.h5")
    for number in range(3000):
        (tree / f"{number % 5:03d}{'x' * 200}{number}.xyz").touch()
    said = run("dppack", tree, "-o", tmp_path / "b.h5", "--memory=64M", "-q").stderr
    assert said.count("\n") == 11
    assert "2990 more files" in said
    assert info(tmp_path / "b.h5")["hash"] == info(whole)["hash"]


def test_no_output_replaces_an_input(tree, tmp_path):
    path, xyz = pack(tree, tmp_path / "a.h5", "--shard-size=32K"), add(tmp_path / "in.xyz")
    shard, notes = info(path)["shards"][0], add(tree / "notes")
    before = files_in(tmp_path)
    for words in (
        [tree, xyz, "-o", xyz],
        [tree, "-o", notes],
        [tree, "-o", tree / "000/set.000/coord.npy"],
        [path, "-o", shard],
        *(
            [*command, target]
            for target in (path, shard)
            for command in (
                ["info", path, "--json"],
                ["overlap", path, "--json"],
                ["unpack", path, "--format=extxyz", "-o"],
                ["split", path, "-o", tmp_path / "t.h5", "--valid"],
            )
        ),
    ):
        assert "replace" in refusal("dppack", *words, "-f")
    assert files_in(tmp_path) == before
    pack([path, xyz], path, "-f")
    assert info(path)["frames"] == 81


def test_a_pack_of_several_inputs_names_systems_by_them(tree, tmp_path):
    shutil.copytree(tree, tmp_path / "more")
    run("dppack", "data", "more", "-o", "a.h5", cwd=tmp_path)
    path = tmp_path / "a.h5"
    rows = csv.DictReader(run("dppack", "info", path, "--frames").stdout.splitlines())
    assert {row["system"] for row in rows} == {
        f"{a}/00{b}" for a in ("data", "more") for b in "0123"
    }
    result = json.loads(run("dppack", "overlap", path, "--json", "-").stdout)
    assert [each["system"] for each in result["matches"][0]] == ["data/000", "more/000"]
    assert f"{path}: more/000, frame 0\n" in run("dppack", "overlap", path).stdout
    assert result["warnings"] == info(path)["warnings"] == []
