"""What tools/gpu-check's bundle runs on a real card. `card.py cpu` rehearses it without one."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import time

from programs import BUILD, CONFORMANCE, FIXTURES, assert_matches

DEVICE = sys.argv[1] if len(sys.argv) > 1 else "cuda"


def step(title: str, *command) -> None:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True)
    print(f"{title}: passed in {time.perf_counter() - start:.0f} s", flush=True)


def arguments(path) -> tuple[dict, list]:
    reference = json.loads(path.read_text())
    branch = ["--model-branch", reference["branch"]] if reference["branch"] else []
    model = path.with_suffix(".pt")
    return reference, [path.parent / reference["systems"], model, *branch, "--device", DEVICE]


def main() -> None:
    if DEVICE != "cpu":
        step("Operations", BUILD / "bin/card_operations")
        step("Neighbour search", BUILD / "bin/card_search")
    cases = sorted(FIXTURES.glob("conformance/*.json")) + sorted(FIXTURES.glob("options/*.json"))
    for path in cases:
        reference, words = arguments(path)
        assert_matches(reference, *words)
    print(f"Fixtures: {len(cases)} passed", flush=True)

    sanitizer = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if DEVICE != "cpu" and sanitizer:
        for tool, name in ("memcheck", "dpa3"), ("memcheck", "hybrid"), ("synccheck", "dpa2_early"):
            command = [BUILD / "bin/dpstats", *arguments(CONFORMANCE / f"{name}.json")[1], "-q"]
            step(f"{tool} on {name}", sanitizer, "--tool", tool, "--error-exitcode", 9, *command)
    else:
        print("compute-sanitizer: not run")

    os.environ.setdefault("DP_TRITON_INFER", "1")  # the peer's fused kernels
    peer = ["--peer-python", sys.executable] if importlib.util.find_spec("deepmd") else []
    size = ["--full"] if DEVICE != "cpu" else []
    rows = ["--rows", ".*/molecules" if DEVICE != "cpu" else "dpa3/molecules"]
    step("Benchmark", sys.executable, "-m", "bench", "--device", DEVICE, *rows, *size, *peer)


if __name__ == "__main__":
    main()
