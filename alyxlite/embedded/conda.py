"""Installs programs from conda-forge into the cache folder, once."""

import asyncio
import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from alyxlite.embedded import locks
from alyxlite.environment import SetupError

FINISHED = ".installed"


def programs(cache: Path, name: str, specs: Sequence[str], say: Callable[[str], None]) -> Path:
    """The folder of the programs that `specs` name, installed if need be."""
    prefix = _prefix(cache, name, specs)
    if not _is_installed(prefix):
        say(f"Installing {', '.join(spec.split()[0] for spec in specs)} from conda-forge into {cache} (once)")
        # In a process of its own: rattler leaves threads behind, and the caller may go on to fork.
        command = [sys.executable, "-P", "-m", __name__, str(prefix), *specs]
        result = subprocess.run(command, capture_output=True, text=True, umask=0o022)
        if result.returncode:
            cause = result.stderr.strip()[-600:]
            raise SetupError(
                f"Could not install {name} from conda-forge: {cause}\n"
                f"Check the network and that {cache} can be written, then try again."
            )
    return prefix / "bin"


def has(cache: Path, name: str, specs: Sequence[str]) -> bool:
    return _is_installed(_prefix(cache, name, specs))


def _prefix(cache: Path, name: str, specs: Sequence[str]) -> Path:
    """Other specs get another folder."""
    digest = hashlib.sha256(" ".join(specs).encode()).hexdigest()[:8]
    return cache / "programs" / f"{name}-{digest}"


def _is_installed(prefix: Path) -> bool:
    # Programs hold their own path, so a cache that has been moved is installed afresh.
    marker = prefix / FINISHED
    return marker.exists() and marker.read_text() == str(prefix)


async def _install(prefix: Path, specs: Sequence[str]) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = prefix.parent / "downloads"
    shutil.rmtree(prefix, ignore_errors=True)
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    (prefix / FINISHED).write_text(str(prefix))


def _main(prefix: Path, specs: Sequence[str]) -> None:
    try:
        with locks.exclusive(prefix.parent / "install.lock"):
            if not _is_installed(prefix):
                asyncio.run(_install(prefix, specs))
    except Exception as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2:])
