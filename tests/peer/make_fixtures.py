"""Remake the fixtures that need DeePMD-kit: `tools/test fixtures`.

It rewrites the answers in conformance/ from the checkpoints there, and makes options/ and the
example anew. options/ is a small set of random models in which each option takes each value.
"""

import json
import shutil
import subprocess
import sys

from make_model import make_model
from programs import CONFORMANCE, FIXTURES, ROOT
from random_models import KINDS, random_model, write_model, write_systems
from reference import reference


def write_answer(model, systems: str, branch: str | None) -> None:
    answer = reference(str(model), model.parent / systems, branch)
    text = json.dumps({"systems": systems, "branch": branch} | answer, indent=1)
    model.with_suffix(".json").write_text(text + "\n")


def choices(settings: dict, kind: str) -> set:
    found = set()
    for key, value in settings.items():
        if isinstance(value, dict):
            found |= choices(value, kind if key != "fitting_net" else key)
        elif key == "activation_function":
            found.add((key, value))
        elif isinstance(value, bool | str) or "exclude" in key or key.startswith(("numb", "atom_")):
            found.add((kind, key, str(value)))
    return found


def covering_models() -> dict:
    models = {f"{kind}_{seed}": random_model(kind, seed) for kind in KINDS for seed in range(60)}
    offers = {name: choices(model, name.rsplit("_", 1)[0]) for name, model in models.items()}
    wanted, chosen = set().union(*offers.values()), {}
    while wanted:
        best = max(offers, key=lambda name: len(offers[name] & wanted))
        chosen[best] = models[best]
        wanted -= offers[best]
    return chosen


def make_options() -> None:
    folder = FIXTURES / "options"
    shutil.rmtree(folder, ignore_errors=True)
    write_systems(folder / "systems")
    for name, settings in covering_models().items():
        write_model(settings, folder / "systems", folder / f"{name}.pt")
        write_answer(folder / f"{name}.pt", "systems", None)


def make_example() -> None:
    """A model that has seen crystals, with other reference energies than the molecules have."""
    molecules, crystals = ROOT / "examples/molecules", ROOT / "examples/crystals"
    shutil.rmtree(molecules, ignore_errors=True)
    command = [sys.executable, ROOT / "bench/make_dataset.py", "--frames", "4"]
    subprocess.run([*command, "molecules", molecules, "--systems", "16"], check=True)
    subprocess.run([*command, "crystals", crystals, "--systems", "150"], check=True)
    types = list(json.loads((molecules / "truth.json").read_text()))
    for system in crystals.glob("0*"):
        count = len((system / "type_map.raw").read_text().split())
        first = int(system.name) % (len(types) - count + 1)
        (system / "type_map.raw").write_text("\n".join(types[first : first + count]))
    descriptor = {"type": "se_atten_v2", "sel": 60, "rcut": 4.0, "attn_layer": 0, "seed": 1}
    settings = {
        "type_map": types,
        "descriptor": descriptor | {"neuron": [4, 8, 16], "axis_neuron": 4, "precision": "float32"},
        "fitting_net": {"neuron": [16, 16], "precision": "float32", "seed": 1},
    }
    make_model(settings, crystals, ROOT / "examples/model.pt", scale=0.02)
    shutil.rmtree(crystals)


if __name__ == "__main__":
    for path in CONFORMANCE.glob("*.json"):
        old = json.loads(path.read_text())
        write_answer(path.with_suffix(".pt"), old["systems"], old["branch"])
    make_options()
    make_example()
