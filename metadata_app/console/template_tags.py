"""Template tags, available in every template."""

import json
import re
from datetime import UTC, datetime, timedelta
from typing import Any

from django import template
from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone
from django.utils.html import format_html
from django.utils.text import Truncator

from catalog.markdown import as_html, as_plain_text
from catalog.models import Asset, Pulse
from catalog.wording import counted, duration_in_words
from incidents.models import Incident, IncidentState
from metadata_app.console.plotly_script import plotly_version

register = template.Library()
register.filter("counted", counted)
register.filter("markdown", as_html)
register.filter("plain", as_plain_text)

MISSING = "\N{EN DASH}"
# For each thing that has a status: each value's glyph, which sets its colour, and its word.
STATUS_WORDS = {
    "timeliness": {
        "green": "On time",
        "yellow": "Delayed",
        "red": "Late",
        "unmonitored": "No rule",
    },
    "quality": {
        "green": "Passing",
        "yellow": "Warning",
        "red": "Failing",
        "unmonitored": "No checks",
    },
    "health": {
        "green": "Healthy",
        "yellow": "Warning",
        "red": "Fault",
        "unmonitored": "Not monitored",
    },
    "is_on_time": {"green": "On time", "yellow": "Delayed", "red": "Late"},
    "is_trusted": {"green": "Yes", "yellow": "With care", "red": "No"},
    "report": {"green": "Fine", "yellow": "Warning", "red": "Problem"},
    "severity": {"yellow": "Warning", "red": "Critical", "resolved": "Resolved"},
    "result": {
        "pass": "Passed",
        "warn": "Warning",
        "fail": "Failed",
        "error": "Could not run",
        "": "Not run yet",
    },
    "run": {},
}
# The sidebar entry for each first part of a path, where the two differ.
SECTIONS = {
    "findings": "monitors",
    "": "console",
    "datasets": "catalog",
    "curation": "catalog",
    "checks": "catalog",
    "following": "incidents",
    "connect": "ingestion",
    "settings": "people",
}
GLYPHS = {
    **dict.fromkeys(("green", "succeeded", "pass", "resolved"), "green"),
    **dict.fromkeys(("yellow", "warn", "lost"), "yellow"),
    **dict.fromkeys(("red", "failed", "fail"), "red"),
    **dict.fromkeys(("aborted", "skipped", "unmonitored"), "none"),
    "running": "running",
    "watching": "watching",
}


@register.simple_tag
def status(subject: str, value: str, reason: str = "", word: str = "") -> str:
    """The only place that draws a status: always a glyph, a word and a colour."""
    default = "Not checked" if value == "unmonitored" else value.capitalize()
    return format_html(
        '<span class="status" data-health="{0}" title="{2}">'
        '<svg class="glyph" aria-hidden="true"><use href="#glyph-{0}"/></svg>'
        "<span>{1}</span></span>",
        GLYPHS.get(value, "unknown"),
        word or STATUS_WORDS[subject].get(value, default),
        reason,
    )


@register.filter
def timeliness_word(dataset: Asset) -> str:
    """Its own word for a dataset that has loads, but too few to tell its schedule by."""
    stored = getattr(dataset, "status", None)
    is_new = dataset.last_loaded_at and not (
        stored and (stored.schedule or stored.timeliness_reason)
    )
    return "Learning" if is_new and dataset.timeliness == "unmonitored" else ""


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"/></svg>', name)


@register.inclusion_tag("components/chart.html")
def chart(figure: dict[str, Any], label: str) -> dict[str, object]:
    """Draws a figure of `catalog.charts`. `label` says its result to those who cannot see it."""
    # In an attribute, since htmx strips each script element from what it swaps in.
    text = json.dumps(figure, cls=DjangoJSONEncoder, separators=(",", ":"))
    return {"figure": text, "label": label, "version": plotly_version()}


