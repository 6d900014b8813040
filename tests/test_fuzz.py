"""Damaged files never crash a program. Each is either named as broken or read as an independent
reader reads it, and the sound data beside it stay intact."""

import contextlib
import io
import json
import os
import re
import warnings
from collections import Counter

import lmdb
import msgpack
import numpy as np
import pytest
from frames import make_frames, packed_frames, write_lmdb, xyz_text
from programs import predict, run, stats
from systems import write_system

CASES = int(os.environ.get("DPSTATS_FUZZ_CASES", "400"))
PIECES = [b"", b"\0", b"\xff", b"\xc2", b"nan", b"1e999", b"9" * 25, b"0x1", b"_JSON ", b"\xdd"]
PIECES += [bytes([each]) for each in b"\n\r \t#=:\"'[](){},\\-+.e019"]


def mutate(rng, data: bytes) -> bytes:
    for _ in range(rng.integers(1, 4)):
        at, other = rng.integers(0, len(data) + 1, 2)
        piece = [PIECES[rng.integers(len(PIECES))], rng.bytes(1), data[other : other + 20]]
        cut = rng.choice([0, 1, 8, len(data)], p=[0.4, 0.45, 0.1, 0.05])
        data = data[:at] + piece[rng.choice(3, p=[0.7, 0.15, 0.15])] + data[at + cut :]
    return data


def is_sound(case) -> bool:
    """Some cases stay undamaged, as neighbours of the others."""
    return int(case) % 20 == 10


def write_cases(root, rng, name, content: bytes) -> dict:
    """One system for each copy of the file."""
    cases = {f"{i:05d}": content if is_sound(i) else mutate(rng, content) for i in range(CASES)}
    for case, data in cases.items():
        coord = np.array([[int(case), frame, 0.0] for frame in range(3)])
        system = write_system(root / case, "H", [0], coord=coord, energy=np.ones(3))
        if name == "energy.raw":
            (system / "set.000").rename(system / "unused")
            np.savetxt(system / "coord.raw", coord)
        (system / name).write_bytes(data)
    return cases


def pack_skipping(*inputs, output) -> str:
    return run("dppack", *inputs, "-o", output, "--skip-bad", "-v", errors="replace").stderr


def kept_cases(cases, said: str, root) -> list[str]:
    """Those that no message names as broken."""
    kept = [case for case in cases if f"broken: {root}/{case}/" not in said]
    assert set(filter(is_sound, cases)) < set(kept) < set(cases)
    return kept


def words_of(data: bytes) -> list[str]:
    return re.sub(r"#[^\r\n]*", "", data.decode(errors="replace")).split()


def read_leniently(data: bytes, original: bytes) -> list[float]:
    """The numbers of a file whose comment or header NumPy refuses."""
    if not original.startswith(b"\x93NUMPY"):
        return [*map(float, words_of(data))]
    start = 10 + int.from_bytes(data[8:10], "little")  # after the header and its length
    assert len(data) == len(original) or data[start - 1] == ord("\n"), data
    return [*np.frombuffer(data, np.load(io.BytesIO(original)).dtype, 3, start)]


def saved(values) -> bytes:
    np.save(buffer := io.BytesIO(), values)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "load"),
    [
        ("set.000/energy.npy", saved(np.array([1.5, -2, 3e3])), np.load),
        ("set.000/energy.npy", saved(np.array([[1], [2], [3]], ">f4", order="F")), np.load),
        ("energy.raw", b"# eV\n-1.25\n2.5e+01\n300\n", np.loadtxt),
    ],
    ids=["npy", "npy-swapped", "raw"],
)
def test_arrays(tmp_path, rng, name, content, load):
    cases = write_cases(tmp_path / "data", rng, name, content)
    said = pack_skipping(tmp_path / "data", output=tmp_path / "packed.h5")
    frames = packed_frames(tmp_path, tmp_path / "data", "--skip-bad")
    rows = {tuple(each["coord"]): each for each in frames}
    kept = kept_cases(cases, said, tmp_path / "data")
    assert sorted(rows) == [(int(case), frame, 0) for case in kept for frame in range(3)]
    assert len(rows) == len(frames)
    for case in kept:
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = [*load(tmp_path / "data" / case / name).astype(float).ravel()]
        except Exception:  # NumPy has many ways to refuse
            expected = read_leniently(cases[case], content)
        labels = [rows[int(case), frame, 0].get("energy") for frame in range(3)]
        assert [label for label in labels if label is not None] == expected, cases[case]


@pytest.mark.parametrize(
    ("name", "content"), [("type.raw", b"# H\n0\n"), ("type_map.raw", b"H\nO\n")]
)
def test_type_files(tmp_path, rng, name, content):
    cases = write_cases(tmp_path / "data", rng, name, content)
    said = pack_skipping(tmp_path / "data", output=tmp_path / "packed.h5")
    kept = kept_cases(cases, said, tmp_path / "data")
    result, rows = predict(tmp_path / "packed.h5")
    assert sorted(rows) == [(case, frame) for case in kept for frame in range(3)]
    expected = Counter()
    for case in kept:
        (number,) = words_of((tmp_path / "data" / case / "type.raw").read_bytes())
        assert float(number) == 0, cases[case]
        expected[words_of((tmp_path / "data" / case / "type_map.raw").read_bytes())[0]] += 3
    assert {each["name"]: each["atoms"] for each in result["types"] if each["atoms"]} == expected


