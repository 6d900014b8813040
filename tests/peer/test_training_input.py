"""dpstats prepare reads a training input as DeePMD-kit does."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from deepmd.utils.argcheck import gen_args
from make_model import deepmd
from programs import ROOT, assert_close
from training_inputs import (
    DPA1,
    INNER,
    OUTER,
    SE_A,
    SINGLE,
    TO_BRANCHES,
    UNTRAINABLE,
    add_system,
    changed,
    datasets,
    dpa2,
    dpa3,
    prepare,
    ready,
    write_data,
    write_other_forms,
)


@pytest.fixture(autouse=True)
def data(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data(rng)


def train(config, *words):
    Path("train.json").write_text(json.dumps(config))
    deepmd("train", "train.json", *words)
    return torch.load("model.ckpt.pt", weights_only=True)["model"]


def test_yaml_is_read_as_pyyaml_reads_it():
    words = [
        "".join(each) for n in range(1, 6) for each in itertools.product("018_.:-ex", repeat=n)
    ]
    words += "yes No ON oFF y n ~ Null nULL .inf -.Inf .NaN -.nan 0b1_0 +0xfF 1.5e+3 0o7".split()
    words += ["1:59:59.25", "9" * 40, "-0" + "7" * 40, "0x" + "f" * 40, "1" + ":59" * 20]
    words = [word for word in words if word[-1] != ":" and not re.fullmatch("-|-?0x_+", word)]
    text = yaml.safe_dump(SINGLE) + "_words:\n" + "".join(f"- {word}\n" for word in words)
    text += """
