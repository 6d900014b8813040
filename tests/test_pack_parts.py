"""Parts that are packed apart and joined by a manifest."""

import shutil

import pytest
from packs import files_in, frames_in_pack, frames_in_tree, info, pack, write_varied
from programs import refusal, run


def pack_parts(inputs, folder, count, *options):
    parts = range(1, count + 1)
    return [pack(inputs, folder / f"p{i}.h5", f"--part={i}/{count}", *options) for i in parts]


@pytest.mark.parametrize("count", [1, 3, 8])
def test_joined_parts_are_the_whole_pack(tmp_path, rng, count):
    data = tmp_path / "data"
    trees = [write_varied(data / name, rng, count=5) for name in ("a", "b", "c")]
    write_varied(data / "a/002/inner", rng, count=2)
    inputs = [trees[0], pack(trees[1], tmp_path / "b.h5"), data / "c/000", data / "c/001"]
    for system in "002", "003", "004":
        shutil.rmtree(data / "c" / system)
    parts = pack_parts(inputs, tmp_path, count, "--shard-size", "64K")
    before, joined = files_in(tmp_path), tmp_path / "all.h5"
    run("dppack", "join", *parts[::-1], "-o", joined)
    assert files_in(tmp_path).items() - before.items() == {("all.h5", joined.read_bytes())}
    assert joined.stat().st_size < 8192
    assert sorted(frames_in_pack(joined)) == sorted(frames_in_tree(data))
    assert [each["frames"] for each in info(joined)["inputs"]] == [140, 100, 20, 20]
    run("dppack", "verify", joined, *(f"--against={each}" for each in inputs))
    for name in "all", "whole":
        path = joined if name == "all" else pack(inputs, tmp_path / "whole.h5")
        run("dppack", "unpack", path, "-o", tmp_path / name)
    shard = info(joined)["shards"][0]
    assert "replace" in refusal("dppack", joined, "-o", shard, "-f")
    assert "which" in refusal("dppack", "join", *parts, "-o", shard, "-f")
    assert files_in(tmp_path / "all") == files_in(tmp_path / "whole")
    pack(inputs, joined, "-f")
    assert before.items() <= files_in(tmp_path).items()


def test_a_part_reads_only_its_share(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng, count=6)
    (tree / "004/set.000/coord.npy").write_text("broken")
    assert info(pack(tree, tmp_path / "a.h5", "--part", "1/2"))["systems"] == 3
    assert "004" in refusal("dppack", tree, "-o", tmp_path / "b.h5", "--part", "2/2")
    assert "at most 6 parts" in refusal("dppack", tree, "-o", tmp_path / "b.h5", "--part", "1/7")


def test_no_system_enters_two_parts_through_a_link(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng, count=4)
    (tree / "000/link").symlink_to(tree / "003")
    assert "a link" in refusal("dppack", tree, "-o", tmp_path / "a.h5", "--part", "1/2")


def test_parts_that_do_not_make_a_whole_are_refused(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng, count=6)
    first, second, third = pack_parts(tree, tmp_path, 3)
    standard = pack(tree, tmp_path / "standard.h5", "--part=1/3", "--layout=standard")
    whole = pack(tree, tmp_path / "whole.h5")
    (tree / "005").rename(tree / "006")
    later = pack(tree, tmp_path / "later.h5", "--part=3/3")
    for message, words in {
        "part 2/3 is missing": [first, third],
        "both part 2": [first, second, second, third],
        "different data": [first, second, later],
        "differ in layout": [standard, second, third],
        "not a pack that --part made": [whole],
        "must be in the folder": [first, second, third, "-o", tree / "all.h5"],
        "is one of the parts": [first, second, third, "-o", second, "-f"],
    }.items():
        assert message in refusal("dppack", "join", "-o", tmp_path / "all.h5", *words)
