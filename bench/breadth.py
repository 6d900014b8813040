"""Looks for cliffs: other models, frames, inputs and settings than those of the main table."""

import argparse
import os
import re
import shutil
from pathlib import Path

import numpy as np

from bench.measure import (
    DPSTATS,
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
)
from bench.other_models import in_float64, large, many_branches, net_for_each_element


def per_atom(*words: object) -> float:
    return predicted("--device", "cpu", *words).per_atom


def settings(args: argparse.Namespace) -> None:
    columns = ["Pack", "Tree", "One thread", "`--memory 128M`", "AVX2 only", "float64 model"]
    print_header("Microseconds per atom under other settings", ["Model", "Workload", *columns])
    for name, workload, systems in [
        ("se_e2_a", "water", 4),
        ("dpa1_no_attention", "molecules", 600),
        ("dpa1_no_attention", "crystals", 2000),
        ("dpa2", "molecules", 60),
        ("dpa3", "crystals", 250),
    ]:
        if not re.fullmatch(args.rows, f"{name}/{workload}"):
            continue
        root, path = first_systems(tree(workload), systems), model(name)
        pack = packed(root)
        cases: list[list[object]] = [[pack, path], [root, path], [pack, path, "-j", 1]]
        cases += [[pack, path, "--memory", "128M"], [pack, path, "--device", "cpu:avx2"]]
        cases += [[pack, in_float64(name)]]
        print_row(name, workload, *(f"{per_atom(*words):.3g}" for words in cases))


def sizes(_: argparse.Namespace) -> None:
    rate = matrix_rate()
    columns = ["Model", "Size", "Workload", "Microseconds per atom", "Share of rate", "Peak MB"]
    print_header("Other sizes of each network", columns)
    water, crystals = packed(tree("water")), packed(first_systems(tree("crystals"), 400))
    cases = [(name, "odd widths", water, model(f"{name}_odd")) for name in ("se_e2_a", "se_e3")]
    molecules = packed(first_systems(tree("molecules"), 600))
    cases.append(("se_e2_a", "13 types", molecules, net_for_each_element()))
    for name in "dpa1", "dpa2", "dpa3":
        cases.append((name, "odd widths", crystals, model(f"{name}_odd")))
        cases.append((name, "16 layers, 118 types", crystals, large(name)))
    for name, size, pack, path in cases:
        run = predicted(pack, path, "--device", "cpu")
        cells = f"{run.per_atom:.3g}", f"{run.rate / rate:.0%}", f"{run.megabytes:.0f}"
        print_row(name, size, re.split("[-.]", pack.name)[0], *cells)


def single_frames(count: int) -> Path:
    """Systems of one frame each: hard links to copies of the first frames of 2,000 molecules."""
    root, partial, distinct = WORK / f"single-frames-{count}", WORK / "single.partial", 2000
    if root.exists():
        return root
    shutil.rmtree(partial, ignore_errors=True)
    for index in range(count):
        system = partial / f"{index:06d}"
        source = (tree("molecules") if index < distinct else partial) / f"{index % distinct:06d}"
        shutil.copytree(source, system, copy_function=shutil.copy if index < distinct else os.link)
        for file in system.glob("set.000/*.npy") if index < distinct else []:
            np.save(file, np.load(file)[:1])
    return partial.rename(root)


def small_systems(_: argparse.Namespace) -> None:
    columns = ["Data", "Pack", "Peak MB", "Tree", "Peak MB"]
    print_header("Many systems, with dpa1_no_attention: microseconds per atom", columns)
    for name, root in (
        ("molecules", tree("molecules")),
        ("200,000 of one frame", single_frames(200_000)),
    ):
        light = model("dpa1_no_attention")
        runs = [predicted(data, light, "--device", "cpu") for data in (packed(root), root)]
        cells = [(f"{run.per_atom:.3g}", f"{run.megabytes:.0f}") for run in runs]
        print_row(name, *cells[0], *cells[1])


def threads(args: argparse.Namespace) -> None:
    columns = ["Model", "Workload", "One thread, s", "Two, s", "Ratio"]
    columns += ["Outside the network", "Less start-up"]
    print_header("Threads, and a bound on the serial share", columns)
    for name in "dpa2", "dpa3":
        for workload, systems in ("molecules", 150), ("crystals", 2000), ("water", 4):
            if not re.fullmatch(args.rows, f"{name}/{workload}"):
                continue
            words = [packed(first_systems(tree(workload), systems)), model(name), "--device", "cpu"]
            one, two = (predicted(*words, "-j", count) for count in (1, 2))
            cells = [
                f"{each:.2f}" for each in (one.seconds, two.seconds, one.seconds / two.seconds)
            ]
            tiny = predicted(
                first_systems(tree(workload), 1), *words[1:], "-j", 1, "-n", 1, repeats=3
            )
            outside, start = (run.seconds - run.network_seconds for run in (one, tiny))
            cells += [f"{each / one.seconds:.2%}" for each in (outside, outside - start)]
            print_row(name, workload, *cells)


def frames(_: argparse.Namespace) -> None:
    columns = ["Model", "Three frames, s", "Small frames", "One large frame", "Its atoms"]
    print_header("Frames of water: microseconds per atom", columns)
    for name in "se_e2_a", "se_e3", "dpa1_no_attention", "dpa1", "dpa2", "dpa3":
        path = model(name)
        large, atoms = ("water-20k", 20577) if name in ("dpa2", "dpa3") else ("water-100k", 107811)
        tiny = timed(DPSTATS, tree("water-3"), path, "--device", "cpu", repeats=3).seconds
        small = per_atom(first_systems(tree("water"), 4 if atoms > 10**5 else 1), path)
        print_row(name, f"{tiny:.2f}", f"{small:.3g}", f"{per_atom(tree(large), path):.3g}", atoms)


def start_up(_: argparse.Namespace) -> None:
    path = many_branches()
    words = [first_systems(tree("molecules"), 1), path, "--model-branch", "branch7", "-n", 1]
    run = timed(DPSTATS, *words, "--device", "cpu", repeats=3)
    print_header("Start-up: DPA-3, 16 layers, 118 types, 31 branches", ["File MB", "s", "Peak MB"])
    print_row(f"{path.stat().st_size / 1e6:.0f}", f"{run.seconds:.2f}", f"{run.megabytes:.0f}")


def breadth(args: argparse.Namespace) -> None:
    for part in settings, sizes, small_systems, threads, frames, start_up:
        part(args)
