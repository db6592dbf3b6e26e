"""A model's Markdown as safe HTML, with the span ids in it checked and linked."""

from collections.abc import Iterator, Mapping

import nh3
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

from agent.context.events import SPAN_ID

# No raw HTML and no images: span text can steer an answer, and an image's address could carry data out.
MARKDOWN = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")
TAGS = {"p", "br", "hr", "em", "strong", "s", "code", "pre", "blockquote", "a", "span", "ul", "ol", "li"}
TAGS |= {"h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"}
ATTRIBUTES = {"a": {"href", "class"}, "span": {"class", "title"}, "ol": {"start"}}


def render_answer(text: str, slug: str, verified: Mapping[str, bool]) -> SafeString:
    """An id that `verified` does not mention, as in an answer still being written, stays plain."""
    blocks = MARKDOWN.parse(text)
    for block in blocks:
        if block.type in ("fence", "code_block"):
            pieces = list(_split(Token("text", "", 0, content=block.content), slug, verified))
            code = MARKDOWN.renderer.render([Token("inline", "", 0, children=pieces)], MARKDOWN.options, {})
            block.type, block.content = "html_block", f"<pre><code>{code}</code></pre>"
        elif block.children:
            block.children = list(_with_citations(block.children, slug, verified))
    html = MARKDOWN.renderer.render(blocks, MARKDOWN.options, {})
    return mark_safe(
        nh3.clean(
            html,
            tags=TAGS,
            attributes=ATTRIBUTES,
            url_schemes={"http", "https"},
            set_tag_attribute_values={"table": {"tabindex": "0"}},  # a wide one scrolls, by keyboard too
        )
    )


def _with_citations(tokens: list[Token], slug: str, verified: Mapping[str, bool]) -> Iterator[Token]:
    """Where a link's words are a span id, the id is checked and the model's address is dropped."""
    cites = False
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token.type == "link_open" and following and SPAN_ID.search(following.content):
            cites = True
        elif token.type == "link_close" and cites:
            cites = False
        elif token.type in ("text", "code_inline"):
            yield from _split(token, slug, verified)
        else:
            yield token


def _split(token: Token, slug: str, verified: Mapping[str, bool]) -> Iterator[Token]:
    position = 0
    for found in SPAN_ID.finditer(token.content):
        span_id = found[0].lower()
        if span_id not in verified:
            continue
        if found.start() > position:
            yield token.copy(content=token.content[position : found.start()])
        position = found.end()
        if verified[span_id]:
            html = format_html(
                '<a class="citation" href="{}">{}</a>', reverse("span", args=[slug, span_id]), span_id
            )
        else:
            title = "This project has no span with this id."
            html = format_html(
                '<span class="citation missing" title="{}">{} (no such span)</span>', title, span_id
            )
        yield Token("html_inline", "", 0, content=html)
    if position < len(token.content):
        yield token.copy(content=token.content[position:])
