"""What pip calls to build a wheel that carries its libraries.

The compiler and the libraries come from conda-forge, so that the build needs no root and the wheel
runs on an old glibc. scikit-build-core compiles, and auditwheel copies the libraries in.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import conda_prefix
import rattler
from scikit_build_core import build

Settings = dict[str, str | list[str]]

GLIBC = "2.28"
SYSROOT = f"sysroot_{rattler.Subdir.current()} {GLIBC}.*"
LIBRARIES = [  # all but HDF5
    "libblas * *netlib",  # one small decomposition does not repay OpenBLAS's size and threads
    "liblapacke * *netlib",
    *"jansson libdeflate libmd libmsgpack-c libzip lmdb xxhash yaml zlib zstd".split(),
]
PACKAGES = [
    "gcc 12.*",  # the newest that every CUDA 12 accepts
    "gxx 12.*",
    SYSROOT,
    "pkgconf",
    "hdf5-static 1.12.* nompi*",  # the shared library would bring curl, TLS and Kerberos
    *LIBRARIES,
]
# These load settings and plug-ins from their prefix, which any user could make anew in /tmp.
LOAD_FROM_PREFIX = ["hdf5-static", "openssl"]
LINKED_IN = ["libhdf5.a"]
LEFT_TO_CUDA = ["libcublas*", "libcudart*"]

# A cluster's modules set these, and would mix their libraries or -march into the wheel.
FOREIGN = re.compile(r"(C|CPP|CXX|LD)FLAGS|CPATH|(C|CPLUS)_INCLUDE_PATH|LIBRARY_PATH|HDF5_.*")

build_sdist = build.build_sdist
get_requires_for_build_sdist = build.get_requires_for_build_sdist


def split(settings: Settings | None) -> tuple[str, Settings]:
    """The conda channel, and the settings that are scikit-build-core's."""
    rest = dict(settings or {})
    return str(rest.pop("conda-channel", conda_prefix.CHANNEL)), rest


def tool(prefix: Path, name: str) -> str:
    """Its full name, from which CMake derives those of the toolchain's other programs."""
    return str(next(prefix.glob(f"bin/*-linux-gnu-{name}")))


def compile_wheel(prefix: Path, settings: Settings, out: Path) -> Path:
    for name in filter(FOREIGN.fullmatch, list(os.environ)):
        del os.environ[name]
    lib = prefix / "lib"
    os.environ.update(
        CC=tool(prefix, "gcc"),
        CUDAHOSTCXX=tool(prefix, "g++"),
        PKG_CONFIG=f"{prefix}/bin/pkgconf",
        PKG_CONFIG_PATH=f"{lib}/pkgconfig",
        CFLAGS=f"-isystem {prefix}/include",
        # LD_LIBRARY_PATH stays, since Python may need it. These come before it.
        LDFLAGS=f"-L{lib} -Wl,-rpath,{lib},-rpath-link,{lib},--disable-new-dtags,--as-needed",
        AUDITWHEEL_LD_LIBRARY_PATH=str(lib),
    )
    defines = {
        "CMAKE_PREFIX_PATH": str(prefix),
        "CMAKE_CUDA_RUNTIME_LIBRARY": "Shared",
        "CMAKE_C_STANDARD_LIBRARIES": "-lsz -lz -ldl -lm",  # for the static HDF5
        "HDF5_ROOT": str(prefix),
        "HDF5_USE_STATIC_LIBRARIES": "ON",
    }
    ours: Settings = {f"cmake.define.{name}": value for name, value in defines.items()}
    return out / build.build_wheel(str(out), ours | settings)


def run_tool(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *words], check=True)


def bundle_libraries(wheel: Path, prefix: Path, out: Path) -> Path:
    """Returns the new wheel, unpacked."""
    # auditwheel calls strip, which a machine without a compiler lacks.
    (tools := out / "tools").mkdir(parents=True)
    (tools / "strip").symlink_to(tool(prefix, "strip"))
    os.environ["PATH"] = f"{tools}:{os.environ['PATH']}"
    # It puts the project's name in front of the folder.
    folder = f"-{wheel.name.split('-')[1]}.data/data/lib/dpstats"
    excluded = [f"--exclude={pattern}" for pattern in LEFT_TO_CUDA]
    run_tool("auditwheel", "repair", "--strip", f"--lib-sdir={folder}", *excluded, "-w", out, wheel)
    run_tool("wheel", "unpack", "-d", out / "unpacked", *out.glob("*.whl"))
    return next((out / "unpacked").iterdir())


def finish(unpacked: Path, prefix: Path) -> None:
    data = next(unpacked.glob("*.data/data"))
    # auditwheel leaves a file that needs no bundled library with the temporary prefix in its path.
    for module in data.glob("lib/*.so"):
        subprocess.run(["patchelf", "--remove-rpath", module], check=True)
    bundled = [re.sub(r"-[0-9a-f]{8}\.", ".", f.name) for f in data.glob("lib/dpstats/*.so*")]
    conda_prefix.copy_licences(prefix, bundled + LINKED_IN, data / "share/doc/dpstats/licenses")


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    return build.get_requires_for_build_wheel(split(config_settings)[1])


def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    channel, settings = split(config_settings)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        prefix = conda_prefix.create(work / "conda", PACKAGES, channel, LOAD_FROM_PREFIX)
        unpacked = bundle_libraries(compile_wheel(prefix, settings, work), prefix, work / "bundled")
        finish(unpacked, prefix)
        run_tool("wheel", "pack", "-d", unpacked.parent, unpacked)
        wheel = next(unpacked.parent.glob("*.whl"))
        shutil.move(wheel, Path(wheel_directory) / wheel.name)
        return wheel.name
