"""A worker's slots are replaced after a lull, and never while they work."""

import sys
import time

import pytest

from alyxlite.slots import LULL_SECONDS, Lull
from tests.support.conversations import Talk
from tests.support.stack import Stack, model_settings, wait_for

HASTY = "from alyxlite import cli, slots; slots.LULL_SECONDS = 0; cli.main()"


def test_a_worker_that_has_done_nothing_has_no_lull():
    assert not Lull().has_come(0, is_busy=False, now=10 * LULL_SECONDS)


def test_a_lull_is_counted_from_the_end_of_the_last_task_and_comes_once():
    lull = Lull()
    assert not lull.has_come(1, is_busy=True, now=0)
    assert not lull.has_come(1, is_busy=True, now=500)
    moments = [499 + LULL_SECONDS, 500 + LULL_SECONDS, 5_000]
    assert [lull.has_come(1, is_busy=False, now=now) for now in moments] == [False, True, False]


@pytest.mark.slow
def test_slots_outlast_a_long_step_and_are_then_replaced_by_as_many_that_work(tmp_path, model):
    with Stack(tmp_path, env=model_settings(model), command=[sys.executable, "-c", HASTY]) as stack:
        worker, *slots = stack.pids("chat")

        def slowly(request):
            time.sleep(5)
            return "Unchanged." if stack.pids("chat") == [worker, *slots] else "Replaced."

        def are_renewed():
            same_worker, *fresh = stack.pids("chat")
            return same_worker == worker and len(fresh) == len(slots) and set(fresh).isdisjoint(slots)

        model.respond, talk = slowly, Talk(stack, "shop")
        assert talk.ask("Hello")["answer"] == "Unchanged."
        wait_for(are_renewed)
        model.respond = lambda request: "Still here."
        assert talk.ask("And now?")["answer"] == "Still here."
    assert "ERROR" not in stack.log.read_text()
