"""Faults that could hide from the search, and sound data that could pass for faults."""

import numpy as np
import pytest
from programs import CONFORMANCE, ROOT, assert_close, column, predict, refusal, run, stats
from systems import scatter, write_system

HARTREE = 27.211386
FAULTS = {
    "hartree": lambda energy, _: energy / HARTREE,
    "kcal": lambda energy, _: energy * 23.0605,
    "rydberg": lambda energy, _: energy / 13.6057,
    "per atom": lambda energy, atoms: energy / atoms,
    "zero": lambda energy, _: 0 * energy,
    "sign": lambda energy, _: -energy,
    "offset": lambda energy, atoms: energy + 15 * atoms,
}
ELEMENTS = """H C O N He Li Be B F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga
Ge As Se Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd
Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Ac Th Pa U Np Pu""".split()
BIAS = np.concatenate([[-13.6, -1030.5, -2042.1, -1480.2], -2 - np.arange(85) * 0.37 % 7])


def labels(rng, counts, frames=3, offset=0.005, noise=0.005):
    return [
        row @ BIAS[: len(row)] + row.sum() * (rng.normal(0, offset) + rng.normal(0, noise, frames))
        for row in counts
    ]


def spoiled(counts, energies, bad, fault):
    return [
        FAULTS[fault](energy, counts[i].sum()) if i in bad else energy
        for i, energy in enumerate(energies)
    ]


def search(folder, counts, energies, *words, cells=None):
    """The numbers of the systems in the list, and the findings. Unless `cells` says which have one,
    systems alternate between having a cell and none, so that no two become one."""
    frames, first_frames = [], {}
    for number, (row, energy) in enumerate(zip(counts, energies, strict=True)):
        atoms = "".join(f"{ELEMENTS[i]} 0 0 0\n" * row[i] for i in np.flatnonzero(row))
        cell = 'Lattice="9 0 0 0 9 0 0 0 9" ' * int(number % 2 if cells is None else cells[number])
        first_frames[len(frames)] = number
        frames += [f"{row.sum()}\n{cell}energy={each:.17g}\n{atoms}" for each in energy]
    (folder / "in.xyz").write_text("".join(frames))
    entries, found = entries_of(folder, folder / "in.xyz", *words)
    return {first_frames[int(entry)] for entry in entries}, found


def entries_of(folder, *words):
    found = stats(*words, "--outliers", folder / "bad.txt", "-f")["outliers"]
    return (folder / "bad.txt").read_text().splitlines()[1:], found


@pytest.mark.parametrize("elements", [4, 7])
def test_any_one_of_twelve_systems_is_found(tmp_path, rng, elements):
    counts = rng.integers(1, 9, (12, elements))
    energies = labels(rng, counts)
    for bad in range(12):
        fault = [*FAULTS][bad % len(FAULTS)]
        assert search(tmp_path, counts, spoiled(counts, energies, {bad}, fault))[0] == {bad}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("which", ["large", "long", "rich", "water"])
def test_three_systems_of_ten_are_found(tmp_path, rng, fault, which):
    counts = rng.integers(1, 9, (150, 5))
    if which == "water":
        counts = rng.integers(2, 9, (150, 1)) * [2, 0, 1]
    key = counts[:, 2] / counts.sum(1) if which == "rich" else counts.sum(1)
    bad = set(range(45) if which == "long" else np.argsort(-key)[:45])
    energies = labels(rng, counts, frames=1)
    if which == "long":
        energies[:45] = labels(rng, counts[:45], frames=10)
    assert search(tmp_path, counts, spoiled(counts, energies, bad, fault))[0] == bad


def crystals(rng, count):
    counts = np.zeros((count, len(ELEMENTS)), int)
    for row in counts:
        chosen = rng.choice(len(row), rng.integers(2, 5), replace=False)
        row[chosen] = rng.integers(2, 6, len(chosen))
    return counts


