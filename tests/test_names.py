"""With several inputs, a system's name starts with its input's path, and chooses just it."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from frames import make_frames, write_hdf5, write_xyz
from programs import predict, refusal, run, stats
from systems import scatter, write_system


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*paths, energy=(1.0, 1.01, 0.99)):
    for path in paths:
        write_system(Path(path), "H", [0], coord=np.zeros((len(energy), 3)), energy=energy)


def names(*words, **options) -> set:
    return {system for system, _ in predict(*words, **options)[1]}


def without(listed: str, *words) -> set:
    assert stats(*words, "--exclude-from=-", input=listed)["warnings"] == []
    return names(*words, "--exclude-from=-", input=listed)


ROUNDS = ["iter.0/a", "iter.0/deep/b", "iter.1/a", "iter.1/c"]


@pytest.fixture(params=["folders", "systems", "pack", "shards"])
def rounds(request):
    write(*ROUNDS)
    inputs = ROUNDS if request.param == "systems" else ["./iter.0/", "iter.1"]
    if request.param in ("folders", "systems"):
        return inputs
    size = "4G" if request.param == "pack" else "4K"
    run("dppack", *inputs, "-o", "p.h5", "--shard-size", size)
    return ["p.h5"]


def test_names_and_what_they_choose(rounds):
    assert names(*rounds) == set(ROUNDS)
    assert without("iter.1/a", *rounds) == set(ROUNDS) - {"iter.1/a"}
    assert without("iter.0/deep/\n./iter.1", *rounds) == {"iter.0/a"}
    assert stats(*rounds, "--exclude-from=-", input="iter.0/a\t2")["frames"] == 11
    assert names(*rounds, "--include", "iter.*/a") == {"iter.0/a", "iter.1/a"}
    assert names(*rounds, "--exclude", "iter.0") == {"iter.1/a", "iter.1/c"}
    run("dppack", *rounds, "-o", "less.h5", "--exclude-from=-", input="iter.1/a\niter.0/a\t0")
    assert stats("less.h5")["frames"] == 8


def test_an_entry_that_fits_several_inputs_is_refused(rounds):
    entry = "." if len(rounds) == len(ROUNDS) else "a"
    for listed in entry, f"{entry}\t1":
        for words in ["dpstats"], ["dppack", "-o", "less.h5"]:
            message = refusal(*words, *rounds, "--exclude-from=-", input=listed)
            assert f"'{entry}' fits systems of several inputs" in message
    assert not Path("less.h5").exists()
    if entry == "a":
        assert without("c\ndeep", *rounds) == {"iter.0/a", "iter.1/a"}
        assert names(*rounds, "--exclude", "a") == {"iter.0/deep/b", "iter.1/c"}


def test_one_input_keeps_its_names_and_takes_the_long_ones():
    write(*ROUNDS)
    run("dppack", "iter.1", "-o", "p.h5")
    for data, entries in ("iter.1", ["iter.1/a"]), ("p.h5", ["iter.1/a", "p.h5/a"]):
        assert names(data) == {"a", "c"}
        for entry in entries:
            assert without(entry, data) == names(data, "--exclude", entry) == {"c"}


def test_files_and_packs_among_several(rng):
    write(*ROUNDS)
    Path("b").mkdir()
    write_xyz(Path("b/train.xyz"), make_frames(rng, 2))
    write_hdf5(Path("d.hdf5"), make_frames(rng, 4))
    run("dppack", "iter.0", "iter.1", "-o", "two.h5")
    run("dppack", "iter.1", "-o", "one.h5")
    inputs = ["b/train.xyz", "two.h5", "one.h5", "d.hdf5#/000000000", "d.hdf5#/000000002"]
    expected = {"b/train.xyz/000000000", "one.h5/a", "one.h5/c", *inputs[3:]}
    expected |= {f"two.h5/{name}" for name in ROUNDS}
    assert names(*inputs) == expected
    for name in expected:
        assert names(*inputs, "--exclude-from=-", input=name) == expected - {name}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("inputs", [["data"], ["other", "data"]])
def test_a_name_never_stands_for_another_system(inputs, packed):
    write("data/s", "data/s/within", "data/data/s", "other/data/s")
    if packed:
        run("dppack", *inputs, "-o", "p.h5")
    words = ["p.h5"] if packed else inputs
    for name in (every := names(*words)):
        assert without(name, *words) == every - {name}


def test_a_wildcard_does_not_catch_the_folder_that_holds_all_inputs():
    write("tests/a/test1", "tests/a/s", "tests/b/s", "tests/latest/s")
    inputs = ["tests/a", "tests/b", "tests/latest"]
    assert names(*inputs, "--exclude", "*test*") == {"tests/a/s", "tests/b/s"}
    assert names("tests", "--include", "test*", "--include", "b") == {"b/s"}


def test_a_part_of_a_pack_is_chosen_as_the_whole_is():
    write(*ROUNDS)
    for part in 1, 2:
        words = ["iter.0", "iter.1", "--exclude", "iter.*/a", "--part", f"{part}/2"]
        run("dppack", *words, "-o", f"{part}.h5")
    run("dppack", "join", "1.h5", "2.h5", "-o", "p.h5")
    assert names("p.h5") == {"iter.0/deep/b", "iter.1/c"}


ODD = ["#a", " a", "a ", "a\t7", "a\nb", "a\r", '"a"', 'a"b', "a\\tb", "\ufeffa", "a\xa0", "é*[1]"]


def test_any_name_survives_the_round_trip(rng):
    for number in range(60):
        write(f"data/s{number}", energy=rng.normal(1, 0.01, 3))
    for name in [*ODD, os.fsdecode(b"\xff\\x41")]:
        write(f"data/{name}", energy=[500.0, 500, 500])
    write("data/a", "data/b", "data/c\t1 ", energy=[1.0, 1.01, 0.99])
    np.save("data/c\t1 /set.000/energy.npy", [1.0, 700, 1.0])
    run("dpstats", "data", "--outliers", "bad.txt")
    result = stats("data", "--exclude-from", "bad.txt")
    assert (result["frames"], result["warnings"]) == (63 * 3 - 1, [])


def test_quotes_as_a_spreadsheet_writes_them():
    write("data/a,b", 'data/c"d', "data/e")
    assert without('"a,b"\r\n"c""d"\t\r\n', "data") == {"e"}
    assert "line 1: a name in quotes" in refusal("dpstats", "data", "--exclude-from=-", input='"e')


def test_other_outputs_and_messages(rng):
    for name, spacing in ("iter.0/a", 2), ("iter.1/a", 1):
        write_system(Path(name), "H", [0, 0], coord=scatter(rng, 1, 2, spacing), energy=[1.0])
    run("dppack", "iter.0", "iter.1", "-o", "p.h5")
    for data, start in (["iter.0", "iter.1"], ""), (["p.h5"], "p.h5/"):
        done = run("dpstats", "neighbors", *data, "--rcut", 5, "--json", "-")
        assert json.loads(done.stdout)["closest"][0]["system"] == "iter.1/a"
        said = run("dpstats", *data, "--min-distance", 1.5).stderr
        assert f"warning: {start}iter.1/a, frame 0: left out" in said
