"""Results whatever the threads and the memory, and the memory cap itself."""

import os
import re

import numpy as np
import pytest
from programs import (
    CONFORMANCE,
    assert_close,
    assert_energies,
    column,
    energies_of,
    fault,
    predict,
    refusal,
    run,
    stats,
)
from systems import write_box, write_molecules

MODELS = ["se_e2_a", "se_e3", "dpa1_smooth", "dpa2", "dpa3"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    write_molecules(root, rng, {"H": -13.6, "C": -1030, "O": -2040}, 150)
    write_box(root / "large", rng, 2, 8)
    return root


@pytest.mark.threads
@pytest.mark.parametrize("model", MODELS)
def test_threads_change_nothing(data, model):
    words = [data, CONFORMANCE / f"{model}.pt", "--device", "cpu"]
    assert predict(*words, "-j", 7) == predict(*words, "-j", 1)


@pytest.mark.threads
def test_threads_do_not_change_a_pack(data, tmp_path):
    for threads in 1, 7:
        run("dppack", data, "-o", tmp_path / f"{threads}.h5", "-j", threads)
    assert (tmp_path / "1.h5").read_bytes() == (tmp_path / "7.h5").read_bytes()


@pytest.mark.plain
@pytest.mark.parametrize("model", MODELS)
def test_a_small_budget_changes_nothing(data, model):
    words = [data, CONFORMANCE / f"{model}.pt", "--device", "cpu", "-j", 4]
    result, rows = predict(*words)
    small_result, small_rows = predict(*words, "--memory", "56M")
    assert_energies(small_rows, energies_of(rows), 1e-9)
    assert_close(column(small_result, "bias"), column(result, "bias"), 1e-9)


@pytest.mark.plain
def test_frames_that_fit_only_one_at_a_time_still_run(tmp_path, rng):
    write_box(tmp_path / "box", rng, 4, 18)
    words = [tmp_path, CONFORMANCE / "dpa3.pt", "--device", "cpu", "-j", 4]
    assert predict(*words, "--memory", "120M")[1] == predict(*words)[1]


@pytest.mark.plain
def test_a_frame_that_cannot_fit_is_named(tmp_path, rng):
    write_box(tmp_path / "box", rng, 1, 30)
    message = refusal(
        "dpstats", tmp_path, CONFORMANCE / "dpa3.pt", "--device", "cpu", "--memory", "64M"
    )
    assert re.search(r"box, frame 0: out of host memory: .* 64 MiB allowed \(--memory\)", message)


def test_a_budget_too_small_to_start_is_refused(data, tmp_path):
    assert "out of host memory" in refusal("dpstats", data, "--memory", "1M")
    assert "--memory" in refusal("dppack", data, "-o", tmp_path / "a.h5", "--memory", "1M")


def test_the_affinity_mask_sets_the_threads(data):
    core = min(os.sched_getaffinity(0))
    assert stats(data, "--plan", preexec_fn=lambda: os.sched_setaffinity(0, [core]))["threads"] == 1


def machine(root, groups: str, files: dict) -> dict:
    """The environment of a machine with 64 cores and these control groups."""
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": groups}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return fault("machine") | {"FAULT_ROOT": str(root)}


VERSION_1 = "10:cpuset:/other\n4:memory:/job/step\n2:cpu,cpuacct:/job/step\n0::/"


@pytest.mark.plain
@pytest.mark.parametrize(
    ("groups", "files", "threads"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000"}, 64),
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        (VERSION_1, {"cpu/job/cpu.cfs_quota_us": -1, "cpu/job/cpu.cfs_period_us": 100000}, 64),
        (VERSION_1, {"cpu/job/cpu.cfs_quota_us": 250000, "cpu/job/cpu.cfs_period_us": 50000}, 5),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": 200000, "cpu/cpu.cfs_period_us": 100000}, 2),
    ],
)
def test_a_control_group_sets_the_threads(data, tmp_path, groups, files, threads):
    assert stats(data, "--plan", env=machine(tmp_path, groups, files))["threads"] == threads


@pytest.mark.plain
@pytest.mark.parametrize(
    ("groups", "name"),
    [
        ("0::/job/step", "job/memory.max"),
        ("0::/job/step", "job/step/memory.high"),
        (VERSION_1, "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_control_group_caps_the_memory(tmp_path, rng, groups, name):
    env = machine(tmp_path / "root", groups, {name: 80 << 20})
    words = [write_box(tmp_path / "box", rng, 1, 30), CONFORMANCE / "dpa3.pt", "--device", "cpu"]
    assert "72 MiB allowed" in refusal("dpstats", *words, env=env)


def test_gpus_are_counted_among_the_visible_ones():
    def chosen(visible, device, status=0):
        words = [CONFORMANCE / "systems", CONFORMANCE / "se_e2_r.pt", "--device", device]
        env = {"STAND_IN_STATUS": "masked", "CUDA_VISIBLE_DEVICES": visible}
        return run("dpstats-stand-in", *words, env=env, status=status).stderr

    assert "on GPU 0" in chosen("5", "auto")
    assert "on GPU 1" in chosen("5,3", "cuda:1")
    assert "no GPU 3 among the 2 visible" in chosen("5,3", "cuda:3", status=1)
    assert "since no GPU is visible" in chosen("", "auto")
