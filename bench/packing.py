"""Speed and size of packing, beside tar and dpdata."""

import argparse
import os
import shutil
import sys
from pathlib import Path

import numpy as np

from bench.measure import DPPACK, DPSTATS, WORK, Run, print_header, print_row, timed, tree

DPDATA = """
import sys, pathlib, dpdata
systems = dpdata.MultiSystems()
for path in sorted(pathlib.Path(sys.argv[1]).glob("*/type.raw")):
    systems.append(dpdata.LabeledSystem(str(path.parent), fmt="deepmd/npy"))
systems.to("deepmd/hdf5/mixed", sys.argv[2])
"""
ATOM_COUNTS = 500


def megabytes(path: Path) -> float:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def remove(*paths: Path) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)


def fresh(output: Path, *words: object) -> Run:
    """The fastest of four runs, none of which has to delete the one before."""
    runs = []
    for _ in range(4):
        remove(output)
        os.sync()
        runs.append(timed(*words))
    return min(runs, key=lambda run: run.seconds)


def print_run(name: str, run: Run, ours: Run, output: Path | None) -> None:
    written = f"{megabytes(output):.0f}" if output else "-"
    ratio = f"{run.seconds / ours.seconds:.2f}"
    print_row(name, f"{run.seconds:.2f}", ratio, f"{run.megabytes:.0f}", written)


def beside_peers(root: Path, peer: str | None) -> None:
    columns = ["Command", "Seconds", "Times dppack's", "Peak MB", "MB written"]
    print_header("The molecules workload, on two threads and from a warm cache", columns)
    pack, out, valid = WORK / "packing.h5", WORK / "packing.out", WORK / "packing.valid"
    remove(out, valid)
    ours = fresh(pack, DPPACK, root, "-o", pack, "-j", 2)
    print_run("dppack", ours, ours, pack)
    archive = 'tar -C "$0" -cf - . | zstd -3 -T2 -qf -o "$1"'
    run = fresh(out, "bash", "-o", "pipefail", "-c", archive, root, out)
    print_run("tar \\| zstd -3 -T2", run, ours, out)
    remove(out)
    if peer:
        print_run("dpdata", timed(peer, "-c", DPDATA, root, out), ours, out)
        remove(out)
    run = timed(DPSTATS, pack, "-j", 2, repeats=4)
    print_run("dpstats, labels only", run, ours, None)
    for name, words in {
        "verify": [],
        "verify --against": ["--against", root, "--allow-left-out"],
        "overlap": [],
        "split": ["-o", out, "--valid", valid],
        "unpack": ["-o", out],
        "unpack --format mixed": ["-o", out, "--format", "mixed"],
    }.items():
        run = timed(DPPACK, name.split()[0], pack, *words, "-j", 2)
        print_run(f"dppack {name}", run, ours, out if out.exists() else None)
        remove(out, valid)
    remove(pack)


def many_systems(count: int) -> Path:
    """Systems of one frame and 1 to 500 atoms. Those of one size are hard links to one copy."""
    root = WORK / f"systems-{count}"
    if root.exists():
        return root
    print(f"Making {root}", file=sys.stderr)
    partial, rng = WORK / f"{root.name}.partial", np.random.default_rng(0)
    remove(partial)
    for index in range(count):
        system, atoms = partial / f"{index:06d}", index % ATOM_COUNTS + 1
        (system / "set.000").mkdir(parents=True)
        if index >= ATOM_COUNTS:
            first = partial / f"{atoms - 1:06d}"
            for name in (
                "nopbc",
                "type.raw",
                "type_map.raw",
                "set.000/coord.npy",
                "set.000/energy.npy",
            ):
                (system / name).hardlink_to(first / name)
            continue
        (system / "nopbc").touch()
        (system / "type_map.raw").write_text("H\nC\nO\n")
        np.savetxt(system / "type.raw", rng.integers(0, 3, atoms), fmt="%d")
        np.save(system / "set.000/coord.npy", rng.random((1, 3 * atoms), np.float32) * 30)
        np.save(system / "set.000/energy.npy", rng.random(1))
    return partial.rename(root)


def growth() -> None:
    columns = ["Systems", "Seconds", "Microseconds a system", "Peak MB"]
    print_header(f"Packing systems of {ATOM_COUNTS} atom counts", columns)
    pack = WORK / "packing.h5"
    for count in 20_000, 200_000:
        run = timed(DPPACK, many_systems(count), "-o", pack, "-f", "-j", 2, repeats=2)
        each = run.seconds / count * 1e6
        print_row(count, f"{run.seconds:.2f}", f"{each:.0f}", f"{run.megabytes:.0f}")
    remove(pack)


def packing(args: argparse.Namespace) -> None:
    beside_peers(tree("molecules"), args.peer or None)
    growth()
