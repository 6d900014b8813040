"""--plan against what the job then needs."""

import json

import numpy as np
import pytest
from programs import CONFORMANCE, run, stats
from systems import write_box, write_molecules

from bench import blueprint, checkpoint
from bench.measure import plan_of

STAND_IN = "dpstats-stand-in"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    write_molecules(root / "small", rng, {"H": -13.6, "C": -1030, "O": -2040}, 60)
    write_box(root / "small/box", rng, 2, 5)
    write_box(root / "large", rng, 2, 24)
    return root


@pytest.mark.plain
@pytest.mark.parametrize("model", [None, "se_e2_a", "se_e3", "dpa1", "dpa2", "dpa3"])
@pytest.mark.parametrize("part", ["small", "large"])
def test_the_least_host_memory_is_enough(data, model, part):
    words = [data / part, *([CONFORMANCE / f"{model}.pt"] if model else []), "--device", "cpu"]
    plan = stats(*words, "--plan")
    assert plan["gpu"] is None
    assert stats(*words, "--memory", f"{plan['host']['least_mib']}M") == stats(*words)


@pytest.mark.plain
@pytest.mark.parametrize("model", ["dpa1_no_attention", "dpa1"])
def test_the_least_host_memory_covers_loading_a_large_model(tmp_path, rng, model):
    checkpoint.write(tmp_path / "model.pt", blueprint.build(plan_of(model)))
    write_box(tmp_path / "box", rng, 1, 3)
    words = [tmp_path / "box", tmp_path / "model.pt", "--device", "cpu"]
    least = stats(*words, "--plan")["host"]["least_mib"]
    assert stats(*words, "--memory", f"{least}M") == stats(*words)


@pytest.mark.parametrize("model", ["se_e2_a", "dpa1", "dpa3"])
def test_the_gpu_figures_hold_on_the_stand_in(data, model):
    words = [data / "small", CONFORMANCE / f"{model}.pt", "-j", 1, "-q", "--no-outliers"]
    plan = stats(*words, "--plan", program=STAND_IN)["gpu"]
    peak = int(run(STAND_IN, *words, env={"STAND_IN_COUNT": "1"}).stderr.split()[1]) / 2**20
    assert plan["expected_mib"] - 1 <= 1.25 * peak
    assert peak <= plan["expected_mib"]
    run(STAND_IN, *words, "--gpu-memory", f"{plan['least_mib']}M")


def test_a_plan_for_a_gpu_needs_no_card_and_writes_nothing(data, tmp_path):
    words = [data, CONFORMANCE / "dpa3.pt", "--plan", "--device", "cuda", "-o", tmp_path / "new.pt"]
    result = run("dpstats", *words, env={"CUDA_VISIBLE_DEVICES": ""})
    assert [line.split()[0] for line in result.stdout.splitlines()[1:3]] == ["host", "GPU"]
    assert not list(tmp_path.iterdir())


@pytest.mark.plain
@pytest.mark.parametrize(("part", "rcut"), [("small", 6), ("small", 40), ("large", 6)])
def test_neighbors_runs_at_its_lowest_cap(data, part, rcut):
    words = ["neighbors", data / part, "--rcut", rcut]
    least = stats(*words, "--plan")["host"]["least_mib"]
    expected = stats(*words)
    for threads in 1, 64:
        assert stats(*words, "--memory", f"{least}M", "-j", threads) == expected


def test_the_plan_of_neighbors_counts_a_large_frame_only_where_it_is_worked_on(tmp_path, rng):
    write_box(tmp_path / "box", rng, 4, 50)
    words = ["neighbors", tmp_path / "box", "--rcut", 4]
    least = stats(*words, "--plan")["host"]["least_mib"]
    assert least <= 200
    run("dpstats", *words, "--memory", f"{least}M", "-j", 256)


@pytest.mark.plain
@pytest.mark.parametrize("part", ["small/box", "large"])
def test_prepare_runs_at_its_lowest_cap(data, tmp_path, part):
    model = {"type_map": list("OHC"), "descriptor": {"type": "se_e2_a", "sel": "auto"}}
    training = {"numb_steps": 1, "training_data": {"systems": str(data / part)}}
    settings = tmp_path / "input.json"
    settings.write_text(json.dumps({"model": model | {"fitting_net": {}}, "training": training}))
    words = ["prepare", settings, "--stat-file", tmp_path / "stat.h5", "-o", tmp_path / "new.json"]
    least = run("dpstats", *words, "--plan").stdout.splitlines()[1].split()[1]
    assert list(tmp_path.iterdir()) == [settings]
    run("dpstats", "prepare", settings, "--plan")
    capped = run("dpstats", *words, "--memory", f"{least}M", "-j", 64)
    assert capped.stdout == run("dpstats", *words, "-f").stdout
