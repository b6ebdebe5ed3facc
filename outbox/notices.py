"""One message in neutral terms. Wording lives with whoever writes it; escaping, with a channel."""

from typing import Any, Literal
from urllib.parse import quote

from msgspec import Struct

MAX_URL_LENGTH = 1_500

# What a notice does to its thread, for a channel that keeps each alert's state.
Step = Literal["trigger", "acknowledge", "resolve", "inform"]


class Notice(Struct, frozen=True, omit_defaults=True):
    type: str
    title: str
    text: str = ""
    facts: list[tuple[str, str]] = []
    links: list[tuple[str, str]] = []
    items: list[tuple[str, str]] = []  # The lines of a summary, each with its link.
    step: Step = "inform"
    is_page: bool = False
    data: dict[str, Any] = {}


def clipped(text: str, limit: int) -> str:
    """On one line, and no longer than the limit."""
    printable = "".join(c if c.isprintable() else " " for c in text[: limit * 4])
    line = " ".join(printable.split())
    return line if len(line) <= limit else f"{line[: limit - 1]}\N{HORIZONTAL ELLIPSIS}"


def safe_links(links: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Only web addresses, with whatever could end one inside markup percent-encoded."""
    quoted = ((clipped(label, 150), quote(url, safe="%/:?#[]@!$&+,;=")) for label, url in links)
    return [
        (label, url)
        for label, url in quoted
        if url.lower().startswith(("http://", "https://")) and len(url) <= MAX_URL_LENGTH
    ]
