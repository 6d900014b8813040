"""Measure dppack and dpstats, beside their peers in the same run, and print Markdown tables."""

import argparse
import json
import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np

from bench.breadth import breadth
from bench.commands import commands
from bench.measure import (
    DPPACK,
    DPSTATS,
    ROOT,
    WORK,
    Run,
    first_systems,
    model,
    packed,
    print_header,
    print_row,
    timed,
    tree,
    water,
)
from bench.packing import packing
from bench.sources import xyz

# The model, the workload, the target ratio, and how many of its systems to run (0 for all).
ROWS = [
    ("se_e2_a", "water", 30, 0),
    ("se_e3", "water", 50, 0),
    ("dpa1_no_attention", "molecules", 30, 0),
    ("dpa1_no_attention", "crystals", 40, 0),
    ("dpa1", "molecules", 25, 300),
    ("dpa1", "crystals", 10, 0),
    ("dpa1", "water", 6, 0),
    ("dpa2", "molecules", 25, 300),
    ("dpa2", "crystals", 22, 0),
    ("dpa2", "water", 20, 0),
    ("dpa3", "molecules", 20, 150),
    ("dpa3", "crystals", 20, 0),
    ("dpa3", "water", 20, 2),
]
GPU_PEER_SIZES = "--atoms 60000 --batch-atoms 1024 8192"


def matrix_rate() -> float:
    """Floating-point operations a second in a large float32 product, on all cores."""
    size, best = 3000, float("inf")
    matrix = np.ones((size, size), "f4")
    for _ in range(5):
        start = time.perf_counter()
        matrix @ matrix
        best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best


def atoms_of(run: Run) -> int:
    return int(json.loads(run.output)["atoms"])


def forward(args: argparse.Namespace) -> None:
    rate = matrix_rate()
    print_header(
        f"Microseconds per atom, where a matrix product reaches {rate / 1e9:.0f} GFLOP/s",
        [
            "Model",
            "Workload",
            "DeePMD-kit",
            "dpstats",
            "Ratio",
            "Target",
            "Peak MB",
            "Share of rate",
        ],
    )
    for name, workload, target, systems in ROWS:
        if not re.fullmatch(args.rows, f"{name}/{workload}"):
            continue
        root = water(args) if workload == "water" else tree(workload)
        pack = packed(first_systems(root, systems) if systems and not args.full else root)
        run = timed(DPSTATS, pack, model(name), "--json", "-", "-v", "--device", args.device)
        ours = run.seconds / atoms_of(run) * 1e6
        operations = 2 * float(re.findall(r"(\S+) multiply-adds", run.messages)[0])
        peer = ratio = "-"
        if args.peer:
            sizes = [] if args.device.startswith("cpu") else GPU_PEER_SIZES.split()
            output = timed(args.peer, "-m", "bench.peer_forward", model(name), root, *sizes).output
            theirs = float(output.splitlines()[-1].split()[0])
            peer, ratio = f"{theirs:.0f}", f"{theirs / ours:.1f}"
        share = f"{operations / run.seconds / rate:.0%}"
        print_row(name, workload, peer, f"{ours:.3g}", ratio, target, f"{run.megabytes:.0f}", share)


def memory(args: argparse.Namespace) -> None:
    print_header("Peak memory on two threads, in MB", ["Workload", "Frames", "dppack", "dpstats"])
    for workload in "molecules", "molecules-x10":
        pack = WORK / f"{workload}.h5"
        packing = timed(DPPACK, tree(workload), "-o", pack, "-f", "-j", 2)
        words = ["--json", "-", "-j", 2, "--device", args.device]
        run = timed(DPSTATS, pack, model("dpa1_no_attention"), *words)
        frames = json.loads(run.output)["frames"]
        print_row(workload, frames, f"{packing.megabytes:.0f}", f"{run.megabytes:.0f}")


SECTIONS = {each.__name__: each for each in (forward, commands, breadth, memory, packing, xyz)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: forward")
    parser.add_argument("--peer", action="store_true", help="install and time the peers too")
    parser.add_argument("--peer-python", help="a Python that has them already")
    parser.add_argument("--water", type=Path, help="real water in place of the synthetic liquid")
    parser.add_argument("--rows", default=".*", help="a pattern for MODEL/WORKLOAD")
    parser.add_argument("--full", action="store_true", help="whole workloads for every model")
    parser.add_argument("--device", default="cpu", help="as for dpstats")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section named {', '.join(unknown)}")
    if args.peer:
        args.peer = subprocess.check_output([ROOT / "tools/python-env", "peer"], text=True).strip()
    args.peer = args.peer_python or args.peer
    args.water = args.water and args.water.resolve()
    WORK.mkdir(parents=True, exist_ok=True)
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    print(f"{len(os.sched_getaffinity(0))} cores", *processor, sep=" of ")
    for section in args.sections or ["forward"]:
        SECTIONS[section](args)


if __name__ == "__main__":
    main()
