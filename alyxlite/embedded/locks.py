"""File locks that end with the process that holds them, however it ends."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait for every other thread and process that wants the same file. Do not fork inside."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class Claim:
    """A lock held for a process's life. Its forks do not inherit it, so orphans cannot keep it."""

    def __init__(self, path: Path) -> None:
        self.file = path.open("a+")

    def share(self) -> None:
        fcntl.lockf(self.file, fcntl.LOCK_SH)

    def take(self) -> bool:
        """Hold it alone, if no other process holds it."""
        try:
            fcntl.lockf(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def close(self) -> None:
        self.file.close()
