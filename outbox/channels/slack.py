"""Slack's incoming webhooks."""

import html
import re
from typing import Any

import msgspec

from outbox.channels.posting import post
from outbox.models import Message, Site
from outbox.notices import clipped, safe_links

HEADER_LENGTH, SECTION_LENGTH, ITEMS_SHOWN = 150, 3_000, 40


def send(message: Message, site: Site) -> None:
    notice = message.notice
    facts = "\n".join(f"{label}: {clipped(value, 400)}" for label, value in notice.facts)
    blocks: list[dict[str, Any]] = [
        {"type": "header", "text": _plain(clipped(notice.title, HEADER_LENGTH), HEADER_LENGTH)},
        *(
            {"type": "section", "text": _plain(text, SECTION_LENGTH)}
            for text in (clipped(notice.text, 1_000), facts)
            if text
        ),
        *({"type": "section", "text": _link(*i)} for i in safe_links(notice.items)[:ITEMS_SHOWN]),
    ]
    if links := safe_links(notice.links):
        blocks.append({"type": "context", "elements": [_link(*link) for link in links]})
    preview = _escaped(clipped(notice.title, 300), SECTION_LENGTH)
    post(message.channel, msgspec.json.encode({"text": preview, "mrkdwn": False, "blocks": blocks}))


def _escaped(text: str, limit: int) -> str:
    """Entities disarm `<!channel>`. One that the limit cuts is dropped whole."""
    return re.sub(r"&\w*$", "", html.escape(text, quote=False)[:limit])


def _plain(text: str, limit: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text, limit), "emoji": False}


def _link(label: str, url: str) -> dict[str, Any]:
    # Without `verbatim`, Slack would parse a bare @channel.
    text = f"<{_escaped(url, 2_200)}|{_escaped(label, 750)}>"
    return {"type": "mrkdwn", "text": text, "verbatim": True}