@pytest.mark.parametrize("count", [500, 4000])
def test_faults_of_all_kinds_are_found_among_89_elements(tmp_path, rng, count):
    counts = crystals(rng, count)
    energies, bad = labels(rng, counts, frames=1), range(3 * count // 10)
    for first, fault in enumerate(FAULTS):
        energies = spoiled(counts, energies, bad[first :: len(FAULTS)], fault)
    assert search(tmp_path, counts, energies)[0] == set(bad)


def test_a_rare_element_is_checked_among_many_systems(tmp_path, rng):
    counts = rng.integers(1, 4, (6000, 4)) * [1, 1, 1, 0]
    counts[[10, 2000, 3000, 5000], 3] = 1, 2, 3, 2
    listed, found = search(
        tmp_path, counts, spoiled(counts, labels(rng, counts, frames=1), {3000}, "hartree")
    )
    assert (listed, found["systems_unchecked"]) == ({3000}, 0)


@pytest.mark.parametrize("formulas", [6, 30])
def test_small_clean_sets_raise_no_alarm(tmp_path, rng, formulas):
    """Each formula has an offset of its own, which all its systems share."""
    for count in range(2, 31):
        counts = rng.integers(1, 9, (formulas, 4))
        energies = labels(rng, counts, frames=1, offset=0.2)
        chosen = np.arange(count) % formulas
        noisy = [energies[i] + rng.normal(0, 0.02, 1 + count % 4) for i in chosen]
        listed, found = search(tmp_path, counts[chosen], noisy)
        assert (listed, found["bent"]) == (set(), False)


def test_a_second_phase_is_reported_but_not_listed(tmp_path, rng):
    counts = rng.integers(8, 16, (60, 1)) * [2, 0, 1]
    energies = labels(rng, counts)
    for i in range(15):
        energies[i] -= 0.2 * counts[i].sum()
    listed, found = search(tmp_path, counts, spoiled(counts, energies, {40}, "hartree"))
    assert (listed, found["systems_varied"]) == ({40}, 15)
    assert "stands apart." not in run("dpstats", tmp_path / "in.xyz").stdout


@pytest.mark.parametrize("molecules", [2, 12, 38])
def test_molecules_beside_a_bulk_are_not_listed(tmp_path, rng, molecules):
    counts = rng.integers(15, 40, (40, 3))
    counts[:molecules] = rng.integers(1, 4, (molecules, 3))
    energies = labels(rng, counts)
    for i in range(molecules):
        energies[i] += rng.normal(2, 0.2) * counts[i].sum()
    listed, found = search(tmp_path, counts, energies)
    assert (listed, found["bent"]) == (set(), False)


def offset_by(counts, energies, bad, offset):
    return [each + offset * counts[i].sum() * (i in bad) for i, each in enumerate(energies)]


def test_one_of_twelve_systems_with_eight_elements_is_never_cleared(tmp_path, rng):
    found_count = 0
    for _ in range(10):
        counts = rng.integers(1, 9, (12, 8))
        for offset, spread in (5, 0.1), (0.7, 0.02):
            energies = offset_by(counts, labels(rng, counts, offset=spread), {0}, offset)
            listed, found = search(tmp_path, counts, energies)
            assert listed == {0} or (
                not listed and found["systems_varied"] + found["systems_unchecked"]
            )
            found_count += offset == 5 and listed == {0}
    assert found_count >= 8


def test_one_of_three_systems_is_found_if_it_is_far_off(tmp_path, rng):
    counts = np.outer([4, 9, 6], [2, 0, 1])
    assert search(tmp_path, counts, offset_by(counts, labels(rng, counts), {1}, 5))[0] == {1}


def test_two_systems_that_disagree_grossly_get_a_warning(tmp_path, rng):
    counts = np.outer([4, 9], [2, 0, 1])
    assert search(tmp_path, counts, offset_by(counts, labels(rng, counts), {1}, 5))[0] == set()
    assert "may be wrong" in run("dpstats", tmp_path / "in.xyz").stderr


@pytest.mark.parametrize(("systems", "faults"), [(12, 1), (200, 60)])
@pytest.mark.parametrize(("larger", "offset"), [(True, -5), (True, -1), (False, -1), (False, 1)])
def test_size_alone_excuses_no_fault(tmp_path, rng, systems, faults, larger, offset):
    counts, bad = rng.integers(1, 9, (systems, 4)), set(range(faults))
    counts[0] = 4, 5, 3, 4
    counts[slice(faults) if larger else slice(faults, None)] *= 4
    energies = offset_by(counts, labels(rng, counts, offset=0.03), bad, offset)
    assert search(tmp_path, counts, energies, cells=[True] * systems)[0] == bad


@pytest.mark.parametrize("cell", [False, True])
def test_large_molecules_are_told_from_faults_by_their_cell(tmp_path, rng, cell):
    counts = rng.integers(15, 40, (30, 3))
    energies = offset_by(counts, labels(rng, counts), {0, 1}, 1.2)
    listed, found = search(tmp_path, counts, energies, cells=[cell] * 2 + [True] * 28)
    assert (listed, found["systems_varied"]) == (({0, 1}, 0) if cell else (set(), 2))
    run("dppack", tmp_path / "in.xyz", "-o", tmp_path / "a.h5")
    parts = [tmp_path / f"{part}.state" for part in (1, 2)]
    for number, part in enumerate(parts, 1):
        run("dpstats", tmp_path / "a.h5", "--part", f"{number}/2", "--save", part)
    assert stats("merge", *parts)["outliers"]["systems_varied"] == found["systems_varied"]


@pytest.mark.parametrize(("systems", "others", "offset"), [(20, 10, 1.0), (12, 1, -0.12)])
def test_other_phases_of_an_element_are_not_listed(tmp_path, rng, systems, others, offset):
    counts = np.tile([0, 64], (systems, 1))
    energies = offset_by(counts, labels(rng, counts), range(others), offset)
    listed, found = search(tmp_path, counts, energies)
    assert (listed, found["systems_varied"]) == (set(), others)


def test_what_cannot_be_checked_gets_no_all_clear(tmp_path, rng):
    counts = rng.integers(1, 9, (20, 4)) * [1, 1, 1, 0]
    counts[7, 3] = 2
    listed, found = search(tmp_path, counts, spoiled(counts, labels(rng, counts), {7}, "hartree"))
    assert (listed, found["systems_unchecked"]) == (set(), 1)
    text = run("dpstats", tmp_path / "in.xyz").stdout
    assert "could not be checked" in text
    assert "000000021" in text
    assert "No system or frame stands apart" not in text


def test_of_an_elements_two_systems_the_one_in_another_unit_is_found(tmp_path, rng):
    counts = rng.integers(1, 9, (20, 4)) * [1, 1, 1, 0]
    counts[[3, 7], 3] = 2, 5
    for bad in 3, 7:
        energies = spoiled(counts, labels(rng, counts), {bad}, "hartree")
        assert search(tmp_path, counts, energies)[0] == {bad}


def test_a_fault_that_cannot_be_located_still_spoils_the_fit(tmp_path, rng):
    counts = rng.integers(1, 9, (5, 4))
    listed, found = search(tmp_path, counts, spoiled(counts, labels(rng, counts), {2}, "kcal"))
    assert (listed, found["systems_unchecked"], found["bent"]) == (set(), 5, True)


def test_a_preset_is_no_fault_and_checks_an_only_system(tmp_path, rng):
    counts = rng.integers(1, 9, (30, 4)) * [1, 1, 1, 0]
    counts[5:, 0], counts[7, 3] = 0, 2
    energies = spoiled(counts, labels(rng, counts), {7}, "hartree")
    presets = ["--preset", "H=0", "--preset", "N=-1480.2"]
    assert search(tmp_path, counts, energies, *presets)[0] == {7}


def test_a_type_that_the_model_excludes_is_no_fault(tmp_path, rng, changed_model):
    model = changed_model("dpa1", lambda settings, _: settings.update(atom_exclude_types=[0, 1]))
    counts = rng.integers(1, 9, (20, 3))
    energies = spoiled(counts, labels(rng, counts), {4}, "sign")
    assert search(tmp_path, counts, energies, model, "--mode", "set")[0] == {4}


def write_frames(path, rng, types, spoil=lambda energy: energy, **arrays):
    """`types` has a row for each frame. They make a mixed-type system if they differ."""
    energy = BIAS[types].sum(1) + types.shape[1] * rng.normal(0, 0.005, len(types))
    coord = scatter(rng, *types.shape)
    types = types[0] if (types == types[0]).all() else types
    write_system(path, ELEMENTS[:3], types, coord=coord, energy=spoil(energy), **arrays)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("frames", [20, 3000])
def test_bad_frames_of_a_single_system_are_found(tmp_path, rng, mixed, frames):
    types = rng.integers(0, 3, (frames, 9)) if mixed else np.tile([0, 0, 2], (frames, 1))
    bad = np.arange(frames) % 10 < 3
    write_frames(tmp_path / "data/s", rng, types, lambda e: np.where(bad, e / HARTREE, e))
    assert entries_of(tmp_path, tmp_path / "data")[0] == [f"s\t{i}" for i in np.flatnonzero(bad)]


@pytest.mark.parametrize("mixed", [False, True])
def test_a_second_phase_within_a_system_is_not_listed(tmp_path, rng, mixed):
    types = rng.integers(0, 3, (100, 9)) if mixed else np.tile([0, 0, 2] * 3, (100, 1))
    offsets = 9 * 0.3 * (np.arange(100) < 25) + 9 * 3 * (np.arange(100) == 60)
    write_frames(tmp_path / "data/s", rng, types, lambda energy: energy + offsets)
    entries, found = entries_of(tmp_path, tmp_path / "data")
    assert (entries, found["systems_varied"]) == (["s\t60"], 1)


def test_a_tree_and_its_pack_have_the_same_findings(tmp_path, rng):
    """The mixed system in Hartree has most of the frames, and one other is mostly zero."""
    data = tmp_path / "data"
    for number in range(12):
        write_frames(data / f"m{number:02}", rng, rng.integers(0, 3, (8, 6 + number % 3)))
        write_frames(data / f"s{number:02}", rng, np.tile([0, 1, 2, number % 3], (5, 1)))
    write_frames(data / "m50", rng, rng.integers(0, 3, (2000, 7)), lambda e: e / HARTREE)
    write_frames(data / "s50", rng, np.tile([0, 1, 2, 2], (5, 1)), lambda e: e * [0, 1, 0, 0, 1])
    run("dppack", data, "-o", tmp_path / "a.h5")
    entries, found = entries_of(tmp_path, data, "-j", 1)
    assert entries == ["m50", "s50\t0", "s50\t2", "s50\t3"]
    packed_entries, packed = entries_of(tmp_path, tmp_path / "a.h5", "-j", 3, "--memory", "64M")
    assert_close(packed.pop("shift_per_atom"), found.pop("shift_per_atom"), 1e-8)
    assert (packed_entries, packed) == (entries, found)


def test_atomic_labels_are_judged_by_their_sum(tmp_path, rng):
    for number in range(12):
        types = rng.integers(0, 3, 8)
        atomic = (BIAS[types] + rng.normal(0, 0.01, (4, 8))) / (HARTREE if number == 5 else 1)
        coord = scatter(rng, 4, 8)
        write_system(tmp_path / f"data/{number}", "HCO", types, coord=coord, atom_ener=atomic)
    entries, found = entries_of(tmp_path, tmp_path / "data")
    assert (entries, found["bent"]) == (["5"], True)


def test_a_long_name_is_kept_whole(tmp_path, rng):
    name = "/".join(["n" * 200] * 12)
    for number in range(8):
        write_frames(tmp_path / f"data/{number}", rng, np.tile([0, 0, 2], (3, 1)))
    write_frames(tmp_path / "data" / name, rng, np.tile([0, 0, 2], (3, 1)), lambda e: -e)
    entries, found = entries_of(tmp_path, tmp_path / "data")
    assert entries == [found["worst_systems"][0]["system"]] == [name]


def test_each_example_system_is_found_or_not_cleared(tmp_path, copy_of):
    data, found_count = copy_of(ROOT / "examples/molecules"), 0
    for path in sorted(data.glob("*/set.000/energy.npy")):
        energy = np.load(path)
        np.save(path, energy / HARTREE)
        entries, _ = entries_of(tmp_path, data)
        np.save(path, energy)
        assert entries in ([], [path.parts[-3]])
        found_count += len(entries)
    assert 16 - found_count == entries_of(tmp_path, data)[1]["systems_unchecked"] == 2


MODEL = CONFORMANCE / "dpa1.pt"


def write_for_model(root, rng, offset):
    """Labels that MODEL predicts but for the bias, with the last two of 20 systems off by so much
    per atom. Returns the counts of types in the sound systems' frames."""
    counts = []
    for number in range(20):
        types = rng.integers(0, 3, 8)
        write_frames(root / f"{number:02}", rng, np.tile(types, (3, 1)))
        counts += [np.bincount(types, minlength=3)] * 3
    _, rows = predict(root, MODEL)
    for number in range(20):
        path = root / f"{number:02}/set.000/energy.npy"
        predicted = [float(rows[f"{number:02}", i]["prediction"]) for i in range(3)]
        np.save(path, np.load(path).ravel() + predicted + 8 * offset * (number >= 18))
    return np.array(counts[:54])


def test_the_shift_is_what_leaving_the_faults_out_changes(tmp_path, rng):
    counts = write_for_model(tmp_path, rng, 0.5)
    bent, sound = stats(tmp_path, MODEL), stats(tmp_path, MODEL, "--exclude", "1[89]")
    names = [each["name"] for each in bent["types"]]
    moves = column(bent, "bias") - column(sound, "bias")
    shifts = counts @ moves[[names.index(name) for name in "HCO"]] / 8
    assert_close(bent["outliers"]["shift_per_atom"], np.sqrt(np.mean(shifts**2)), 1e-9)
    assert_close(bent["outliers"]["sound_rmse_per_atom"], sound["rmse_per_atom"]["after"], 1e-9)
    assert sound["outliers"]["shift_per_atom"] == 0


@pytest.mark.parametrize(
    ("mode", "offset", "bent"),
    [("change", 0.06, False), ("change", 0.5, True), ("set", 15, False), ("set", 25, True)],
)
def test_a_bent_model_is_not_written(tmp_path, rng, mode, offset, bent):
    write_for_model(tmp_path / "data", rng, offset)
    job, new = [tmp_path / "data", MODEL, "--mode", mode], tmp_path / "new.pt"
    entries, found = entries_of(tmp_path, *job)
    assert found["bent"] == bent
    if bent:
        message = refusal("dpstats", *job, "-o", new)
        assert entries == ["18", "19"]
        for words in "2 systems", "18 (+", "19 (+", "--exclude-from FILE", "--no-outliers":
            assert words in message
        assert not new.exists()
        run("dpstats", *job, "-o", tmp_path / "kept.pt", "--no-outliers")
        job += ["--exclude-from", tmp_path / "bad.txt"]
    run("dpstats", *job, "-o", new)
    assert new.exists()
