"""What the keys and columns of extended XYZ mean: units, cells, species, charges and weights."""

import itertools

import numpy as np
import pytest
from frames import packed_frames, words
from programs import FIXTURES, assert_close, energies_of, predict, refusal, run, stats
from systems import write_system

from bench import checkpoint

CELL = 'Lattice="4 0 0 0 5 0 0 0 6"'
COLUMNS = "Properties=species:S:1:pos:R:3:forces:R:3"
ATOMS = ["O 0 0 0 2 0 0", "H 1 0 0 -2 0 0"]
LABELS = f'{CELL} {COLUMNS} energy=2 stress="2 2 2 0 0 0"'
HARTREE, BOHR, GPA = 27.211386, 0.52917721, 1 / 160.21766


@pytest.fixture
def write(tmp_path):
    def write(*headers, atoms=ATOMS):
        lines = (line for header in headers for line in [str(len(atoms)), header, *atoms])
        (tmp_path / "a.xyz").write_text("\n".join(lines) + "\n")
        return tmp_path / "a.xyz"

    return write


@pytest.fixture
def read(write, tmp_path):
    def read(header, *options, atoms=ATOMS):
        return packed_frames(tmp_path, write(header, atoms=atoms), *options)[0]

    return read


def firsts(frame, *names):
    return pytest.approx([np.ravel(frame[name])[0] for name in names], rel=1e-6)


@pytest.mark.parametrize(
    ("units", "factors"),
    [
        (["Hartree", "Ha/Bohr", "GPa"], [HARTREE, HARTREE / BOHR, GPA]),
        (["a.u.", "au", "hartree/bohr^3"], [HARTREE, HARTREE / BOHR, HARTREE / BOHR**3]),
        (["Ry", "Ry/au", "kbar"], [HARTREE / 2, HARTREE / 2 / BOHR, GPA / 10]),
        (["kcal/mol", "kcal/mol/Ang", "bar"], [0.0433641, 0.0433641, GPA / 1e4]),
        (["kJ_mol", "kJ/mol/nm", "Pa"], [0.01036427, 0.001036427, GPA / 1e9]),
        (["meV", "eV / Å", "eV/Å³"], [1e-3, 1, 1]),
    ],
)
def test_units_are_converted(read, units, factors):
    pairs = list(zip(["energy", "force", "stress"], units, strict=True))
    declared = " ".join(f'{name}-unit="{unit}"' for name, unit in pairs)
    options = [f"--{name}-unit={unit}" for name, unit in pairs]
    for frame in (
        read(f"{LABELS} {declared}"),
        read(f"{declared.replace('-unit', '_Units')} {LABELS}", *options),
        read(LABELS, *options),
    ):
        assert firsts(frame, "energy", "force", "virial") == list(
            2 * np.array([1, 1, -120]) * factors
        )


def test_each_frame_has_its_own_units(write):
    rows = predict(write("energy=1 energy-unit=Ha", "energy=1"))[1]
    assert_close([float(row["label"]) for row in rows.values()], [HARTREE, 1], 1e-6)


def test_what_follows_the_energys_unit(read, write, tmp_path):
    header = f'{LABELS} virial="3 3 3 0 0 0" energy-unit=Ha stress-unit=GPa'
    header = header.replace(COLUMNS, f"{COLUMNS}:atom_ener:I:1")
    frame = read(header, atoms=[f"{atom} 1" for atom in ATOMS])
    assert firsts(frame, "virial", "atom_ener", "force") == [3 * HARTREE, HARTREE, 2]
    assert firsts(frame, "stress") == [2 * GPA]
    said = run("dppack", tmp_path / "a.xyz", "-o", tmp_path / "b.h5").stderr
    assert "--force-unit" in said
    frame = read("dft=1 dft_unit=Ry energy=5 energy_unit=Ha", "--energy-key=dft")
    assert firsts(frame, "energy") == [HARTREE / 2]


def test_lengths_in_bohr(read):
    frame = read(f"{LABELS} length-unit=bohr force-unit=au stress-unit=au energy-unit=au")
    assert firsts(frame, "box", "virial") == [4 * BOHR, -240 * HARTREE]
    assert_close(frame["coord"][3], BOHR, 1e-8)


