"""Each fault ends with a correct turn, no event twice and no answer lost."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from celery import Celery

from tests.support.conversations import sql
from tests.support.scripts import Fault, call, chunk, in_order, is_subagent, label_by, last, tool_names
from tests.support.stack import wait_for

LOOK = call("aggregate_spans")
ONE_TOOL_TURN = ["question", "reply", "result", "reply"]


def assert_whole(talk, turn_id, roles=ONE_TOOL_TURN):
    turn = talk.result(turn_id)
    assert (turn["status"], turn["answer"]) == ("done", "The answer."), turn["error"]
    assert talk.roles() == roles
    return turn


def slots(stack):
    """The worker's own process comes first, then those that take its tasks."""
    return stack.pids("chat")[1:]


def kill(pids):
    for pid in pids:
        os.kill(pid, signal.SIGKILL)


def after(action, reply="The answer."):
    return lambda request: (action(), reply)[1]


def delegating(count, child):
    parent = in_order(call("delegate", tasks=[f"task {n}" for n in range(count)]), "The answer.")
    return lambda request: child(request) if is_subagent(request) else parent(request)


def test_a_message_delivered_twice(fragile, talk, unreliable):
    unreliable.respond = in_order(LOOK, "The answer.")
    turn_id = talk.start("Go")
    with Celery(broker=fragile.redis_url, set_as_current=False) as celery:
        for _ in range(10):
            celery.send_task("agent.tasks.advance", [turn_id], queue="chat")
    assert_whole(talk, turn_id)
    assert len(unreliable.requests) == 2


def test_two_questions_sent_to_one_conversation_at_once(fragile, talk, unreliable):
    both_sent = threading.Event()
    unreliable.respond = in_order(after(lambda: both_sent.wait(30), LOOK), "The answer.")
    path = f"/api/v1/conversations/{talk.id}/turns"
    with ThreadPoolExecutor(2) as pool:
        taken, refused = sorted(pool.map(lambda q: fragile.post(path, json={"question": q}), "ab"), key=str)
    both_sent.set()
    assert (taken.status_code, refused.status_code) == (202, 409)
    assert_whole(talk, taken.json()["id"])


def test_eight_children_on_one_worker_slot(talk, unreliable):
    unreliable.respond = delegating(8, lambda request: f"Did {last(request)}.")
    assert_whole(talk, talk.start("Go"))
    assert all(f"Did task {n}." in last(unreliable.requests[-1]) for n in range(8))


@pytest.mark.parametrize(
    "fault",
    [Fault.http(429, "Slow down", retry_after="2"), Fault.http(503), Fault(chunk({"content": "The ans"}))],
    ids=["429 with Retry-After", "503", "breaks off mid-stream"],
)
def test_a_provider_that_fails_for_a_while(talk, unreliable, fault):
    unreliable.respond = in_order(LOOK, fault, "The answer.")
    turn = assert_whole(talk, talk.start("Go"))
    assert [each["outcome"] for each in talk.context(turn)["calls"]] == ["ok", "failed", "ok"]
    starts = sql(talk.stack, "SELECT started FROM agent_modelcall WHERE run_id = %s ORDER BY id", turn["id"])
    assert (starts[2][0] - starts[1][0]).total_seconds() >= float(fault.headers.get("retry_after", 1))


def test_a_provider_that_stalls(fragile, talk, unreliable, request):
    sql(fragile, "INSERT INTO agent_limitset (stall_seconds, tools, subagent_model) VALUES (2, '', '')")
    request.addfinalizer(lambda: sql(fragile, "DELETE FROM agent_limitset"))
    unreliable.respond = in_order(LOOK, Fault(chunk({"content": "The"}), 60), "The answer.")
    assert_whole(talk, talk.start("Go"))


def test_stop_ends_the_whole_tree_and_frees_its_worker(fragile, talk, unreliable):
    over = threading.Event()
    unreliable.respond = delegating(4, after(lambda: over.wait(120)))
    turn_id = talk.start("Go")
    wait_for(lambda: len(unreliable.requests) == 2)
    turn = fragile.post(f"/api/v1/turns/{turn_id}/cancel").json()
    assert {turn["status"], *(child["status"] for child in talk.context(turn)["subagents"])} == {"cancelled"}
    assert talk.ask("Again")["answer"] == "The answer."
    assert len(unreliable.requests) == 3
    over.set()


