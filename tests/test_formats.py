"""Raw text, DeePMD HDF5, LMDB and extended XYZ give the frames that were written."""

import gzip
import resource

import h5py
import numpy as np
import pytest
from frames import (
    assert_same_frames,
    encode,
    make_frames,
    packed_frames,
    write_hdf5,
    write_lmdb,
    write_raw,
    write_xyz,
    xyz_text,
)
from programs import CONFORMANCE, assert_close, predict, refusal, run, stats
from systems import write_system

MODEL = CONFORMANCE / "se_e2_a.pt"
WRITERS = {
    "raw": write_raw,
    "hdf5": write_hdf5,
    "mixed": lambda path, frames: write_hdf5(path, frames, mixed=True),
    "lmdb": write_lmdb,
    "xyz": write_xyz,
}
CELL = 'Lattice="2 0 0 0 0 3 0 4 0"'  # left-handed, with a volume of 24
COLUMNS = "Properties=species:S:1:pos:R:3"


@pytest.fixture
def frames(rng):
    return make_frames(rng)


@pytest.fixture
def read_xyz(tmp_path):
    def read(header, *options, atoms=("H 0 0 1",)):
        (tmp_path / "a.xyz").write_text("\n".join([str(len(atoms)), header, *atoms]))
        return packed_frames(tmp_path, tmp_path / "a.xyz", *options)[0]

    return read


@pytest.mark.parametrize("kind", WRITERS)
def test_every_value_arrives(tmp_path, frames, kind):
    data = WRITERS[kind](tmp_path / "data", frames)
    assert_same_frames(packed_frames(tmp_path, data), frames)
    rows = predict(data, MODEL)[1]
    labels = {int(system) + frame: float(row["label"]) for (system, frame), row in rows.items()}
    assert labels == {index: frame["energy"] for index, frame in enumerate(frames)}
    assert predict(tmp_path / "packed.h5", MODEL)[1].keys() == rows.keys()
    run("dppack", "verify", tmp_path / "packed.h5", "--against", data)
    run("dppack", "unpack", tmp_path / "packed.h5", "-o", tmp_path / "tree")
    assert_same_frames(packed_frames(tmp_path, tmp_path / "tree"), frames)


@pytest.mark.threads
def test_all_kinds_mix_whatever_the_threads(tmp_path, rng):
    frames = make_frames(rng, 100)
    inputs = [
        write(tmp_path / kind, frames[i * 20 :][:20])
        for i, (kind, write) in enumerate(WRITERS.items())
    ]
    assert_same_frames(packed_frames(tmp_path, *inputs, "-j", 7), frames)
    first = (tmp_path / "packed.h5").read_bytes()
    packed_frames(tmp_path, *inputs, "-j", 1)
    assert (tmp_path / "packed.h5").read_bytes() == first


@pytest.mark.threads
@pytest.mark.parametrize("kind", WRITERS)
def test_frames_larger_than_any_buffer(tmp_path, rng, kind):
    frames = make_frames(rng, 4, atoms=[15000])
    assert_same_frames(packed_frames(tmp_path, WRITERS[kind](tmp_path / "data", frames)), frames)


@pytest.mark.threads
@pytest.mark.parametrize("write", [write_xyz, write_lmdb])
def test_long_files_are_cut_alike_by_both_programs(tmp_path, rng, write):
    frames = [frame | {"types": np.arange(3)} for frame in make_frames(rng, 3000, atoms=[3])]
    data = write(tmp_path / "data", frames)
    assert_same_frames(packed_frames(tmp_path, data), frames)
    rows = predict(data)[1]
    assert rows == predict(tmp_path / "packed.h5")[1]
    assert [int(system) + frame for system, frame in rows] == [*range(3000)]


def test_few_file_descriptors(tmp_path, rng):
    for index in range(100):
        coord, energy = rng.normal(size=(400, 90)), rng.normal(size=400)
        write_system(tmp_path / f"tree/{index}", "H", [0] * 30, coord=coord, energy=energy)
    inputs = [write_xyz(tmp_path / f"{i}.xyz", make_frames(rng, 2)) for i in range(70)]
    inputs += [write_hdf5(tmp_path / f"{i}.hdf5", make_frames(rng, 2)) for i in range(70)]
    words = [tmp_path / "tree", *inputs, "-j", 200]
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))}
    run("dppack", *words, "-o", tmp_path / "packed.h5", **limit)
    assert stats(*words, **limit)["frames"] == stats(tmp_path / "packed.h5")["frames"] == 40280


