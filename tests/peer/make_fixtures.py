"""Remake the fixtures that need DeePMD-kit: `tools/test fixtures`.

It rewrites the answers in conformance/ from the checkpoints there, and makes the rest anew: the
example; options/, a small set of random models in which each option takes each value; and
releases.tar.xz, with model files from several releases of DeePMD-kit.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from make_model import make_model
from programs import CONFORMANCE, FIXTURES, ROOT
from random_models import KINDS, random_graph_dpa2, random_model, write_model, write_systems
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


def make_pt_expt_options() -> None:
    """The names of each network's tensors, and the networks that see more neighbours than sel."""
    folder = FIXTURES / "options"
    seeds = {"se_e2_a": 0, "se_e3": 0, "dpa1": 3, "se_atten_v2": 0, "hybrid": 2}
    models = {kind: random_model(kind, seed, "pt-expt") for kind, seed in seeds.items()}
    for name, settings in (models | {"dpa2": random_graph_dpa2(0)}).items():
        write_model(settings, folder / "systems", folder / f"pt_expt_{name}.pt", backend="pt-expt")
        write_answer(folder / f"pt_expt_{name}.pt", "systems", None)


def make_example() -> None:
    """A model that has seen crystals, with other reference energies than the molecules have."""
    molecules, crystals = ROOT / "examples/molecules", ROOT / "examples/crystals"
    shutil.rmtree(molecules, ignore_errors=True)
    command = [sys.executable, ROOT / "bench/make_dataset.py", "--frames", "4"]
    subprocess.run([*command, "molecules", molecules, "--systems", "16"], check=True)
    subprocess.run([*command, "crystals", crystals, "--systems", "150"], check=True)
    types = list(json.loads((molecules / "truth.json").read_text()))
    (molecules / "truth.json").unlink()  # a pack would not hold it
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


def make_releases() -> None:
    """Older PyTorch releases run on the installed PyTorch, without their compiled operators."""
    script, systems = Path(__file__).with_name("release_models.py"), FIXTURES / "options/systems"
    with tempfile.TemporaryDirectory() as scratch:
        models = Path(scratch, "models")
        models.mkdir()
        for release in "3.0.0b3", "3.0.3", "3.1.0", "3.1.3", "3.2.0":
            folder = Path(scratch, release)
            if release != "3.2.0":
                install = ["install", "--no-deps", "--target", folder, f"deepmd-kit=={release}"]
                subprocess.run([sys.executable, "-m", "pip", *install], check=True)
                (folder / "deepmd/lib/libdeepmd_op_pt.so").unlink()
            env = os.environ | {"PYTHONPATH": str(folder), "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
            subprocess.run([sys.executable, script, "pt", systems, models], env=env, check=True)
        for packages in (
            "deepmd-kit==2.2.11 tensorflow-cpu==2.16.2 tf-keras",
            "deepmd-kit[cpu]==3.2.0",
        ):
            folder = Path(scratch, "tensorflow")
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", *packages.split()], check=True)
            subprocess.run([folder / "bin/python", script, "tf", systems, models], check=True)
        write_archive(models)


def write_archive(models: Path) -> None:
    with tarfile.open(FIXTURES / "releases.tar.xz", "w:xz") as archive:
        for path in sorted(models.iterdir(), key=lambda path: (path.suffix, path.name)):
            entry = tarfile.TarInfo(path.name)
            entry.size = path.stat().st_size
            with path.open("rb") as content:
                archive.addfile(entry, content)


if __name__ == "__main__":
    for path in CONFORMANCE.glob("*.json"):
        old = json.loads(path.read_text())
        write_answer(path.with_suffix(".pt"), old["systems"], old["branch"])
    make_options()
    make_pt_expt_options()
    make_example()
    make_releases()
