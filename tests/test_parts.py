"""Parts that are merged give what a single run does, or are refused by name."""

import json
import resource
import shutil

import msgpack
import numpy as np
import pytest
from frames import make_frames, write_hdf5, write_lmdb, write_xyz
from packs import pack
from programs import CONFORMANCE, FIXTURES, assert_close, column, refusal, run, stats
from states import (
    NAMES,
    assert_alike,
    assert_same_rows,
    outputs,
    prepared,
    records,
    save_parts,
    training_input,
    write_everything,
)
from systems import scatter, write_box, write_system

MODEL = CONFORMANCE / "se_e2_a.pt"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_everything(root / "tree", np.random.default_rng(0))
    pack(root / "tree", root / "pack", "--shard-size", "40K")
    return root


@pytest.fixture(scope="module")
def parts(data):
    return save_parts(data / "parts", 3, data / "tree", MODEL)


@pytest.mark.threads
@pytest.mark.parametrize("source", ["tree", "pack"])
@pytest.mark.parametrize(
    "options",
    [
        ["--forces"],
        ["-n", 4, "--seed", 5],
        ["--preset", "H=-13", "--rcond", 1e-9, "--type-map", "C,F"],
        ["--exclude", "molecules/001*", "--exclude-from", "bad.txt", "-n", 20],
    ],
)
def test_the_fit_of_labels(data, tmp_path, source, options):
    (tmp_path / "bad.txt").write_text("shifted\nlong\t9\nlong\t149\n")
    words = [data / source, *options, "-j", 3]
    single = outputs(tmp_path / "single", *words, cwd=tmp_path)
    saved = save_parts(tmp_path, 4, *words, cwd=tmp_path)
    merged = outputs(tmp_path / "merged", "merge", *reversed(saved))
    assert_alike(merged.pop("json"), single.pop("json"), 1e-9)
    assert merged == single


@pytest.mark.parametrize(
    ("source", "name", "options"),
    [
        ("tree", "se_e2_a", []),
        ("pack", "se_e3", ["-n", 30]),
        ("pack", "dpa1_short_sel", ["--forces", "--preset", "O=-2000"]),
        ("tree", "dpa2_branches", ["-n", 5]),
    ],
)
def test_every_output_with_a_model(data, tmp_path, source, name, options):
    model = CONFORMANCE / f"{name}.pt"
    branch = json.loads(model.with_suffix(".json").read_text())["branch"]
    chosen = ["--model-branch", branch] if branch else []
    words = [data / source, model, *chosen, *options]
    single = outputs(tmp_path / "single", *words)
    saved = save_parts(tmp_path, 3, *words)
    merged = outputs(tmp_path / "merged", "merge", *saved, model)
    run("dpstats", "merge", *saved, model, "-o", tmp_path / "merged.pt", "--no-outliers")
    assert_alike(merged["json"], single["json"], 1e-6)
    assert_same_rows(merged["energies"], single["energies"], 1e-6)
    assert merged["outliers"] == single["outliers"]
    assert outputs(tmp_path / "alone", "merge", *saved) == merged  # only -o needs the model
    written = stats(data / source, tmp_path / "merged.pt", *chosen, "--mode", "set")
    assert_close(column(written, "old_bias"), column(merged["json"], "bias"), 1e-3)  # float32


def test_small_parts_use_tables_where_a_single_run_does(tmp_path, rng):
    for index in range(8):
        write_box(tmp_path / f"tree/{index}", rng, 5, 4)
    words = [tmp_path / "tree", CONFORMANCE / "dpa1.pt", "--device", "cpu"]
    merged = outputs(tmp_path, "merge", *save_parts(tmp_path, 4, *words))
    assert_same_rows(merged["energies"], outputs(tmp_path, *words)["energies"], 1e-9)


def test_parts_may_run_on_different_devices(tmp_path):
    words = [CONFORMANCE / "systems", CONFORMANCE / "se_e2_r.pt"]
    saved = save_parts(tmp_path, 2, *words, "--device", "cpu")
    run("dpstats-stand-in", *words, "--part", "2/2", "--save", saved[1], "-f")
    assert_alike(stats("merge", *saved), stats(*words, "--device", "cpu"), 1e-5)
    assert stats("merge", *reversed(saved))["device"] == "cuda"