@pytest.mark.parametrize(
    ("energy", "kind", "warns"), [(32767, "f4", 0), (-32768, "f4", 1), (1e6, "f8", 0)]
)
def test_rounded_energies_are_pointed_out(tmp_path, energy, kind, warns):
    energies = np.array([1, energy], kind)
    write_system(tmp_path / "a", "H", [0], coord=np.zeros((2, 3)), energy=energies)
    for words in ("dpstats",), ("dppack", "-o", tmp_path / "packed.h5"):
        message = "a, frame 1: float32 has rounded the energy -32768 eV by up to 2.0 meV"
        said = run(*words, tmp_path / "a").stderr
        assert said.count("has rounded") == said.count(message) == warns


def test_raw_text_as_people_save_it(tmp_path, frames):
    root = write_raw(tmp_path / "data", frames)
    for path, end in zip(
        sorted(root.glob("*/*.raw")), ["\r\n", "\r", " # note\n\n"] * 99, strict=False
    ):
        text = path.read_text().replace(" ", " \t").replace("\n", end)
        path.write_bytes(f"\ufeff# a title{end}{text}".rstrip().encode())
    (root / "000000000/notes.raw").write_text("1\nno table\n")
    assert_same_frames(packed_frames(tmp_path, root), frames)


def test_long_raw_files_are_read_by_range(tmp_path, rng):
    coord, energy = rng.normal(size=(30000, 3)), np.arange(30000.0)
    np.savetxt(tmp_path / "coord.raw", coord)
    np.savetxt(tmp_path / "energy.raw", energy)
    for name, text in {"type.raw": "0", "type_map.raw": "H", "nopbc": ""}.items():
        (tmp_path / name).write_text(text)
    assert np.array_equal([frame["coord"] for frame in packed_frames(tmp_path, tmp_path)], coord)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("energy", "1\n2,5\n", "energy.raw, line 2, frame 1: expected a number, found '2,5'"),
        ("energy", "1\n", "energy.raw: expected 2 frames, as in coord.raw"),
        ("energy", "1\nnan\n", "energy.raw, frame 1: expected a finite number"),
        ("force", "1 " * 9 + "\n1 1", "force.raw, line 2, frame 1: expected 9 values"),
        ("box", None, "box.raw is missing"),
        ("type", None, "000000000/type.raw is missing"),
    ],
)
def test_broken_raw_text(tmp_path, frames, name, text, cause):
    path = write_raw(tmp_path / "data", frames) / f"000000000/{name}.raw"
    path.write_text(text) if text else path.unlink()
    assert cause in refusal("dppack", tmp_path / "data", "-o", tmp_path / "packed.h5")


@pytest.mark.parametrize("line_end", [b"\r\n", b" \n", b"junk\n"])
def test_npy_values_that_are_out_of_place(tmp_path, line_end):
    system = write_system(tmp_path / "data", "H", [0], coord=np.zeros((2, 3)), energy=np.ones(2))
    file = system / "set.000/energy.npy"
    sound = file.read_bytes()
    file.write_bytes(sound + b"more")  # NumPy ignores what follows the values
    assert_close(stats(system)["types"][0]["bias"], 1, 1e-12)
    file.write_bytes(sound.replace(b"\n", line_end))
    assert f"{file}: the header is longer than it says" in refusal("dpstats", system)


def test_a_group_of_an_hdf5_file(tmp_path, frames):
    path = write_hdf5(tmp_path / "a#b.h5", frames[:4], under="train/x")
    write_hdf5(path, frames[4:], under="valid")
    with h5py.File(path, "a") as file:
        file["train/loop"], file["train/y"] = h5py.SoftLink("/train"), file["train/x"]
    assert_same_frames(packed_frames(tmp_path, path), frames)
    assert_same_frames(packed_frames(tmp_path, f"{path}#/train/"), frames[:4])
    assert stats(f"{path}#valid")["frames"] == 8
    assert predict(f"{path}#/valid/000000002")[1].keys() == {(".", 0), (".", 1)}
    assert stats(f"{path}#/")["frames"] == 12
    assert "/nowhere" in refusal("dpstats", f"{path}#/nowhere")


