"""Models of other sizes and precisions, made from the everyday ones."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from bench import blueprint, checkpoint
from bench.make_dataset import ORGANIC
from bench.measure import WORK, plan_of


def written(name: str, content: dict[str, Any]) -> Path:
    checkpoint.write(WORK / f"{name}.pt", content)
    return WORK / f"{name}.pt"


def in_float64(name: str) -> Path:
    plan = json.loads(json.dumps(plan_of(name)).replace("float32", "float64"))
    return written("float64", blueprint.build(plan))


def repeat_module(plan: Any, pattern: str, count: int) -> None:
    """Gives each number below `count` the tensors that number 0 has, where it lacks them."""
    for name, tensor in list(plan["tensors"].items()):
        for number in range(count):
            plan["tensors"].setdefault(
                name.replace(pattern.format(0), pattern.format(number)), tensor
            )


def resize(plan: Any, sizes: dict[int, int]) -> None:
    for name, (shape, *rest) in plan["tensors"].items():
        plan["tensors"][name] = [[sizes.get(size, size) for size in shape], *rest]


def large_plan(name: str) -> Any:
    """DPA-1, DPA-2 or DPA-3 with 16 layers and 118 types."""
    plan = plan_of(name)
    descriptor = plan["settings"]["descriptor"]
    section = descriptor.get("repflow") or descriptor.get("repformer") or descriptor
    last = f"repformers.layers.{section.get('nlayers', 0) - 1}."  # lacks what updates edges
    plan["tensors"] = {
        name.replace(last, "repformers.layers.15."): tensor
        for name, tensor in plan["tensors"].items()
    }
    section["attn_layer" if section is descriptor else "nlayers"] = 16
    for module in "attention_layers", "repformers.layers", "repflows.layers":
        repeat_module(plan, module + ".{}.", 15 if "repformers" in module else 16)
    types = plan["settings"]["type_map"]
    resize(plan, {len(types): 118, len(types) + 1: 119, (len(types) + 1) ** 2: 119**2})
    types += [f"X{index}" for index in range(len(types), 118)]
    return plan


def large(name: str) -> Path:
    return written(f"{name}_large", blueprint.build(large_plan(name)))


def net_for_each_element() -> Path:
    """An se_e2_a for the elements of the molecules."""
    plan, slots = plan_of("se_e2_a"), [40, 60, *[12] * (len(ORGANIC) - 2)]
    descriptor = plan["settings"]["descriptor"]
    resize(plan, {2: len(ORGANIC), sum(descriptor["sel"]): sum(slots)})
    repeat_module(plan, "networks.{}.", len(ORGANIC))
    plan["settings"]["type_map"], descriptor["sel"] = ORGANIC, slots
    return written("se_e2_a_organic", blueprint.build(plan))


def many_branches() -> Path:
    """The large DPA-3, with 31 branches that share the descriptor."""
    single = blueprint.build(large_plan("dpa3"))["model"]
    branches = [f"branch{index}" for index in range(31)]
    settings = {"model_dict": dict.fromkeys(branches, single.pop("_extra_state")["model_params"])}
    state: dict[str, Any] = {"_extra_state": {"model_params": settings}}
    for branch in branches:
        for name, values in single.items():
            shared = ".descriptor." in name
            state[name.replace("Default", branch)] = values if shared else np.copy(values)
    return written("branches", {"model": state})
