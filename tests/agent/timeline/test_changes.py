from hypothesis import given, settings
from hypothesis import strategies as st

from agent.views.timeline.changes import Prefix, changes, marker, shared_prefix


def item(seq, kind="result", tokens=100, state="full", size=None):
    size = size or tokens
    return {"seq": seq, "kind": kind, "state": state, "tokens": tokens, "size": [size, size * 4]}


def edit(shortened=(), removed=()):
    return {
        "seq": 9,
        "manager": "M",
        "rule": "r",
        "tokens_saved": 1,
        "shortened": shortened,
        "removed": removed,
    }


FRAME = [item(0, "system"), item(0, "tools")]
BEFORE = [*FRAME, item(1, "question"), item(2, "answer"), item(3, "preview"), item(4, "answer")]


def test_what_left_is_listed_where_it_stood_ahead_of_what_took_its_place():
    after = [
        *FRAME,
        item(9, "summary"),
        item(3, "stub", 10, "masked"),
        item(4, "answer"),
        item(5, "question"),
    ]
    assert [(change.verb, change.item["seq"]) for change in changes(BEFORE, after)][2:] == [
        ("left", 1),
        ("left", 2),
        ("entered", 9),
        ("shrank", 3),
        ("kept", 4),
        ("entered", 5),
    ]


@settings(derandomize=True)
@given(st.sets(st.integers(1, 12)), st.sets(st.integers(1, 12)))
def test_both_requests_can_be_read_back_from_their_changes(old, new):
    found = changes([item(seq) for seq in sorted(old)], [item(seq) for seq in sorted(new)])
    assert [change.item["seq"] for change in found if change.verb != "left"] == sorted(new)
    assert [change.item["seq"] for change in found if change.verb != "entered"] == sorted(old)


def test_a_new_calibration_changes_no_item_and_breaks_no_prefix():
    after = [*(each | {"tokens": 110} for each in BEFORE), item(5)]
    assert [change.verb for change in changes(BEFORE, after)] == ["kept"] * 6 + ["entered"]
    assert shared_prefix(BEFORE, after) == Prefix(6, 660, is_broken=False)


def test_another_system_prompt_breaks_the_prefix_at_once():
    assert shared_prefix(BEFORE, [item(0, "system", 120), *BEFORE[1:]]) == Prefix(0, 0, is_broken=True)


def test_a_marker_says_what_went_and_where_the_prefix_broke():
    after = [*FRAME, item(1, "question"), item(3, "stub", 10, "masked")]
    found = marker(edit(shortened=[3], removed=[2, 4]), BEFORE, after)
    assert found.went == "masked 1 preview; removed 2 answers"
    assert found.prefix == Prefix(3, 300, is_broken=True)


def test_an_edit_of_a_result_that_was_never_sent_keeps_the_prefix():
    found = marker(edit(shortened=[5]), BEFORE, [*BEFORE, item(5, state="preview")])
    assert (found.went, found.prefix.is_broken) == ("shortened 1 new item", False)


def test_a_marker_and_its_call_give_one_size_for_the_prefix():
    after = [each | {"tokens": 110} for each in BEFORE[:3]]
    assert marker(edit(removed=[2, 3, 4]), BEFORE, after).prefix == shared_prefix(BEFORE, after)
