"""People's Markdown as safe HTML: tags stay text, and no link runs a script or loads an image."""

from functools import cache
from html import unescape

from django.utils.html import strip_tags
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

MAX_LENGTH = 20_000


@cache
def _renderer() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


def as_html(text: str) -> SafeString:
    return SafeString(_renderer().render(text[:MAX_LENGTH]))


def as_plain_text(text: str) -> str:
    """Its beginning, for a line in a list."""
    return " ".join(unescape(strip_tags(as_html(text[:600]))).split())
