"""Make a DeePMD-kit checkpoint from the "model" section of a training input.

DeePMD-kit trains it for one step, which fills in its statistics from SYSTEMS. Every trainable
parameter is then perturbed, so that terms which start at zero or one count in the energy.
Needs deepmd-kit and torch.
"""

import argparse
import contextlib
import json
import tempfile
from pathlib import Path

import torch
from deepmd.main import main as run_deepmd

NOT_TRAINED = ("mean", "stddev", "out_bias", "out_std", "bias_atom_e", "_avg", "_inv_std",
               "case_embd", "mask", "default_", "min_nbor_dist", "compress", "tab_",
               "davg", "dstd", "econf")  # fmt: skip


def training_input(model: dict, systems: Path) -> dict:
    data = {"training_data": {"systems": str(systems.resolve()), "batch_size": 1}}
    loss = {"type": "ener"}
    training = {"numb_steps": 1, "seed": 1, "save_freq": 1}
    config = {"model": model, "learning_rate": {"start_lr": 1e-4, "stop_lr": 1e-5}}
    if "model_dict" not in model:
        return config | {"loss": loss, "training": training | data}
    branches = list(model["model_dict"])
    training["data_dict"] = dict.fromkeys(branches, data)
    training["model_prob"] = dict.fromkeys(branches, 1.0)
    return config | {"loss_dict": dict.fromkeys(branches, loss), "training": training}


def perturb(state: dict, scale: float, seed: int) -> None:
    generator = torch.Generator().manual_seed(seed)
    seen = set()  # Branches share tensors; each is perturbed once.
    for name, tensor in state.items():
        if not torch.is_tensor(tensor) or not tensor.is_floating_point():
            continue
        if tensor.data_ptr() in seen or any(part in name for part in NOT_TRAINED):
            continue
        seen.add(tensor.data_ptr())
        width = tensor.shape[0] ** 0.5 if tensor.dim() == 2 else 1.0
        tensor += scale / width * torch.randn(tensor.shape, generator=generator, dtype=tensor.dtype)


def deepmd(*words: object, backend: str = "pt") -> None:
    """Runs `dp` in this process, which saves importing it each time."""
    run_deepmd([f"--{backend}", *map(str, words)])


def make_model(
    model: dict, systems: Path, output: Path, scale: float = 0.2, seed: int = 0, backend: str = "pt"
) -> None:
    config = training_input(model, systems)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("input.json").write_text(json.dumps(config))
        deepmd("train", "input.json", "--skip-neighbor-stat", backend=backend)
        checkpoint = torch.load("model.ckpt.pt", weights_only=True)
    perturb(checkpoint["model"], scale, seed)
    torch.save({"model": checkpoint["model"], "optimizer": None}, output)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("config", type=Path)
    parser.add_argument("systems", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--perturb", type=float, default=0.2)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    make_model(
        json.loads(args.config.read_text()), args.systems, args.output, args.perturb, args.seed
    )


if __name__ == "__main__":
    main()
