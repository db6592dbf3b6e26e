"""Documents too long to hold in memory. The sizes are turned down, so that small files count as long."""

import io
import json
import tracemalloc

import pytest

from tests.support import trace_files as files
from tests.support.trace_files import FILES, read
from traces import formats
from traces.formats import bounds, json_stream


@pytest.fixture
def small_sizes(monkeypatch):
    monkeypatch.setattr(json_stream, "CHUNK", 500)
    monkeypatch.setattr(json_stream, "WHOLE", 1000)
    monkeypatch.setattr(bounds, "RECORD_SIZE", 20_000)


@pytest.mark.parametrize("name", [name for name in FILES if ".json" in name])
def test_reading_piece_by_piece_gives_the_same_records(name, request):
    whole = read(FILES[name])
    request.getfixturevalue("small_sizes")

    assert read(FILES[name]) == whole


def test_progress_follows_the_spans_through_one_long_array(small_sizes):
    data = files.as_bytes(files.otlp_request(list(files.numbered(200))))
    reading = formats.read(io.BytesIO(data), "long")

    progress = [reading.progress for _ in reading]

    assert progress == sorted(progress)
    assert progress[0] < 0.3 < 0.5 < progress[100] < 0.7 < 0.9 < progress[-1]


def test_a_record_over_the_limit_costs_only_itself(small_sizes):
    spans = [*files.numbered(1), *files.numbered(1, 'x"]}\\' * 10_000), *files.numbered(1)]

    records, (rejection,) = read(files.otlp_request(spans))

    assert len(records) == 2
    assert (rejection.place, rejection.reason) == ("line 1, span 2", bounds.TOO_LARGE)


def test_a_long_document_that_is_cut_off_gives_the_spans_before_the_cut(small_sizes):
    text = json.dumps(files.otlp_request(list(files.numbered(50))))

    records, (rejection,) = read(text[: text.index(f"{41:032x}")])

    assert len(records) == 40
    assert "cut off" in rejection.reason


def test_spans_nested_past_the_limit_are_reported_and_those_above_load():
    levels = "".join(f'{{"span_id": {n}, "name": "step", "children": [' for n in range(1, 2001))

    records, (rejection,) = read(levels + "]}" * 2000)

    assert len(records) == bounds.JSON_DEPTH // 2
    assert "levels deep" in rejection.reason


def test_a_record_of_too_many_values_is_refused_but_text_that_looks_like_them_is_not(
    small_sizes, monkeypatch
):
    monkeypatch.setattr(bounds, "RECORD_PARTS", 500)
    many = [[] for _ in range(3000)]
    spans = [{"trace_id": 1, "span_id": 1, "name": "a", "attributes": {"x": x}} for x in (many, str(many))]

    (record,), (rejection,) = read(files.lines(spans))

    assert record.attributes == {"x": str(many)}
    assert (rejection.place, rejection.reason) == ("line 1", bounds.TOO_LARGE)


def test_one_emoji_does_not_widen_the_whole_text_of_a_long_record():
    text = "😀" + "x" * 24 * bounds.MIB
    data = json.dumps({"trace_id": 1, "span_id": 1, "name": "a", "input": text}, ensure_ascii=False).encode()

    tracemalloc.start()
    try:
        (record,), _ = read(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert record.attributes["input.value"] == text
    assert peak < 7 * len(text)  # the value itself takes four bytes a character
