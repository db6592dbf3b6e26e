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

from alyxlite import folders
from alyxlite.cli.setup import database, open_data_folder, refuse_newer, say
from alyxlite.embedded import conda, postgres, servers
from alyxlite.environment import SetupError

DUMP = "database.dump"
# The secret key signs logins and encrypts saved model keys. Uploads are those not yet imported.
FILES = ("release", "secrets/secret-key", "demo-loaded", "uploads")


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
        dump, draft = Path(work, DUMP), Path(work, "archive")
        _run("pg_dump", "--format=custom", "--compress=1", "--file", dump)
        draft.touch(0o600)
        with tarfile.open(draft, "w") as tar:
            tar.add(dump, DUMP)
            for path in _own_files():
                with suppress(FileNotFoundError):  # an upload that has just been imported
                    tar.add(path, str(path.relative_to(folders.data_dir())))
        draft.rename(archive)
    click.echo(f"Wrote {archive} ({archive.stat().st_size / 1e6:,.1f} MB). Keep it private.")


@click.command()
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(archive: Path) -> None:
    """Load a backup into a new data folder, or an empty database. It never overwrites data."""
    open_data_folder()
    with tempfile.TemporaryDirectory(dir=folders.private()) as work:
        _unpack(archive, Path(work))
        with servers.running(servers.embedded(), say):
            if _has_tables():
                raise SetupError(
                    f"The database of {folders.data_dir()} is already in use; restore never overwrites. "
                    "Set ALYXLITE_DATA_DIR to a new folder, or ALYXLITE_DATABASE_URL to an empty database."
                )
            # The files first: if the database then fails it stays empty, and restore can be run again.
            for path in _own_files(Path(work)):
                place = path.relative_to(work)
                path.replace(folders.private(*place.parent.parts) / place.name)
            options = ("--single-transaction", "--no-owner", "--no-privileges", "--no-comments")
            _run("pg_restore", *options, Path(work, DUMP))
    click.echo(f"Restored {archive} into {folders.data_dir()}. Start it with `alyxlite up`.")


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
    if not (work / DUMP).is_file() or not (work / "release").is_file():
        raise SetupError(f"{archive} was not written by `alyxlite backup`. Nothing was changed.")
    refuse_newer((work / "release").read_text(errors="replace").strip(), f"The backup {archive}")


def _has_tables() -> bool:
    with database() as connection:
        return bool(connection.execute("SELECT to_regclass('django_migrations')").fetchone()[0])


def _run(program: str, *arguments: str | Path) -> None:
    """With the tools of the server's own major version: older ones refuse it, newer ones confuse it."""
    with database() as connection:
        major = str(connection.info.server_version // 10_000)
    specs = postgres.SPECS if major == postgres.MAJOR else (f"postgresql {major}.*",)
    tools = conda.programs(folders.cache_dir(), postgres.NAME, specs, say)
    address = conninfo_to_dict(os.environ["ALYXLITE_DATABASE_URL"])
    # In the environment, because other users can read a command line.
    secret = {"PGPASSWORD": str(address.pop("password"))} if "password" in address else {}
    command = [tools / program, "--dbname", make_conninfo("", **address), *arguments]
    result = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True)
    if result.returncode:
        raise SetupError(f"{program} failed, and the database is as it was:\n{result.stderr.strip()}")
