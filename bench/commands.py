"""Whole commands beside DeePMD-kit's, start-up included."""

import argparse
from pathlib import Path

from bench.measure import (
    DPSTATS,
    WORK,
    first_systems,
    model,
    print_header,
    print_row,
    timed,
    tree,
    water,
)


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