def test_hdf5_shapes_and_faults(tmp_path, frames):
    path = write_hdf5(tmp_path / "a.h5", frames)

    def replace(name, values):
        with h5py.File(path, "a") as file:
            del file[f"000000000/{name}"]
            if values is not None:
                file[f"000000000/{name}"] = values

    replace(
        "set.000/force.npy",
        np.reshape([each["force"] for each in frames[:2]], (1, -1)).astype(">f8"),
    )
    assert_same_frames(packed_frames(tmp_path, path), frames)
    replace("set.000/energy.npy", [1, np.inf])
    assert "a.h5#/000000000/set.000/energy.npy, frame 1: expected a finite" in refusal(
        "dpstats", path
    )
    replace("type.raw", None)
    assert "a.h5#/000000000/type.raw is missing" in refusal("dpstats", path)
    assert stats(path, "--skip-bad")["frames"] == 10
    h5py.File(path, "w").close()
    assert "a.h5: no systems found" in refusal("dpstats", path)


def test_lmdb_spellings(tmp_path, frames):
    def change(index, entry):
        entry["energy"] = frames[index]["energy"]
        del entry["energies"]
        entry["coords"] = {
            key.encode(): value
            for key, value in encode(frames[index]["coord"].astype(">f8")).items()
        }
        entry |= {"atom_numbs": [1, 2, 3], "find_atomic_ener": 0.0, "source": "a paper"}
        entry["atomic_ener"] = encode(np.zeros(len(frames[index]["types"])))

    path = write_lmdb(
        tmp_path / "a", frames, change, frame_idx_fmt="d", type_map=["O", "H", "C", "Xe"]
    )
    assert_same_frames(packed_frames(tmp_path, path / "data.mdb"), frames)
    assert run("dppack", path, "-o", tmp_path / "b.h5").stderr.count("'source'") == 1


def test_lmdb_padding_and_zero_cells(tmp_path, frames):
    frame = frames[0] | {"types": np.array([2, -1, 1]), "box": np.zeros(9)}
    (found,) = packed_frames(tmp_path, write_lmdb(tmp_path / "a", [frame]))
    assert (found["names"], found["pbc"]) == (["C", "padding", "H"], False)


def test_broken_lmdb(tmp_path, frames):
    frames[3]["types"] = np.array([0, 1, 3, 0])
    assert "a, frame 3: expected a type from -1 to 2" in refusal(
        "dpstats", write_lmdb(tmp_path / "a", frames)
    )
    assert "expected 13 frames" in refusal(
        "dpstats", write_lmdb(tmp_path / "b", frames, nframes=13)
    )
    data = tmp_path / "a/data.mdb"
    data.write_bytes(data.read_bytes()[:-4096])
    assert "truncated" in refusal("dpstats", tmp_path / "a")


def test_xyz_as_people_save_it(tmp_path, frames):
    text = xyz_text(frames)
    for other in (
        "\ufeff" + text.replace("\n", " \r\n"),
        text.replace("\n", "\r").rstrip(),
        text.replace("\n3\n", "\n\n  3\n") + "\n\n",
        text.replace(" ", "\t").replace("=", " = "),
        text.replace("Lattice", "lattice").replace("energy", "Energy").replace("forces", "force"),
        text.replace("energy", "REF_energy").replace("forces", "REF_forces").replace('"', "'"),
        text.replace("\nO ", "\n8 ").replace("\nH ", "\nh "),
    ):
        (tmp_path / "a.xyz").write_bytes(other.encode())
        assert_same_frames(packed_frames(tmp_path, tmp_path / "a.xyz"), frames)


def test_xyz_numbers_are_rounded_correctly(read_xyz, rng):
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-6, 9, 3000)
    texts = [f"{value:.{rng.integers(0, 20)}{rng.choice([*'fffe'])}}" for value in values]
    texts += ["-0.0", "+1", ".5", "5.", "9007199254740993", "1E-320"]
    found = read_xyz("", atoms=["H " + " ".join(row) for row in np.reshape(texts, (-1, 3))])
    assert found["coord"].tobytes() == np.array([*map(float, texts)]).tobytes()


@pytest.mark.parametrize(
    "stress",
    [
        'stress="1 6 5 6 2 4 5 4 3"',
        'stress="1 2 3 4 5 6"',
        "REF_stress=[[1,6,5], [6,2,4], [5,4,3]]",
        'REF_stress="_JSON [[1, 6, 5], [6, 2, 4], [5, 4, 3]]"',
    ],
)
def test_stress_becomes_virial(read_xyz, stress):
    assert_close(
        read_xyz(f"{CELL} {stress}")["virial"], -24 * np.array([1, 6, 5, 6, 2, 4, 5, 4, 3]), 0
    )


