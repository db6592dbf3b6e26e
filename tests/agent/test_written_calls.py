import pytest

from agent.context.events import Call, Item
from agent.llm.exchange import Reply, Request
from agent.llm.written_calls import with_written_call

REQUEST = Request("", (), 100, tools=({"name": "grep"},))
WRITTEN = 'Call this:\n{"name": "grep", "arguments": {"json_id": "j1", "pattern": "a}b"}}\nIt will search.'


def test_a_call_written_as_text_is_made_and_the_text_is_kept():
    reply = with_written_call(Reply(WRITTEN), REQUEST)
    assert [(call.name, call.arguments) for call in reply.calls] == [
        ("grep", '{"json_id": "j1", "pattern": "a}b"}')
    ]
    assert reply.text == WRITTEN


@pytest.mark.parametrize(
    "text",
    ['The app called {"name": "refund", "arguments": {}}.', '{"name": "grep", "arguments": {"json_id": '],
)
def test_another_tools_call_or_a_broken_one_stays_text(text):
    assert with_written_call(Reply(text), REQUEST).calls == ()


def test_no_call_is_made_once_the_model_has_been_told_to_answer():
    assert (
        with_written_call(Reply(WRITTEN), Request("", (), 100, REQUEST.tools, must_answer=True)).calls == ()
    )


def test_no_call_is_made_from_a_reply_that_ran_to_its_limit():
    assert with_written_call(Reply(WRITTEN, cut_off=True), REQUEST).calls == ()


def test_a_call_that_is_only_quoted_after_it_was_made_is_not_made_again():
    made = Item("reply", "answer", "", calls=(Call("c", "grep", '{"json_id":"j1","pattern":"a}b"}'),))
    assert with_written_call(Reply(WRITTEN), Request("", (made,), 100, REQUEST.tools)).calls == ()
