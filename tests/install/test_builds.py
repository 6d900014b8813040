"""Other compilers and releases of HDF5: each builds without a warning, and all agree on packs."""

import os
import shutil
import sys

import conda_prefix
import pytest
from installed import call
from programs import BUILD, CONFORMANCE, ROOT
from wheel_backend import LIBRARIES

# The plain build has gcc and the system's HDF5, and the packages have 1.12.
OTHERS = {"clang-1.14": ("clang-19", "clang++-19", "1.14"), "gcc-2": ("gcc", "g++", "2")}
TESTS = """checkpoints conformance fit formats fuzz inputs neighbors pack pack_faults pack_parts
splits unpack"""


def build(folder, c_compiler, cxx_compiler, hdf5):
    prefix = conda_prefix.create(folder / "conda", [f"hdf5 {hdf5}.* nompi*", *LIBRARIES])
    options = ["-DDPSTATS_CUDA=OFF", "-DDPSTATS_TESTS=ON", "-DDPSTATS_WERROR=ON"]
    env = os.environ | {"CC": c_compiler, "CXX": cxx_compiler}
    call(ROOT / "tools/build", folder, *options, f"-DCMAKE_PREFIX_PATH={prefix}", env=env)
    assert f"=> {prefix}/lib/libhdf5.so" in call("ldd", folder / "bin/dppack").stdout
    return folder


@pytest.fixture(scope="module")
def builds(scratch, unpacked):
    # With the helpers of the tests, the tarball's folder passes for a build.
    packaged = shutil.copytree(unpacked, scratch / "packaged")
    for helper in "lib/libfaults.so", "bin/dpstats-stand-in":
        shutil.copy(BUILD / helper, packaged / helper)
    others = {name: build(scratch / name, *choice) for name, choice in OTHERS.items()}
    return {"plain": BUILD, "packaged": packaged} | others


@pytest.mark.parametrize("name", ["packaged", *OTHERS])
def test_the_tests_pass(builds, name):
    files = [f"tests/test_{each}.py" for each in TESTS.split()]
    env = os.environ | {"DPSTATS_BUILD": str(builds[name])}
    call(sys.executable, "-m", "pytest", "-q", "-n", "auto", *files, cwd=ROOT, env=env)


@pytest.mark.parametrize("options", ["zstd", "gzip", "none", "zstd --shard-size 32K"])
def test_each_reads_the_packs_of_all(builds, tmp_path, options):
    data = CONFORMANCE / "systems"
    for name, writer in builds.items():
        pack = tmp_path / f"{name}.h5"
        call(writer / "bin/dppack", data, "-o", pack, "--compression", *options.split())
        assert ("shard" in options) == any(tmp_path.glob(f"{name}.000001-*"))
        for reader in builds.values():
            call(reader / "bin/dppack", "verify", pack, "--against", data)
