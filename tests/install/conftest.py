import shutil

import pytest
from installed import call
from programs import ROOT


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """For what is too large for pytest to keep."""
    folder = tmp_path_factory.mktemp("large")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def packages(scratch):
    """The wheel and the tarball."""
    one_gpu = "--config-settings=cmake.define.DPSTATS_CUDA_ARCH=sm_90"
    return call(ROOT / "tools/package", scratch / "dist", one_gpu).stdout.splitlines()


@pytest.fixture(scope="session")
def unpacked(packages, scratch):
    """The tarball's folder."""
    (folder := scratch / "any folder").mkdir()
    call("tar", "-C", folder, "--strip-components=1", "-xf", packages[1])
    return folder
