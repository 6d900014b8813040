"""Draws small, valid model configurations, and systems to run them on."""

import random
from pathlib import Path

import numpy as np
import torch
from make_model import make_model
from reference import reference
from systems import scatter, write_system

TYPES = ["O", "H", "Cu"]
ACTIVATIONS = "tanh relu relu6 gelu gelu_tf softplus sigmoid silu silut silut:0.5 linear".split()
STYLES = ["res_avg", "res_incr", "res_residual"]


def write_systems(root: Path) -> None:
    """No lattice vector is within a cutoff: an atom's own images tie, and `sel` may cut a tie."""
    rng = np.random.default_rng(0)
    cell = np.array([[5.1, 0, 0], [1.9, 5.0, 0], [-1.4, 1.1, 5.2]])
    padded = rng.integers(-1, 3, (3, 9))
    padded[0, 0] = -1
    for name, types, box in [
        ("molecule", rng.integers(0, 3, 14), None),
        ("lone_atom", [1], None),
        ("padded", padded, None),
        ("crystal", rng.integers(0, 3, 27), cell),
    ]:
        frames, atoms = 3 if name == "padded" else 2, np.shape(types)[-1]
        arrays = {
            "coord": scatter(rng, frames, atoms),
            "energy": rng.normal(-3 * atoms, 1, frames),
            "force": rng.normal(size=(frames, atoms, 3)),
            "fparam": rng.normal(size=(frames, 2)),
            "aparam": rng.normal(size=(frames, atoms)),
            "charge_spin": np.stack([rng.integers(-2, 3, frames), rng.integers(0, 4, frames)], 1),
        }
        if box is not None:
            arrays["coord"] = arrays["coord"] / 5.1 @ box
            arrays["box"] = np.tile(box, (frames, 1, 1))
        write_system(root / name, TYPES, types, **arrays)


class Draw(random.Random):
    def flags(self, names: str) -> dict:
        return {name: self.random() < 0.5 for name in names.split()}

    def sizes(self, names: str, low: int, high: int) -> dict:
        return {name: self.randint(low, high) for name in names.split()}

    def rarely(self, value, otherwise):
        return value if self.random() < 0.3 else otherwise

    def activation(self) -> dict:
        return {"activation_function": self.choice(ACTIVATIONS)}

    def widths(self) -> list:
        return self.choice([[2, 4, 8], [3, 6], [5, 5, 7], [4], [1, 2, 9], [5, 10]])

    def surroundings(self) -> dict:
        return {
            "exclude_types": self.rarely([[0, 2], [1, 1]], []),
            "env_protection": self.rarely(0.1, 0.0),
        }

    def block(self, sel) -> dict:
        cutoff = {"rcut": self.choice([3.0, 4.0]), "rcut_smth": self.choice([0.5, 2.5])}
        shape = {"sel": sel, "neuron": self.widths()} | self.flags("resnet_dt set_davg_zero")
        return cutoff | shape | self.activation() | self.surroundings()

    def type_embedding(self) -> dict:
        return self.flags("use_tebd_bias concat_output_tebd") | {
            "use_econf_tebd": self.rarely(True, False)
        }

    def se_e3(self) -> dict:
        return {"type": "se_e3"} | self.block([self.choice([3, 8, 30]) for _ in TYPES])

    def se_e2_r(self) -> dict:
        return self.se_e3() | {"type": "se_e2_r"}

    def se_e2_a(self) -> dict:
        own = {"type": "se_e2_a"} | self.sizes("axis_neuron", 1, 3) | self.flags("type_one_side")
        return self.se_e3() | own

    def embedded(self, kind: str) -> dict:
        own = {"type": kind} | self.sizes("tebd_dim", 2, 6) | self.type_embedding()
        return self.block(self.choice([6, 20, 70])) | own

    def mode(self) -> dict:
        return {"tebd_input_mode": self.choice(["concat", "strip"])}

    def se_e3_tebd(self) -> dict:
        return self.embedded("se_e3_tebd") | self.mode() | self.flags("smooth")

    def se_atten_v2(self) -> dict:
        return (
            self.embedded("se_atten_v2")
            | self.flags("type_one_side attn_dotr normalize trainable_ln")
            | self.sizes("attn_layer", 0, 2)
            | self.sizes("axis_neuron", 1, 3)
            | self.sizes("attn", 3, 9)
            | {"scaling_factor": self.rarely(2.0, 1.0), "ln_eps": self.rarely(1e-2, None)}
            | self.rarely({"temperature": 0.7}, {})
        )

    def dpa1(self) -> dict:
        own = {"type": "dpa1"} | self.mode() | self.flags("smooth_type_embedding")
        return self.se_atten_v2() | own

    def dpa2(self) -> dict:
        inner = self.choice([5, 14])
        repinit = (
            {"rcut": 4.0, "rcut_smth": 0.5, "nsel": self.choice([18, 70]), "neuron": self.widths()}
            | {"three_body_rcut": 3.4, "three_body_rcut_smth": 1.0, "three_body_sel": inner + 2}
            | {"three_body_neuron": self.widths()}
            | self.flags("use_three_body set_davg_zero resnet_dt type_one_side")
            | self.sizes("axis_neuron tebd_dim", 1, 3)
            | self.mode()
            | self.activation()
        )
        repformer = (
            {"rcut": 3.0, "rcut_smth": 2.0, "nsel": inner, "update_style": self.choice(STYLES)}
            | {"update_residual": 0.3, "ln_eps": self.rarely(1e-2, None)}
            | self.sizes("nlayers attn1_nhead attn2_nhead axis_neuron", 1, 3)
            | self.sizes("g1_dim g2_dim attn1_hidden attn2_hidden", 4, 9)
            | self.flags(
                "direct_dist update_g1_has_conv update_g1_has_drrd update_g1_has_grrg "
                "update_g1_has_attn update_g2_has_g1g1 update_g2_has_attn update_h2 "
                "attn2_has_gate use_sqrt_nnei g1_out_conv g1_out_mlp set_davg_zero"
            )
            | self.activation()
        )
        if not repformer["update_g1_has_drrd"] and not repformer["update_g1_has_grrg"]:
            repformer["g1_out_mlp"] = False  # or the mixing layer would have no input
        own = self.flags("smooth add_tebd_to_repinit_out") | self.type_embedding()
        return (
            {"type": "dpa2", "repinit": repinit, "repformer": repformer} | own | self.surroundings()
        )

    def dpa3(self) -> dict:
        repflow = (
            {"e_rcut": 4.0, "e_rcut_smth": 3.0, "e_sel": self.choice([12, 70]), "a_dim": 4}
            | {"a_rcut": 3.0, "a_rcut_smth": 2.0, "a_sel": self.choice([4, 12])}
            | {"update_style": self.choice(STYLES), "fix_stat_std": self.choice([0.0, 0.3])}
            | {"update_angle": self.rarely(False, True), "sel_reduce_factor": self.choice([2, 10])}
            | self.sizes("n_dim e_dim", 4, 9)
            | self.sizes("nlayers", 1, 4)
            | self.sizes("axis_neuron n_multi_edge_message a_compress_e_rate", 1, 2)
            | self.sizes("a_compress_rate", 0, 2)
            | self.flags(
                "a_compress_use_split optim_update smooth_edge_update edge_init_use_dist "
                "use_exp_switch use_dynamic_sel sequential_update"
            )
        )
        repflow["smooth_edge_update"] |= repflow["use_dynamic_sel"]
        if repflow["sequential_update"]:
            repflow |= {"update_style": "res_residual", "update_angle": True}
        own = self.flags("use_loc_mapping") | self.rarely({"add_chg_spin_ebd": True}, {})
        own |= self.type_embedding() | self.activation() | self.surroundings()
        return {"type": "dpa3", "repflow": repflow} | own

    def hybrid(self) -> dict:
        kinds = self.sample([kind for kind in KINDS if kind not in ("hybrid", "zbl")], 2)
        return {"type": "hybrid", "list": [getattr(self, kind)() for kind in kinds]}

    def fitting(self) -> dict:
        return (
            {"neuron": self.choice([[6, 6], [4, 8], [8], [4, 4, 5]])}
            | {"numb_fparam": self.rarely(2, 0), "numb_aparam": self.rarely(1, 0)}
            | {"dim_case_embd": self.rarely(2, 0), "atom_ener": self.rarely([-1.0, None], [])}
            | self.flags("resnet_dt")
            | self.activation()
        )


