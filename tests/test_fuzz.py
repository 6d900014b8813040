"""Damaged files give a result or a message, never a crash, and never values that NumPy disputes."""

import io
import os
import warnings

import lmdb
import msgpack
import numpy as np
import pytest
from frames import make_frames, packed_frames, write_lmdb, xyz_text
from programs import predict, run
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


def write_cases(root, rng, name, content: bytes) -> dict:
    """One system for each damaged copy of the file."""
    cases = {f"{index:05d}": mutate(rng, content) for index in range(CASES)}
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
    rows = {(f"{each['coord'][0]:05.0f}", each["coord"][1]): each for each in frames}
    compared = 0
    for case in cases:
        assert ((case, 0) in rows) != (f"broken: {tmp_path}/data/{case}/" in said)
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = [*load(tmp_path / "data" / case / name).astype(float).ravel()]
        except Exception:  # NumPy has many ways to refuse
            continue
        if (case, 0) in rows:
            labels = [rows[case, frame].get("energy") for frame in range(3)]
            assert [label for label in labels if label is not None] == expected, cases[case]
            compared += 1
    assert 0 < compared < CASES


@pytest.mark.parametrize(
    ("name", "content"), [("type.raw", b"# H\n0\n"), ("type_map.raw", b"H\nO\n")]
)
def test_type_files(tmp_path, rng, name, content):
    cases = write_cases(tmp_path / "data", rng, name, content)
    said = pack_skipping(tmp_path / "data", output=tmp_path / "packed.h5")
    kept = {system for system, _ in predict(tmp_path / "packed.h5")[1]}
    assert kept == {case for case in cases if f"broken: {tmp_path}/data/{case}/" not in said}


def test_xyz(tmp_path, rng):
    extras = b' pbc="T T T" s=[[1,2],[3,4]] t="a \\" b" Properties=species:S:1:pos:R:3:i:I:1:l:L:1'
    short = b'2\nLattice="5 0 0 0 5 0 0 0 5" stress="1 2 3 4 5 6"%s\nH 0 0 1 3 T\n8 1 0 0 4 F\n'
    samples = [xyz_text(make_frames(rng, 2, atoms=[2])).encode(), short % extras]
    inputs = [tmp_path / f"{index}.xyz" for index in range(CASES)]
    for index, path in enumerate(inputs):
        path.write_bytes(b"1\n\nH 0 0 0\n" + mutate(rng, samples[index % 2]))
    assert 0 < pack_skipping(*inputs, output=tmp_path / "a.h5").count("as broken") < 2 * CASES
    frames = packed_frames(tmp_path, *inputs, "--skip-bad")
    assert len(frames) > CASES
    assert all(np.isfinite(frame["coord"]).all() for frame in frames)


def test_lmdb_frames(tmp_path, rng):
    path = write_lmdb(tmp_path / "a", make_frames(rng, CASES, atoms=[1]))
    with lmdb.open(str(path)) as database, database.begin(write=True) as writing:
        for key in (b"%012d" % index for index in range(CASES)):
            writing.put(key, mutate(rng, writing.get(key)))
        metadata = writing.get(b"__metadata__")
    broken = pack_skipping(path, output=tmp_path / "a.h5").count("as broken")
    assert 0 < broken == CASES - len(packed_frames(tmp_path, path, "--skip-bad"))

    short = msgpack.packb(msgpack.unpackb(metadata) | {"frame_nlocs": [1] * 20})
    for _ in range(CASES // 10):
        with lmdb.open(str(path)) as database, database.begin(write=True) as writing:
            writing.put(b"__metadata__", mutate(rng, short))
        run("dpstats", path, "--skip-bad", status=[0, 1])