@pytest.mark.plain
def test_a_part_runs_within_the_plan(data, tmp_path):
    words = [data / "pack", CONFORMANCE / "dpa3.pt", "--device", "cpu"]
    words += ["--memory", f"{stats(*words, '--plan')['host']['least_mib']}M"]
    saved = save_parts(tmp_path, 2, *words, "--checkpoint", tmp_path / "checkpoint")
    assert_alike(stats("merge", *saved), stats(*words), 1e-6)


def test_the_data_have_something_for_every_output(parts):
    result = stats("merge", *parts)
    assert result["outliers"]["systems_apart"] > 0
    assert result["outliers"]["frames_apart"] > 0
    assert result["unlabelled_frames"] == 6
    assert {each["status"] for each in result["types"]} == {"fitted", "atomic", "absent"}


def test_predictions_in_set_mode_are_asked_for_in_the_parts(data, tmp_path):
    words = [data / "pack", MODEL, "--mode", "set"]
    saved = save_parts(tmp_path / "without", 2, *words)
    assert_alike(stats("merge", *saved), stats(*words), 1e-9)
    assert "--energies: none" in refusal("dpstats", "merge", *saved, "--energies", tmp_path / "e")
    saved = save_parts(tmp_path / "with", 2, *words, "--energies", "/dev/null")
    merged, single = (outputs(tmp_path, *each) for each in (["merge", *saved], words))
    assert_same_rows(merged["energies"], single["energies"], 1e-6)


def test_a_merge_may_fit_with_other_presets(data, tmp_path):
    saved = save_parts(tmp_path, 2, data / "pack", "--preset", "H=-1")
    other = ["--preset", "O=-2041", "--no-outliers"]
    assert_alike(stats("merge", *saved, *other), stats(data / "pack", *other), 1e-9)


def test_all_kinds_of_input_at_once(data, tmp_path, rng):
    writers = {"a.xyz": write_xyz, "b.lmdb": write_lmdb, "c.h5": write_hdf5}
    inputs = [write(tmp_path / name, make_frames(rng, 30)) for name, write in writers.items()]
    words = [*inputs, data / "pack", data / "tree", "-n", 7]
    merged = outputs(tmp_path, "merge", *save_parts(tmp_path, 3, *words))
    single = outputs(tmp_path, *words)
    assert_alike(merged.pop("json"), single.pop("json"), 1e-9)
    assert merged == single


@pytest.mark.plain
def test_more_parts_than_frames_or_open_files(tmp_path, rng):
    write_box(tmp_path / "box", rng, 5, 2)
    saved = save_parts(tmp_path, 40, tmp_path / "box")
    (tmp_path / "list").write_text("".join(f"{path}\n" for path in saved))
    merged = stats(
        *["merge", "--files-from", tmp_path / "list"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, 200)),
    )
    assert merged == stats(tmp_path / "box")


def shares(folder, count, *words):
    """The atoms of each part."""
    part = ["--save", folder / "state", "-f", "--part"]
    return np.array([stats(*words, *part, f"{i + 1}/{count}")["atoms"] for i in range(count)])


@pytest.mark.parametrize("options", [[], ["-n", 40], ["--include", "small*"]])
def test_shares_are_balanced_by_atoms(tmp_path, rng, options):
    for name, frames, atoms in [
        ("large", 1500, 200),
        *((f"small{i}", 60, 3 + i) for i in range(30)),
    ]:
        arrays = {"coord": np.zeros((frames, atoms, 3), "f4"), "energy": rng.normal(size=frames)}
        write_system(tmp_path / "tree" / name, NAMES, np.arange(atoms) % 3, **arrays)
    for source in tmp_path / "tree", pack(tmp_path / "tree", tmp_path / "pack"):
        atoms = shares(tmp_path, 3, source, *options)
        assert atoms.sum() == stats(source, *options)["atoms"]
        assert atoms.max() < 1.15 * atoms.mean()


def test_a_part_loads_only_its_own_frames(tmp_path, rng):
    coord = scatter(rng, 400, 27)
    coord[300, 5] = np.nan
    write_system(tmp_path / "tree", NAMES, np.arange(27) % 3, coord=coord, energy=np.ones(400))
    words = ["neighbors", tmp_path / "tree", "--rcut", 3, "--save", tmp_path / "state", "-f"]
    ended = [run("dpstats", *words, "--part", f"{i}/3", status=[0, 1]) for i in (1, 2, 3)]
    assert sorted(each.returncode for each in ended) == [0, 0, 1]


