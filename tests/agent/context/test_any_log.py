import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent.context import engine, guard, templates
from agent.context.events import Item
from agent.context.view import LEAD_IN, fold, is_legal
from tests.support.pure_host import PureHost, manager

texts = st.builds(
    lambda unit, times: unit * times,
    st.sampled_from(["word ", "0123456789abcdef ", "雪", '"\\\n', " ", "🙂 "]),
    st.sampled_from([1, 5, 40, 300, 3_000, 12_000]),
)
activations = st.fixed_dictionaries(
    {}, optional={"tokens_exceed": st.integers(0, 9_000), "message_count_exceed": st.integers(0, 12)}
)
managers = st.one_of(
    st.builds(
        manager, st.just("SlidingWindowManager"), max_messages=st.integers(1, 12), activation=activations
    ),
    st.builds(
        manager,
        st.just("SummarizationManager"),
        summary_ratio=st.floats(0.1, 0.8),
        preserve_recent_messages=st.integers(0, 6),
        activation=activations,
    ),
    st.builds(
        manager,
        st.just("AutoCompactManager"),
        keep_recent=st.integers(0, 6),
        max_tokens=st.integers(1, 5_000),
    ),
    st.builds(manager, st.just("ToolsOutputTruncateManager"), max_output_length=st.integers(50, 5_000)),
    st.builds(manager, st.sampled_from(["PruningManager", "DeduplicationManager", "RecallManager"])),
)
hooks = st.fixed_dictionaries({hook: st.lists(managers, max_size=3) for hook in templates.HOOKS})
steps = st.tuples(
    st.lists(texts, min_size=1, max_size=4), st.sampled_from([1, 1, 1, 30]), texts, st.booleans()
)
turns = st.lists(st.tuples(texts, st.lists(steps, max_size=3), texts), min_size=1, max_size=6)
any_log = given(turns, hooks, st.sampled_from([4_096, 4_097, 8_192, 32_000]), texts, st.booleans())
seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("examples", [30, pytest.param(200, marks=pytest.mark.slow)])
def test_any_log_folds_to_a_legal_request_that_fits_and_loses_nothing(examples):
    settings(seeded, max_examples=examples)(any_log(check_log))()


def check_log(turns, hooks, window, summary, planned):
    host, template = PureHost(window, summary), templates.parse({"hooks": hooks})

    def request():
        engine.prepare(host, template, "Plan:\n1. [pending] look" if planned else "")
        assert is_legal(host.view.items)
        assert guard.fits(host.view, host)
        assert host.view.question.turn == host.turn
        assert host.view == fold(host.log)
        for item in host.view.items:
            if item != LEAD_IN and item.kind != "summary" and item.text != host.log[item.seq - 1].text:
                assert int(re.findall(r"json_id=j0(\d+)", item.text)[-1]) == item.seq

    said = []
    for question, steps, answer in turns:
        host.ask(question)
        for results, times, argument, repeated in steps:
            request()
            arguments = {"filter": "same" if repeated else argument}
            host.use(*results * times, arguments=arguments, reported=host.view.size.tokens)
            said += results * times
        request()
        host.answer(answer)
    assert [event.text for event in host.log if isinstance(event, Item) and event.call] == said
