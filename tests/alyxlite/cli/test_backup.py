"""Backup and restore, through the real commands."""

import io
import tarfile

import pytest

from tests.support.stack import Stack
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
