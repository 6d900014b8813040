"""The examples for Snakemake and Slurm, run by those, with a job that is killed."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from programs import BUILD, CONFORMANCE, ROOT, assert_close, column, fault, stats
from states import assert_alike, write_batches

MODEL = CONFORMANCE / "se_e2_r.pt"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_batches(tmp_path_factory.mktemp("data") / "a tree", np.random.default_rng(0), 1200)


def launch(folder, first_try_of_part_2: str, *command) -> subprocess.CompletedProcess:
    """On its PATH, dpstats notes its arguments in `calls`, and part 2 first runs another way."""
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin/dpstats").write_text(
        f"""#!/bin/bash
        real={BUILD}/bin/dpstats
        echo "$*" >>{folder}/calls
        [[ $* == *"--part 2/"* ]] && mkdir {folder}/tried 2>/dev/null || exec $real "$@"
        {first_try_of_part_2} --checkpoint-every 0
        """
    )
    (folder / "bin/dpstats").chmod(0o755)
    env = os.environ | {"PATH": f"{folder}/bin:{BUILD}/bin:{os.environ['PATH']}"}
    env["XDG_CACHE_HOME"] = str(folder / "cache")
    options = {"capture_output": True, "text": True, "timeout": 300, "check": False}
    result = subprocess.run(command, cwd=folder, env=env, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def part_calls(folder) -> list[str]:
    return [line for line in (folder / "calls").read_text().splitlines() if "--part" in line]


def snakemake(folder, first_try, *config) -> str:
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "examples/snakemake/Snakefile"]
    result = launch(folder, first_try, *command, "--cores", "2", *config)
    return result.stdout + result.stderr


def test_snakemake_retries_a_killed_part(data, tmp_path):
    killed = " ".join(f"{key}={value}" for key, value in fault("kill", 4).items())
    config = ["--config", f"data={data}", f"model={MODEL}", "parts=3"]
    log = snakemake(tmp_path, f'{killed} exec $real "$@"', *config)
    out, calls = tmp_path / "results", part_calls(tmp_path)
    assert sorted(re.search(r"--part (\d)/3", call)[1] for call in calls) == list("1223")
    assert "continuing from the checkpoint" in (out / "parts/2.log").read_text()
    assert not list((out / "parts").glob("*.checkpoint")) + list(out.rglob("*.partial"))

    plan = json.loads((out / "plan.json").read_text())
    cap = max(plan["host"].values()) * 5 // 4 + 10 * plan["threads"]
    assert sum(f"--memory {cap}M" in call for call in calls) == 3
    assert f"mem_mb={cap + 64}," in log

    result = json.loads((out / "result.json").read_text())
    assert result.pop("run")["parts"] == 3
    assert_alike(result, stats(out / "train.h5", MODEL, "--no-outliers"), 1e-6)
    assert result["frames"] + stats(out / "valid.h5")["frames"] == stats(data)["frames"]
    updated = stats(out / "train.h5", out / "updated.pt", "--mode", "set")
    assert_close(column(updated, "old_bias"), column(result, "bias"), 1e-3)  # float32
    assert "<svg" in (out / "report.html").read_text()
    assert "Nothing to be done" in snakemake(tmp_path, "false", *config)


def test_snakemake_runs_the_example_as_it_is(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    snakemake(tmp_path, 'exec $real "$@"')
    assert json.loads((tmp_path / "results/result.json").read_text())["frames"] > 0


@pytest.mark.skipif(
    not (shutil.which("slurmctld") and shutil.which("slurmd") and os.getuid() == 0),
    reason="needs root, and Debian's slurmctld, slurmd, slurm-client and iproute2",
)
def test_slurm_requeues_a_part(data, tmp_path):
    # Part 2 writes to a pipe that is never emptied, so it is still there to be requeued.
    held = 'mkfifo pipe; exec $real "$@" 3<>pipe --energies pipe'
    script = f"""
        job=$(sbatch --parsable --array=1-3 --mem=300M -o %a.log "$0" 3 parts "$1" "$2")
        until [[ -p pipe ]]; do sleep 0.1; done
        head -n 1000 pipe >rows
        scontrol requeue "$job"_2
        sbatch --wait --mem=300M --dependency=afterok:$job -o merge.log \\
            --wrap "dpstats merge parts/*.state {MODEL} -o updated.pt --json result.json"
    """
    slurm = [ROOT / "tests/peer/one_node_slurm", "bash", "-ec", script]
    launch(tmp_path, held, *slurm, ROOT / "examples/slurm/parts.sbatch", data, MODEL)
    log = (tmp_path / "2.log").read_text()
    assert re.search("dpstats: stopped.*continuing from the checkpoint", log, re.DOTALL)
    assert ["--threads 1 --memory 270M" in call for call in part_calls(tmp_path)] == [True] * 4
    result = json.loads((tmp_path / "result.json").read_text())
    del result["run"]
    assert_alike(result, stats(data, MODEL), 1e-6)
