import itertools

import pytest

from tests.support.scripts import call, last, said


@pytest.fixture(autouse=True)
def _large_window(chat):
    chat.window(32_000)


def test_an_answer_with_open_tasks_is_sent_back_at_most_twice(chat):
    turn = chat.ask("Two things", call("todo_write", tasks=["count", "explain"]), "One.", "Two.", "Three.")
    assert turn.answer.startswith("Three.")
    assert turn.stopped_early == "2 of the plan's 2 tasks were left open"
    assert "1. [pending] count" in last(chat.model.requests[2])


def test_completed_and_blocked_tasks_let_the_answer_through(chat):
    updates = call("todo_update", id="task 1", status="Completed") + call(
        "todo_update", id=2, status="blocked"
    )
    turn = chat.ask("Two things", call("todo_write", tasks=["count", "explain"]), updates, "Done.")
    assert turn.answer == "Done."
    assert [task["status"] for task in turn.plan] == ["completed", "blocked"]


def test_the_plan_is_in_every_request_however_the_history_is_cut(chat):
    work = [call("aggregate_spans", filter=f"tokens > {n}") for n in range(14)]
    finish = call("todo_update", id=1, status="completed")
    chat.ask(
        "Go",
        call("todo_write", tasks=["find the walrus"]),
        *work,
        finish,
        "Done.",
        template_name="sliding-window",
    )
    assert all("find the walrus" in said(request) for request in chat.model.requests[1:])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (lambda n: call("query_spans"), "query_spans was repeated without progress"),
        (lambda n: call("todo_write", tasks=[f"task {n}"]), "the plan was being rewritten without any work"),
    ],
)
def test_going_round_in_circles_is_noticed_and_ended(chat, reply, reason):
    numbers = itertools.count()
    chat.model.respond = lambda request: reply(next(numbers))
    turn = chat.ask("Go")
    assert (turn.status, turn.stopped_early, len(chat.model.requests)) == ("done", reason, 5)
    assert "getting nowhere" in last(chat.model.requests[3])


@pytest.mark.parametrize(
    ("limit", "reason"), [({"turn_steps": 2}, "2 steps"), ({"turn_tokens": 3_500}, "3,500 tokens")]
)
def test_at_its_limit_a_turn_gives_its_best_answer_and_says_that_it_stopped_early(chat, limit, reason):
    chat.limit(**limit)
    turn = chat.ask("Go", call("query_spans"), call("aggregate_spans"), "Half of it.")
    assert turn.answer == f"Half of it.\n\n*Stopped early: the limit of {reason} was reached.*"
    assert chat.model.requests[-1]["tool_choice"] == "none"


def test_a_call_repeated_within_one_reply_or_between_new_work_is_no_circle(chat):
    again = call("query_spans")
    work = [reply for n in range(4) for reply in (again, call("aggregate_spans", filter=f"tokens > {n}"))]
    assert chat.ask("Go", again * 5, *work, "Done.").answer == "Done."
