import resource

import pytest
from programs import CONFORMANCE, ROOT, refusal, run, stats

DATA, MODEL = CONFORMANCE / "systems", CONFORMANCE / "se_e2_a.pt"


@pytest.mark.parametrize("program", ["dppack", "dpstats"])
def test_help_and_version(program):
    assert run(program, "--help").stdout.startswith(f"Usage: {program}")
    assert run(program, "--version").stdout.startswith(f"{program} 0.")


@pytest.mark.parametrize(
    "words",
    [
        ["dppack"],
        ["dppack", DATA],
        ["dppack", DATA, "-o", "a.h5", "--compression", "rar"],
        ["dpstats"],
        ["dpstats", MODEL],
        ["dpstats", DATA, MODEL, MODEL],
        ["dpstats", DATA, "--mode", "change"],
        ["dpstats", DATA, "--mode", "other"],
        ["dpstats", DATA, "--device", "tpu"],
        ["dpstats", DATA, "--memory", "much"],
        ["dpstats", DATA, "--preset", "H"],
        ["dpstats", DATA, "-j", "0"],
        ["dpstats", DATA, "--unknown"],
    ],
    ids=lambda words: " ".join(getattr(word, "name", word) for word in words),
)
def test_wrong_usage(words):
    result = run(*words, status=2)
    assert result.stdout == ""
    assert "--help" in result.stderr


def test_the_table_and_the_json_agree():
    result = stats(DATA, MODEL)
    lines = run("dpstats", DATA, MODEL).stdout.splitlines()
    oxygen = result["types"][0]
    numbers = [f"{oxygen[key]:.6f}" for key in ("old_bias", "bias", "bias_error", "std")]
    assert lines[1].split() == ["O", str(oxygen["atoms"]), str(oxygen["frames"]), *numbers]
    rmse = result["rmse_per_atom"]
    assert f"RMSE per atom: {rmse['before']:.6f} eV before, {rmse['after']:.6f} eV after" in lines


def test_quiet_says_nothing():
    assert run("dpstats", DATA, MODEL, "-q").stderr == ""


@pytest.mark.parametrize("words", [["dppack", DATA, "-o"], ["dpstats", DATA, "--json"]])
def test_nothing_is_overwritten_without_force(words, tmp_path):
    (tmp_path / "out").write_text("mine")
    assert "use -f" in refusal(*words, tmp_path / "out")
    assert (tmp_path / "out").read_text() == "mine"
    run(*words, tmp_path / "out", "-f")
    assert (tmp_path / "out").stat().st_size > 100


@pytest.mark.parametrize(
    "words", [["dppack", DATA, "-o"], ["dpstats", DATA, "--no-outliers", "--energies"]]
)
def test_a_failed_write_keeps_the_old_file(words, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    (tmp_path / "out").write_text("mine")
    result = run(*words, tmp_path / "out", "-f", status=1, preexec_fn=limit)
    assert "out: File too large" in result.stderr or "cannot write" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_example():
    result = stats(ROOT / "examples/molecules", ROOT / "examples/model.pt")
    assert result["rmse_per_atom"]["after"] < result["rmse_per_atom"]["before"] / 10
