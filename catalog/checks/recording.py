"""Stores what checks found, and when each is next due."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db import transaction

from catalog import sql
from catalog.checks.doubts import period_of
from catalog.models import CheckRule, DriftMeasure, Result, Source
from catalog.warehouses import reporting
from catalog.warehouses.privacy import purge_values

RETRY_AFTER = timedelta(minutes=15)


@dataclass
class Ran:
    rule: CheckRule
    result: str = ""  # Empty for drift that cannot be judged yet.
    failure_count: int | None = None
    row_count: int | None = None
    message: str = ""
    query: str = ""
    fingerprints: list[str] = field(default_factory=list)
    measure: DriftMeasure | None = None


@transaction.atomic
def record_results(source: Source, ran: Sequence[Ran], began_at: datetime) -> None:
    """Results count from when the checks began, so a load during them is checked again."""
    if not ran:
        return
    sql.take_lock(sql.Lock.CATALOG)
    # A rule that was changed or removed meanwhile must not get its old terms' result.
    rules = CheckRule.objects.filter(id__in=[each.rule.id for each in ran], retired_at=None)
    standing = set(rules.values_list("id", "defined_at", "is_approved"))
    ran = [r for r in ran if (r.rule.id, r.rule.defined_at, r.rule.is_approved) in standing]
    assertions = defaultdict(list)
    next_runs = defaultdict(list)
    for each in ran:
        rule, has_erred = each.rule, each.result == Result.ERROR
        period = period_of(rule, rule.name.asset.is_view)
        next_runs[has_erred, min(period, RETRY_AFTER) if has_erred else period].append(rule.id)
        if each.result:
            assertions[rule.name.namespace, rule.name.name].append(_assertion(each))
    for (has_erred, pause), ids in next_runs.items():
        CheckRule.objects.filter(id__in=ids).update(
            ran_at=began_at, due_at=began_at + pause, has_erred=has_erred
        )
    if measured := [(each.measure, each.rule.name.asset_id) for each in ran if each.measure]:
        DriftMeasure.objects.bulk_create(measure for measure, _ in measured)
        purge_values({asset_id for _, asset_id in measured})  # A class may have been set meanwhile.
    facets = {name: {"dataQualityAssertions": {"assertions": a}} for name, a in assertions.items()}
    events = [reporting.dataset_event(*name, began_at, said) for name, said in facets.items()]
    reporting.report(source, events)


def _assertion(ran: Ran) -> reporting.Json:
    counted = (
        {} if ran.failure_count is None else {"expected": "0", "actual": str(ran.failure_count)}
    )
    evidence = {
        "message": ran.message,
        "query": ran.query,
        "fingerprints": ran.fingerprints,
        "row_count": ran.row_count,
    }
    rule = ran.rule
    named = {"assertion": rule.kind, "column": rule.column, "name": rule.title}
    return {**named, "status": ran.result, **counted, "headwater_evidence": evidence}
