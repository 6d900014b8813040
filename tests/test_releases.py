"""Every model format, as several releases of DeePMD-kit wrote it, and writing the result back."""

import json
import random
import tarfile
import zipfile

import h5py
import numpy as np
import pytest
from programs import (
    CONFORMANCE,
    FIXTURES,
    assert_close,
    assert_energies,
    column,
    predict,
    refusal,
    run,
    stats,
)
from systems import write_system

from bench import checkpoint

SYSTEMS = FIXTURES / "options/systems"
with tarfile.open(FIXTURES / "releases.tar.xz") as archive:
    FILES = {member.name: archive.extractfile(member).read() for member in archive}
MODELS = sorted(name for name in FILES if not name.endswith((".json", ".compressed.pb")))
CHARGE_IN_FPARAM = [name for name in MODELS if name.startswith("3.1.3")]
MODELS = [name for name in MODELS if name not in CHARGE_IN_FPARAM]


def answer(name):
    return json.loads(FILES[name.rsplit(".", 1)[0].removesuffix(".compressed") + ".json"])


def unpacked(name, folder):
    """The model, under a name that does not give its format away, and its branch."""
    (folder / "model").write_bytes(FILES[name])
    branch = answer(name)["branch"]
    return [folder / "model", *(["--model-branch", branch] if branch else [])]


@pytest.mark.parametrize("name", MODELS)
def test_energies_are_those_of_the_release(name, tmp_path):
    _, rows = predict(SYSTEMS, *unpacked(name, tmp_path))
    rows = {key: row for key, row in rows.items() if key[0] != "padded"}
    assert_energies(rows, answer(name)["energies"], 1e-5)


@pytest.mark.parametrize("name", CHARGE_IN_FPARAM)
def test_release_3_1_3_takes_charge_and_spin_from_fparam(name, copy_of, tmp_path):
    data, words = copy_of(SYSTEMS), [*unpacked(name, tmp_path), "--exclude", "padded"]

    def check():
        assert_energies(predict(data, *words)[1], answer(name)["energies"], 1e-5)

    sets = list(data.glob("*/set.000"))
    for folder in sets:
        (folder / "charge_spin.npy").replace(folder / "fparam.npy")
    check()
    for folder in sets:
        (folder / "fparam.npy").replace(folder / "charge_spin.npy")
    check()
    for folder in sets:
        charge, spin = np.load(folder / "charge_spin.npy").T
        np.save(folder / "charge.npy", charge)
        np.save(folder / "spin.npy", spin)
        (folder / "charge_spin.npy").unlink()
    check()


@pytest.mark.parametrize("name", ["3.2.0-pt-zbl.pt", "2.2.11-tf-se_atten_typed.pb"])
def test_on_the_stand_in(name, tmp_path):
    _, rows = predict(SYSTEMS / "crystal", *unpacked(name, tmp_path), program="dpstats-stand-in")
    assert_energies(rows, {".": answer(name)["energies"]["crystal"]}, 1e-5)


def test_a_compressed_graph_is_refused_but_its_bias_can_be_set(tmp_path):
    words = unpacked("2.2.11-tf-se_e2_a.compressed.pb", tmp_path)
    assert "before dp compress" in refusal("dpstats", SYSTEMS, *words)
    assert column(stats(SYSTEMS, *words, "--mode", "set"), "old_bias").all()


@pytest.mark.parametrize("name", [name for name in MODELS if name.endswith((".pt", ".pth", ".dp"))])
def test_a_second_run_on_the_written_model_shifts_nothing(name, tmp_path):
    model, *branch = unpacked(name, tmp_path)
    first = stats(SYSTEMS, model, *branch, "-o", tmp_path / "new")
    second = stats(SYSTEMS, tmp_path / "new", *branch)
    assert abs(column(first, "bias") - column(first, "old_bias")).max() > 1e-3
    assert_close(column(second, "old_bias"), column(first, "bias"), 0)
    assert_close(column(second, "bias"), column(first, "bias"), 1e-9)
    assert (tmp_path / "new").stat().st_size == len(FILES[name])
    assert model.read_bytes() == FILES[name]


def test_only_the_branchs_bias_and_std_change(tmp_path):
    model = CONFORMANCE / "dpa3_branches.pt"
    result = stats(
        CONFORMANCE / "systems", model, "--model-branch", "Drugs", "-o", tmp_path / "new.pt"
    )
    assert zipfile.ZipFile(tmp_path / "new.pt").testzip() is None
    old, new = checkpoint.read(model)["model"], checkpoint.read(tmp_path / "new.pt")["model"]
    changed = [name for name in old if not np.array_equal(old[name], new[name])]
    assert changed == [f"model.Drugs.atomic_model.out_{part}" for part in ("bias", "std")]
    assert_close(new[changed[1]].ravel(), result["std"], 0)
    bytes_changed = np.fromfile(model, "u1") != np.fromfile(tmp_path / "new.pt", "u1")
    assert bytes_changed.sum() <= 2 * (5 * 8 + 2 * 4)  # the values, and each checksum twice


