"""Make checkpoints with random weights from blueprints, which need no DeePMD-kit.

A blueprint holds a model's settings, and the shape, mean and spread of each of its tensors.
`python -m bench.blueprint MODEL.pt` prints the blueprint of a checkpoint.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from bench import checkpoint

PREFIX = "model.Default."


def describe(path: Path) -> str:
    state = checkpoint.read(path)["model"]
    lines = []
    for name, tensor in state.items():
        if not name.startswith(PREFIX):
            continue
        mean, spread = (np.mean(tensor), np.std(tensor)) if tensor.size else (0, 0)
        if name.endswith((".mean", ".stddev")):  # The first type's, for all types and slots.
            mean, spread = tensor[0, 0], 0
        row = [tensor.shape, tensor.dtype.name, np.round(np.float64(mean), 4).tolist()]
        lines.append(
            f'"{name.removeprefix(PREFIX)}": {json.dumps([*row, round(float(spread), 4)])}'
        )
    settings = json.dumps(state["_extra_state"]["model_params"])
    return f'{{"settings": {settings},\n"tensors": {{\n' + ",\n".join(lines) + "}}"


def build(blueprint: dict[str, Any]) -> dict[str, Any]:
    """What a checkpoint holds."""
    rng = np.random.default_rng(0)
    state: dict[str, Any] = {}
    for name, (shape, dtype, mean, spread) in blueprint["tensors"].items():
        original = PREFIX + name.replace("._networks.", ".networks.")
        if original not in state:
            state[original] = np.asarray(mean + spread * rng.normal(size=shape), dtype)
        state[PREFIX + name] = state[original]
    state["_extra_state"] = {"model_params": blueprint["settings"], "train_infos": {"step": 0}}
    return {"model": state}


if __name__ == "__main__":
    print(describe(Path(sys.argv[1])))