def test_a_part_reads_only_its_own_sets_of_a_pack(data, tmp_path):
    path = pack(data / "tree", tmp_path / "pack", "--compression", "none")
    energies = np.load(data / "tree/padded/set.000/energy.npy")[-1].tobytes()
    path.write_bytes(path.read_bytes().replace(energies, bytes(8)))
    words = [path, "--save", tmp_path / "state", "-f"]
    ended = [run("dpstats", *words, "--part", f"{i}/3", status=[0, 1]) for i in (1, 2, 3)]
    assert sorted(each.returncode for each in ended) == [0, 0, 1]


def test_a_part_does_not_warn_of_exclusions_in_other_parts(data, tmp_path):
    (tmp_path / "bad.txt").write_text("shifted\nlong\t9\npadded\t3\n")
    words = [data / "pack", "--exclude-from", tmp_path / "bad.txt", "--save", "/dev/null"]
    for number in 1, 2, 3:
        assert "warning" not in run("dpstats", *words, "--part", f"{number}/3").stderr


@pytest.mark.threads
@pytest.mark.parametrize("source", ["tree", "pack"])
def test_neighbors(data, tmp_path, rng, source):
    words = [
        "neighbors",
        data / source,
        write_box(tmp_path / "box", rng, 1, 11),
        "-r",
        "2,4",
        "-j",
        3,
    ]
    saved = save_parts(tmp_path, 3, *words)
    assert stats("merge", *saved) == stats(*words)
    assert run("dpstats", "merge", *saved).stdout == run("dpstats", *words).stdout
    assert "--rcut: [2.0,4.0], not [3.0]" in refusal("dpstats", "merge", *saved, "--rcut", 3)


@pytest.mark.parametrize("branches", [False, True])
def test_prepare(data, tmp_path, branches):
    path = training_input(tmp_path / "in.json", data / "pack", data / "tree", branches=branches)
    saved = save_parts(tmp_path, 3, "prepare", path)
    single = prepared(tmp_path / "single", "prepare", path)
    assert any(key.endswith("fparam") for key in single)
    assert_alike(prepared(tmp_path / "with", "merge", *saved, path), single, 1e-9)
    training_input(path, data / "pack")
    assert_alike(prepared(tmp_path / "without", "merge", *saved), single, 1e-9)
    message = refusal("dpstats", "merge", *saved, path, "--stat-file", tmp_path / "s.h5")
    assert "1.state was made with other options (training input" in message


def test_a_merge_lists_the_shards_of_a_pack_that_it_cannot_reach(data, tmp_path):
    (tmp_path / "own").mkdir()
    sharded = pack(data / "tree", tmp_path / "own/pack", "--shard-size", "40K")
    path = training_input(tmp_path / "in.json", sharded)
    saved = save_parts(tmp_path, 2, "prepare", path)
    single = prepared(tmp_path / "single", "prepare", path)
    shutil.rmtree(tmp_path / "own")
    assert prepared(tmp_path / "merged", "merge", *saved)["ready"] == single["ready"]
    words = ["merge", *saved, "--stat-file", "s.h5", "-o", "r.json", "--no-outliers"]
    assert "HDF5_PLUGIN_PATH" in run("dpstats", *words, cwd=tmp_path).stderr


def test_what_a_merge_says_of_its_options(data, tmp_path):
    saved = save_parts(tmp_path, 2, data / "tree", "-n", 3, "--seed", 5, "--skip-bad")
    assert "ran with --skip-bad" in run("dpstats", "merge", *saved).stderr
    assert "--seed: 5, not 0" in refusal("dpstats", "merge", *saved, "--seed", 0)
    for option in ["--stat-file", "s.h5"], ["--rcut", 3]:
        assert "*.state: No such" in refusal("dpstats", "merge", "*.state", *option, cwd=tmp_path)


def test_missing_and_repeated_parts(parts, tmp_path):
    one, two, three = parts
    copy = shutil.copy(two, tmp_path / "copy")
    assert "part 2 of 3 is missing" in refusal("dpstats", "merge", three, one)
    assert "parts 1, 3 of 3 are missing" in refusal("dpstats", "merge", two)
    assert f"part 2 of 3 is given twice: {two} and {copy}" in refusal(
        "dpstats", "merge", *parts, copy
    )
    assert "absent: No such file" in refusal("dpstats", "merge", one, two, tmp_path / "absent")
    other = MODEL.with_suffix(".json")
    assert f"{other} is not a state file" in refusal("dpstats", "merge", *parts, other)