KINDS = "se_e2_a se_e2_r se_e3 se_e3_tebd dpa1 se_atten_v2 dpa2 dpa3 hybrid".split()


def random_model(kind: str, seed: int, backend="pt") -> dict:
    draw = Draw(f"{kind} {seed}")
    descriptor = getattr(draw, kind)()
    for part in descriptor.get("list", [descriptor]):
        part["seed"] = seed
        if backend == "pt-expt" and part["type"] == "se_e2_r":
            part["type_one_side"] = True  # it has no other
    fitting = draw.fitting() | {"seed": seed}
    if backend == "pt-expt" and kind in ("dpa1", "se_atten_v2", "dpa2"):
        fitting["numb_aparam"] = 0  # its training of them on a graph fails with aparam
    pairs = draw.rarely([[0, 1]], [])
    if backend == "pt-expt" and kind in ("dpa2", "dpa3", "hybrid"):
        pairs = []  # dpstats refuses them
    return {
        "type_map": TYPES,
        "descriptor": descriptor,
        "fitting_net": fitting,
        "pair_exclude_types": pairs,
        "atom_exclude_types": draw.rarely([2], []),
    }


def random_graph_dpa2(seed: int) -> dict:
    """A DPA-2 that pt_expt gives all neighbours; here they are more than the repformer's nsel."""
    settings = random_model("dpa2", seed, "pt-expt")
    settings["pair_exclude_types"] = [[0, 1]] if seed % 3 == 2 else []
    settings["descriptor"]["smooth"] = seed % 4 != 3
    settings["descriptor"]["repinit"] |= {"use_three_body": False, "set_davg_zero": True}
    settings["descriptor"]["repformer"] |= {"set_davg_zero": True, "nsel": 2 + seed % 5}
    # How they share the slots shows only where the switches are small.
    settings["descriptor"]["repformer"] |= {"rcut": 2.7, "rcut_smth": 0.1}
    return settings


def write_model(settings: dict, systems: Path, path: Path, seed: int = 0, backend="pt") -> None:
    """Float32 holds a net's output to 1e-7 of its size, and random weights can give 1e4 eV an atom.
    So the last layer is scaled down, where needed, to the tens of eV that trained nets stay within.
    """
    make_model(settings, systems / "crystal", path, seed=seed, backend=backend)
    largest = np.abs(reference(str(path), systems, None)["energies"]["crystal"]).max() / 27
    if largest > 30:
        saved = torch.load(path, weights_only=True)
        last = f"layers.{len(settings['fitting_net']['neuron'])}"
        for name, tensor in saved["model"].items():
            if (
                ".fitting_net." in name
                and "._networks." not in name
                and name.endswith((f"{last}.matrix", f"{last}.w"))
            ):
                tensor *= 30 / largest
        torch.save(saved, path)