@pytest.mark.parametrize(
    ("keys", "options", "cause"),
    [
        ("energy-unit=erg", [], "energy-unit: expected eV, "),
        ("force_unit=eV", [], "force_unit: expected a unit of energy over"),
        ("stress-unit=eV/A^2", [], "stress-unit: expected GPa, "),
        ("pos-unit=inch", [], "pos-unit: expected A, bohr or nm, found 'inch'"),
        ("energy-unit=eV", ["--energy-unit=Ha"], "energy-unit=eV contradicts --energy-unit"),
        ("energy-unit=eV energy_unit=Ha", [], "energy_unit=Ha contradicts energy-unit"),
        ("length-unit=bohr", [], "its lengths are not in Å, and forces has no unit"),
        ("cell-unit=bohr", [], "cell-unit=bohr is not the unit of the positions"),
        ("units=real", [], "units=real does not say which label has which unit"),
    ],
)
def test_unknown_and_ambiguous_units_are_refused(write, keys, options, cause):
    path = write(f"{LABELS} units=metal", f"{LABELS} {keys}")
    assert f"a.xyz, frame 1 (from line 5): {cause}" in refusal("dpstats", path, *options)


def test_a_stress_must_fit_the_density(read, write):
    header = f'{CELL} energy=1 stress="-50 -50 -50 0 0 0"'
    assert "--stress-unit" in refusal("dpstats", write(header))
    assert firsts(read(header, "--stress-unit=eV/A^3"), "virial") == [6000]
    carbon_at_8_tpa = header.replace(CELL, 'Lattice="1.4 0 0 0 1.4 0 0 0 1.4"')
    assert firsts(read(carbon_at_8_tpa), "virial") == [50 * 1.4**3]


@pytest.mark.parametrize("pbc", [*itertools.product([0, 1], repeat=3)][1:-1])
def test_no_image_lies_across_an_open_side(write, tmp_path, rng, pbc):
    periodic = np.array(pbc, bool)
    coord = rng.normal(size=(5, 3)) * 40
    atoms = [f"H {words(position)}" for position in coord]
    skewed = 3 * np.eye(3) + rng.normal(size=(3, 3))
    parallel = np.where(periodic[:, None], skewed, skewed[periodic][0])
    cells = [skewed, skewed * periodic[:, None], parallel]
    headers = [
        f'Lattice="{words(cell)}" pbc="{words(pbc)}" energy={number} stress="1 0 0 0 0 0 0 0 0"'
        for number, cell in enumerate(cells)
    ]
    frames = packed_frames(tmp_path, write(*headers, atoms=atoms))
    for frame, cell in zip(frames, cells, strict=True):
        box = frame["box"].reshape(3, 3)
        assert frame["pbc"]
        assert np.array_equal(box[periodic], cell[periodic])
        assert np.array_equal(frame["coord"], coord.ravel())
        duals = np.linalg.inv(box)[:, ~periodic]
        assert ((1 - np.ptp(coord @ duals, axis=0)) / np.linalg.norm(duals, axis=0) > 100).all()
    assert firsts(frames[0], "virial") == [-abs(np.linalg.det(skewed))]
    assert "virial" not in frames[1]
    assert stats(tmp_path / "a.xyz")["frames"] == 3

    run("dppack", "unpack", tmp_path / "packed.h5", "-o", tmp_path / "b.xyz", "--format=extxyz")
    assert f'pbc="{" ".join("FT"[flag] for flag in pbc)}"' in (tmp_path / "b.xyz").read_text()
    for frame, again in zip(frames, packed_frames(tmp_path, tmp_path / "b.xyz"), strict=True):
        np.testing.assert_equal(again, frame)


def test_a_slab_has_the_energy_of_one_in_vacuum(write):
    def energy(height, pbc):
        path = write(f'Lattice="3 0 0 0 3 0 0 0 {height}" pbc="{pbc}" energy=1')
        return energies_of(predict(path, FIXTURES / "conformance/se_e2_a.pt")[1])["000000000"]

    assert_close(energy(2, "T T F"), energy(50, "T T T"), 1e-6)