def refusal_of_odd_part(parts, folder, *words, part="2/3") -> str:
    run("dpstats", *words, "--part", part, "--save", folder / "odd", "-f")
    words = [parts[0], folder / "odd", parts[2], "--json", folder / "json"]
    message = refusal("dpstats", "merge", *words)
    assert f"odd does not go with {parts[0]}" in message
    assert not list(folder.glob("json*"))
    return message


@pytest.mark.parametrize(
    "options",
    [
        ["--mode", "set"],
        ["--forces"],
        ["--frames", 3],
        ["--preset", "H=1"],
        ["--rcond", 0.1],
        ["--type-map", "H"],
        ["--exclude", "long"],
        ["--skip-bad"],
        ["--energy-key", "e"],
        ["--min-distance", 0.1],
    ],
    ids=lambda options: options[0],
)
def test_a_part_with_other_options(data, parts, tmp_path, options):
    message = refusal_of_odd_part(parts, tmp_path, data / "tree", MODEL, *options)
    assert options[0] in message.split("other options")[1]
    if options[0] not in ("--preset", "--rcond"):
        assert options[0] in refusal("dpstats", "merge", *parts, *options)


def test_a_part_with_other_units(tmp_path):
    (tmp_path / "in.xyz").write_text("1\nenergy=-0.5\nH 0 0 0\n" * 3)
    saved = save_parts(tmp_path, 3, tmp_path / "in.xyz", "--energy-unit", "Ha")
    assert "--energy-unit" in refusal_of_odd_part(saved, tmp_path, tmp_path / "in.xyz")
    assert stats("merge", *saved, "--energy-unit", "hartree")["frames"] == 3


def test_a_part_of_another_model_command_or_count(data, parts, tmp_path):
    other, tree = CONFORMANCE / "se_e2_r.pt", data / "tree"
    assert "another model" in refusal_of_odd_part(parts, tmp_path, tree, other)
    assert "another model" in refusal_of_odd_part(parts, tmp_path, tree)
    assert "another model" in refusal("dpstats", "merge", *parts, other)
    assert "another command" in refusal_of_odd_part(parts, tmp_path, "neighbors", tree, "-r", 2)
    assert "number of parts" in refusal_of_odd_part(parts, tmp_path, tree, MODEL, part="2/4")


def test_a_part_of_other_data(data, parts, tmp_path):
    copy = shutil.copytree(data / "tree", tmp_path / "copy")
    run("dpstats", copy, MODEL, "--part", "2/3", "--save", tmp_path / "moved")
    assert stats("merge", parts[0], tmp_path / "moved", parts[2]) == stats("merge", *parts)
    for name, row in ("energy", 140), ("coord", 3):
        values = np.load(data / f"tree/long/set.000/{name}.npy")
        np.save(copy / f"long/set.000/{name}.npy", values + 0.01 * (np.arange(150) == row)[:, None])
        assert "other data" in refusal_of_odd_part(parts, tmp_path, copy, MODEL)
        np.save(copy / f"long/set.000/{name}.npy", values)
    (copy / "shifted").rename(copy / "shifty")
    assert "other data" in refusal_of_odd_part(parts, tmp_path, copy, MODEL)
    shutil.rmtree(copy / "shifty")
    assert "frames, not" in refusal_of_odd_part(parts, tmp_path, copy, MODEL)


@pytest.mark.parametrize("name", ["real_atom_types", "atom_ener", "coord", "force", "box"])
def test_a_part_whose_last_value_differs(tmp_path, rng, name):
    frames = 4000
    arrays = {
        "real_atom_types": rng.integers(0, 2, (frames, 10)),
        "atom_ener": np.zeros((frames, 10)),
        "coord": scatter(rng, frames, 10).reshape(frames, -1),
        "force": np.zeros((frames, 30)),
        "box": np.tile(20.0 * np.eye(3).ravel(), (frames, 1)),
    }
    options = ["--forces", "--min-distance", 0.1]

    def write(folder):
        others = {key: arrays[key] for key in arrays if key != "real_atom_types"}
        return write_system(tmp_path / folder, NAMES, arrays["real_atom_types"], **others)

    saved = save_parts(tmp_path, 3, write("a"), *options)
    arrays[name][-1, -1] += 1
    assert "other data" in refusal_of_odd_part(saved, tmp_path, write("b"), *options)


