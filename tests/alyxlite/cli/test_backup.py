"""Backup and restore, through the real commands."""

import io
import tarfile
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.stack import Stack, wait_for
from tests.support.traffic import count_spans, send_span


def test_a_backup_of_a_running_stack_restores_into_a_new_folder_and_never_over_data(stack, tmp_path):
    send_span(stack, "backed-up").raise_for_status()
    archive = tmp_path / "my backup.tar"
    assert stack.run("backup", archive).returncode == 0
    assert archive.stat().st_mode & 0o077 == 0
    assert "never overwrites" in " ".join(stack.run("restore", archive).stderr.split())

    copy = Stack(tmp_path / "copy", env={"ALYXLITE_ADMIN_KEY": ""})
    copy.key = stack.key
    restored = copy.run("restore", archive)
    assert restored.returncode == 0, restored.stderr
    assert copy.pids("postgres") == []
    assert (copy.data / "secrets/secret-key").read_text() == (stack.data / "secrets/secret-key").read_text()
    with copy:
        path = "/api/v1/projects/backed-up/spans"
        assert copy.get(path).json() == stack.get(path).json()
        send_span(copy, "backed-up").raise_for_status()
        assert count_spans(copy, "backed-up") == 2


def test_a_backup_keeps_an_upload_that_ends_during_the_dump_and_one_that_arrives(stack, tmp_path):
    (folder := stack.data / "uploads").mkdir(exist_ok=True)
    (folder / "ending").write_text("first")
    (folder / "arriving").write_text("sec")
    blocked = "SELECT 1 FROM pg_locks WHERE relation = 'django_admin_log'::regclass AND NOT granted"
    with ThreadPoolExecutor(1) as thread, psycopg.connect(stack.database_url) as holder:
        holder.execute("LOCK django_admin_log")
        thread.submit(stack.run, "backup", tmp_path / "b.tar")
        wait_for(lambda: holder.execute(blocked).fetchone())
        (folder / "ending").unlink()
        (folder / "arriving").write_text("second")
    (folder / "arriving").unlink()
    with tarfile.open(tmp_path / "b.tar") as tar:
        kept = [tar.extractfile(f"uploads/{name}").read() for name in ("ending", "arriving")]
    assert kept == [b"first", b"second"]


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"hello", "cannot be read as a backup"),
        (tar_of({"../../escaped": b"x"}), "was not written by"),
        (tar_of({"database.dump": b"", "release": b"99.0"}), "newer than this one"),
    ],
    ids=["text", "another archive", "newer"],
)
def test_a_file_that_cannot_be_restored_changes_nothing(tmp_path, content, message):
    (tmp_path / "file.tar").write_bytes(content)
    stack = Stack(tmp_path)
    assert message in stack.run("restore", "file.tar").stderr
    assert [path.name for path in stack.data.iterdir()] == ["release"]
    assert not (tmp_path / "escaped").exists()


def test_a_restore_into_another_database_leaves_the_folder_s_secret_key(own_database, tmp_path):
    files = {"database.dump": b"", "postgres-major": b"18", "release": b"0", "secrets/secret-key": b"new"}
    (tmp_path / "file.tar").write_bytes(tar_of(files))
    fresh = own_database()
    (fresh.data / "secrets").mkdir(parents=True)
    (fresh.data / "secrets/secret-key").write_text("in use")
    assert "is not the backup's secret key" in fresh.run("restore", tmp_path / "file.tar").stderr
    assert (fresh.data / "secrets/secret-key").read_text() == "in use"


def test_a_backup_from_a_newer_postgres_is_refused_by_its_version(own_database, tmp_path):
    files = {"database.dump": b"", "postgres-major": b"99", "release": b"0"}
    (tmp_path / "file.tar").write_bytes(tar_of(files))
    assert "The backup is from Postgres 99" in own_database().run("restore", tmp_path / "file.tar").stderr
