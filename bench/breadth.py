"""Looks for cliffs: other models, frames, inputs and settings than those of the main table."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from bench import blueprint, checkpoint
from bench.measure import (
    DPSTATS,
    WORK,
    first_systems,
    model,
    packed,
    plan_of,
    print_header,
    print_row,
    timed,
    tree,
)


def per_atom(*words: object) -> float:
    run = timed(DPSTATS, *words, "--device", "cpu", "--json", "-")
    return run.seconds / int(json.loads(run.output)["atoms"]) * 1e6


def in_float64(name: str) -> Path:
    plan = json.loads(json.dumps(plan_of(name)).replace("float32", "float64"))
    checkpoint.write(WORK / "float64.pt", blueprint.build(plan))
    return WORK / "float64.pt"


def many_branches() -> Path:
    """A DPA-3 of 16 layers and 118 types, whose 31 branches share the descriptor."""
    plan = plan_of("dpa3")
    repflow = plan["settings"]["descriptor"]["repflow"]
    for name, tensor in list(plan["tensors"].items()):
        if "repflows.layers.0." in name:
            for layer in range(repflow["nlayers"], 16):
                plan["tensors"][name.replace("layers.0.", f"layers.{layer}.", 1)] = tensor
    repflow["nlayers"] = 16
    types = plan["settings"]["type_map"]
    grown = {len(types): 118, len(types) + 1: 119, (len(types) + 1) ** 2: 119**2}
    types += [f"X{index}" for index in range(len(types), 118)]
    for name, (shape, *rest) in plan["tensors"].items():
        plan["tensors"][name] = [[grown.get(size, size) for size in shape], *rest]
    single = blueprint.build(plan)["model"]
    branches = [f"branch{index}" for index in range(31)]
    settings = {"model_dict": dict.fromkeys(branches, single.pop("_extra_state")["model_params"])}
    state: dict[str, Any] = {"_extra_state": {"model_params": settings}}
    for branch in branches:
        for name, values in single.items():
            shared = ".descriptor." in name
            state[name.replace("Default", branch)] = values if shared else np.copy(values)
    checkpoint.write(WORK / "branches.pt", {"model": state})
    return WORK / "branches.pt"


def settings(args: argparse.Namespace) -> None:
    columns = ["Pack", "Tree", "One thread", "`--memory 128M`", "float64 model"]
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
        cases += [[pack, path, "--memory", "128M"], [pack, in_float64(name)]]
        print_row(name, workload, *(f"{per_atom(*words):.3g}" for words in cases))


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
    for part in settings, frames, start_up:
        part(args)
