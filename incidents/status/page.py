"""What stakeholders read: the page, its feed and its badges. None names a table or an error."""

from collections import Counter
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils import feedgenerator, timezone
from django.utils.html import escape

from accounts.access import Request
from catalog.models import Health
from catalog.models.status import worst
from incidents.models import Objective, Signal, StatusPage
from incidents.slos.measuring import Standing, standings_of
from incidents.slos.records import SIGNALS, records_of
from incidents.status import history
from incidents.status.audiences import audience_of
from incidents.status.reports import ReportStatus, named, report_statuses
from outbox.models import Site
from outbox.notices import clipped

BADGE_WORDS = {Health.GREEN: "Fine", Health.UNKNOWN: "Can't confirm"}
# An image has no style sheet. These are the light theme's, on which white text is readable.
BADGE_COLOURS = {"green": "#13703c", "yellow": "#855700", "red": "#b9222d", "unknown": "#596172"}
CHARACTER_WIDTH = 7
MOST_PANELS = 12


@dataclass(frozen=True)
class Panel:
    status: ReportStatus
    standing: Standing | None
    strip: list[history.Run]

    @property
    def strip_in_words(self) -> str:
        return history.in_words(self.strip)


def status_page(request: Request, **where: Any) -> HttpResponse:
    audience, site, now = audience_of(request, **where), Site.load(), timezone.now()
    statuses = report_statuses(audience.reports, now)
    names = {status.asset.id: status.asset.name for status in statuses}
    found = _found(statuses, request.GET.get("q", ""), request.GET.get("report", ""))
    in_full = {status.asset.id: status for status in _worth_a_panel(found)}
    calendar = history.Calendar(now, ZoneInfo(site.zone))
    records = records_of(in_full, calendar.since, now)
    targets = list(Objective.objects.filter(asset__in=in_full, name=""))
    standings = {
        each.objective.asset_id: each for each in standings_of(targets, now, known=records)
    }
    problems = [each for each in history.problems_of(names, now) if each.ended_at]
    context = {
        "audience": audience,
        "panels": [
            Panel(
                status,
                standings.get(status.asset.id),
                calendar.strip([records[status.asset.id, signal] for signal in SIGNALS]),
            )
            for status in in_full.values()
        ],
        "lines": [(each, word_of(each)) for each in found if each.asset.id not in in_full],
        "total": len(statuses),
        "is_long": len(statuses) > MOST_PANELS,
        "is_narrowed": len(found) < len(statuses),
        "health": worst(status.status for status in statuses),
        "headline": headline_of(statuses),
        "problems": problems[: history.PROBLEMS_SHOWN],
        "pages": []
        if audience.share
        else StatusPage.objects.visible_to(request.actor).order_by("name"),
        "is_for_engineers": not audience.share and request.actor.can_edit,
        "site": site,
        "now": now,
    }
    response = render(request, "incidents/status/page.html", context)
    response["X-Robots-Tag"] = "noindex"
    return response


def _found(statuses: list[ReportStatus], words: str, report_id: str) -> list[ReportStatus]:
    if report_id:
        return [each for each in statuses if str(each.asset.id) == report_id]
    return named(statuses, words)


def _worth_a_panel(statuses: list[ReportStatus]) -> list[ReportStatus]:
    """On a long page, only the worst of those that have something to say."""
    if len(statuses) <= MOST_PANELS:
        return statuses
    notable = [each for each in statuses if each.status != Health.GREEN or each.maintenance]
    return notable[:MOST_PANELS]


def headline_of(statuses: list[ReportStatus]) -> str:
    counts, total = Counter(status.status for status in statuses), len(statuses)
    of_all = f"of {total} reports" if total > 1 else "report"
    if troubled := counts[Health.RED] + counts[Health.YELLOW]:
        return f"{troubled} {of_all} {'has' if troubled == 1 else 'have'} a problem"
    if unknown := counts[Health.UNKNOWN]:
        return f"We can't confirm {unknown} {of_all} right now"
    return "All reports are fine"


def feed(request: Request, **where: Any) -> HttpResponse:
    audience, now = audience_of(request, **where), timezone.now()
    link = request.build_absolute_uri(audience.path)
    atom = feedgenerator.Atom1Feed(clipped(audience.title, 200), link, "", author_name="Headwater")
    for problem in history.problems_of(
        dict(audience.reports.values_list("asset", "asset__name")), now
    ):
        # Atom reads a title as text, and a summary as HTML.
        atom.add_item(
            clipped(problem.sentence, 600),
            link,
            escape(clipped(problem.note, 300) or problem.sentence),
            unique_id=f"{link}#problem-{problem.key}",
            pubdate=problem.started_at,
            updateddate=problem.ended_at or problem.started_at,
        )
    return HttpResponse(atom.writeString("utf-8"), atom.content_type)


def badge(request: Request, report_id: int | None = None, **where: Any) -> HttpResponse:
    """It gives the time, since a dashboard left open will not load it again."""
    audience, now = audience_of(request, **where), timezone.now()
    reports = audience.reports.filter(asset=report_id) if report_id else audience.reports
    if not (statuses := report_statuses(reports, now)) and report_id:
        raise Http404
    health = statuses[0].status if statuses else Health.UNKNOWN
    local = now.astimezone(ZoneInfo(Site.load().zone))
    label = clipped(statuses[0].asset.name if report_id else audience.title, 40)
    word = f"{word_of(statuses[0]) if statuses else BADGE_WORDS[health]} at {local:%H:%M %Z}"
    left, right = (len(text) * CHARACTER_WIDTH + 14 for text in (label, word))
    sizes = {"left": left, "right": right, "width": left + right}
    middles = {"label_x": left // 2, "word_x": left + right // 2}
    context = {"label": label, "word": word, "colour": BADGE_COLOURS[health], **sizes, **middles}
    return render(request, "incidents/status/badge.svg", context, "image/svg+xml")


def word_of(status: ReportStatus) -> str:
    """Its worst signal, in a word or two."""
    words = {
        (Signal.TIMELINESS, Health.RED): "Late",
        (Signal.QUALITY, Health.RED): "Not reliable",
        (Signal.TIMELINESS, Health.YELLOW): "Delayed",
        (Signal.QUALITY, Health.YELLOW): "Use with care",
    }
    found = (word for (signal, health), word in words.items() if getattr(status, signal) == health)
    is_on_time = status.status == status.timeliness == Health.GREEN
    return next(found, "On time" if is_on_time else BADGE_WORDS.get(status.status, ""))
