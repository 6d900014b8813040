"""Writes small DeePMD systems."""

from pathlib import Path

import numpy as np


def write_system(path: Path, names, types, **arrays) -> Path:
    """`types` is one row for all frames, or a row for each. Without a box the system is open."""
    (path / "set.000").mkdir(parents=True)
    types = np.asarray(types)
    if types.ndim == 2:
        arrays["real_atom_types"] = types
        types = np.zeros(types.shape[1], int)
    np.savetxt(path / "type.raw", types, fmt="%d")
    if names:
        (path / "type_map.raw").write_text("".join(f"{name}\n" for name in names))
    if "box" not in arrays:
        (path / "nopbc").touch()
    for key, values in arrays.items():
        values = np.asarray(values)
        np.save(path / f"set.000/{key}.npy", values.reshape(len(values), -1))
    return path


def scatter(rng: np.random.Generator, frames: int, atoms: int, spacing: float = 1.7) -> np.ndarray:
    """Atoms near the points of a cubic grid, so that none touch and no distances tie."""
    side = int(np.ceil(atoms ** (1 / 3)))
    sites = np.indices((side,) * 3).reshape(3, -1).T[:atoms]
    return (sites + rng.uniform(-0.22, 0.22, (frames, atoms, 3))) * spacing


def write_molecules(root: Path, rng: np.random.Generator, bias: dict, count: int, noise=0.1):
    """Returns each frame's counts of the types in `bias`, and its energy."""
    counts, energies = [], []
    for index in range(count):
        types = rng.integers(0, len(bias), rng.integers(1, 12))
        frames = rng.integers(1, 5)
        energy = np.array([*bias.values()])[types].sum() + noise * rng.normal(size=frames)
        coord = scatter(rng, frames, len(types))
        write_system(root / f"{index:04d}", list(bias), types, coord=coord, energy=energy)
        counts += [np.bincount(types, minlength=len(bias))] * frames
        energies += list(energy)
    return np.array(counts), np.array(energies)


def write_box(path, rng, frames, side):
    types = rng.integers(0, 3, side**3)
    box = np.tile(np.eye(3) * side * 2.1, (frames, 1, 1))
    coord = scatter(rng, frames, side**3, 2.1)
    return write_system(path, "OHC", types, coord=coord, box=box, energy=rng.normal(size=frames))
