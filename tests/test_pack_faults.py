"""Whatever happens to a run or to its files, a pack is whole or is refused by name."""

import ctypes
import fcntl
import os
import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
from packs import files_in, frames_in_pack, frames_in_tree, info, pack, write_varied
from programs import FIXTURES, fault, refusal, run, stats

SHARDED = ["--shard-size", "40K"]


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


@pytest.mark.plain
@pytest.mark.parametrize("kind", ["kill", "full"])
@pytest.mark.parametrize(
    ("before", "after"), [(None, SHARDED), (SHARDED, SHARDED), (SHARDED, []), ([], [])]
)
def test_a_run_that_is_stopped_leaves_one_pack_whole(tmp_path, rng, kind, before, after):
    old, new = (write_varied(tmp_path / name, rng, count=4) for name in ("old", "new"))
    start, clean, out = (tmp_path / name for name in ("start", "clean", "out"))
    for folder, tree, options in (start, old, before), (clean, new, after):
        folder.mkdir()
        if options is not None:
            pack(tree, folder / "a.h5", *options)
    wholes = files_in(start), files_in(clean)
    words = ["dppack", new, "-o", out / "a.h5", "-f", *after]
    for step in range(1, 1000):
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(start, out)
        failed = -signal.SIGKILL if kind == "kill" else 1
        result = run(*words, env=fault(kind, step), status=(0, failed))
        if "fault" not in result.stdout:
            break
        left = files_in(out)
        assert any(
            whole.items() <= left.items() and ("a.h5" in whole) == ("a.h5" in left)
            for whole in wholes[result.returncode == 0 :]
        )
        assert result.returncode != 1 or "No space left on device" in result.stderr
        run(*words)
        assert files_in(out) == wholes[1]
    assert 4 < step < 999
    assert files_in(out) == wholes[1]


@pytest.mark.plain
@pytest.mark.parametrize("form", ["npy", "mixed", "lmdb", "extxyz"])
def test_unpacking_that_is_stopped_leaves_nothing(tmp_path, rng, form):
    path = pack(write_varied(tmp_path / "data", rng, count=3), tmp_path / "a.h5")
    words = ["dppack", "unpack", path, "-o", tmp_path / "out", "--format", form]
    assert "cannot write" in refusal(*words, preexec_fn=limit(resource.RLIMIT_FSIZE, 500))
    assert not list(tmp_path.glob("out*"))
    run(*words, env=fault("kill", 1), status=-signal.SIGKILL)
    assert [path.suffix for path in tmp_path.glob("out*")] == [".partial"]
    run(*words)
    assert list(tmp_path.glob("out*")) == [tmp_path / "out"]


def test_a_rerun_spares_what_is_not_left_over(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng, count=4)
    renamed = pack(tree, tmp_path / "a.h5", *SHARDED).rename(tmp_path / "renamed.h5")
    copy = shutil.copy(renamed, tmp_path / "copy.h5")
    names = ["a.h5.0123abcd.partial", "a.h5.0123abcd.partial.000000", "a.h5.my_notes.partial"]
    for name in names:
        (tmp_path / name).touch()
    with open(tmp_path / names[0]) as running:
        fcntl.flock(running, fcntl.LOCK_EX)
        for target in tmp_path / "a.h5", copy:
            pack(tree / "000", target, "-f", *SHARDED)
    assert all((tmp_path / name).exists() for name in names)
    run("dppack", "verify", renamed, "--against", tree)


def test_nothing_is_overwritten_without_force(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng, count=4)
    path, before = pack(tree, tmp_path / "a.h5", *SHARDED), files_in(tmp_path)
    for words in (
        [tree / "000", "-o", path],
        ["unpack", path, "-o", path, "--format", "extxyz"],
        ["split", path, "-o", tmp_path / "b.h5", "--valid", path],
        ["overlap", path, "--json", path],
    ):
        is_result = words[0] in ("unpack", "overlap")
        assert ("only another may" if is_result else "use -f") in refusal("dppack", *words)
        assert files_in(tmp_path) == before
    pack([path, tree / "000"], path, "-f", *SHARDED)
    assert info(path)["frames"] == 100
    assert sorted(map(str, tmp_path.glob("a.0*"))) == info(path)["shards"]


