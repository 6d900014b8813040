"""What dpdata, ASE and DeePMD-kit write or read, we read alike."""

import ase
import ase.io
import dpdata
import numpy as np
import pytest
from ase.calculators.singlepoint import SinglePointCalculator
from ase.neighborlist import neighbor_list
from deepmd.common import expand_sys_str
from deepmd.dpmodel.utils.lmdb_data import LmdbDataReader
from deepmd.utils.data import DeepmdData
from frames import NAMES, make_frames, packed_frames, write_lmdb, xyz_text
from programs import assert_close


@pytest.fixture
def frames(rng):
    frames = make_frames(rng, atoms=(3, 4, 6))
    for frame in frames:
        frame["virial"] += frame["virial"].T.copy()
    return frames


def to_atoms(frame, prefix="") -> ase.Atoms:
    atoms = ase.Atoms(
        [NAMES[kind] for kind in frame["types"]], frame["coord"], cell=frame["box"], pbc=True
    )
    stress = -frame["virial"] / atoms.get_volume()
    atoms.info["config_type"] = 'a "b" c'
    if prefix:
        atoms.info |= {f"{prefix}energy": frame["energy"], f"{prefix}stress": stress}
        atoms.arrays[f"{prefix}forces"] = frame["force"]
    else:
        labels = {"energy": frame["energy"], "forces": frame["force"], "stress": stress}
        atoms.calc = SinglePointCalculator(atoms, **labels)
    return atoms


def assert_alike(found, frames, tolerance) -> None:
    """dpdata may reorder the atoms."""
    for packed, frame in zip(found, sorted(frames, key=lambda each: each["energy"]), strict=True):
        ours, theirs = np.argsort(packed["coord"][::3]), np.argsort(frame["coord"][:, 0])
        assert [packed["names"][i] for i in ours] == [NAMES[frame["types"][i]] for i in theirs]
        assert packed["pbc"]
        for key in "coord", "force":
            assert_close(packed[key].reshape(-1, 3)[ours], frame[key][theirs], tolerance)
        for key in "energy", "box", "virial":
            assert_close(np.ravel(packed[key]), np.ravel(frame[key]), tolerance)


@pytest.mark.parametrize("prefix", ["", "REF_"])
def test_what_ase_writes(tmp_path, frames, prefix):
    ase.io.write(tmp_path / "a.xyz", [to_atoms(frame, prefix) for frame in frames])
    found = packed_frames(tmp_path, tmp_path / "a.xyz")
    assert_alike(found, frames, 1e-8)
    positions = {atoms.positions.tobytes() for atoms in ase.io.iread(tmp_path / "a.xyz")}
    assert {frame["coord"].tobytes() for frame in found} == positions


@pytest.mark.parametrize(
    "form", ["deepmd/raw", "deepmd/hdf5", "deepmd/hdf5/mixed", "deepmd/lmdb", "extxyz"]
)
def test_what_dpdata_writes(tmp_path, frames, form):
    """dpdata turns ASE's stress into the virial, so this checks the sign too."""
    systems = dpdata.MultiSystems(
        *(dpdata.LabeledSystem(to_atoms(frame), fmt="ase/structure") for frame in frames)
    )
    systems.to(form, str(tmp_path / "data"))
    assert_alike(packed_frames(tmp_path, tmp_path / "data"), frames, 1e-6)


def test_lmdb_as_deepmd_kit_reads_it(tmp_path, frames):
    path = write_lmdb(tmp_path / "a.lmdb", frames)
    reader = LmdbDataReader(str(path), NAMES)
    theirs = [reader[index] for index in range(len(frames))]
    theirs = [each | {"types": each["atype"], "energy": each["energy"][0]} for each in theirs]
    assert_alike(packed_frames(tmp_path, path), theirs, 0)


@pytest.mark.parametrize(
    "units",
    [
        "energy-unit=Ha force-unit=a.u. stress-unit=au/bohr^3",
        "energy_unit=Ry force_unit=ry/ang. stress_unit=kPa",
        "energy-unit=kcal/mol force-unit=kcal/mol/angstrom stress-unit=GPa",
        "energy-unit=kJ_mol force-unit=kj/mol/nm stress-unit=kbar",
        "energy-unit=hartree",
    ],
)
@pytest.mark.parametrize("tensor", ["stresses", "virial"])
def test_units_as_dpdata_converts_them(tmp_path, frames, units, tensor):
    text = xyz_text(frames[:1]).replace("virial=", f"{units} {tensor}=")
    (tmp_path / "a.xyz").write_text(text)
    (found,) = packed_frames(tmp_path, tmp_path / "a.xyz")
    theirs = dpdata.LabeledSystem(str(tmp_path / "a.xyz"), fmt="extxyz")
    for ours, key in ("energy", "energies"), ("force", "forces"), ("virial", "virials"):
        np.testing.assert_allclose(
            np.ravel(found[ours]), np.ravel(theirs[key]), 1e-11, equal_nan=False
        )


@pytest.mark.parametrize("pbc", [(1, 1, 0), (0, 1, 0)])
def test_a_slab_has_the_neighbours_that_ase_finds(tmp_path, frames, pbc):
    atoms = to_atoms(frames[0])
    atoms.pbc = pbc
    ase.io.write(tmp_path / "a.xyz", atoms)
    (found,) = packed_frames(tmp_path, tmp_path / "a.xyz")
    cell = found["box"].reshape(3, 3)
    packed = ase.Atoms(found["names"], found["coord"].reshape(-1, 3), cell=cell, pbc=True)
    assert_close(*(np.sort(neighbor_list("d", each, 20)) for each in (packed, atoms)), 1e-6)


def test_deepmd_kit_finds_charges_but_no_fillers_in_a_pack(tmp_path):
    text = "1\nenergy=0 config_energy_weight=0 charge=-1 spin=2\nH 0 0 0\n"
    (tmp_path / "a.xyz").write_text(text)
    packed_frames(tmp_path, tmp_path / "a.xyz")
    (system,) = expand_sys_str(f"{tmp_path}/packed.h5")
    data = DeepmdData(system, type_map=["H"])
    data.add("energy", 1).add("charge_spin", 2)
    frame = data.get_item_torch(0)
    assert ([*frame["charge_spin"]], frame["find_energy"]) == ([-1, 2], 0)
