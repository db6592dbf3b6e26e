"""Numbers are spelt for reading, and unknown is never zero."""

import pytest

from traces.display import figures


@pytest.mark.parametrize("spell", [figures.number, figures.compact, figures.duration, figures.cost])
def test_unknown_is_a_dash_and_zero_is_not(spell):
    assert spell(None) == "–"
    assert "0" in spell(0)


@pytest.mark.parametrize(
    ("ms", "text"),
    [
        (0.02, "20 µs"),
        (12.34, "12.3 ms"),
        (999.7, "1 s"),
        (90_000, "90 s"),
        (600_000, "10 min"),
        (-5, "−5 ms"),
    ],
)
def test_a_duration_takes_the_unit_that_suits_it(ms, text):
    assert figures.duration(ms) == text


@pytest.mark.parametrize(
    ("value", "text"), [(950, "950"), (999.6, "1k"), (12_400, "12.4k"), (3_100_000, "3.1M")]
)
def test_a_compact_number_has_three_digits(value, text):
    assert figures.compact(value) == text


@pytest.mark.parametrize(
    ("dollars", "text"), [(1e-7, "<$0.0001"), (0.0123, "$0.0123"), (1234.5, "$1,234.50")]
)
def test_a_small_cost_never_rounds_to_nothing(dollars, text):
    assert figures.cost(dollars) == text
