"""Gives a worker's memory back: after a lull in its work, its slots are replaced by fresh forks."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

LULL_SECONDS = 60  # not less, since a fresh slot's first step is slower


@dataclass
class Lull:
    tasks_seen: int = 0
    last_busy: float | None = None

    def has_come(self, tasks_taken: int, is_busy: bool, now: float) -> bool:
        """True once after each spell of work."""
        if is_busy or tasks_taken != self.tasks_seen:
            self.tasks_seen, self.last_busy = tasks_taken, now
        elif self.last_busy is not None and now - self.last_busy >= LULL_SECONDS:
            self.last_busy = None
            return True
        return False


def renew(pool: Any) -> None:
    """For an idle prefork pool. It holds up the worker's loop, so no task is given to a dying slot."""
    pids = pool.info["processes"]
    pool.shrink(len(pids))
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)  # left to itself, a slot lingers for a second
    while pool.info["processes"]:
        time.sleep(0.01)
        pool.maintain_pool()
    pool.grow(len(pids))
    pool.maintain_pool()
