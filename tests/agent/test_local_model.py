import pytest

from tests.support.conversations import Talk, send
from tests.support.records import record
from tests.support.stack import Stack


@pytest.mark.slow
def test_with_no_key_the_real_local_model_answers_through_a_tool_call(tmp_path):
    with Stack(tmp_path) as stack:
        spans = [record(n, kind="llm", usage=(100 * n, 7)) for n in (1, 2, 3)]
        talk = Talk(stack, send(stack, spans))
        turn = talk.result(talk.start("How many tokens were used in total?"), seconds=1_800)
        assert (turn["status"], turn["error"]) == ("done", None)
        assert talk.roles()[:3] == ["question", "reply", "result"]
        assert "621" in turn["answer"]
        assert all(0 < call["reported_tokens"] < call["window"] for call in talk.context(turn)["calls"])
