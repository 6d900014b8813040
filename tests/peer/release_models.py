"""Make small model files, and their energies, with whichever DeePMD-kit is installed.

Usage: release_models.py pt|tf SYSTEMS FOLDER. make_fixtures.py runs this under several releases.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from deepmd import __version__ as release
from deepmd.infer import DeepPot

TYPES = ["O", "H", "Cu"]
CUTOFF = {"rcut": 4.0, "rcut_smth": 0.5}
BY_TYPE = CUTOFF | {"sel": [20, 20, 20], "neuron": [2, 4]}
SE_A = BY_TYPE | {"type": "se_e2_a", "axis_neuron": 2}
SE_T = BY_TYPE | {"type": "se_e3", "resnet_dt": True}
ATTENTION = CUTOFF | {"sel": 60, "neuron": [2, 4], "axis_neuron": 2, "attn": 3}
DPA2 = {
    "type": "dpa2",
    "repinit": CUTOFF | {"nsel": 60, "neuron": [2, 4], "axis_neuron": 2, "tebd_dim": 2},
    "repformer": {"rcut": 3.0, "rcut_smth": 2.0, "nsel": 30, "nlayers": 2, "axis_neuron": 2}
    | {"g1_dim": 6, "g2_dim": 4, "attn1_hidden": 3, "attn2_hidden": 3}
    | {"update_style": "res_residual", "update_residual": 0.3},
}
DPA3 = {
    "type": "dpa3",
    "activation_function": "custom_silu:1.0" if release.startswith("3.1") else "silut:1.0",
    "repflow": {"e_rcut": 4.0, "e_rcut_smth": 3.0, "e_sel": 60, "n_dim": 6, "e_dim": 4, "a_dim": 4}
    | {"a_rcut": 3.0, "a_rcut_smth": 2.0, "a_sel": 20, "nlayers": 3, "axis_neuron": 2},
}


def model(descriptor: dict, fitting: dict | None = None, **more) -> dict:
    fitting = {"neuron": [4, 4], "seed": 1} | (fitting or {})
    descriptor = descriptor | ({} if "list" in descriptor else {"seed": 1})
    return {"type_map": TYPES, "descriptor": descriptor, "fitting_net": fitting} | more


def torch_models() -> dict:
    """For each name, the settings and the formats to keep."""
    if release == "3.1.3":
        fitting = {"numb_fparam": 2, "default_fparam": [0.0, 1.0]}
        return {"charged": (model(DPA3 | {"add_chg_spin_ebd": True}, fitting), "pt pth dp")}
    shared = {"type_map": "types", "descriptor": "descriptor", "fitting_net": {"neuron": [4, 4]}}
    models = {
        "se_e2_a": (model(SE_A, {"numb_fparam": 2}), "pt pth dp"),
        "dpa1": (model(ATTENTION | {"type": "dpa1"}), "pt dp"),
        "dpa2": (model(DPA2), "pt pth" if release == "3.0.0b3" else "pt pth dp"),  # it has no .dp
        "branches": (
            {
                "shared_dict": {"types": TYPES, "descriptor": DPA2},
                "model_dict": {"Alloys": shared, "Water": shared},
            },
            "pt",
        ),
    }
    if not release.startswith("3.0"):
        models["dpa3"] = (model(DPA3), "pt pth dp yaml")
    if release.startswith("3.2"):
        stripped = ATTENTION | {"type": "se_atten_v2", "attn_layer": 0}
        radial = BY_TYPE | {"type": "se_e2_r"}
        angular = CUTOFF | {"type": "se_e3_tebd", "sel": 60, "tebd_input_mode": "strip"}
        three_body = {"use_three_body": True, "three_body_rcut": 3.0, "three_body_sel": 40}
        parts = [SE_T, radial, angular, DPA2 | {"repinit": DPA2["repinit"] | three_body}]
        table = {"use_srtab": "table.txt", "sw_rmin": 1.2, "sw_rmax": 1.6, "smin_alpha": 0.1}
        models = {
            "dpa3": models["dpa3"],
            "hybrid": (model({"type": "hybrid", "list": parts}), "pth dp"),
            "se_e2_a": (model(SE_A), "compressed.pth"),
            "se_atten_v2": (model(stripped), "yaml compressed.pth"),
            "zbl": (model(stripped, **table), "pt pth dp"),
        }
    return models


def tensorflow_models() -> dict:
    parameters = {"numb_fparam": 2, "numb_aparam": 1, "activation_function": "gelu"}
    excluding = {
        "type_one_side": True,
        "exclude_types": [[0, 2]],
        "activation_function": "softplus",
    }
    stripped = ATTENTION | {"type": "se_atten_v2", "attn_layer": 0}
    unshifted = ATTENTION | {"type": "se_atten", "set_davg_zero": False, "attn_dotr": False}
    return {
        "se_e2_a_pairs": (model(SE_A | {"exclude_types": [[0, 1]], "sel": [4, 30, 3]}), "pb"),
        "se_e2_a": (model(SE_A), "pb compressed.pb"),
        "se_e2_a_options": (model(SE_A | excluding | {"resnet_dt": True}, parameters), "pb"),
        "se_e2_a_vacuum": (model(SE_A, {"atom_ener": [None, -1.0, None]}), "pb"),
        "se_e3": (model(SE_T), "pb"),
        "se_atten": (model(ATTENTION | {"type": "se_atten"}), "pb"),
        "se_atten_typed": (model(unshifted, type_embedding={"neuron": [3, 6], "seed": 1}), "pb"),
        "se_atten_v2": (model(stripped | {"attn_layer": 1}), "pb"),
        "se_atten_stripped": (model(stripped, {"atom_ener": [-1.0, None, None]}), "pb"),
    }


def training_input(settings: dict, system: Path) -> dict:
    """A few large steps, so that weights which start at zero or one count."""
    data = {"training_data": {"systems": [str(system)], "batch_size": 1}}
    training = {"numb_steps": 8, "seed": 1, "save_freq": 8, "disp_freq": 8}
    rate = {"start_lr": 0.03, "stop_lr": 0.02, "decay_steps": 4}
    config = {"model": settings, "learning_rate": rate}
    if "model_dict" not in settings:
        return config | {"loss": {"type": "ener"}, "training": training | data}
    branches = list(settings["model_dict"])
    training["data_dict"] = dict.fromkeys(branches, data)
    training["model_prob"] = dict.fromkeys(branches, 1.0)
    return config | {
        "loss_dict": {name: {"type": "ener"} for name in branches},
        "training": training,
    }


def energies(path: Path, systems: Path, branch: str | None) -> dict:
    potential = DeepPot(str(path), **({"head": branch} if branch else {}))
    found = {}
    for name in "crystal", "lone_atom", "molecule":
        arrays = {file.stem: np.load(file) for file in (systems / name).glob("set.000/*.npy")}
        types = np.loadtxt(systems / name / "type.raw", int, ndmin=1)
        if release == "3.1.3":
            arrays["fparam"] = arrays["charge_spin"]
        sizes = {"fparam": potential.get_dim_fparam(), "aparam": potential.get_dim_aparam()}
        given = {key: arrays[key] for key, size in sizes.items() if size}
        predicted = potential.eval(arrays["coord"], arrays.get("box"), types, **given)[0]
        found[name] = predicted.ravel().tolist()
    return found


def copy_without_sources(frozen: Path, copy: str) -> None:
    """A frozen model carries DeePMD-kit's code, and the paths that it was read from."""
    with zipfile.ZipFile(frozen) as source, zipfile.ZipFile(copy, "w") as out:
        for name in source.namelist():
            if "/code/" not in name:
                out.writestr(name, source.read(name))