@pytest.mark.parametrize("name", ["dpa2_branches", "dpa3_branches"])
def test_single_task_is_the_branch_alone(name, tmp_path):
    data, model, new = CONFORMANCE / "systems", CONFORMANCE / f"{name}.pt", tmp_path / "new.pt"
    first = stats(data, model, "--model-branch", "Drugs", "-o", new, "--single-task")
    assert_close(column(stats(data, new), "bias"), column(first, "bias"), 1e-9)
    old, saved = checkpoint.read(model)["model"], checkpoint.read(new)
    assert saved["optimizer"] is None
    settings = saved["model"].pop("_extra_state")["model_params"]
    assert json.dumps(settings) == json.dumps(
        old["_extra_state"]["model_params"]["model_dict"]["Drugs"]
    )
    own = {key.replace("Drugs", "Default"): value for key, value in old.items() if ".Drugs." in key}
    assert own.keys() == saved["model"].keys()
    changed = [key for key in own if not np.array_equal(own[key], saved["model"][key])]
    assert [key.split(".")[-1] for key in changed] == ["out_bias", "out_std"]
    assert new.stat().st_size < model.stat().st_size


def test_single_task_adds_to_the_observed_types(tmp_path):
    write_system(tmp_path / "data", ["Li"], [0], coord=np.zeros((1, 3)), energy=[1.0])
    run(
        "dpstats",
        tmp_path / "data",
        CONFORMANCE / "dpa1.pt",
        "-o",
        tmp_path / "new.pt",
        "--single-task",
    )
    settings = checkpoint.read(tmp_path / "new.pt")["model"]["_extra_state"]["model_params"]
    assert settings["info"]["observed_type"] == ["H", "Li", "C", "O", "Cu"]


def test_a_model_can_be_updated_in_place(tmp_path):
    (model,) = unpacked("3.2.0-pt-dpa3.dp", tmp_path)
    result = stats(SYSTEMS, model, "-o", model, "-f")
    with h5py.File(model) as file:
        variables = json.loads(file.attrs["json"])["model"]["@variables"]
        assert_close(file[variables["out_bias"]][()].ravel(), column(result, "bias"), 0)


def test_a_bias_that_shares_its_storage_is_not_written(changed_model, tmp_path):
    def share(_, state):
        state["model.Drugs.atomic_model.out_bias"] = state["model.Water.atomic_model.out_bias"]

    words = [
        changed_model("dpa2_branches", share),
        "--model-branch",
        "Water",
        "-o",
        tmp_path / "new",
    ]
    assert "shares its storage" in refusal("dpstats", CONFORMANCE / "systems", *words)
    assert not list(tmp_path.glob("new*"))


@pytest.mark.parametrize("name", ["3.2.0-pt-dpa3.yaml", "3.2.0-tf-se_e3.pb"])
def test_other_formats_get_the_values_for_change_bias(name, tmp_path):
    words = [SYSTEMS, *unpacked(name, tmp_path)]
    assert "dp change-bias -b" in refusal("dpstats", *words, "-o", tmp_path / "new")
    line = run("dpstats", *words, "--preset", "H=-2e-5").stdout.splitlines()[-1]
    assert line.startswith("For dp change-bias: -b ")
    assert line.split()[-2] == "-0.0000200000"


@pytest.mark.parametrize(
    "name",
    [
        "2.2.11-tf-se_atten_v2.pb",
        "3.2.0-pt-se_atten_v2.yaml",
        "3.2.0-pt-zbl.pth",
        "3.0.3-pt-dpa2.pt",
    ],
)
def test_mutated_files_never_crash(name, tmp_path):
    draw, refused = random.Random(name), 0
    for _ in range(40):
        data = bytearray(FILES[name])
        for _ in range(20):
            data[draw.randrange(len(data))] = draw.choice([draw.randrange(256), *b"\0 -09\xff"])
        (tmp_path / "a.pt").write_bytes(data[: draw.choice([len(data), draw.randrange(len(data))])])
        refused += run(
            "dpstats", SYSTEMS / "lone_atom", tmp_path / "a.pt", status=(0, 1)
        ).returncode
    assert refused > 20


def test_limits_are_refused_quickly(tmp_path):
    model = tmp_path / "model.yaml"
    model.write_text("model: {'@class': " + "[" * 10**5)
    assert "nested more than 100" in refusal("dpstats", SYSTEMS, model)
    model.write_text("model: &a {'@class': Model, again: *a}")
    assert "nested too deeply" in refusal("dpstats", SYSTEMS, model)
    with zipfile.ZipFile(tmp_path / "bomb.pt", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
        bomb.writestr("model/data.pkl", bytes(70 * 2**20))
    assert "larger than the limit" in refusal("dpstats", SYSTEMS, tmp_path / "bomb.pt")