@register.filter(expects_localtime=True)
def when(moment: datetime | None, style: str = "") -> str:
    """`4 min ago` within a day, then the date. A script moves dates to the viewer's zone."""
    if not moment:
        return MISSING
    now = timezone.now()
    age = now - moment
    if style != "exact" and timedelta(minutes=-5) < age < timedelta(days=1):
        style = "relative"
        words = (
            f"{duration_in_words(age, units=1)} ago" if age.total_seconds() >= 10 else "just now"
        )
    else:
        year = "" if moment.year == now.year else f" {moment.year}"
        style, words = "date", f"{moment.day} {moment:%b}{year}, {moment:%H:%M %Z}"
    title = f"{moment:%Y-%m-%d %H:%M:%S %Z}"
    html = '<time datetime="{}" title="{}" data-style="{}">{}</time>'
    return format_html(html, moment.isoformat(), title, style, words)


@register.filter
def duration(span: timedelta | None) -> str:
    if not isinstance(span, timedelta):
        return MISSING
    return duration_in_words(span) if span.total_seconds() >= 1 else "under 1 s"


@register.filter
def period(span: timedelta) -> str:
    """A length of time as a policy states it: `10 years`, `30 days`."""
    for noun, unit in (("year", timedelta(days=365)), ("day", timedelta(days=1))):
        if span and not span % unit:
            return counted(span // unit, noun)
    return duration(span)


@register.filter
def with_article(noun: str) -> str:
    """By its first sound. An abbreviation is read by its letters: `an ML model`."""
    vowels = "AEFHILMNORSX" if noun[:2].isupper() else "AEIOU"
    return f"{'an' if noun[:1].upper() in vowels else 'a'} {noun}"


@register.filter
def seconds(count: float | None) -> str:
    return duration(timedelta(seconds=count) if isinstance(count, int | float) else None)


@register.filter
def lasted(started_at: datetime, ended_at: datetime | None) -> str:
    return duration((ended_at or timezone.now()) - started_at)


@register.filter
def number(value: int | None) -> str:
    return f"{value:,}" if isinstance(value, int) else MISSING


@register.filter
def name(text: str, limit: int = 64) -> str:
    """In monospace, shortened in the middle, with the whole on hover."""
    if len(text) <= limit:
        return format_html('<span class="name">{}</span>', text)
    return format_html('<span class="name" title="{}">{}</span>', text, middle(text, limit))


@register.filter
def middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 3]}\N{HORIZONTAL ELLIPSIS}{text[-(limit - limit // 3 - 1) :]}"


@register.filter
def headline(text: str, limit: int = 160) -> str:
    """Long names in a sentence give way first, so that it still says what happened to them."""
    return Truncator(re.sub(r"\S+", lambda word: middle(word[0], 56), text)).chars(limit)


@register.filter
def ends(text: str, limit: int) -> str:
    """A long text without its middle: a trace's cause is at one end or the other."""
    if len(text) <= limit:
        return text
    gap = f"\n\n... {len(text) - limit:,} characters are left out. The raw event has them.\n\n"
    return text[: limit // 2] + gap + text[-limit // 2 :]


@register.filter
def utc_input(moment: datetime | None) -> str:
    """The value of a `datetime-local` input."""
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M}" if moment else ""


@register.filter
def web_link(url: str, text: str = "") -> str:
    """A link only for http and https; any other address from an event stays text."""
    if url.lower().startswith(("http://", "https://")):
        return format_html('<a href="{}" rel="noreferrer">{}</a>', url, text or url)
    return format_html("{}", url)


@register.simple_tag(takes_context=True)
def shell(context: Any) -> dict[str, object]:
    """What every page's frame shows."""
    request = context["request"]
    incidents = Incident.objects.visible_to(request.actor).filter(state=IncidentState.OPEN)
    area = request.path.split("/")[1]
    user = request.user
    can_sign_in = user.is_anonymous or user.sso_subject or user.has_usable_password()
    return {
        "section": SECTIONS.get(area, area),
        "needs_password": not can_sign_in,
        "open_incidents": incidents.count(),
        "is_live": Pulse.recent(timezone.now()).exists(),
        "is_demo": settings.HOME.is_demo,
    }


@register.simple_tag(takes_context=True)
def base_url(context: Any) -> str:
    return str(settings.PUBLIC_URL or context["request"].build_absolute_uri("/").rstrip("/"))