_a: &a {x: 1, y: [1, 2], z: &z 3}
_b: &b {<<: *a, y: 2, w: *z}
_c: {x: 3, <<: [*b, {v: 4, w: 4}], u: 5, u: 6, '<<': !!str 1}
"""
    prepare(text, name="input.yaml")
    found, expected = ready(), yaml.load(text, yaml.CSafeLoader)
    for word, ours, theirs in zip(words, found["_words"], expected["_words"], strict=True):
        if isinstance(theirs, str) and isinstance(ours, float):  # as 1e-3, where DeePMD-kit stops
            assert ours == float(word.replace("_", ""))
        else:
            assert repr(ours) == repr(theirs), word
    assert repr([found[key] for key in ("_a", "_b", "_c")]) == repr(
        [expected[key] for key in ("_a", "_b", "_c")]
    )


def test_deepmd_stops_at_an_exponent_without_a_dot():
    Path("input.yaml").write_text(yaml.safe_dump(SINGLE).replace("1.0e-06", "1e-6"))
    with pytest.raises(Exception, match="start_lr"):
        deepmd("train", "input.yaml")


def sections(argument):
    """The arguments that hold others, where prepare checks the keys."""
    skipped = {"dpa4", "dpa4c", "loc_frame", "se_a_tpe", "se_a_ebd_v2", "se_a_mask"}
    fields = dict(argument.sub_fields)
    if argument.name == "model":
        fields |= argument.sub_variants["type"].choice_dict["standard"].sub_fields
    elif argument.name in ("descriptor", "fitting_net"):
        for kind, choice in argument.sub_variants["type"].choice_dict.items():
            if kind == "ener" or (argument.name == "descriptor" and kind not in skipped):
                yield from sections(choice)
    for field in fields.values():
        yield field
        if re.fullmatch("descriptor|fitting_net|rep.*|.*_data|data_dict", field.name):
            yield from sections(field)


def test_every_key_is_listed():
    source = (ROOT / "formats/model/training/training_keys.c").read_text()
    [model, *_, training, _, _], [*_, multi_task, _, _] = gen_args(), gen_args(multi_task=True)
    fields = [field for top in (model, training, multi_task) for field in sections(top)]
    assert len(fields) > 300
    for field in fields:
        assert re.search(f'[" ]{re.escape("|".join([field.name, *field.alias]))}:', source)


@pytest.mark.parametrize("cause", UNTRAINABLE)
def test_deepmd_cannot_train_from_what_is_refused(rng, cause):
    write_other_forms(rng)
    with pytest.raises(Exception):  # noqa: B017
        train(changed(SINGLE, UNTRAINABLE[cause]), "--skip-neighbor-stat")


def write_special_systems(rng):
    write_other_forms(rng)
    add_system("close/open", rng, types=[0, 1], coord=[[0, 0, 0, 0, 0, 0.49]])
    add_system("close/just_not", rng, types=[0, 2], coord=[[0, 0, 0, 0, 0, 0.5]])
    box = [np.eye(3) * 5]
    add_system("close/image", rng, types=[1, 2], coord=[[0, 0, 0.1, 0, 0, 4.9]], box=box)
    for index in range(5):
        types, coord = rng.integers(0, 3, (1, 8)), np.indices((2, 2, 2)).reshape(3, 8).T * 1.5
        types[0, index], coord = -1, coord + rng.uniform(0, 0.3, (8, 3))
        coord[index] = coord[7]
        add_system(f"mixed/{index}", rng, types=types, coord=[coord])
    add_system("unnamed", rng, names=None)
    add_system("unnamed/nested", rng, atoms=11, names=["C", "O", "H"])
    add_system("filler", rng, energy=[0.0], numb_copy=[[0]])


TABLE = {"model.use_srtab": "table.txt", "model.sw_rmin": 0.5, "model.sw_rmax": 1.0}
EXCLUSIONS = {
    "model.pair_exclude_types": [[0, 1]],
    "model.atom_exclude_types": [2],
    "model.preset_out_bias.energy": [-4, None, None],
    "model.descriptor.sel": 5,
}
WHOLE = {"rcut": 4, "rcut_smth": 1}
HONOURED = {
    "min_pair_dist": {"DATA.systems": ["data", "close"], "DATA.min_pair_dist": 0.5},
    "mixed": {"DATA.systems": "mixed", "DATA.min_pair_dist": 0.5, "model.descriptor": SE_A},
    "exclusions": EXCLUSIONS,
    "table": TABLE | EXCLUSIONS,
    "no effect": {
        "model.fitting_net": {"n_neuron": [2], "rcond": 0.5, "atom_ener": [1.0, None, None]},
        "model.descriptor.set_davg_zero": False,
        "DATA.sys_probs": [1, 0, 0, 0, 0, 0],
        "DATA.batch_size": "filter:14",
    },
    "default_fparam": {
        "model.fitting_net": {"neuron": [2], "numb_fparam": 2, "default_fparam": [1.0, 2.0]},
        "model.data_stat_protect": 0.3,
    },
    "unnamed and nested": {"DATA.systems": ["data", "unnamed"]},
    "groups": {"DATA.systems": ["plain.h5#/first", "plain.h5#/second/4"]},
    "lmdb": {"DATA.systems": "data.lmdb", "DATA.min_pair_dist": 1.2},
    "release 1": {"DATA": ..., "training.systems": ["data"], "training.numb_test": 1},
    "whole cutoffs": {
        "model.descriptor": {
            "type": "hybrid",
            "list": [
                {"type": "se_r", "sel": [4, 4, 4], "neuron": [2]} | WHOLE,
                {"type": "se_t", "sel": [3, 3, 3], "neuron": [2]} | WHOLE,
                {"type": "se_e3_tebd", "sel": 7, "neuron": [2]} | WHOLE,
                DPA1 | WHOLE,
            ],
        },
    },
    "sel as a list": {"model.descriptor.sel": [3, 4, 4]},
    "no three bodies": dpa2(OUTER | {"three_body_rcut": 0.1}, INNER | {"nlayers": 1}),
    "fixed std": {
        "model.descriptor": {
            "type": "hybrid",
            "list": [dpa3()["model.descriptor"], DPA1 | WHOLE | {"exclude_types": [[0, 0]]}],
        }
    },
    "free std": dpa3(fix_stat_std=0.0, use_env_envelope=True),
    "branches": TO_BRANCHES
    | {
        "model.descriptor": DPA1 | {"sel": "auto"},
        "model.model_dict": {"a": {"descriptor": "part"}, "b": {"descriptor": "part:0"}, "c": {}},
        "training.data_dict.c.training_data.systems": "data/0",
        "loss_dict.c": {},
        "model.shared_dict.part": DPA1 | {"rcut": 5, "set_davg_zero": False},
        "model.pair_exclude_types": [[0, 1]],
        "model.model_dict.b.preset_out_bias.energy": [None, -2.5, None],
        "training.model_prob": {"a": 0.8, "b": 0.1, "c": 0.1},
    },
}


@pytest.mark.parametrize("name", HONOURED)
def test_training_starts_from_the_same_statistics(rng, name):
    write_special_systems(rng)
    config = changed(SINGLE, HONOURED[name])
    prepare(config)
    skip = ["--skip-neighbor-stat"]
    theirs = train(config, *([] if '"auto"' in json.dumps(config) else skip))
    ours = train(ready(), *skip)
    keys = [key for key in theirs if key.endswith(("mean", "stddev", "out_bias", "_avg", "_std"))]
    assert len(keys) > 3
    for key in keys:
        assert_close(ours[key], theirs[key], 1e-8)


def test_deepmd_counts_frames_whose_numb_copy_is_zero(rng):
    write_special_systems(rng)
    config = changed(SINGLE, {"DATA.systems": ["data", "filler"]})
    prepare(config)
    train(changed(config, {"training.stat_file": "theirs.hdf5"}))
    found, expected = datasets(), datasets("theirs.hdf5")
    names = [name for name in expected if re.search(r"/[ar]_\d$", name)]
    assert len(names) == 6
    assert_close([found[name] for name in names], [expected[name] for name in names], 1e-8)
