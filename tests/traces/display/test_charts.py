"""Charts are drawn to scale, and what is unknown is left out."""

from datetime import UTC, datetime, timedelta

import pytest

from traces.display import charts, figures
from traces.display.charts import Series

HOURS = [datetime(2025, 3, 1, tzinfo=UTC) + timedelta(hours=n) for n in range(5)]
INTERVALS = [charts.Interval(HOURS[n], HOURS[n + 1], f"/{n}") for n in range(4)]


@pytest.mark.parametrize(("value", "top"), [(0, 2), (1, 2), (7, 8), (101, 120), (0.0031, 0.004)])
def test_the_axis_ends_on_a_round_number(value, top):
    assert charts.ceiling(value) == pytest.approx(top)


def test_bars_are_stacked_to_scale():
    series = [Series("in", "a", [50, None, None, 10]), Series("out", "b", [50, None, None, None])]
    chart = charts.bars(INTERVALS, series, figures.compact)
    assert [(box.y, box.height) for box in chart.boxes] == [(50, 50), (0, 50), (90, 10)]
    assert [column.readout for column in chart.columns] == [
        "03-01 00:00 · in 50 · out 50",
        "03-01 03:00 · in 10",
    ]


def test_a_line_breaks_where_nothing_is_known():
    [line] = charts.lines(INTERVALS, [Series("p50", "a", [10, 20, None, 20])], figures.duration).lines
    assert (line.path, line.dots) == ("M12.50 50.00L37.50 0.00", "M87.50 0.00h0")