@pytest.mark.parametrize(
    "cell",
    ["0 0 0 0 0 0 0 0 0", "4 0 0 0 5 0 0 0 0", "10 0 3.3333333 0 10 3.3333333 10 10 6.6666667"],
)
def test_a_periodic_cell_needs_a_volume(write, tmp_path, cell):
    path = write(f"{CELL} energy=1", f'Lattice="{cell}" energy=1')
    assert "frame 1 (from line 5): box: the cell has no volume" in refusal("dpstats", path)
    assert stats(path, "--skip-bad")["frames"] == 1
    box = np.array([[4, 0, 0, 0, 5, 0, 0, 0, 6], cell.split()], "f4")
    tree = write_system(tmp_path / "tree", "H", [0], coord=np.zeros((2, 3)), box=box)
    said = refusal("dppack", tree, "-o", tmp_path / "a.h5")
    assert "box.npy, frame 1: the cell has no volume" in said


def test_an_older_pack_of_a_cell_without_volume_still_opens(tmp_path):
    run("dppack", "verify", FIXTURES / "flat_cell.h5")
    run("dppack", "unpack", FIXTURES / "flat_cell.h5", "-o", tmp_path / "tree")
    (path,) = tmp_path.rglob("box.npy")
    assert np.array_equal(np.load(path), [[1, 0, 0, 0, 1, 0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("header", "atoms", "options"),
    [
        (LABELS.replace("stress", "Stresses"), ATOMS, []),
        (LABELS.replace("energy", "free_energy"), ATOMS, []),
        (LABELS.replace("energy", "DFT"), ATOMS, ["--energy-key=dft"]),
        (LABELS.replace("=2", "=0.2D+01").replace("4 0", "40d-1 0"), ATOMS, []),
        (LABELS, ["O 0 0 0 .2D1 0 0", "H 1.D0 0 0 -2 0 0"], []),
        (LABELS, [f"{ATOMS[0]} 7 # oxygen", ATOMS[1]], []),
        (
            f'a= {LABELS} virial="" b= "c d"="e" f = g = h i='.replace(" energy", " j= energy"),
            ATOMS,
            [],
        ),
        (f"{LABELS} pbc=[True, true, T]", ATOMS, []),
        (LABELS, ["2 0 0 0 2 0 0", "1 1 0 0 -2 0 0"], ["--type-map=H,O,C"]),
        (
            LABELS.replace("species:S", "type:I"),
            ["3 0 0 0 2 0 0", "1 1 0 0 -2 0 0"],
            ["--type-map=H,C,O"],
        ),
        (
            LABELS.replace("species:S", "Z:R"),
            ["8.0 0 0 0 2 0 0", "1.0 1 0 0 -2 0 0"],
            ["--type-map=C"],
        ),
        (LABELS, ["8 0 0 0 2 0 0", "1 1 0 0 -2 0 0"], []),
    ],
)
def test_other_spellings_give_the_same_frame(read, header, atoms, options):
    np.testing.assert_equal(read(header, *options, atoms=atoms), read(LABELS))


def test_d_exponents_in_raw_text(tmp_path):
    files = {"type": "0.0D+00", "type_map": "H", "coord": "0 0 1d0", "energy": "-1.36D+01"}
    for name, text in files.items():
        (tmp_path / f"{name}.raw").write_text(text)
    (tmp_path / "nopbc").touch()
    assert stats(tmp_path)["types"][0]["bias"] == pytest.approx(-13.6)


def test_atomic_numbers_go_before_species(read, tmp_path):
    header = "Properties=species:S:1:pos:R:3:Z:I:1"
    for names, loses in ("OH", False), ("XX", True), ("HO", True):
        frame = read(header, atoms=[f"{names[0]} 0 0 0 8", f"{names[1]} 0 0 1 1"])
        assert frame["names"] == ["O", "H"]
        said = run("dppack", tmp_path / "a.xyz", "-o", tmp_path / "b.h5", "-f").stderr
        assert ("species that differ" in said) == loses


@pytest.mark.parametrize(
    ("species", "options", "cause"),
    [
        ("12", [], "name them, from 1, with --type-map"),
        ("33", [], "name them, from 1, with --type-map"),
        ("1234567", [], "name them, from 1, with --type-map"),
        ("10", ["--type-map=O,H"], "atom 1: expected a species from 1 to 2"),
        ("81", ["--type-map=O,H"], "atom 0: expected a species from 1 to 2"),
    ],
)
def test_numbered_species_are_not_guessed(write, species, options, cause):
    path = write("energy=1", atoms=[f"{name} 0 0 {z}" for z, name in enumerate(species)])
    assert cause in refusal("dpstats", path, *options)


@pytest.fixture(scope="module")
def charged():
    for path in sorted(FIXTURES.glob("options/dpa3*.pt")):
        settings = checkpoint.read(path)["model"]["_extra_state"]["model_params"]
        if settings["descriptor"].get("add_chg_spin_ebd"):
            fitting = settings["fitting_net"]
            sizes = {"fparam": fitting["numb_fparam"], "aparam": 2 * fitting["numb_aparam"]}
            return path, {name: np.ones((1, size)) for name, size in sizes.items() if size}
    raise AssertionError


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"charge": -1, "spin": 2}, [-1, 2]),
        ({"Charge": 1, "Multiplicity": 2}, [1, 2]),
        ({"total_charge": 0.9999, "total_spin": 4}, [1, 4]),
        ({"charge": 0, "spin": 1, "multiplicity": 3}, [0, 3]),
        ({"charge": 2}, [2, 1]),
        ({"spin": 3}, [0, 3]),
    ],
)
def test_charge_and_spin_reach_the_model(read, tmp_path, charged, keys, expected):
    model, inputs = charged
    frame = read(
        " ".join(f'{key}="{words(value)}"' for key, value in (keys | inputs).items()) + " energy=1"
    )
    assert [*frame["charge_spin"]] == expected

    def energy(data):
        (row,) = predict(data, model)[1].values()
        return float(row["prediction"])

    def tree(name, **arrays):
        arrays |= inputs | {"coord": [frame["coord"]], "energy": [1.0]}
        return write_system(tmp_path / name, "OH", [0, 1], **arrays)

    right = energy(tree("right", charge_spin=[expected]))
    assert abs(right - energy(tree("neutral", charge_spin=[[0, 1]]))) > 1e-5
    keys_only = tree("keys", **{key: [value] for key, value in keys.items()})
    run("dppack", keys_only, "-o", tmp_path / "keys.h5")
    for data in "a.xyz", "packed.h5", "keys.h5":
        assert_close(energy(tmp_path / data), right, 1e-9)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [("charge=0.5", "charge is not a whole number"), ("spin=5 mult=2", "mult and spin disagree")],
)
def test_unclear_charges_stop_only_a_model_that_takes_them(write, tmp_path, charged, keys, cause):
    model, inputs = charged
    path = write(" ".join([keys, "energy=1", *(f'{k}="{words(v)}"' for k, v in inputs.items())]))
    assert cause in refusal("dpstats", path, model)
    assert cause in run("dppack", path, "-o", tmp_path / "a.h5").stderr
    assert stats(path)["frames"] == 1


@pytest.mark.parametrize(
    ("keys", "hidden"),
    [
        ("config_weight=0", {"energy", "force", "virial"}),
        ("Weight=0.0", {"energy", "force", "virial"}),
        ("config_energy_weight=0", {"energy"}),
        ("ENERGY_WEIGHT=0", {"energy"}),
        ("config_forces_weight=0", {"force"}),
        ("config_stress_weight=0", {"virial"}),
        ("config_virials_weight=0 weight=0.1", set()),
        ('config_virials_weight=0 virial="-240 0 0 0 0 0"', {"virial"}),
    ],
)
def test_a_pack_keeps_labels_of_zero_weight_from_training(read, keys, hidden):
    frame = read(f"{LABELS} {keys}")
    for label, value in {"energy": 2, "force": 2, "virial": -240}.items():
        assert (label in frame) != (label in hidden)
        assert firsts(frame, f"zero_weight_{label}" if label in hidden else label) == [value]


def test_a_label_of_zero_weight_may_be_nan(write):
    path = write("energy=-4", "energy=nan config_energy_weight=0", atoms=["H 0 0 0"])
    assert stats(path)["types"][0]["bias"] == pytest.approx(-4)
