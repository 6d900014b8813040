"""The wheel, the tarball and pip's build from git, each on a system without the libraries."""

import re
import shutil
from pathlib import Path

import conda_prefix
import pytest
import wheel_backend
from installed import MODULE, assert_does_the_job, call
from programs import ROOT

# What a build needs of this machine to reach the package indexes.
NETWORK = ["/etc/hosts", "/etc/resolv.conf", "/etc/ssl/certs/ca-certificates.crt"]


def user_of(root: Path, home: Path, *folders: Path):
    """Runs commands as a user who can write only to `home`, and has `folders` on the path."""
    (root / home.relative_to("/")).mkdir(parents=True, exist_ok=True)
    path = ":".join([*map(str, folders), "/usr/bin"])
    words = ["bwrap", "--unshare-user", "--uid", 1000, "--gid", 1000, "--ro-bind", root, "/"]
    words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/var/tmp", "--tmpfs", "/tmp"]
    words += [
        word for file in NETWORK if (root / "etc").exists() for word in ("--ro-bind", file, file)
    ]
    words += ["--bind", home, home, "--chdir", home, "--clearenv"]
    words += ["--setenv", "HOME", home, "--setenv", "PATH", path]
    return lambda *command: call(*words, *command)


@pytest.fixture(scope="module")
def debian(scratch):
    """Debian with Python and git, and no compiler."""
    root = scratch / "debian"
    extra = "--include=ca-certificates,git,python3-pip,python3-venv"
    call("debootstrap", "--variant=minbase", extra, "bookworm", root)
    (root / "etc/hosts").touch()
    for pattern in "bin/gcc bin/cmake lib/*/libhdf5* lib/*/liblapack* lib/*/libzip*".split():
        assert list(root.glob(f"usr/{pattern}")) == []
    return root


def test_the_wheel_in_a_virtual_environment(debian, packages, tmp_path):
    wheel, prefix = shutil.copy(packages[0], tmp_path), tmp_path / "env"
    user = user_of(debian, tmp_path, prefix / "bin")
    user("python3", "-m", "venv", prefix)
    user("pip", "install", "--no-index", wheel)
    assert_does_the_job(prefix, tmp_path, user)
    user("pip", "uninstall", "--yes", "dpstats")
    assert [path for path in prefix.rglob("*") if "dp" in path.name and path.is_file()] == []


def test_the_wheel_in_a_home_folder(debian, packages, tmp_path):
    wheel, prefix = shutil.copy(packages[0], tmp_path), tmp_path / ".local"
    user = user_of(debian, tmp_path, prefix / "bin")
    user("pip", "install", "--no-index", "--user", "--break-system-packages", wheel)
    assert_does_the_job(prefix, tmp_path, user)


def test_pip_builds_the_last_commit(debian, tmp_path):
    call("git", "clone", "--bare", "--no-local", ROOT, tmp_path / "dpstats.git")
    user = user_of(debian, tmp_path, tmp_path / "env/bin")
    user("python3", "-m", "venv", "env")
    # As a cluster's modules might set them.
    libraries = next(debian.glob("usr/lib/*/libcrypto.so.3")).parent.relative_to(debian)
    modules = [f"LD_LIBRARY_PATH=/{libraries}", "CFLAGS=-march=none", "HDF5_ROOT=/usr"]
    user("env", *modules, "pip", "install", "--no-cache-dir", f"git+file://{tmp_path}/dpstats.git")
    assert_does_the_job(tmp_path / "env", tmp_path, user)


def test_the_tarball_on_little_but_the_oldest_glibc(unpacked, scratch, tmp_path):
    specs = [wheel_backend.SYSROOT, "libzlib", "libgcc"]
    packages = conda_prefix.create(scratch / "glibc", specs)
    root = next(packages.glob("*/sysroot"))
    for name in "libz.so.1", "libgcc_s.so.1":  # manylinux counts on these
        shutil.copy(packages / "lib" / name, root / "lib64")
    for name in "proc", "dev", "tmp", "var/tmp":
        (root / name).mkdir(parents=True, exist_ok=True)
    shutil.rmtree(root / "etc", ignore_errors=True)

    prefix = shutil.copytree(unpacked, tmp_path / "moved here")
    (tmp_path / "links").mkdir()
    for program in prefix.glob("bin/*"):
        (tmp_path / "links" / program.name).symlink_to(program)
    user = user_of(root, tmp_path, tmp_path / "links")
    assert f"version {wheel_backend.GLIBC}" in user("/lib64/libc.so.6").stdout
    assert_does_the_job(prefix, tmp_path, user)


def test_what_is_bundled(unpacked):
    assert (unpacked / MODULE).exists() == bool(shutil.which("nvcc"))
    libraries = [re.split(r"[-.]", path.name)[0] for path in unpacked.glob("lib/dpstats/*.so*")]
    assert [name for name in libraries if re.search("cublas|cudart|curl|ssl|openblas", name)] == []
    notices = unpacked / "share/doc/dpstats/licenses"
    covered = " ".join(path.read_text() for path in notices.glob("*/FILES"))
    assert {*libraries, "libhdf5"} <= set(re.split(r"[-. ]", covered))
    for folder in notices.iterdir():
        assert sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) > 1000


def test_libraries_are_sought_only_inside(unpacked):
    files = [*unpacked.glob("bin/*"), *unpacked.glob("lib/**/*.so*")]
    paths = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", call("readelf", "-d", *files).stdout)
    assert set(paths) == {"$ORIGIN", "$ORIGIN/..", "$ORIGIN/../lib/dpstats"}
    # Nor may settings or plug-ins be sought in the temporary folder of the build.
    below_prefix = re.compile(rb"/conda/prefix/(ssl|etc|share|lib/)")
    assert [file.name for file in files if below_prefix.search(file.read_bytes())] == []