def make(backend: str, settings: dict, endings: list, systems: Path, stem: Path) -> None:
    def dp(*words: str) -> None:
        choice = [f"--{backend}"] * release.startswith("3") * (words[0] != "convert-backend")
        subprocess.run([sys.executable, "-m", "deepmd", *choice, *words], cwd=work, check=True)

    with tempfile.TemporaryDirectory() as folder:
        work, frozen = Path(folder), "model.pb" if backend == "tf" else "model.pth"
        distances = np.arange(0, 4.01, 0.05)
        repulsion = np.exp(-2 * distances) * (4 - distances) ** 2
        np.savetxt(
            work / "table.txt", np.column_stack([distances, np.outer(repulsion, range(1, 7))])
        )
        shutil.copytree(systems / "crystal", work / "crystal")
        if release == "3.1.3":
            shutil.copy(
                work / "crystal/set.000/charge_spin.npy", work / "crystal/set.000/fparam.npy"
            )
        (work / "input.json").write_text(json.dumps(training_input(settings, Path("crystal"))))
        dp("train", "input.json")
        branch = "Water" if "model_dict" in settings else None
        if not branch:
            dp("freeze", "-o", frozen)
        for ending in endings:
            if ending == "pt":
                shutil.copy(work / "model.ckpt.pt", work / "model.pt")
            elif ending.startswith("compressed"):
                dp("compress", "-i", frozen, "-o", f"model.{ending}", "-s", "0.2", "-e", "2")
            elif f"model.{ending}" != frozen:
                dp("convert-backend", frozen, f"model.{ending}")
            keep = copy_without_sources if ending.endswith("pth") else shutil.copy
            keep(work / f"model.{ending}", f"{stem}.{ending}")
        answer = energies(work / ("model.pt" if branch else frozen), systems, branch)
        Path(f"{stem}.json").write_text(json.dumps({"branch": branch, "energies": answer}) + "\n")


if __name__ == "__main__":
    backend, systems, folder = sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve()
    models = torch_models() if backend == "pt" else tensorflow_models()
    for name in sys.argv[4:] or models:
        settings, endings = models[name]
        make(backend, settings, endings.split(), systems, folder / f"{release}-{backend}-{name}")
