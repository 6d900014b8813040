"""Reading extended XYZ, beside ASE."""

import argparse
import json
from pathlib import Path

import numpy as np

from bench.measure import DPPACK, DPSTATS, WORK, print_header, print_row, timed

# The fewest and the most atoms in a frame, and the frames.
FILES = {"molecules": (10, 60, 30_000), "liquid": (192, 192, 5_000)}

# Leaves out Python's start, and keeps no frame.
ASE = """import sys, time, ase.io, ase.io.extxyz
start = time.perf_counter()
for atoms in ase.io.iread(sys.argv[1]): pass
print(time.perf_counter() - start)"""


def write_xyz(path: Path, fewest: int, most: int, frames: int) -> None:
    """Random values, laid out as ASE writes them."""
    rng = np.random.default_rng(0)
    cell = 'Lattice="12.4 0.0 0.0 0.0 12.4 0.0 0.0 0.0 12.4"'
    with path.open("w") as file:
        for _ in range(frames):
            atoms = int(rng.integers(fewest, most + 1))
            names = rng.choice([*"HCNO"], atoms) if fewest < most else np.resize([*"OHH"], atoms)
            print(atoms, file=file)
            columns = "Properties=species:S:1:pos:R:3:forces:R:3"
            print(f'{cell} {columns} energy={rng.normal(-500)} pbc="T T T"', file=file)
            for name, row in zip(names, rng.normal(0, 4, (atoms, 6)).tolist(), strict=True):
                print(("{:2}" + " {:16.8f}" * 6).format(name, *row), file=file)


def xyz(args: argparse.Namespace) -> None:
    print_header(
        "Seconds to read extended XYZ; dpstats converts only the labels, and dppack also writes",
        ["File", "MB", "Atoms", "ASE", "dpstats", "Ratio", "dppack", "Ratio", "Peak MB"],
    )
    for name, shape in FILES.items():
        path = WORK / f"{name}.xyz"
        if not path.exists():
            write_xyz(path.with_suffix(".partial"), *shape)
            path.with_suffix(".partial").rename(path)
        fitting = timed(DPSTATS, path, "--json", "-", repeats=3)
        packing = timed(DPPACK, path, "-o", WORK / "xyz.h5", "-f", repeats=3)
        peer = float(timed(args.peer, "-c", ASE, path).output) if args.peer else 0
        cells = [f"{path.stat().st_size / 1e6:.0f}", json.loads(fitting.output)["atoms"]]
        cells.append(f"{peer:.2f}" if peer else "-")
        for run in fitting, packing:
            cells += [f"{run.seconds:.3f}", f"{peer / run.seconds:.1f}" if peer else "-"]
        print_row(name, *cells, f"{packing.megabytes:.0f}")
