"""Times commands, and makes the data and models to time them on."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import blueprint, checkpoint

ROOT = Path(__file__).parent.parent
WORK = Path(os.environ.get("DPSTATS_BENCH", ROOT / "build/bench"))
DPPACK, DPSTATS = ROOT / "build/bin/dppack", ROOT / "build/bin/dpstats"

# The arguments of make_dataset.py.
WORKLOADS = {
    "molecules": "molecules",
    "molecules-x10": "molecules --frames 200",
    "crystals": "crystals --systems 2000 --frames 3",
    "water": "liquid --systems 4 --frames 100",
    "water-3": "liquid --systems 1 --frames 3",
    "water-20k": "liquid --systems 1 --frames 1 --side 19",
    "water-100k": "liquid --systems 1 --frames 1 --side 33",
}


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str
    messages: str


def timed(*words: object, repeats: int = 1, cwd: Path = ROOT) -> Run:
    """The fastest of several runs, with the peak memory that the kernel counted."""
    runs = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as memory:
            command = ["time", "-f", "%M", "-o", memory.name, *map(str, words)]
            start = time.perf_counter()
            done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
            seconds = time.perf_counter() - start
            if done.returncode:
                raise SystemExit(f"{' '.join(command[5:])} failed:\n{done.stderr}")
            runs.append(Run(seconds, int(memory.read()) * 1024 / 1e6, done.stdout, done.stderr))
    return min(runs, key=lambda run: run.seconds)


@dataclass
class Prediction:
    seconds: float
    megabytes: float
    per_atom: float  # microseconds
    rate: float  # floating-point operations a second
    network_seconds: float  # summed over the threads


def predicted(*words: object, repeats: int = 1) -> Prediction:
    """Times dpstats with a model."""
    run = timed(DPSTATS, *words, "--json", "-", "-v", repeats=repeats)
    work, seconds = re.findall(r"(\S+) multiply-adds and (\S+) s", run.messages)[0]
    per_atom = run.seconds / int(json.loads(run.output)["atoms"]) * 1e6
    rate = 2 * float(work) / run.seconds
    return Prediction(run.seconds, run.megabytes, per_atom, rate, float(seconds))


def matrix_rate() -> float:
    """Floating-point operations a second in a large float32 product, on all cores."""
    size, best = 3000, float("inf")
    matrix = np.ones((size, size), "f4")
    for _ in range(5):
        start = time.perf_counter()
        matrix @ matrix
        best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best


def tree(name: str) -> Path:
    path = WORK / name
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        partial = WORK / f"{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        kind, *options = WORKLOADS[name].split()
        timed(sys.executable, "-m", "bench.make_dataset", kind, partial, *options)
        partial.rename(path)
    return path


def first_systems(root: Path, count: int) -> Path:
    """A folder of links to them."""
    path = WORK / f"{root.name}-first-{count}"
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    for system in sorted(each for each in root.iterdir() if each.is_dir())[:count]:
        (path / system.name).symlink_to(system.resolve())
    return path


def packed(root: Path) -> Path:
    path = WORK / f"{root.name}.h5"
    timed(DPPACK, root, "-o", path, "-f")
    return path


def water(args: argparse.Namespace) -> Path:
    return Path(args.water or tree("water"))


def plan_of(name: str) -> Any:
    return json.loads((ROOT / f"bench/models/{name}.json").read_text())


def model(name: str) -> Path:
    path = WORK / f"{name}.pt"
    checkpoint.write(path, blueprint.build(plan_of(name)))
    return path


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title: str, columns: Sequence[str]) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")
