"""The assistant through a real stack, with a scripted model: its own time, its fan-out and its recovery."""

import os
import signal
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from math import ceil

from tests.benchmarks import workload
from tests.benchmarks.figures import Figure
from tests.support.conversations import Talk, send, sql
from tests.support.records import record
from tests.support.scripts import UnreliableModel, call, in_order, is_subagent, label_by, last, tool_names
from tests.support.stack import Stack, model_settings, wait_for
from tests.support.strict_model import prompt_tokens

SLOTS = 4


@contextmanager
def _running(window, demo=False):
    with UnreliableModel(window=window) as model, tempfile.TemporaryDirectory() as folder:
        env = model_settings(model, window) | {"ALYXLITE_CHAT_SLOTS": str(SLOTS)}
        with Stack(folder, env=env, demo=demo) as stack:
            yield stack, model


def _orders(count):
    text = "The parcel for this order was sent on time. "
    return [
        record(n, trace=n // 10 + 1, at=n, input=f"order {n}", output=f"{n} {text * 8}")
        for n in range(1, count + 1)
    ]


def _look_then_answer(request):
    return "Done." if request["messages"][-1]["role"] == "tool" else call("query_spans")


def _slowly(respond):
    return lambda request: (time.sleep(1), respond(request))[1]


def footprint() -> Iterator[Figure]:
    def megabytes():
        return sum(process.memory_full_info().pss for process in stack.processes()) / 1e6

    with _running(32_000, demo=True) as (stack, model):
        model.respond = _slowly(_look_then_answer)
        Talk(stack, "demo").ask("Hello")  # so that the tokenizer and the embedding model are downloaded
        wait_for(lambda: not sql(stack, "SELECT 1 FROM agent_memory WHERE embedding IS NULL"), 180)
        stack.stop()
        began = time.perf_counter()
        stack.start()
        yield Figure("Warm start, until /healthz is 200", time.perf_counter() - began, "s", at_most=10)
        yield Figure("Idle memory of the whole stack (PSS)", megabytes(), "MB", at_most=700)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: Talk(stack, "demo").ask("What ran?"), range(8)))
        time.sleep(5)
        yield Figure("Memory 5 s after eight turns at once", megabytes(), "MB")
        time.sleep(115)
        yield Figure("Memory two minutes after them", megabytes(), "MB", at_most=700)


def steps() -> Iterator[Figure]:
    """From one reply to the next request, around a call that does no work: a tool step and a model step."""
    gaps, firsts = [], []
    with _running(8_192) as (stack, model):
        talk = Talk(stack, send(stack, _orders(300)))
        for number in range(1, 206):
            times = []
            look = call("query_spans", filter=f'input contains "order {number}"')
            script = in_order(look, call("todo_update", id=1, status="completed"), "It was on time. " * 10)
            model.respond = lambda request, times=times, script=script: (
                times.append(time.perf_counter()),
                script(request),
            )[1]
            began = time.perf_counter()
            turn_id = talk.start(f"How did order {number} go?")
            time.sleep(0.4)  # polling would take a core from what is being timed
            assert talk.result(turn_id)["status"] == "done"
            gaps.append((times[2] - times[1]) * 1000)
            firsts.append((times[0] - began) * 1000)
        assert not model.refusals
    early, late = statistics.median(gaps[5:15]) / 2, statistics.median(gaps[195:205]) / 2
    yield Figure("Own time for a step at turn 10", early, "ms")
    yield Figure("Own time for a step at turn 200", late, "ms", at_most=min(50, 2 * early))
    yield Figure(
        "From asking to the first request, with recall, at turn 10", statistics.median(firsts[5:15]), "ms"
    )
    yield Figure(
        "From asking to the first request, with recall, at turn 200", statistics.median(firsts[195:]), "ms"
    )


def classify() -> Iterator[Figure]:
    with _running(32_000) as (stack, model):
        slug = send(stack, _orders(10_000))
        parent = in_order(call("classify_spans", name="topic", question="Topic?", labels=["a", "b"]), "Done.")
        labeller = label_by(lambda row: "a" if "7" in row else "b")
        model.respond = _slowly(lambda r: (labeller if tool_names(r) == ["label_spans"] else parent)(r))
        talk = Talk(stack, slug)
        turn = talk.ask("What are people asking about?")
        began = time.perf_counter()
        stack.post(f"/api/v1/turns/{turn['id']}/confirm")
        wait_for(lambda: "Of 10000 spans: 10000 labelled" in last(model.requests[-1]), 600)
        seconds = time.perf_counter() - began
    added = prompt_tokens(model.requests[-1]) - prompt_tokens(model.requests[0])
    ideal = ceil((len(model.requests) - 2) / SLOTS)
    yield Figure("Classifying 10,000 spans: tokens added to the parent", added, "tokens", at_most=1_000)
    yield Figure(
        f"Its wall time against the ideal {ideal} s on {SLOTS} slots", seconds / ideal, "times", at_most=1.25
    )


def crowd() -> Iterator[Figure]:
    files = workload.batches(1_000_000).files[:600]
    with _running(32_000) as (stack, model), ThreadPoolExecutor(21) as pool:
        slug = send(stack, _orders(300))
        model.respond = _slowly(_look_then_answer)
        ingest = pool.submit(workload.send, files, stack.url, {"Authorization": f"Bearer {stack.key}"})
        began = time.perf_counter()
        turns = list(pool.map(lambda _: Talk(stack, slug).ask("What ran?"), range(20)))
        seconds, during = time.perf_counter() - began, not ingest.done()
        ingest.result()
    assert during, "The ingest ended before the conversations did."
    done = sum(turn["status"] == "done" for turn in turns)
    yield Figure("Of 20 conversations at once during full-speed ingest, finished", done, "turns", at_least=20)
    yield Figure("The last of them finished after", seconds, "s")


def recovery() -> Iterator[Figure]:
    with _running(32_000) as (stack, model):
        slug, times = send(stack, _orders(10)), []

        def kill_the_workers(request):
            times.append(time.perf_counter())
            for pid in stack.pids("chat") if len(times) == 1 else []:
                os.kill(pid, signal.SIGKILL)
            return "Done."

        model.respond = kill_the_workers
        assert Talk(stack, slug).ask("Hello")["status"] == "done"
        yield Figure("A turn resumes after kill -9 of every worker", times[1] - times[0], "s", at_most=45)

        model.requests.clear()
        parent = in_order(call("delegate", tasks=list("abcdefgh")), "Done.")
        model.respond = lambda request: time.sleep(30) or "Late." if is_subagent(request) else parent(request)
        talk = Talk(stack, slug)
        turn_id = talk.start("Go")
        wait_for(lambda: len(model.requests) == 1 + SLOTS)
        began = time.perf_counter()
        stack.post(f"/api/v1/turns/{turn_id}/cancel")
        assert talk.ask("Again")["status"] == "done"
        seconds = time.perf_counter() - began
    yield Figure(
        "From Stop, with every slot in a model call, to the next turn's answer", seconds, "s", at_most=2
    )
