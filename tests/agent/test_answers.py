import pytest

from agent.views.answers import render_answer

REAL, FAKE = "00000000000000ab", "00000000000000cd"
VERIFIED = {REAL: True, FAKE: False}


@pytest.mark.parametrize(
    "written",
    [
        REAL,
        f"`{REAL}`",
        f"\n```\n<b> {REAL}\n```\n",
        f"**{REAL.upper()}**",
        f"[{REAL}](https://example.com/x)",
    ],
)
def test_a_span_id_becomes_a_link_however_it_is_written(written):
    html = render_answer(f"See {written}.", "shop", VERIFIED)
    assert f'href="/p/shop/spans/{REAL}/"' in html and "example.com" not in html


def test_a_span_that_does_not_exist_is_marked_and_not_linked():
    html = render_answer(f"See {FAKE}.", "shop", VERIFIED)
    assert "no such span" in html and "href" not in html


@pytest.mark.parametrize(
    "text",
    [
        "![x](https://example.com/a.png)",
        "<img src=x onerror=alert(1)>",
        "<script>1</script>",
        "[x](javascript:1)",
    ],
)
def test_an_answer_loads_and_runs_nothing(text):
    html = render_answer(text, "shop", {})
    assert "<img" not in html and "<script" not in html and 'href="javascript' not in html