def test_options_choose_the_keys(read_xyz, tmp_path):
    header = f'{CELL} energy=1 dft=2 virial="{"1 " * 9}" s="{"2 " * 9}" {COLUMNS}:forces:R:3:f:R:3'
    atoms = ["H 0 0 0 1 1 1 2 2 2"]
    found = read_xyz(header, "--energy-key=dft", "--forces-key=f", "--stress-key=s", atoms=atoms)
    assert (found["energy"], found["force"][0], found["virial"][0]) == (2, 2, -48)
    assert (found["xyz_energy"], found["forces"][0], found["xyz_virial"][0]) == (1, 1, 1)
    assert read_xyz(header, "--virial-key=s", atoms=atoms)["virial"][0] == 2
    assert "energy" not in read_xyz(header, "--energy-key=typo", atoms=atoms)
    words = [tmp_path / "a.xyz", "-o", tmp_path / "b.h5", "--energy-key=typo"]
    assert "no frame takes a label from 'typo'" in run("dppack", *words).stderr


def test_other_xyz_fields_are_kept_or_listed(read_xyz, tmp_path):
    header = (
        f'{CELL} pbc="F F F" weight=0.5 name="a \\" energy=3" {COLUMNS}:tags:I:1:move:L:1:id:S:1'
    )
    found = read_xyz(header, atoms=["CU 0 0 0 7 T x", "Ow 0 0 1 -8 F y"])
    assert found.keys() == {"names", "pbc", "coord", "box", "weight", "tags", "move"}
    assert (found["names"], found["pbc"], found["weight"]) == (["Cu", "Ow"], False, 0.5)
    assert ([*found["tags"]], [*found["move"]]) == ([7, -8], [True, False])
    said = run("dppack", tmp_path / "a.xyz", "-o", tmp_path / "b.h5", "-q").stderr
    assert "'name'" in said
    assert "'id'" in said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2\nenergy=1\nH 0 0 0", "truncated: expected 2 atoms, found 1"),
        ("2\n\nH 0 0 0\nH 0 0 1\nH 0 0 2", "after its 2 atoms"),
        ("2\n\nH 0 0 0\nH 0 0 1\n99999999999\n", "after its 2 atoms"),
        ("0\n\n", "it has no atoms"),
        ("1\n\nH 0 0", "atom 0: expected the 4 columns of Properties, found 3"),
        ("1\n\nH 0 0 1,5", "atom 0: pos: expected a number, found '1,5'"),
        ("1\n\nH 0 0 nan", "coord: expected a finite number"),
        ("1\nenergy=-1,5\nH 0 0 0", "energy: expected 1 number, found '-1,5'"),
        ("1\nenergy=1 REF_energy=2\nH 0 0 0", "it has both energy and REF_energy; choose one with"),
        ('1\nname="a energy=1\nH 0 0 0', "a quote or bracket in the second line is not closed"),
        ('1\npbc="T T T"\nH 0 0 0', "pbc says periodic, but there is no Lattice"),
        ('1\nLattice="1 2 3"\nH 0 0 0', "Lattice: expected 9 numbers"),
        ("1\nProperties=species:S:1:pos:R\nH 0 0 0", "Properties: expected NAME:KIND:WIDTH"),
    ],
)
def test_broken_xyz_names_the_frame(tmp_path, text, cause):
    (tmp_path / "a.xyz").write_text("1\nenergy=1\nH 0 0 0\n" + text)
    message = refusal("dppack", tmp_path / "a.xyz", "-o", tmp_path / "packed.h5")
    assert f"a.xyz, frame 1 (from line 4): {cause}" in message
    assert not (tmp_path / "packed.h5").exists()


def test_files_of_other_kinds_say_what_they_are(tmp_path, frames):
    text = xyz_text(frames)
    for content, cause in (
        (gzip.compress(text.encode()), "decompress it"),
        (text.encode("utf-16"), "UTF-16"),
        (b"", "has no frames"),
        (b"title\n" + text.encode(), "line 1: expected a frame's number of atoms"),
    ):
        (tmp_path / "a.xyz").write_bytes(content)
        assert cause in refusal("dpstats", tmp_path / "a.xyz")


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_line_ends_at_the_edge_of_a_buffer(tmp_path, end):
    for shift in range(11):
        lines = ["9000", "energy=1" + " " * shift, *["H 0 0 0.5"] * 9000]
        (tmp_path / f"{shift}.xyz").write_bytes(end.join(lines).encode())
    assert stats(*tmp_path.iterdir())["atoms"] == 11 * 9000
