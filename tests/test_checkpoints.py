"""Nothing in a model is passed over, and a damaged model is refused."""

import pickle
import random
import zipfile

import numpy as np
import pytest
from programs import CONFORMANCE, refusal, run, stats

DATA = CONFORMANCE / "systems/periodic/crystal"
ATOMIC = "model.Default.atomic_model."


@pytest.mark.parametrize(
    ("model", "path", "value"),
    [
        ("se_e2_a", "descriptor.type", "dpa4"),
        ("se_e2_a", "descriptor.activation_function", "swish"),
        ("se_e2_a", "descriptor.brand_new", 1),
        ("se_e2_a", "fitting_net.type", "dipole"),
        ("se_e2_a", "fitting_net.brand_new", False),
        ("se_e2_a", "spin", {"use_spin": [True]}),
        ("se_e2_a", "modifier", {"type": "dipole_charge"}),
        ("se_e2_a", "type", "linear_ener"),
        ("se_e2_a_pairs_params", "fitting_net.use_aparam_as_mask", True),
        ("dpa1", "descriptor.attn_mask", True),
        ("dpa1", "descriptor.lmax", 2),
        ("dpa2", "descriptor.repformer.brand_new", "x"),
        ("dpa3", "descriptor.repflow.update_style", "res_layer"),
    ],
)
def test_an_option_that_is_not_implemented_is_named(changed_model, model, path, value):
    def change(settings, _):
        *sections, key = path.split(".")
        for section in sections:
            settings = settings[section]
        settings[key] = value

    model = changed_model(model, change)
    message = refusal("dpstats", DATA, model)
    assert f"changed.pt: {path}: " in message
    assert "--mode set" in message
    assert stats(DATA, model, "--mode", "set")["frames"] > 0


@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("descriptor.gain", lambda _: np.ones(3), "descriptor.gain belongs to something"),
        ("fitting_net.bias_atom_e", lambda _: None, "fitting_net.bias_atom_e is missing"),
        ("fitting_net.bias_atom_e", lambda old: old[:2], "the settings need 5 by 1"),
        ("fitting_net.bias_atom_e", lambda old: old * np.nan, "not finite"),
        (
            "fitting_net.filter_layers.networks.0.layers.0.matrix",
            lambda old: old.T,
            "settings need",
        ),
        ("descriptor.sea.stddev", lambda old: old * 0, "stddev is not positive"),
        ("descriptor.sea.mean", lambda old: old + 1, "depends on the slot or the direction"),
        ("out_bias", lambda old: old[:, :2], "out_bias does not fit"),
    ],
)
def test_tensors_that_do_not_fit_are_named(changed_model, name, edit, cause):
    def change(_, state):
        state[ATOMIC + name] = edit(state.get(ATOMIC + name))

    assert cause in refusal("dpstats", DATA, changed_model("se_e2_a", change))


def test_a_prediction_that_overflows_names_the_frame(changed_model):
    def change(_, state):
        for name in state:
            if "fitting_net" in name and name.endswith("layers.2.matrix"):
                state[name] = state[name] * 1e60

    message = refusal("dpstats", DATA, changed_model("se_e2_a", change))
    assert "crystal, frame 0: the model's energy for atom 0 is not finite" in message


def test_the_model_is_known_by_its_content(tmp_path):
    (tmp_path / "model.ckpt-100").write_bytes((CONFORMANCE / "dpa1.pt").read_bytes())
    assert stats(tmp_path / "model.ckpt-100", DATA) == stats(DATA, CONFORMANCE / "dpa1.pt")


def test_branches(changed_model):
    def add_alias(settings, _):
        settings["model_dict"]["Water"]["model_branch_alias"] = ["H2O"]

    model = changed_model("dpa2_branches", add_alias)
    assert "--model-branch: Alloys, Drugs, Water" in refusal("dpstats", DATA, model)
    message = refusal("dpstats", DATA, model, "--model-branch", "Watr")
    assert "no branch 'Watr'; the branches are Alloys, Drugs, Water" in message
    water = stats(DATA, model, "--model-branch", "Water")["types"]
    assert stats(DATA, model, "--model-branch", "h2o")["types"] == water
    assert stats(DATA, model, "--model-branch", "Drugs")["types"] != water
    single = CONFORMANCE / "dpa2.pt"
    assert "single-task" in refusal("dpstats", DATA, single, "--model-branch", "Water")


def with_pickle(path, data: bytes):
    with zipfile.ZipFile(CONFORMANCE / "dpa1.pt") as source, zipfile.ZipFile(path, "w") as out:
        for name in source.namelist():
            out.writestr(name, data if name.endswith("/data.pkl") else source.read(name))
    return path


def test_nothing_in_the_pickle_is_executed(tmp_path):
    class Creates:
        def __reduce__(self):
            return open, (str(tmp_path / "created"), "w")

    for protocol in 2, 4:
        model = with_pickle(tmp_path / "a.pt", pickle.dumps({"model": Creates()}, protocol))
        assert "not a DeePMD-kit model" in refusal("dpstats", DATA, model)
    assert not (tmp_path / "created").exists()


def test_damaged_files(tmp_path):
    whole, model = (CONFORMANCE / "dpa1.pt").read_bytes(), tmp_path / "model.pt"
    model.write_bytes(whole[: len(whole) // 2])
    assert "model.pt: the archive is cut short" in refusal("dpstats", DATA, model)
    for content in b"", b"version https://git-lfs.github.com/spec/v1\n":
        model.write_bytes(content)
        assert "model.pt: not a DeePMD-kit model" in refusal("dpstats", DATA, model)
    with zipfile.ZipFile(CONFORMANCE / "dpa1.pt") as archive:
        member = max(archive.namelist(), key=lambda n: archive.getinfo(n).file_size * ("a/" in n))
        at = whole.index(archive.read(member)) + 9
    model.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    assert "is damaged" in refusal("dpstats", DATA, model)
    assert "nested" in refusal("dpstats", DATA, with_pickle(model, b"(" * 10**6))


def test_mutated_pickles_never_crash(tmp_path):
    with zipfile.ZipFile(CONFORMANCE / "dpa1.pt") as archive:
        whole = archive.read(archive.namelist()[0])
    draw, refused = random.Random(0), 0
    for _ in range(100):
        data = bytearray(whole)
        for _ in range(draw.randint(1, 3)):
            data[draw.randrange(len(data))] = draw.choice([draw.randrange(256), *b"\0(tuReb\xff"])
        result = run("dpstats", DATA, with_pickle(tmp_path / "a.pt", data), status=(0, 1))
        refused += result.returncode
    assert refused > 50
