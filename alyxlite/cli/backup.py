"""`alyxlite backup` and `restore`: the database and the data folder's own files, in one tar archive."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import click
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from alyxlite import environment, folders
from alyxlite.cli.setup import database, open_data_folder, refuse_newer, say
from alyxlite.database import requirements
from alyxlite.embedded import conda, postgres, servers
from alyxlite.environment import SetupError

DUMP = "database.dump"
MAJOR = "postgres-major"  # of the server that was dumped
SECRET_KEY = "secrets/secret-key"
# The secret key signs logins and encrypts saved model keys. Uploads are those not yet imported.
FILES = ("release", SECRET_KEY, "demo-loaded", "uploads")


@click.command()
@click.argument("archive", type=click.Path(dir_okay=False, path_type=Path))
def backup(archive: Path) -> None:
    """Write everything to ARCHIVE, a new .tar file. Safe while alyxlite runs."""
    if archive.exists():
        raise SetupError(f"{archive} already exists. Name a new file, so that no backup is lost.")
    if not archive.parent.is_dir() or not os.access(archive.parent, os.W_OK):
        raise SetupError(f"{archive.parent} is not a folder that can be written. Choose another place.")
    open_data_folder()
    with servers.running(servers.embedded(), say), tempfile.TemporaryDirectory(dir=archive.parent) as work:
        if not _has_tables():
            raise SetupError(f"There is nothing to back up in {folders.data_dir()}. Check ALYXLITE_DATA_DIR.")
        draft = Path(work, "archive")
        draft.touch(0o600)
        with tarfile.open(draft, "w") as tar:
            # Before, for an upload that the dump calls unfinished and whose file is gone when the dump
            # ends. After, for one that arrived in between.
            _add_own_files(tar)
            _run("pg_dump", "--format=custom", "--compress=1", "--file", Path(work, DUMP))
            _add_own_files(tar)
            Path(work, MAJOR).write_text(f"{_major()}\n")
            for name in (DUMP, MAJOR):
                tar.add(Path(work, name), name)
        draft.rename(archive)
    click.echo(f"Wrote {archive} ({archive.stat().st_size / 1e6:,.1f} MB). Keep it private.")


@click.command()
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(archive: Path) -> None:
    """Load a backup into a new data folder, or an empty database. It never overwrites data."""
    open_data_folder()
    with tempfile.TemporaryDirectory(dir=folders.private()) as work:
        _unpack(archive, Path(work))
        if environment.text("ALYXLITE_DATABASE_URL"):
            _check_secret_key(Path(work))
        with servers.running(servers.embedded(), say):
            _check_database(Path(work))
            # The files first: if the database then fails it stays empty, and restore can be run again.
            for path in _own_files(Path(work)):
                place = path.relative_to(work)
                path.replace(folders.private(*place.parent.parts) / place.name)
            options = ("--single-transaction", "--no-owner", "--no-privileges", "--no-comments")
            _run("pg_restore", *options, Path(work, DUMP))
    click.echo(f"Restored {archive} into {folders.data_dir()}. Start it with `alyxlite up`.")


def _add_own_files(tar: tarfile.TarFile) -> None:
    """Those that it lacks, or that were still being written when it got them. The later copy is restored."""
    sizes = {member.name: member.size for member in tar.getmembers()}
    for path in _own_files():
        name = str(path.relative_to(folders.data_dir()))
        with suppress(FileNotFoundError):  # an upload that has just been imported
            if sizes.get(name) != path.stat().st_size:
                tar.add(path, name)


def _check_database(work: Path) -> None:
    if _has_tables():
        raise SetupError(
            f"The database of {folders.data_dir()} is already in use; restore never overwrites. "
            "Set ALYXLITE_DATA_DIR to a new folder, or ALYXLITE_DATABASE_URL to an empty database."
        )
    if (dumped := int((work / MAJOR).read_text())) > _major():
        raise SetupError(
            f"The backup is from Postgres {dumped}, and this server is Postgres {_major()}. Set "
            f"ALYXLITE_DATABASE_URL to an empty database of version {dumped} or newer. Nothing was changed."
        )
    with database() as connection:
        requirements.check(connection)


def _check_secret_key(work: Path) -> None:
    """With a database of the user's own, the folder's key may be that of another database."""
    ours, theirs = folders.data_dir() / SECRET_KEY, work / SECRET_KEY
    if ours.exists() and theirs.exists() and ours.read_bytes() != theirs.read_bytes():
        raise SetupError(
            f"{ours} is not the backup's secret key, and restore never overwrites. "
            "Set ALYXLITE_DATA_DIR to a new folder, or delete that file if no database was used with it."
        )


def _own_files(root: Path | None = None) -> list[Path]:
    tops = [(root or folders.data_dir()) / name for name in FILES]
    return [path for top in tops for path in (top, *top.rglob("*")) if path.is_file()]


def _unpack(archive: Path, work: Path) -> None:
    """Only plain files, and only below `work`, whatever the archive says."""
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                target = (work / member.name).resolve()
                if member.isfile() and target.is_relative_to(work) and (source := tar.extractfile(member)):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.touch(0o600)
                    with target.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
    except (tarfile.TarError, EOFError, OSError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise SetupError(f"{archive} cannot be read as a backup ({cause}). Nothing was changed.") from None
    foreign = SetupError(f"{archive} was not written by `alyxlite backup`. Nothing was changed.")
    if not (work / "release").is_file():
        raise foreign
    # Before the rest, which a newer release may lay out in another way.
    refuse_newer((work / "release").read_text(errors="replace").strip(), f"The backup {archive}")
    major = work / MAJOR
    if not ((work / DUMP).is_file() and major.is_file() and major.read_bytes().strip().isdigit()):
        raise foreign


def _has_tables() -> bool:
    with database() as connection:
        return bool(connection.execute("SELECT to_regclass('django_migrations')").fetchone()[0])


def _major() -> int:
    with database() as connection:
        return int(connection.info.server_version // 10_000)


def _run(program: str, *arguments: str | Path) -> None:
    """With the tools of the server's own major version: older ones refuse it, newer ones confuse it."""
    major = str(_major())
    specs = postgres.SPECS if major == postgres.MAJOR else (f"postgresql {major}.*",)
    tools = conda.programs(folders.cache_dir(), postgres.NAME, specs, say)
    address = conninfo_to_dict(os.environ["ALYXLITE_DATABASE_URL"])
    # In the environment, because other users can read a command line.
    secret = {"PGPASSWORD": str(address.pop("password"))} if "password" in address else {}
    command = [tools / program, "--dbname", make_conninfo("", **address), *arguments]
    result = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True)
    if result.returncode:
        raise SetupError(f"{program} failed, and the database is as it was:\n{result.stderr.strip()}")