@pytest.mark.parametrize("harm", ["missing", "truncated", "swapped", "foreign"])
def test_a_harmed_shard_is_named(tmp_path, rng, harm):
    path = pack(write_varied(tmp_path / "data", rng, count=6), tmp_path / "a.h5", *SHARDED)
    _, shard, other, *_ = map(Path, info(path)["shards"])
    content = shard.read_bytes()
    shard.unlink()
    if harm == "truncated":
        shard.write_bytes(content[:-100])
    elif harm == "swapped":
        other.rename(shard)
        other.write_bytes(content)
    elif harm == "foreign":
        pack(tmp_path / "data/000", shard)
    assert shard.name in refusal("dpstats", path)
    for words in ["verify"], ["info"], ["unpack", "-o", tmp_path / "b"], ["-o", tmp_path / "b"]:
        assert shard.name in refusal("dppack", *words, path)


@pytest.mark.usefixtures("hdf5_may_leak")
def test_verify_finds_every_flipped_bit_and_unpack_is_never_wrong(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng, count=4)
    path, out = pack(tree, tmp_path / "a.h5", *SHARDED), tmp_path / "out"
    for file in path, Path(info(path)["shards"][1]):
        whole = file.read_bytes()
        for at in [*rng.integers(0, len(whole), 25), 0, len(whole) - 1, len(whole) - 12]:
            file.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
            assert file.name in refusal("dppack", "verify", path)
            result = run("dppack", "unpack", path, "-o", out, status=(0, 1))
            assert (
                file.name in result.stderr if result.returncode else files_in(out) == files_in(tree)
            )
            shutil.rmtree(out, ignore_errors=True)
        file.write_bytes(whole[:-1])
        assert file.name in refusal("dppack", "verify", path)
        file.write_bytes(whole)
    run("dppack", "verify", path)


@pytest.mark.plain
def test_many_readers_need_neither_locks_nor_leave_to_write(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng, count=6)
    (tmp_path / "shelf").mkdir()
    path = tmp_path / "shelf/a.h5"
    run("dppack", tree, "-o", path, *SHARDED, env=fault("no-locks"))
    expected = stats(path)["types"]
    with open(path) as held, ThreadPoolExecutor(8) as pool:
        fcntl.flock(held, fcntl.LOCK_EX)
        kinds = ["no-locks", "read-only"] * 4
        assert all(pool.map(lambda kind: stats(path, env=fault(kind))["types"] == expected, kinds))
        run("dppack", "verify", path, env=fault("read-only"))
    assert "Read-only" in refusal("dppack", tree, "-o", path, "-f", env=fault("read-only"))


def test_a_hundred_shards_need_few_open_files(tmp_path, rng):
    tree = write_varied(tmp_path / "data", rng, count=12, frames=10)
    few, path = {"preexec_fn": limit(resource.RLIMIT_NOFILE, 64)}, tmp_path / "a.h5"
    run("dppack", tree, "-o", path, "--shard-size", "1K", "-j", 16, **few)
    assert len(info(path)["shards"]) == 120
    assert stats(path, **few)["frames"] == 120
    run("dppack", "verify", path, "--against", tree, **few)
    run("dppack", "split", path, "-o", tmp_path / "t.h5", "--valid", tmp_path / "v.h5", **few)
    run("dppack", "unpack", path, "-o", tmp_path / "out", **few)
    assert files_in(tmp_path / "out") == files_in(tree)


def test_a_linked_manifest_finds_its_shards(tmp_path, rng):
    path = pack(write_varied(tmp_path / "data", rng, count=4), tmp_path / "a.h5", *SHARDED)
    (tmp_path / "data/link.h5").symlink_to(path)
    assert stats(tmp_path / "data/link.h5")["frames"] == 80