def xyz_coordinates(data: bytes):
    """Yields each frame's, from the three columns after the species, and raises at a fault."""
    lines = data.rstrip().split(b"\n")
    while lines:
        count, *lines = lines
        if count.strip():
            rows, lines = lines[1 : 1 + int(count)], lines[1 + int(count) :]
            yield tuple(float(word) for row in rows for word in row.split()[1:4])


def test_xyz(tmp_path, rng):
    extras = b' pbc="T T T" s=[[1,2],[3,4]] t="a \\" b" Properties=species:S:1:pos:R:3:i:I:1:l:L:1'
    short = b'2\nLattice="5 0 0 0 5 0 0 0 5" stress="1 2 3 4 5 6"%s\nH 0 0 1 3 T\n8 1 0 0 4 F\n'
    samples = [xyz_text(make_frames(rng, 2, atoms=[2])).encode(), short % extras]
    inputs = [tmp_path / f"{index}.xyz" for index in range(CASES)]
    for index, path in enumerate(inputs):
        sample = samples[index // 20 % 2] if is_sound(index) else mutate(rng, samples[index % 2])
        path.write_bytes(b"1\n\nH %d -7 -7\n" % index + sample)
    said = pack_skipping(*inputs, output=tmp_path / "a.h5")
    broken = [f"broken: {path}," in said for path in inputs]
    assert any(broken)
    assert not any(broken[index] for index in range(CASES) if is_sound(index))

    # All the frames of a file that is not named must be there. So must the sound first frame of one
    # that is, unless it is named itself: a damaged line after it casts doubt on its count of atoms.
    required, allowed = Counter(), Counter()
    for path, is_broken in zip(inputs, broken, strict=True):
        readable = []
        with contextlib.suppress(*[ValueError] if is_broken else []):
            readable.extend(xyz_coordinates(path.read_bytes()))
        if f"broken: {path}, frame 0 " not in said:
            required.update(readable[:1] if is_broken else readable)
        allowed.update(readable)
    found = Counter(tuple(each["coord"]) for each in packed_frames(tmp_path, *inputs, "--skip-bad"))
    assert required.total() > CASES
    assert not required - found
    assert not found - allowed


def unpack(data: bytes) -> dict:
    return msgpack.unpackb(data, unicode_errors="replace", strict_map_key=False)


def lmdb_values(entry: dict, key: str) -> tuple:
    return tuple(np.frombuffer(entry[key]["data"], entry[key]["type"])) if key in entry else ()


def test_lmdb_frames(tmp_path, rng):
    path = write_lmdb(tmp_path / "a", make_frames(rng, CASES, atoms=[1]))
    entries = []
    with lmdb.open(str(path)) as database, database.begin(write=True) as writing:
        for index in range(CASES):
            entry = writing.get(b"%012d" % index)
            entries.append(entry if is_sound(index) else mutate(rng, entry))
            writing.put(b"%012d" % index, entries[-1])
    said = pack_skipping(path, output=tmp_path / "a.h5")
    kept = [index for index in range(CASES) if f"broken: {path}, frame {index}:" not in said]
    assert set(filter(is_sound, range(CASES))) < set(kept) < set(range(CASES))

    keys = {"coord": "coords", "energy": "energies", "force": "forces", "virial": "virials"}
    expected = [[lmdb_values(unpack(entries[i]), key) for key in keys.values()] for i in kept]
    frames = packed_frames(tmp_path, path, "--skip-bad")
    found = [[tuple(np.ravel(frame.get(key, ()))) for key in keys] for frame in frames]
    assert sorted(found) == sorted(expected)


def test_lmdb_metadata(tmp_path, rng):
    path = write_lmdb(tmp_path / "a", make_frames(rng, 20, atoms=[1]))
    with lmdb.open(str(path)) as database, database.begin() as reading:
        original = reading.get(b"__metadata__")
    types = stats(path)["types"]
    for _ in range(CASES // 10):
        damaged = mutate(rng, original)
        with lmdb.open(str(path)) as database, database.begin(write=True) as writing:
            writing.put(b"__metadata__", damaged)
        result = run("dpstats", path, "--json", "-", status=[0, 1], errors="replace")
        if result.returncode == 1:
            assert f"error: {path}" in result.stderr, damaged
        elif all(
            unpack(damaged).get(key) == unpack(original)[key] for key in ("nframes", "type_map")
        ):
            assert json.loads(result.stdout)["types"] == types, damaged
        else:
            found = json.loads(result.stdout)["types"]
            assert sum(each["atoms"] for each in found) == unpack(damaged)["nframes"], damaged
