"""Two sequences are lined up without losing or reordering anything."""

from hypothesis import given, settings
from hypothesis import strategies as st

from traces.display.alignment import WINDOW, align, compare_words

sequences = st.lists(st.sampled_from("abcd"), max_size=30).map(lambda items: items * 15)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(sequences, sequences)
def test_every_item_appears_once_in_order_and_only_equals_are_paired(left, right):
    pairs = list(align(left, right))
    assert [i for i, _ in pairs if i is not None] == list(range(len(left)))
    assert [j for _, j in pairs if j is not None] == list(range(len(right)))
    assert all(left[i] == right[j] for i, j in pairs if None not in (i, j))


def test_one_extra_step_in_a_long_trace_leaves_the_rest_paired():
    left = [f"step {n}" for n in range(5 * WINDOW)]
    pairs = align(left, [*left[:7], "retry", *left[7:]])
    assert [pair for pair in pairs if None in pair] == [(None, 7)]


def test_only_the_words_that_differ_are_marked():
    left, right = compare_words("refund of 20 dollars", "refund of 200 dollars")
    assert [piece.text for piece in left if piece.differs] == ["20 "]
    assert [piece.text for piece in right if piece.differs] == ["200 "]