def xxh3(data: bytes) -> int:
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype, function.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    return function(data, len(data))


def rewrite_index(path, name, change):
    """Edits a block of an uncompressed pack's index, and makes the hashes fit."""
    with h5py.File(path, "r+") as file:
        index = file["dppack"]
        old = index[name][()].tobytes()
        new = change(old)
        index[name][:] = np.frombuffer(new, "u1")
        hashes = (xxh3(block).to_bytes(8, "big") for block in (old, new))
        summary = index["summary"][()].tobytes().replace(*hashes)
        index["summary"][:] = np.frombuffer(summary, "u1")
        index.attrs.modify("summary_hash", np.uint64(xxh3(summary)))


@pytest.mark.parametrize("name", [b"folder/x", b"set.0000", b"my_notes", b"my_array"])
@pytest.mark.parametrize("escape", [b"../../xx", b"x/../../"])
def test_no_stored_path_leads_out_of_the_output(tmp_path, rng, name, escape):
    system = tmp_path / "data/folder/x"
    shutil.move(write_varied(tmp_path / "one", rng, count=1) / "000", system)
    (system / "my_notes").touch()
    np.save(system / "set.000/my_array", np.zeros(0))
    (system / "set.000").rename(system / "set.0000")
    path = pack(tmp_path / "data", tmp_path / "a.h5", "--compression", "none")
    rewrite_index(path, "systems.000000", lambda block: block.replace(name, escape))
    (tmp_path / "deep/er").mkdir(parents=True)
    before = sorted(tmp_path.rglob("*"))
    assert "index is damaged" in refusal("dppack", "unpack", path, "-o", tmp_path / "deep/er/out")
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("block", ["summary", "sets.000000", "systems.000000"])
def test_a_fuzzed_index_never_crashes(tmp_path, rng, block):
    tree = write_varied(tmp_path / "data", rng, count=4, frames=3)
    whole = pack(tree, tmp_path / "whole.h5", "--compression", "none")
    path, out = tmp_path / "a.h5", tmp_path / "out"
    commands = [
        ["dpstats"],
        ["dppack", "info", "--frames", "--json", out],
        ["dppack", "-o", out],
        ["dppack", "split", "--by=frame", "-o", out, "--valid", tmp_path / "valid", "-f"],
        *(
            ["dppack", "unpack", "-o", out, "--format", f]
            for f in ("npy", "mixed", "lmdb", "extxyz")
        ),
    ]

    def mutate(data):
        data = bytearray(data)
        for at in rng.integers(0, len(data), rng.integers(1, 3)):
            data[at] = rng.choice([0, 1, 0x7F, 0xC3, rng.integers(256), (data[at] + 1) % 256])
        return bytes(data)

    statuses = []
    env = {"ASAN_OPTIONS": "allocator_may_return_null=1:exitcode=99"}
    for trial in range(int(os.environ.get("DPSTATS_FUZZ", "64"))):
        shutil.copy(whole, path)
        rewrite_index(path, block, mutate)
        words = [*commands[trial % len(commands)], path, "--memory", "1G"]
        result = run(*words, status=(0, 1), env=env, errors="replace")
        assert not result.returncode or ": error: " in result.stderr.splitlines()[-1]
        statuses.append(result.returncode)
        shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
    assert sum(statuses) > len(statuses) / 4


@pytest.mark.parametrize("name", ["single.h5", "sharded.h5", "standard.h5"])
def test_a_version_1_pack_still_reads(tmp_path, name):
    """tests/fixtures/packs holds tests/fixtures/inputs/clean as the first release packed it."""
    path, tree = FIXTURES / "packs" / name, FIXTURES / "inputs/clean"
    assert info(path)["format_version"] == 1
    assert sorted(frames_in_pack(path)) == sorted(frames_in_tree(tree))
    run("dppack", "verify", path, "--against", tree)
    run("dppack", "unpack", path, "-o", tmp_path / "out")
    assert files_in(tmp_path / "out") == files_in(tree)
