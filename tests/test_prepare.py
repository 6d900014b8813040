"""How dpstats prepare reads a training input, and what it refuses."""

import json
import math
import shlex
from pathlib import Path

import numpy as np
import pytest
from programs import assert_close, run
from states import save_parts
from training_inputs import (
    DPA1,
    SE_A,
    SINGLE,
    TO_BRANCHES,
    UNTRAINABLE,
    add_system,
    changed,
    datasets,
    dpa2,
    prepare,
    ready,
    write_data,
    write_other_forms,
)

YAML = """
model: {type_map: [O, H, C], descriptor: {type: dpa1}}
training: {training_data: {systems: data}}
"""
BIAS = "O H C/bias_atom_energy"


@pytest.fixture(autouse=True)
def data(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data(rng)


def statistics(changes: dict, *words) -> dict:
    prepare(changed(SINGLE, changes), *words)
    return datasets()


def assert_same(found: dict, expected: dict) -> None:
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        if values.dtype.kind == "S":
            assert list(found[name]) == list(values)
        else:
            assert_close(found[name], values, 1e-9)


def test_yaml_scalars():
    words = {
        "1_000_000": 10**6,
        "-0x1_F": -31,
        "010": 8,
        "0b101": 5,
        "1:30": 90,
        "1:30.5": 90.5,
        "1_0.2_5": 10.25,
        "1e-3": 0.001,
        "-.inf": -math.inf,
        "9007199254740993": 2**53 + 1,
        "0xffffffffffffffffff": 2**72 - 1,
        "yes": True,
        "Off": False,
        "~": None,
        "!!str 12": "12",
        "!!float 12": 12.0,
        "'010'": "010",
    } | {text: text for text in ["089", "0o7", "1:60", "y", "tRUE", "nan", "inf", "0x1p3", "_1"]}
    prepare(f"{YAML}_words: [{', '.join(words)}]", name="input.yaml")
    assert repr(ready()["_words"]) == repr(list(words.values()))


def test_yaml_merges_and_repeated_keys():
    more = """
_a: &a {x: 1, y: 1}
_b: &b {<<: *a, y: 2, z: 2}
_c: {x: 3, <<: [*b, {w: 4, z: 4}], v: 5, v: 6, "<<": 7}
"""
    prepare(YAML + more, name="input.yaml")
    assert ready()["_c"] == {"x": 3, "y": 2, "z": 2, "w": 4, "v": 6, "<<": 7}


def test_names_that_yaml_takes_for_other_things(rng):
    add_system("010", rng, names=["No", "H", "C"])
    text = YAML.replace("[O,", "[No,").replace("data}}", "[010]}, save_ckpt: 1e3}")
    prepare("{" + text.strip().replace("\n", ",") + "}", name="input.yml")
    assert ready()["model"]["type_map"][0] == "No"
    assert ready()["training"]["training_data"]["systems"] == ["010"]
    assert ready()["training"]["save_ckpt"] == "1e3"


def test_aliases_are_written_to_one_by_one(rng):
    add_system("pair", rng, types=[0, 1])
    text = """
_net: &net {type_map: types, descriptor: {type: dpa1}}
model: {shared_dict: {types: [O, H, C]}, model_dict: {a: *net, b: *net, c: *net}}
training:
  data_dict:
    a: &same {training_data: {systems: data}}
    b: *same
    c: {training_data: {systems: pair}}
"""
    prepare(text, name="input.yaml")
    branches, tasks = ready()["model"]["model_dict"], ready()["training"]["data_dict"]
    assert [each["descriptor"]["sel"] for each in branches.values()] == [16, 16, 4]
    assert [each["stat_file"] for each in tasks.values()] == [f"ours.{b}.hdf5" for b in "abc"]
    assert ready()["_net"]["descriptor"] == {"type": "dpa1"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", YAML + "---\nmodel: {}", "line 4: expected one document"),
        ("a.yaml", YAML + "_a: !include b.yaml", "line 4: the tag !include"),
        ("a.yaml", YAML + "_a: {<<: 3}", "line 4: << takes a section"),
        ("a.yaml", YAML + "_a: {<<: {}, <<: {}}", "line 4: a second <<"),
        ("a.yaml", YAML + "_a: &a [*a]", "nested more than 100 deep"),
        ("a.json", '{"model": {},\n}', "line 2, column 1: expected a key"),
        ("a.json", '{"model": 01}', "column 12: expected ',' or '}'"),
        ("a.json", '{"model": "\\u0000"}', "expected the escape"),
        ("a.json", '{"model": "\\', "but the text ends"),
        ("a.json", '{"a":' + "[" * 200, "nested more than 100 deep"),
        ("a.json", "{} {}", "expected nothing more"),
    ],
)
def test_a_broken_text_is_named(name, text, cause):
    assert cause in prepare(text, name=name, status=1).stderr