def test_a_part_of_another_pack(data, tmp_path):
    copy = shutil.copytree(data / "tree", tmp_path / "copy")
    saved = save_parts(tmp_path, 3, pack(copy, tmp_path / "before"))
    coord = np.load(copy / "long/set.000/coord.npy")
    coord[-1, -1] += 1e-9
    np.save(copy / "long/set.000/coord.npy", coord)
    assert "other data" in refusal_of_odd_part(saved, tmp_path, pack(copy, tmp_path / "after"))


def test_named_and_unnamed_types_in_different_parts(tmp_path, rng):
    for name, names in ("a", NAMES), ("b", None):
        write_system(tmp_path / "tree" / name, names, [0], coord=scatter(rng, 1, 1), energy=[1.0])
    saved = save_parts(tmp_path, 2, tmp_path / "tree")
    assert "no type_map.raw" in refusal("dpstats", "merge", *saved)


def test_a_damaged_part_is_named(parts, tmp_path, rng):
    whole, path = parts[1].read_bytes(), tmp_path / "bad"
    ends = [end for *_, end in records(whole)]
    damaged = [whole[:size] for size in [0, 5, 12, ends[0], ends[-2], ends[-1] - 1]]
    damaged += [whole + b"\0", whole[: ends[1]] + whole[ends[2] :]]
    for at in [*rng.integers(12, len(whole), 15), 16, ends[0] + 4, ends[-2], len(whole) - 1]:
        damaged.append(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
    for content in damaged:
        path.write_bytes(content)
        assert f"{path} is damaged" in refusal("dpstats", "merge", path, parts[0], parts[2])
    path.write_bytes(whole[:8] + b"\3" + whole[9:])
    message = refusal("dpstats", "merge", parts[0], path, parts[2])
    assert (
        f"{path} is a state file of version 3, and this dpstats reads versions up to 2" in message
    )


def test_the_file_is_as_specified(data, parts):
    labels = {}
    for number, path in enumerate(parts, 1):
        (_, _, job, _), *frames, (kind, total, sums, _) = records(path.read_bytes())
        assert [json.loads(job)[key] for key in ("command", "part", "parts")] == ["bias", number, 3]
        assert (kind, len(msgpack.unpackb(sums))) == ("E", 8)
        for _, _, content, _ in frames:
            _, system, first, _, *runs = msgpack.unpackb(content)
            values = [value for each in runs for value in each[1::2]]
            labels |= {(system.decode(), first + i): value for i, value in enumerate(values)}
    assert len(labels) == total
    expected = np.load(data / "tree/long/set.000/energy.npy").ravel().tolist()
    assert [labels["long", i] for i in range(150)] == expected


@pytest.mark.parametrize("command", ["bias", "neighbors"])
def test_parts_of_version_1_merge_with_new_ones(tmp_path, command):
    """tests/fixtures/states holds part 1 of 2 of each of these commands."""
    words = [MODEL, "--forces"] if command == "bias" else ["neighbors", "--rcut", 4]
    words.append(CONFORMANCE / "systems")
    run("dpstats", *words, "--part", "2/2", "--save", tmp_path / "new")
    merged = stats("merge", FIXTURES / f"states/{command}.state", tmp_path / "new")
    assert_alike(merged, stats(*words), 1e-5)  # what a model gives on any processor


def test_a_saved_part_is_not_overwritten(data, parts):
    assert "exists; use -f" in refusal("dpstats", data / "tree", "--save", parts[0])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("x --part 1/2", "--part needs --save"),
        ("x --part 0/2 --save s", "I from 1 to N"),
        ("x --part 3/2 --save s", "I from 1 to N"),
        ("x --save s --report r", "give it to dpstats merge"),
        ("x --save s --checkpoint s", "a file of its own"),
        ("x --checkpoint-every 5", "needs --checkpoint"),
        ("x --checkpoint c --checkpoint-every -1", "seconds from 0 up"),
        ("prepare x --save s --stat-file s.h5", "give it to dpstats merge"),
        ("merge", "name the parts"),
        ("merge x --save s", "merge does not take"),
        ("merge x --plan", "merge does not take"),
    ],
)
def test_wrong_usage(tmp_path, words, message):
    assert message in run("dpstats", *words.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
