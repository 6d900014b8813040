"""Whole commands beside DeePMD-kit's, start-up included."""

import argparse
import json
from pathlib import Path

from bench.measure import (
    DPSTATS,
    WORK,
    first_systems,
    model,
    plan_of,
    print_header,
    print_row,
    timed,
    tree,
    water,
)


def training_input(name: str, root: Path) -> Path:
    """With no steps, `dp train` does its start-up alone."""
    settings = plan_of(name)["settings"]
    del settings["info"], settings["data_stat_nbatch"]
    data = {"systems": str(root), "batch_size": 1}
    training = {"training_data": data, "numb_steps": 0}
    rates = {"start_lr": 1e-3, "stop_lr": 1e-5}
    path = WORK / f"input-{name}.json"
    config = {"model": settings, "learning_rate": rates, "loss": {}, "training": training}
    path.write_text(json.dumps(config))
    return path


def commands(args: argparse.Namespace) -> None:
    columns = ["Command", "Data", "DeePMD-kit, s", "dpstats, s", "Ratio", "MB", "dpstats MB"]
    print_header("Whole commands, on system trees", columns)
    molecules, crystals = first_systems(tree("molecules"), 200), tree("crystals")
    light = model("dpa1_no_attention")
    cases: list[tuple[str, Path, list[object], list[object]]] = []
    for root, path in (water(args), model("se_e2_a")), (molecules, light):
        theirs = ["change-bias", path, "-s", root, "-o", WORK / "theirs.pt"]
        ours = [root, path, "-o", WORK / "ours.pt", "-f", "--device", args.device]
        cases.append((f"change-bias, {path.stem}", root, theirs, ours))
    theirs = ["change-bias", light, "-s", molecules, "-m", "set", "-o", WORK / "theirs.pt"]
    ours = [molecules, light, "--mode", "set", "-o", WORK / "ours.pt", "-f"]
    cases.append(("change-bias -m set", molecules, theirs, ours))
    for root, name in (water(args), "se_e2_a"), (molecules, "dpa1_no_attention"):
        path = training_input(name, root)
        ours = ["prepare", path, "--stat-file", WORK / "stat.hdf5", "-f"]
        cases.append((f"train's start-up, {name}", root, ["train", path], ours))
    for root in water(args), molecules, first_systems(crystals, 200):
        names = {name for file in root.glob("*/type_map.raw") for name in file.read_text().split()}
        theirs = ["neighbor-stat", "-s", root, "-r", 6, "-t", *sorted(names or {"O", "H"})]
        cases.append(("neighbor-stat", root, theirs, ["neighbors", root, "-r", 6]))
    for title, root, theirs, ours in cases:
        run = timed(DPSTATS, *ours, repeats=3)
        seconds = ratio = megabytes = "-"
        if args.peer:
            peer = timed(args.peer, "-m", "deepmd", "--pt", *theirs, cwd=WORK)
            seconds, ratio = f"{peer.seconds:.1f}", f"{peer.seconds / run.seconds:.0f}"
            megabytes = f"{peer.megabytes:.0f}"
        mine = f"{run.seconds:.3g}"
        print_row(title, root.name, seconds, mine, ratio, megabytes, f"{run.megabytes:.0f}")
