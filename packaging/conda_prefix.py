"""Installs conda-forge packages into a folder, without root and without conda."""

import asyncio
import shutil
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

import rattler

CHANNEL = "conda-forge"

# The packages of GCC's run-time libraries lack the texts of their licences.
GCC_LICENCES = Path(__file__).parent / "gcc-licenses"


def create(
    folder: Path, specs: Iterable[str], channel: str = CHANNEL, homeless: Collection[str] = ()
) -> Path:
    """Returns the prefix. Downloads stay in the folder, since a home folder's quota is small.

    The files of the `homeless` packages get /nonexistent written into them in place of the prefix.
    """

    async def install() -> None:
        records = await rattler.solve(
            [channel],
            list(specs),
            gateway=rattler.Gateway(cache_dir=folder / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        link = partial(
            rattler.install, records, prefix, cache_dir=folder / "packages", show_progress=False
        )
        await link()
        await link(reinstall_packages=set(homeless), alternative_target_prefix="/nonexistent")

    prefix = folder / "prefix"
    asyncio.run(install())
    return prefix


def copy_licences(prefix: Path, libraries: Collection[str], out: Path) -> None:
    """Gives each package that owns one of these files of lib/ a folder with its notices."""
    packages = prefix.parent / "packages"
    unowned = set(libraries)
    for path in sorted(prefix.glob("conda-meta/*.json")):
        record = rattler.PrefixRecord.from_path(path)
        owned = unowned & {file.name for file in record.files if file.parent == Path("lib")}
        if not owned:
            continue
        unowned -= owned
        notices = list((packages / path.stem).glob("*/licenses"))
        if not notices:
            raise RuntimeError(f"{path.stem} has no licence notice")
        for notice in notices:
            shutil.copytree(notice, out / path.stem, dirs_exist_ok=True)
        if "GCC-exception" in (record.license or ""):
            shutil.copytree(GCC_LICENCES, out / path.stem, dirs_exist_ok=True)
        (out / path.stem / "FILES").write_text(
            f"{' '.join(sorted(owned))}: from the {CHANNEL} package {path.stem}.\n"
            "Its recipe names the source code.\n"
        )
    if unowned:
        raise RuntimeError(f"not from {CHANNEL}, so without a notice: {sorted(unowned)}")
