"""The CUDA backend's host code, on the stand-in."""

import pytest
from programs import CONFORMANCE, assert_energies, energies_of, predict, refusal, run, stats
from systems import write_box

WORDS = [CONFORMANCE / "systems", CONFORMANCE / "dpa2.pt"]
STAND_IN = "dpstats-stand-in"


def test_auto_says_what_it_chose():
    assert "running on GPU 0 (stand-in)" in run(STAND_IN, *WORDS).stderr
    assert stats(*WORDS, program=STAND_IN)["device"] == "cuda"
    absent = run(STAND_IN, *WORDS, env={"STAND_IN_STATUS": "absent"})
    assert "since no GPU is visible" in absent.stderr


def test_a_card_that_is_asked_for_must_work():
    assert "no GPU" in refusal(
        STAND_IN, *WORDS, "--device", "cuda", env={"STAND_IN_STATUS": "absent"}
    )
    assert "no GPU 3" in refusal(STAND_IN, *WORDS, "--device", "cuda:3")
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert "cannot use the GPU" in refusal("dpstats", *WORDS, "--device", "cuda", env=hidden)


def test_a_card_that_does_not_start_is_an_error():
    assert "does not start" in refusal(STAND_IN, *WORDS, env={"STAND_IN_STATUS": "broken"})


@pytest.mark.parametrize(("error", "cause"), [("0.01", "and the CPU"), ("nan", "not finite")])
def test_wrong_arithmetic_stops_the_run(error, cause):
    assert cause in refusal(STAND_IN, *WORDS, env={"STAND_IN_ERROR": error})


def count_allocations(*words) -> int:
    return int(run(STAND_IN, *words, "-q", "-j", 1, env={"STAND_IN_COUNT": "1"}).stderr.split()[0])


def test_any_allocation_may_fail():
    """The stand-in aborts if the allocation that should fail is never made."""
    expected = energies_of(predict(*WORDS, "--device", "cpu")[1])
    for number in 1, 2:  # while the model loads
        assert "out of GPU memory" in refusal(STAND_IN, *WORDS, env={"STAND_IN_FAIL": str(number)})
    later = range(3, count_allocations(*WORDS) + 1)
    assert later
    for number in later:
        _, rows = predict(*WORDS, "-j", 1, program=STAND_IN, env={"STAND_IN_FAIL": str(number)})
        assert_energies(rows, expected, 1e-5)


def test_the_cap_names_the_memory_and_the_frame():
    message = refusal(STAND_IN, *WORDS, "--gpu-memory", "300K")
    assert "frame 0: out of GPU memory" in message
    assert "--gpu-memory" in message


def test_more_frames_take_no_more_allocations(tmp_path, rng):
    counts = []
    for frames in 4, 16:
        write_box(tmp_path / str(frames), rng, frames, 4)
        counts.append(count_allocations(tmp_path / str(frames), CONFORMANCE / "dpa3.pt"))
    assert counts[1] <= counts[0] + 1


def test_sums_repeat_whatever_the_threads():
    assert predict(*WORDS, "-j", 1, program=STAND_IN) == predict(*WORDS, "-j", 4, program=STAND_IN)