def test_json_is_pythons_and_survives_a_merge(tmp_path):
    odd = [math.nan, -math.inf, 2**64 + 1, -(2**53) - 1, 0.1, -0.0, 1e22, 'é€😀"\\\n', "\udce9"]
    config = changed(SINGLE, {"_odd": odd, "training.seed": 2**63 - 1})
    text = json.dumps(config).replace('"rcut": 4', '"rcut": 9, "rcut": 4')
    prepare(text)
    single = ready()
    config["training"] |= {"stat_file": "ours.hdf5", "stat_file_mode": "read"}
    assert repr(single) == repr(config)
    saved = save_parts(tmp_path, 2, "prepare", "input.json")
    run("dpstats", "merge", *saved, "input.json", "--stat-file", "ours.hdf5", "-fo", "ready.json")
    assert repr(ready()) == repr(single)


def test_what_deepmd_cannot_train_from_is_refused(rng):
    write_other_forms(rng)
    for cause, changes in UNTRAINABLE.items():
        assert cause in prepare(changed(SINGLE, changes), status=1).stderr
    assert not list(Path().glob("ours*"))
    assert not Path("ready.json").exists()


def test_what_is_not_implemented_is_refused():
    for cause, changes in {
        "bridging_method": {"model.bridging_method": "ZBL"},
        "spin": {"model.spin.use_spin": [True, False, False]},
        "fitting_net.type": {"model.fitting_net.type": "dipole"},
        "loss.type: 'dens'": {"loss.type": "dens"},
        "rglob_patterns": {"DATA.rglob_patterns": ["1"]},
        "filter:13 drops data/5": {"DATA.batch_size": "filter:13"},
    }.items():
        assert cause in prepare(changed(SINGLE, changes), status=1).stderr
    assert "--type-map differs" in prepare(SINGLE, "--type-map", "H,O", status=1).stderr


def test_parts_of_a_hybrid_with_one_name_are_pointed_out():
    for exclusions in [], [[0, 1]]:
        hybrid = {"type": "hybrid", "list": [SE_A, SE_A | {"exclude_types": exclusions}]}
        message = prepare(changed(SINGLE, {"model.descriptor": hybrid})).stderr
        assert ("the first one's statistics" in message) == bool(exclusions)


def test_automatic_slots_must_suit_the_network_too(rng):
    add_system("pair", rng, types=[0, 1])
    auto = {"rcut_smth": 1, "nsel": "auto"}
    changes = dpa2(auto | {"rcut": 4}, auto | {"rcut": 3}) | {"DATA.systems": "pair"}
    assert "with 4 and 4 slots" in prepare(changed(SINGLE, changes), status=1).stderr


def test_other_ways_to_say_the_same(rng):
    write_other_forms(rng)
    expected = statistics({})
    for changes in [
        {"DATA.systems": ["plain.h5#/first", "plain.h5#/second"]},
        {"DATA.systems": ["data", "./data", "data/3"]},
        {"DATA.systems": "data.lmdb", "training.validation_data.systems": "data.lmdb"},
        {"DATA": ..., "training.systems": ["data"], "training.numb_test": 1},
        {"DATA.batch_size": "filter:14", "DATA.sys_probs": [1, 0, 0, 0, 0, 0], "DATA._note": 1},
        {"training.validation_data.systems": [], "model.bridging_method": "None"},
    ]:
        assert_same(statistics(changes), expected)
    Path("data/2/type_map.raw").unlink()
    assert_same(statistics({}), expected)


def test_types_without_names_are_numbered_as_in_the_input(rng):
    add_system("water", rng, names=None, types=[0, 1, 1])
    message = prepare(changed(SINGLE, {"DATA.systems": "water"}), "-q").stderr
    assert "water has no type_map.raw" in message
    assert list(datasets()["O H C/observed_type"]) == [b"H", b"O"]


def test_keys_above_the_branches_reach_each(rng):
    add_system("pair", rng, types=[0, 1])
    changes = TO_BRANCHES | {
        "model.descriptor": DPA1 | {"sel": "auto"},
        "model.preset_out_bias.energy": [None, -1.5, None],
        "model.model_dict.b.preset_out_bias.energy": [None, -2.5, None],
        "training.data_dict.b.training_data.systems": "pair",
    }
    prepare(changed(SINGLE, changes))
    assert [datasets(f"ours.{name}.hdf5")[BIAS][1, 0] for name in "ab"] == [-1.5, -2.5]
    branches = ready()["model"]["model_dict"].values()
    assert [each["descriptor"]["sel"] for each in branches] == [12, 4]