def test_kill_9_of_a_worker_during_a_model_call(fragile, talk, unreliable):
    unreliable.respond = in_order(LOOK, after(lambda: kill(slots(fragile)), "Lost."), "The answer.")
    turn = assert_whole(talk, talk.start("Go"))
    assert [each["outcome"] for each in talk.context(turn)["calls"]] == ["ok", "failed", "ok"]


@pytest.mark.slow
def test_kill_9_of_a_worker_during_a_tool(fragile, talk, unreliable):
    unreliable.respond = in_order(call("jq", json_id="j0", program="last(range(1e7))"), "The answer.")
    turn_id = talk.start("Go")
    jq = wait_for(lambda: [each for each in fragile.processes() if "child.py" in "".join(each.cmdline())])[0]
    kill([jq.ppid(), jq.pid])
    assert_whole(talk, turn_id)
    assert last(unreliable.requests[-1]) == "9999999"


@pytest.mark.slow
def test_kill_9_of_the_whole_stack_in_a_classification_pays_for_no_finished_batch_twice(
    fragile, talk, unreliable
):
    parent = in_order(call("classify_spans", name="t", question="Topic?", labels=["a", "b"]), "The answer.")
    labeller, killed = label_by(lambda row: "a"), threading.Event()
    labellers = in_order(
        labeller, labeller, after(lambda: (fragile.kill(), killed.set())), labeller, labeller
    )
    unreliable.respond = lambda request: (labellers if tool_names(request) == ["label_spans"] else parent)(
        request
    )
    turn_id = talk.start("Go")
    assert killed.wait(60)
    fragile.start()
    assert assert_whole(talk, turn_id)["classifications"][0]["counts"] == {"a": 200}
    assert len(unreliable.requests) == 2 + 4 + 1


@pytest.mark.slow
def test_redis_flushed_and_restarted(fragile, talk, unreliable):
    def lose_redis():
        redis.Redis.from_url(fragile.redis_url).flushall()
        kill(fragile.pids("valkey"))

    children = in_order(after(lose_redis, "First."), "Second.", "Third.")
    unreliable.respond = delegating(3, children)
    assert_whole(talk, talk.start("Go"))
    assert len(unreliable.requests) == 5


@pytest.mark.slow
def test_postgres_restarted(fragile, talk, unreliable):
    replies = [after(lambda: kill(fragile.pids("postgres")), LOOK)]
    unreliable.respond = lambda request: (
        replies.pop()(request)
        if replies
        else "The answer."
        if request["messages"][-1]["role"] == "tool"
        else LOOK
    )
    assert_whole(talk, talk.start("Go"))


@pytest.mark.slow
def test_a_stale_worker_that_wakes_cannot_write(fragile, talk, unreliable, second_worker):
    [frozen] = slots(fragile)
    unreliable.respond = in_order(
        after(lambda: (os.kill(frozen, signal.SIGSTOP), second_worker()), "From the stale worker."),
        LOOK,
        "The answer.",
    )
    turn_id = talk.start("Go")
    try:
        assert_whole(talk, turn_id)
    finally:
        os.kill(frozen, signal.SIGCONT)
    wait_for(lambda: sql(fragile, "SELECT filed FROM agent_run WHERE id = %s", turn_id) == [(True,)], 120)
    assert talk.ask("Again")["status"] == "done"
    assert_whole(talk, turn_id, [*ONE_TOOL_TURN, "question", "reply"])


@pytest.mark.slow
def test_two_worker_processes_share_one_fan_out(talk, unreliable, second_worker):
    second_worker()
    pair = threading.Barrier(2)  # each has one slot, so two calls at once are from both
    unreliable.respond = delegating(2, after(lambda: pair.wait(60), "Met the other."))
    assert_whole(talk, talk.start("Go"))
    assert last(unreliable.requests[-1]).count("Met the other.") == 2


@pytest.mark.slow
def test_a_step_that_always_kills_its_worker_fails_its_turn_and_no_other(fragile, talk, unreliable):
    unreliable.respond = after(lambda: kill(slots(fragile)))
    turn = talk.ask("Go")
    assert "A worker died 3 times" in turn["error"]
    assert len(unreliable.requests) == 3
    unreliable.respond = in_order("The answer.")
    assert_whole(talk, talk.start("Again"), ["question", "question", "reply"])
