"""Finds the gaps between loads that broke a dataset's declared rule."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from catalog.models import Asset, Curation
from catalog.runs.loads import load_times
from catalog.wording import duration_in_words
from incidents.detection.freshness import Freshness, late_spans
from incidents.detection.spans import Span
from incidents.monitors.findings import Dismissals, Series
from incidents.monitors.stand_ins import stalest_inputs


def rules_of(asset_ids: Collection[int]) -> dict[int, Freshness]:
    """A rule that a person wrote replaces, whole, one that a tool reported."""
    reported = Asset.objects.filter(id__any=asset_ids, is_removed=False).exclude(
        reported_warn_after=None, reported_error_after=None
    )
    curated = Curation.objects.filter(asset_id__in=asset_ids)
    rules = curated.exclude(warn_after=None, error_after=None)
    return {
        asset_id: Freshness(warn_after, error_after)
        for asset_id, warn_after, error_after in (
            *reported.values_list("id", "reported_warn_after", "reported_error_after"),
            *rules.values_list("asset_id", "warn_after", "error_after"),
        )
    }


def monitor(since: dict[int, datetime], _: Dismissals, now: datetime) -> dict[Series, list[Span]]:
    rules = rules_of(since)
    followed = {view: table for view, (table, _) in stalest_inputs(rules).items()}
    asked: dict[int, datetime] = {}
    for asset_id in sorted(rules, key=since.__getitem__):
        asked.setdefault(followed.get(asset_id, asset_id), since[asset_id])
    loads = load_times(asked) if asked else {}
    return {
        Series(asset_id): [
            _in_words(span, rule)
            for span in late_spans(loads.get(followed.get(asset_id, asset_id), []), rule, now)
        ]
        for asset_id, rule in rules.items()
    }


def broken_rule(rule: Freshness, severity: str | None) -> str:
    return f"No load within {duration_in_words(rule.allowances[-1 if severity == 'red' else 0])}."


def _in_words(span: Span, rule: Freshness) -> Span:
    severity = span.latest.severity
    summary = "late" if severity == "red" else "delayed"
    latest = replace(span.latest, summary=summary, detail=broken_rule(rule, severity))
    return replace(span, latest=latest)
