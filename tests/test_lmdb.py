"""LMDB files of any shape are read whole, and damaged ones never give fewer or other frames."""

import os
import struct

import lmdb
import msgpack
import numpy as np
import pytest
from frames import assert_same_frames, encode, make_frames, packed_frames, write_lmdb
from programs import refusal, run, stats

PAGE = os.sysconf("SC_PAGESIZE")
FLIPS = int(os.environ.get("DPSTATS_FUZZ_CASES", "400")) // 4


def set_count(writing, count):
    metadata = msgpack.unpackb(writing.get(b"__metadata__")) | {"nframes": count}
    writing.put(b"__metadata__", msgpack.packb(metadata))


def grow(path, frames, first):
    """The last commit adds the frames from `first` on, so the one before is sound but short."""
    write_lmdb(path, frames)
    with lmdb.open(str(path)) as database:
        with database.begin(write=True) as writing:
            keys = [b"%012d" % index for index in range(first, len(frames))]
            removed = {key: writing.pop(key) for key in keys}
            set_count(writing, first)
        with database.begin(write=True) as writing:
            for key, value in removed.items():
                writing.put(key, value)
            set_count(writing, len(frames))
    return path


def test_deep_trees_other_keys_and_several_commits(tmp_path, rng):
    frames = make_frames(rng, 1500, atoms=[30, 3, 60])
    path = grow(tmp_path / "a", frames, 700)
    with lmdb.open(str(path)) as database:
        with database.begin(write=True) as writing:
            writing.put(b"length", b"1500")
            writing.put(b"notes", b"")
        with database.begin(write=True) as writing:
            writing.delete(b"notes")
        assert database.stat()["depth"] == 3 or PAGE > 4096
        (tmp_path / "compact").mkdir()
        database.copy(str(tmp_path / "compact"), compact=True)
    assert_same_frames(packed_frames(tmp_path, path), frames)
    assert stats(tmp_path / "compact")["frames"] == 1500


def test_frames_beyond_the_count_are_not_passed_over(tmp_path, rng):
    path = write_lmdb(tmp_path / "a", make_frames(rng), nframes=8)
    assert "expected 8 frames, as __metadata__ says, found more" in refusal("dpstats", path)


def damaged_copies(data, rng):
    for start in range(0, len(data), PAGE):
        yield data[: start + 100]
        for filler in b"\0", b"\xff":
            yield data[:start] + filler * PAGE + data[start + PAGE :]
    # Bits of the commit's number, the root, the count of keys, and the pointers to large values.
    places = [
        (PAGE * meta + at, bit) for meta in (0, 1) for at in (144, 128, 120) for bit in (1, 2, 4)
    ]
    for page in range(2, len(data) // PAGE):
        flags, lower = struct.unpack_from("<HH", data, page * PAGE + 10)
        for node in (
            np.frombuffer(data, "<u2", (lower - 16) // 2, page * PAGE + 16) if flags == 2 else []
        ):
            if data[page * PAGE + int(node) + 4] == 1:
                places += [(page * PAGE + int(node) + 20, bit) for bit in (1, 2)]
    for _ in range(FLIPS):
        page = rng.integers(len(data) // PAGE)
        places.append((page * PAGE + rng.integers(152 if page < 2 else 24), 1 << rng.integers(8)))
    for at, bit in places:
        yield data[:at] + bytes([data[at] ^ bit]) + data[at + 1 :]


def test_damage_gives_a_message_or_the_right_result(tmp_path, rng):
    path = grow(tmp_path / "a", make_frames(rng, 12, atoms=[3, 50]), 9)
    words = ["dpstats", path, "--no-outliers", "-q"]
    right, statuses = run(*words).stdout, set()
    for data in damaged_copies((path / "data.mdb").read_bytes(), rng):
        (path / "data.mdb").write_bytes(data)
        done = run(*words, status=[0, 1], errors="replace")
        assert str(path) in done.stderr if done.returncode else done.stdout == right
        statuses.add(done.returncode)
    assert statuses == {0, 1}


@pytest.mark.parametrize("pbc", [[True, True, False], encode([True, True, False])])
def test_open_sides_weights_and_charges_are_read_as_in_xyz(tmp_path, rng, pbc):
    frames = make_frames(rng, 1)
    frames[0]["box"][2] = 0
    assert "frame 0: box: the cell has no volume" in refusal(
        "dpstats", write_lmdb(tmp_path / "a", frames)
    )
    keys = {"pbc": pbc, "charge": -1, "spin": 2, "config_forces_weight": 0}
    path = write_lmdb(tmp_path / "b", frames, lambda index, entry: entry.update(keys))
    (found,) = packed_frames(tmp_path, path)
    assert np.array_equal(found["box"][:6], frames[0]["box"][:2].ravel())
    assert np.linalg.norm(found["box"][6:]) > 100
    assert [*found["charge_spin"]] == [-1, 2]
    assert "force" not in found
