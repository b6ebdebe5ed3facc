"""Microsoft Teams, through a Workflows webhook."""

from typing import Any

import msgspec

from outbox.channels.posting import post
from outbox.models import Message, Site
from outbox.notices import clipped, safe_links

MAX_BYTES = 20_000  # The limit is 28 KB, after Teams has added its own.


def send(message: Message, site: Site) -> None:
    notice = message.notice
    lines = [
        _line(_run(clipped(notice.title, 200), weight="Bolder", size="Medium")),
        *([_line(_run(clipped(notice.text, 600)))] if notice.text else []),
        *(
            _line(_run(f"{label}: ", weight="Bolder"), _run(clipped(value, 300)))
            for label, value in notice.facts
        ),
        *(
            _line(_run(label, selectAction=_open(label, url)))
            for label, url in safe_links(notice.items)
        ),
    ]
    card = {
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": lines,
        "actions": [_open(label, url) for label, url in safe_links(notice.links)],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    payload = {"type": "message", "attachments": [attachment]}
    while len(body := msgspec.json.encode(payload)) > MAX_BYTES:
        lines.pop()
    post(message.channel, body)


def _line(*runs: dict[str, Any]) -> dict[str, Any]:
    """Unlike a TextBlock, a RichTextBlock reads no Markdown."""
    return {"type": "RichTextBlock", "inlines": runs}


def _run(text: str, **style: object) -> dict[str, Any]:
    return {"type": "TextRun", "text": text, **style}


def _open(label: str, url: str) -> dict[str, str]:
    return {"type": "Action.OpenUrl", "title": label, "url": url}