def test_min_pair_dist(rng, tmp_path):
    expected = statistics({})
    add_system("data/close", rng, types=[0, 1], coord=[[0, 0, 0, 0, 0, 0.4]], energy=[9.0])
    assert_same(statistics({"DATA.min_pair_dist": 0.5}, "--min-distance", 0.1), expected)
    saved = save_parts(tmp_path, 2, "prepare", "input.json")
    run("dpstats", "merge", *saved, "--stat-file", "merged.h5")
    assert_same(datasets("merged.h5"), expected)
    assert "unless min_pair_dist is 0.5" in prepare(SINGLE, "--min-distance", 0.5).stderr
    assert_same(datasets(), expected)

    path = "training.data_dict.{}.training_data.{}".format
    changes = {path(name, "systems"): "data" for name in "ab"} | {path("a", "min_pair_dist"): 0.5}
    prepare(changed(SINGLE, TO_BRANCHES | changes), "--no-outliers")
    assert_same(datasets("ours.a.hdf5"), expected)
    assert np.abs(datasets("ours.b.hdf5")[BIAS] - expected[BIAS]).max() > 0.1


def test_numb_copy_counts_only_for_the_bias(rng):
    bias = statistics({})[BIAS]
    folder = add_system("data/filler", rng, energy=[0.0])
    sums = statistics({}, "--no-outliers")
    np.save(folder / "set.000/numb_copy.npy", [[0]])
    assert "will still train on them" in prepare(SINGLE).stderr
    found = datasets()
    assert_same(found, sums | {BIAS: bias, "O H C/std_atom_energy": found["O H C/std_atom_energy"]})


def write_rounds(rng) -> None:
    """Two folders with the same names in them, and one system in Hartree."""
    for folder in "ab":
        for index in range(16):
            types = rng.integers(0, 3, 6 + index)
            energy = np.array([-2040, -13.6, -1030])[types].sum() + rng.normal(0, 0.1, 3)
            energy /= 27.2 if (folder, index) == ("b", 7) else 1
            add_system(f"{folder}/{index}", rng, frames=3, types=types, energy=energy)


@pytest.mark.parametrize("branches", [False, True])
def test_bent_statistics_are_not_written(rng, tmp_path, branches):
    write_rounds(rng)
    changes = {"DATA.systems": ["a", "b"]}
    if branches:
        changes = TO_BRANCHES | {f"training.data_dict.{x}.training_data.systems": x for x in "ab"}
    config = changed(SINGLE, changes)
    assert "b/7" in prepare(config, "--outliers", "bad.txt", status=1).stderr
    listed = Path("bad.txt").read_text()
    assert [line for line in listed.splitlines() if line[0] != "#"] == ["b/7"]
    saved = save_parts(tmp_path, 2, "prepare", "input.json")
    merge = ["dpstats", "merge", *saved, "--stat-file", "ours.hdf5"]
    assert "b/7" in run(*merge, "--outliers", "merged.txt", status=1).stderr
    assert Path("merged.txt").read_text() == listed
    assert not list(Path().glob("ours*"))
    assert not Path("ready.json").exists()
    run(*merge, "--no-outliers")

    message = prepare(config, "--exclude-from", "bad.txt", "-q").stderr
    assert "will still train on" in message
    assert message.count("\n") == 1
    found = datasets("ours.b.hdf5" if branches else "ours.hdf5")
    assert_close(found[BIAS][:, 0], [-2040, -13.6, -1030], 0.1)
    saved = save_parts(tmp_path / "clean", 2, "prepare", "input.json", "--exclude-from", "bad.txt")
    assert "will still train on" in run("dpstats", "merge", *saved, "--stat-file", "m.h5").stderr


def test_the_next_command_is_valid_shell():
    prepare(SINGLE)
    for name, word in ("it's ready.json",) * 2, ("-r.json", "./-r.json"):
        done = run("dpstats", "prepare", "input.json", "--stat-file", "s.h5", "-fo", name)
        [line] = [line for line in done.stderr.splitlines() if "next:" in line]
        assert shlex.split(line)[-2] == word


def test_no_output_replaces_an_input(rng):
    write_other_forms(rng)
    changes = {"DATA.systems": ["data", "pack.h5"]}
    prepare(changed(SINGLE, changes | {"training.validation_data.systems": "plain.h5#/first"}))
    Path("link.h5").symlink_to("input.json")
    for option, target in [
        ("-o", "./input.json"),
        ("--stat-file", "link.h5"),
        ("--stat-file", "pack.h5"),
        ("--stat-file", "plain.h5"),
        ("--outliers", "data/3/type.raw"),
        ("-o", "data/0/set.000/energy.npy"),
    ]:
        before = Path(target).read_bytes()
        words = ["input.json", "--stat-file", "s.h5", option, target, "-f"]
        assert "replace" in run("dpstats", "prepare", *words, status=1).stderr
        assert Path(target).read_bytes() == before


def test_systems_below_a_link_back_into_the_tree_are_found():
    expected = statistics({})
    Path("data/again").symlink_to(".")
    assert_same(statistics({}), expected)
