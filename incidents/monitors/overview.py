"""What a dataset's or a job's monitors see now, and what other settings would have found."""

from dataclasses import dataclass
from datetime import datetime
from statistics import mode
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from accounts.actors import Actor
from catalog.models import Access
from catalog.wording import counted
from incidents.detection.freshness import NEVER, Freshness
from incidents.detection.schedules import FEWEST
from incidents.detection.series import moment
from incidents.detection.spans import Span
from incidents.models import Finding, FindingKind
from incidents.monitors import jobs
from incidents.monitors.charts import SHOWN_FOR, Figure, track_chart, waits_chart
from incidents.monitors.datasets import Watch
from incidents.monitors.freshness import Timeline, stamp
from incidents.monitors.tracks import Track
from incidents.monitors.tuning import Subject, Tuning


@dataclass(frozen=True)
class Look:
    """One subject's monitors over the last 30 days."""

    now: datetime
    tuning: Tuning
    timeline: Timeline | None
    tracks: list[Track]

    def spans(self) -> list[Span]:
        """Newest first."""
        since = self.now - SHOWN_FOR
        found = [span for track in self.tracks for span in track.spans(self.now)]
        found += self.timeline.spans(since, self.now) if self.timeline else ()
        recent = (span for span in found if (span.ended_at or self.now) >= since)
        return sorted(recent, key=lambda span: span.started_at, reverse=True)


def look_at(subject: Subject, tuning: Tuning, now: datetime) -> Look:
    since = now - SHOWN_FOR
    if isinstance(subject, str):
        tracks = jobs.job_tracks({subject: since}, {subject: tuning}, now, fewest=1)[subject]
        return Look(now, tuning, None, tracks)
    watch = Watch(now, {subject: tuning})
    watch.look({subject: since})
    return Look(now, tuning, watch.timelines[subject], watch.tracks[subject])


class Panel(NamedTuple):
    title: str
    state: str  # learning, watching, flagged or resting.
    is_declared: bool
    sentence: str
    figure: Figure | None


def panels_of(look: Look, with_figures: bool = True) -> list[Panel]:
    panels = [_track_panel(track, with_figures) for track in look.tracks]
    if look.timeline and len(panels) > 1:
        panels = [
            panel._replace(title=f"{panel.title}, by {_usual_job(track)}")
            for panel, track in zip(panels, look.tracks, strict=True)
        ]
    if look.timeline and (len(look.timeline.arrivals) or look.timeline.is_declared or not panels):
        figure = waits_chart(look.timeline, look.now) if with_figures else None
        state, sentence = _freshness(look.timeline, look.now)
        panels.insert(0, Panel("Freshness", state, look.timeline.is_declared, sentence, figure))
        if not look.tracks and look.timeline.learns and len(look.timeline.arrivals):
            needed = "A range is learned from 8 loads that report their rows, over a day or more."
            panels.append(Panel("Rows a load", "learning", False, needed, None))
    if look.tuning.rest_at(look.now):
        return [panel._replace(state="resting") for panel in panels]
    return panels


def _usual_job(track: Track) -> str:
    runs = [] if track.run_ids is None else [UUID(bytes=bytes(run)) for run in track.run_ids[-9:]]
    names = Access.objects.filter(activity_id__in=runs).values_list("job__name", flat=True)
    return mode(list(names) or [None]) or "no job"


def _freshness(timeline: Timeline, now: datetime) -> tuple[str, str]:
    count, schedule = len(timeline.arrivals), timeline.schedule
    wait, promise = timeline.wait(count - 1, now), timeline.promise()
    if timeline.is_declared and schedule:
        promise += f". {schedule.in_words()}"
    if wait and timeline.is_dormant(wait.due):
        return "resting", f"Dormant: its last load was long before it was first seen. {promise}."
    if wait and wait.due.at < NEVER:
        is_late = wait.due.at <= now
        due = f"The next load {'was' if is_late else 'is'} due by {stamp(wait.due.at)}"
        return "flagged" if is_late else "watching", f"{promise}. {due}."
    if promise and (count or not timeline.is_declared):
        return "resting", f"{promise}. {_why_unwatched(is_held=bool(wait))}"
    if timeline.is_declared:
        return "learning", f"{promise}. No load has been reported yet."
    if not timeline.learns:
        return "resting", _why_unwatched(is_held=False)
    needed = f"A schedule is learned from {FEWEST} loads over two days or more"
    return "learning", f"{needed}; {counted(count, 'load')} so far."


def _why_unwatched(is_held: bool) -> str:
    if is_held:
        return "No load is expected."
    return "Only production tables are held to a learned schedule; a view follows its tables."


def _track_panel(track: Track, with_figure: bool) -> Panel:
    latest = f"{track.amount(track.values[-1])} on {stamp(moment(track.times[-1]))}"
    if track.is_learning:
        state, sentence = "learning", f"The latest was {latest}. It has no expected range yet."
    else:
        state = "flagged" if track.flagged[-1] else "watching"
        sentence = f"The latest was {latest}; expected {track.range_in_words(-1)}."
    is_declared = any(limit is not None for limit in track.limits)
    figure = track_chart(track) if with_figure else None
    return Panel(track.title, state, is_declared, sentence, figure)


class Fired(NamedTuple):
    kind: str
    span: Span
    change: str  # new, kept or gone.

    @property
    def label(self) -> str:
        return FindingKind(self.kind).label

    @property
    def words(self) -> str:
        latest = self.span.latest
        return latest.detail if self.kind == FindingKind.LATE else latest.summary


@dataclass(frozen=True)
class Preview:
    look: Look
    fired: list[Fired]

    @property
    def count(self) -> int:
        return sum(each.change != "gone" for each in self.fired)

    @property
    def count_before(self) -> int:
        return sum(each.change != "new" for each in self.fired)


def preview(
    subject: Subject, stored: Tuning, candidate: Tuning, rule: Freshness | None, now: datetime
) -> Preview:
    """The last 30 days under a candidate and a dataset's `rule`, and under what is stored."""
    before, look = look_at(subject, stored, now).spans(), look_at(subject, candidate, now)
    if look.timeline:
        look.timeline.rule = rule
    fired = []
    for span in look.spans():
        same = next((old for old in before if _are_one(old, span)), None)
        fired.append(Fired(span.latest.kind, span, "kept" if same else "new"))
        if same:
            before.remove(same)
    fired += [Fired(span.latest.kind, span, "gone") for span in before]
    return Preview(look, sorted(fired, key=lambda each: each.span.started_at, reverse=True))


def _are_one(one: Span, other: Span) -> bool:
    overlap = max(one.started_at, other.started_at) < min(s.ended_at or NEVER for s in (one, other))
    return one.latest.kind == other.latest.kind and overlap


def listed_findings(actor: Actor) -> QuerySet[Finding]:
    findings = Finding.objects.visible_to(actor).select_related("dataset", "job")
    return findings.defer("dataset__description", "job__details").order_by("-started_at", "-id")
