"""Training inputs for dpstats prepare, on the data of write_data, in the current folder."""

import copy
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
from frames import write_lmdb
from programs import run
from systems import scatter, write_system

TYPES = ["O", "H", "C"]
DPA1 = {"type": "dpa1", "rcut": 4, "sel": 12, "neuron": [2, 4], "axis_neuron": 2, "attn_layer": 0}
SE_A = {"type": "se_e2_a", "rcut": 4, "sel": [4, 4, 4], "neuron": [2, 4], "axis_neuron": 2}
OUTER, INNER = {"rcut": 4, "rcut_smth": 1, "nsel": 12}, {"rcut": 3, "rcut_smth": 1, "nsel": 8}
FLOW = {"e_rcut": 4, "e_rcut_smth": 1, "e_sel": 12, "a_rcut": 3, "a_rcut_smth": 1, "a_sel": 8}


def add_system(path, rng, atoms=9, frames=1, names=TYPES, types=None, **arrays) -> Path:
    types = rng.permutation(np.arange(atoms) % 3) if types is None else np.asarray(types)
    energy = np.array([-5.0, -2, -7, 0])[types].sum(-1) + rng.normal(0, 0.1, frames)
    usual = {"coord": scatter(rng, frames, types.shape[-1]), "energy": energy}
    return write_system(Path(path), names, types, **usual | arrays)


def write_data(rng) -> None:
    """Systems of one frame, so that DeePMD-kit's sample of each is all of it."""
    for index in range(6):
        add_system(f"data/{index}", rng, types=rng.integers(0, 3, 9 + index), box=[np.eye(3) * 20])


def write_other_forms(rng) -> None:
    run("dppack", "data", "-o", "pack.h5", "--compression", "gzip")
    run("dppack", "unpack", "pack.h5", "-o", "data.lmdb", "--format", "lmdb")
    frame = {"types": np.zeros(1, int), "coord": np.zeros((1, 3)), "box": np.zeros((3, 3))}
    write_lmdb(Path("open.lmdb"), [frame | {"energy": 1.0}])
    Path("data.xyz").write_text("2\nenergy=-7\nO 0 0 0\nH 0 0 1\n")
    shutil.copytree("data/0", "tree.lmdb")
    shutil.rmtree(add_system("raw", rng, types=[0, 1]) / "set.000")
    Path("raw/coord.raw").write_text("0 0 0 0 0 1\n")
    Path("raw/energy.raw").write_text("-7\n")
    add_system("more_names", rng, names=[*TYPES, "Cu"])
    Path("table.txt").write_text(
        "".join(f"{r:.2f}" + f" {max(2 - r, 0):.2f}" * 6 + "\n" for r in np.arange(451) / 100)
    )
    Path("links").mkdir()
    Path("links/round").symlink_to("../data")
    with h5py.File("plain.h5", "w") as file:
        for folder in Path("data").iterdir():
            group = file.create_group(f"{'first' if folder.name < '4' else 'second'}/{folder.name}")
            group["type.raw"] = np.loadtxt(folder / "type.raw", int)
            group["type_map.raw"] = np.array(TYPES, "S")
            for path in folder.glob("set.000/*"):
                group[f"set.000/{path.name}"] = np.load(path)


def changed(config: dict, changes: dict) -> dict:
    """The keys of `changes` are paths with dots, and ... removes one."""
    config = json.loads(json.dumps(config))
    for path, value in changes.items():
        *parents, key = path.replace("DATA", "training.training_data").split(".")
        section = config
        for parent in parents:
            section = section.setdefault(parent, {})
        section[key] = copy.deepcopy(value)
        if value is ...:
            del section[key]
    return config


SINGLE = {
    "model": {"type_map": TYPES, "descriptor": DPA1, "fitting_net": {"neuron": [2]}},
    "learning_rate": {"start_lr": 1e-6, "stop_lr": 1e-7},
    "loss": {"type": "ener"},
    "training": {"training_data": {"systems": "data", "batch_size": 1}, "numb_steps": 1},
}
TO_BRANCHES = {
    "model.type_map": "types",
    "model.shared_dict.types": TYPES,
    "model.model_dict": {"a": {}, "b": {}},
    "loss": ...,
    "loss_dict": {"a": {}, "b": {}},
    "DATA": ...,
    "training.data_dict.a.training_data.systems": ["data/0", "data/1", "data/2"],
    "training.data_dict.b.training_data.systems": ["data/3", "data/4", "data/5"],
}


def dpa2(repinit=OUTER, repformer=INNER) -> dict:
    return {"model.descriptor": {"type": "dpa2", "repinit": repinit, "repformer": repformer}}


def dpa3(**more) -> dict:
    return {"model.descriptor": {"type": "dpa3", "repflow": FLOW | {"nlayers": 1} | more}}


