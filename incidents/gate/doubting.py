"""Why the gate cannot say yes, though neither the dataset nor one upstream shows a fault."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.db.models import F, Q

from catalog import sql
from catalog.checks.doubts import source_doubts
from catalog.checks.results import latest_results
from catalog.checks.terms import terms_of
from catalog.models import (
    Asset,
    CheckRule,
    DatasetName,
    Health,
    Promise,
    QueuedEvent,
    Result,
    Status,
)
from catalog.models.warehouses import DRIFT
from incidents.gate.reasons import REASONS_GIVEN, Reason, prefix_for
from incidents.models import Finding, FindingKind
from incidents.models.findings import TEST_RUN
from incidents.monitors.stand_ins import inputs_beneath
from incidents.monitors.vanishing import doubts_of_contents

UNJUDGED = """
    SELECT asset_id, min(since) FROM catalog_change
    WHERE asset_id = ANY(%(ids)s::bigint[]) GROUP BY asset_id
"""
SET_ASIDE = """
    SELECT queued.event_id, named.asset_id
    FROM catalog_queuedevent AS queued,
    LATERAL (SELECT body FROM catalog_event WHERE id = queued.event_id OFFSET 0) AS event,
    unnest(%(ids)s::bigint[], %(names)s::bytea[]) AS named (asset_id, name)
    WHERE queued.reason <> '' AND position(named.name IN event.body) > 0
    LIMIT 1
"""


class Doubt(NamedTuple):
    asset_id: int
    kind: str
    text: str
    can_pass: bool = False


def doubts(dataset: Asset, ids: Collection[int], now: datetime) -> Iterator[Reason]:
    """`ids` are of the dataset and those upstream."""
    found = [*_of_checks(dataset, ids, now), *_of_contracts(ids), *_of_set_aside(dataset, ids)]
    if dataset.emptied_at or dataset.is_view:
        beneath = inputs_beneath([dataset.id] if dataset.is_view else [])
        if text := doubts_of_contents([dataset.id], beneath, now).get(dataset.id):
            found = [each for each in found if each.text != text]
            found.append(Doubt(dataset.id, FindingKind.GONE, text))
    # What a table held cannot be checked once it has been dropped or emptied after use.
    kept = Asset.objects.filter(dropped_at=None, emptied_at=None)
    upstream = kept.filter(id__any={each.asset_id for each in found})
    prefixes = {id_: f"Upstream: {name}: " for id_, name in upstream.values_list("id", "name")}
    if not dataset.dropped_at:
        prefixes[dataset.id] = ""
    for asset_id, kind, text, can_pass in sorted(found, key=lambda d: d.asset_id != dataset.id):
        if asset_id in prefixes:
            yield Reason(kind, prefixes[asset_id] + text, "unknown", can_pass)
    yield from _could_not_run(dataset, ids)


def _of_checks(dataset: Asset, ids: Collection[int], now: datetime) -> Iterator[Doubt]:
    rules = CheckRule.objects.filter(name__asset__id__any=ids, retired_at=None).exclude(kind=DRIFT)
    blocking = defaultdict(list)
    for rule in rules.annotate(
        asset_id=F("name__asset"), loaded_at=F("name__asset__last_loaded_at")
    ):
        if (terms := terms_of(rule)).fail or not terms.warn:
            blocking[rule.asset_id].append(rule)
    unjudged_since = dict(sql.query(UNJUDGED, ids=sql.as_array(ids)))
    is_expired = Q(quality=Health.UNKNOWN) | Q(quality=Health.GREEN, valid_until__lte=now)
    expired = {s.asset_id: s for s in Status.objects.filter(is_expired, asset__id__any=ids)}
    unseen = source_doubts(list(blocking))
    results = latest_results({dataset.id, *blocking, *unjudged_since, *expired})

    blocking_ids = {None, *(rule.id for rule in blocking.get(dataset.id, ()))}
    for each in results[dataset.id]:  # Upstream, `_could_not_run` tells of it.
        if each.result == Result.ERROR and each.rule_id in blocking_ids:
            yield Doubt(dataset.id, "check_error", f"The check {each.label} could not run.")

    for asset_id, own in results.items():
        # A result is stored a moment before it is judged; only then does it begin or end a fault.
        telling = [each.checked_at for each in own if each.rule_id or each.result == Result.FAIL]
        if telling and (since := unjudged_since.get(asset_id)) and since <= max(telling):
            yield Doubt(asset_id, "not_judged", "Its latest checks are being judged.", True)

    built_at = None if dataset.is_view else dataset.last_loaded_at
    for asset_id, own_rules in blocking.items():
        ran_at = {each.rule_id: each.checked_at for each in results[asset_id]}
        for rule in own_rules:
            # What was loaded upstream after the dataset was built is not in it.
            is_read = asset_id == dataset.id or not built_at or (rule.loaded_at or now) <= built_at
            loaded_at = rule.loaded_at if is_read and not rule.every else None
            needed_since = max(filter(None, (rule.defined_at, loaded_at)))
            if rule.id not in ran_at or ran_at[rule.id] < needed_since:
                text = f"The check '{rule.title}' has not run on the latest data."
                can_run = rule.is_approved and asset_id not in unseen
                yield Doubt(asset_id, "check_stale", text, can_run)

    for asset_id, status in expired.items():
        if asset_id in blocking or any(each.rule_id is None for each in results[asset_id]):
            is_judged = status.quality == Health.UNKNOWN
            text = status.quality_reason if is_judged else "It is due to be judged again."
            yield Doubt(asset_id, "check_stale", text, not is_judged)


def _of_contracts(ids: Collection[int]) -> Iterator[Doubt]:
    promises = Promise.objects.filter(dataset__id__any=ids, contract__is_drafted=False)
    for asset_id, (first, *_) in promises.exclude(unchecked=[]).values_list("dataset", "unchecked"):
        yield Doubt(asset_id, "check_error", f"A rule of its contract cannot run: {first}")


def _could_not_run(dataset: Asset, ids: Collection[int]) -> Iterator[Reason]:
    unsure = Q(kind=FindingKind.RUN_FAILED, signature=TEST_RUN) | Q(
        kind=FindingKind.CHECK_FAILED, summary__endswith="could not run"
    )
    errored = Finding.objects.filter(unsure, dataset__id__any=ids, ended_at=None)
    shown = errored.exclude(dataset=dataset, job=None).select_related("dataset", "job")
    for finding in shown[:REASONS_GIVEN]:
        text = f"{prefix_for(finding.dataset, dataset)}{finding.headline}."
        yield Reason("check_error", text, "unknown")


def _of_set_aside(dataset: Asset, ids: Collection[int]) -> Iterator[Doubt]:
    if not QueuedEvent.objects.exclude(reason="").exists():
        return
    is_kept = Q(asset=dataset) | Q(asset__dropped_at=None)
    named = DatasetName.objects.filter(is_kept, asset__id__any=ids).values_list("asset", "name")
    asset_ids = [asset_id for asset_id, _ in named]
    as_in_json = [msgspec.json.encode(name)[1:-1] for _, name in named]
    for event_id, asset_id in sql.query(SET_ASIDE, ids=sql.as_array(asset_ids), names=as_in_json):
        yield Doubt(asset_id, "set_aside", f"Event {event_id} names it, and could not be applied.")
