"""Where data and downloads are kept, and the secrets generated into the data folder."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

# Postgres will not run as root, and the user it runs as cannot reach programs in root's home.
SYSTEM_DATA = Path("/var/lib/alyxlite")
SYSTEM_CACHE = Path("/var/cache/alyxlite")


def is_root() -> bool:
    return os.geteuid() == 0


def data_dir() -> Path:
    return _chosen("ALYXLITE_DATA_DIR", SYSTEM_DATA if is_root() else platformdirs.user_data_path("alyxlite"))


def cache_dir() -> Path:
    default = SYSTEM_CACHE if is_root() else platformdirs.user_cache_path("alyxlite")
    return _chosen("ALYXLITE_CACHE_DIR", default)


def _chosen(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()


def private(*parts: str) -> Path:
    """A folder inside the data folder, made if need be, that other users cannot enter."""
    folder = data_dir()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for part in parts:
        folder /= part
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def secret(name: str) -> str:
    """A random value, made on first use. Processes that start together all get the same one."""
    path = private("secrets") / name
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()


def write_whole(path: Path, text: str) -> None:
    """Write so that a reader sees the old text or the new, never part of one."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(text)
    Path(draft.name).replace(path)