# What DeePMD-kit cannot train from, by the words that name the cause.
UNTRAINABLE = {
    "descriptor: rcut_smooth: DeePMD-kit 3.2 takes no": {"model.descriptor.rcut_smooth": 1.0},
    "training_data: min_pair_distance: DeePMD": {"DATA.min_pair_distance": 0.5},
    "fitting_net: numb_fparams: DeePMD": {"model.fitting_net.numb_fparams": 1},
    "model: preset_bias: DeePMD": {"model.preset_bias": {}},
    "training: min_pair_dist: DeePMD": {"training.min_pair_dist": 0.5},
    "repflow: e_cut: DeePMD": dpa3(e_cut=3),
    "traning: DeePMD": {"traning": {}},
    "does not follow $ref": {"model.descriptor": {"$ref": "descriptor.json"}},
    "another name for axis_neuron": {"model.descriptor.n_axis_neuron": 2},
    "min_pair_dist: expected a number": {"DATA.min_pair_dist": "0.5"},
    "numb_steps: expected a whole number": {"training.numb_steps": 1.0},
    "exclude_types: expected a list": {"model.descriptor.exclude_types": "O"},
    "give systems or training_data": {"training.systems": "data"},
    "type_embedding": {"model.type_embedding": {}},
    "default_fparam": {"model.fitting_net": {"numb_fparam": 2, "default_fparam": [1.0]}},
    "use_srtab: it needs": {"model.use_srtab": "data.xyz"},
    "one sel for all types": {
        "model.descriptor": SE_A,
        "model.use_srtab": "table.txt",
        "model.sw_rmin": 0.5,
        "model.sw_rmax": 1.0,
    },
    "attn_mask": {"model.descriptor.attn_mask": True},
    "needs smooth_edge_update": dpa3(use_dynamic_sel=True),
    "needs charge_spin.npy": dpa3() | {"model.descriptor.add_chg_spin_ebd": True},
    "rcut_smth: expected less than rcut": {"model.descriptor.rcut_smth": 4.5},
    "a number for each type": {"model.descriptor": SE_A | {"sel": [4, 4]}},
    "nsel: this key is missing": dpa2({"rcut": 4, "rcut_smth": 1}),
    "in repinit than in repformer": dpa2(repformer=INNER | {"nsel": 12}),
    "order of their cutoffs": dpa2(OUTER | {"use_three_body": True, "three_body_rcut": 3.5}),
    "at least a_rcut and a_sel": dpa3(a_sel=16),
    "a_rcut_smth: expected less": dpa3(a_rcut_smth=3),
    "cannot train from XYZ": {"DATA.systems": "data.xyz"},
    "not in a list": {"DATA.systems": ["data.lmdb"]},
    "cell of zeros": {"DATA.systems": "open.lmdb"},
    "ends in .lmdb": {"DATA.systems": "tree.lmdb"},
    "only if it trains on LMDB": {"training.validation_data.systems": "data.lmdb"},
    "raw: DeePMD-kit needs set.* folders": {"DATA.systems": ["data", "raw"]},
    "links/round: DeePMD-kit does not look": {"DATA.systems": "links"},
    "with the slash": {"DATA.systems": "plain.h5#first"},
    "type_map: it lacks Cu": {"DATA.systems": "more_names"},
    "validation_data: type_map: it lacks": {"training.validation_data.systems": "more_names"},
    "validation_data: absent": {"training.validation_data.systems": ["data", "absent"]},
    "each of the 6 systems": {"DATA.sys_probs": [0.5, 0.5]},
    "batch_size: expected": {"DATA.batch_size": "mixed:2"},
    "name one in shared_dict": TO_BRANCHES | {"model.type_map": TYPES},
    "branch b: expected the sections": TO_BRANCHES | {"training.data_dict.b": ...},
    "cannot share only a part": TO_BRANCHES
    | {"model.descriptor": {"type": "hybrid", "list": ["net"]}, "model.shared_dict.net": DPA1},
    "shared_dict has no 'net'": TO_BRANCHES | {"model.model_dict.a.descriptor": "net:0"},
}


def prepare(config, *words, name="input.json", **options):
    """Writes the input, which may be text, and runs prepare on it."""
    Path(name).write_text(config if isinstance(config, str) else json.dumps(config))
    asked = ["--stat-file", "ours.hdf5", "-o", "ready.json", "-f"]
    return run("dpstats", "prepare", name, *asked, *words, **options)


def ready() -> dict:
    return json.loads(Path("ready.json").read_text())


def datasets(path="ours.hdf5") -> dict:
    found = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda name, item: found.update({name: item[()]} if hasattr(item, "shape") else {})
        )
    return found
