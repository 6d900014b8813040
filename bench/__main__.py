"""Measure dppack and dpstats, beside their peers in the same run, and print Markdown tables."""

import argparse
import json
import os
import re
import subprocess
from pathlib import Path

from bench.breadth import breadth
from bench.chart import write_chart
from bench.commands import commands
from bench.measure import (
    DPPACK,
    DPSTATS,
    ROOT,
    WORK,
    first_systems,
    matrix_rate,
    model,
    packed,
    predicted,
    print_header,
    print_row,
    timed,
    tree,
    water,
)
from bench.packing import packing
from bench.sources import xyz

# The model, the workload, and how many of its systems to run (0 for all).
ROWS = [
    ("se_e2_a", "water", 0),
    ("se_e3", "water", 0),
    ("dpa1_no_attention", "molecules", 0),
    ("dpa1_no_attention", "crystals", 0),
    ("dpa1", "molecules", 300),
    ("dpa1", "crystals", 0),
    ("dpa1", "water", 0),
    ("dpa2", "molecules", 300),
    ("dpa2", "crystals", 0),
    ("dpa2", "water", 0),
    ("dpa3", "molecules", 150),
    ("dpa3", "crystals", 0),
    ("dpa3", "water", 2),
]
PRODUCT_LIBRARIES = ["libdnnl-dev", "libopenblas-dev", "libxsmm-dev"]
GPU_PEER_SIZES = "--atoms 60000 --batch-atoms 1024 8192"


def forward(args: argparse.Namespace) -> None:
    rate, ratios = matrix_rate(), []
    print_header(
        f"Microseconds per atom, where a matrix product reaches {rate / 1e9:.0f} GFLOP/s",
        ["Model", "Workload", "DeePMD-kit", "dpstats", "Ratio", "Peak MB", "Share of rate"],
    )
    for name, workload, systems in ROWS:
        if not re.fullmatch(args.rows, f"{name}/{workload}"):
            continue
        root = water(args) if workload == "water" else tree(workload)
        pack = packed(first_systems(root, systems) if systems and not args.full else root)
        run = predicted(pack, model(name), "--device", args.device, repeats=args.repeats)
        ours = run.per_atom
        peer = ratio = "-"
        if args.peer:
            sizes = [] if args.device.startswith("cpu") else GPU_PEER_SIZES.split()
            words = [args.peer, "-m", "bench.peer_forward", model(name), root, *sizes]
            outputs = [timed(*words).output for _ in range(args.repeats)]
            theirs = min(float(output.splitlines()[-1].split()[0]) for output in outputs)
            ratios.append((f"{name}, {workload}", theirs / ours))
            peer, ratio = f"{theirs:.0f}", f"{theirs / ours:.1f}"
        share = f"{run.rate / rate:.0%}"
        print_row(name, workload, peer, f"{ours:.3g}", ratio, f"{run.megabytes:.0f}", share)
    if args.chart:
        write_chart(args.chart, ratios)


def products(_: argparse.Namespace) -> None:
    timed(ROOT / "tools/install-packages", *PRODUCT_LIBRARIES)
    timed("ninja", "-C", ROOT / "build", "products")
    columns = ["Product", "Shape", "dpstats", "OpenBLAS", "LIBXSMM", "oneDNN"]
    print_header("Matrix products on one core, in GFLOP/s", columns)
    print(timed("env", "OMP_NUM_THREADS=1", ROOT / "build/bin/products").output, end="")


def memory(args: argparse.Namespace) -> None:
    print_header("Peak memory on two threads, in MB", ["Workload", "Frames", "dppack", "dpstats"])
    for workload in "molecules", "molecules-x10":
        pack = WORK / f"{workload}.h5"
        packing = timed(DPPACK, tree(workload), "-o", pack, "-f", "-j", 2)
        words = ["--json", "-", "-j", 2, "--device", args.device]
        run = timed(DPSTATS, pack, model("dpa1_no_attention"), *words)
        frames = json.loads(run.output)["frames"]
        print_row(workload, frames, f"{packing.megabytes:.0f}", f"{run.megabytes:.0f}")


SECTIONS = {
    each.__name__: each for each in (forward, products, commands, breadth, memory, packing, xyz)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: forward")
    parser.add_argument("--peer", action="store_true", help="install and time the peers too")
    parser.add_argument("--peer-python", help="a Python that has them already")
    parser.add_argument("--water", type=Path, help="real water in place of the synthetic liquid")
    parser.add_argument("--rows", default=".*", help="a pattern for MODEL/WORKLOAD")
    parser.add_argument("--full", action="store_true", help="whole workloads for every model")
    parser.add_argument("--device", default="cpu", help="as for dpstats")
    parser.add_argument("--repeats", type=int, default=1, help="runs of each side; the best counts")
    parser.add_argument("--chart", type=Path, help="draw the ratios in this SVG file")
    args = parser.parse_args()
    if args.chart and not (args.peer or args.peer_python):
        parser.error("--chart needs --peer")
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
