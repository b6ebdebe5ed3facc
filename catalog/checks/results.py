from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec

from catalog import sql
from catalog.models import Result
from catalog.parsing.facts import Evidence

_RESULTS = """
    SELECT
        asked.asset_id, rule.signature, rule.kind, rule.column_name, rule.title,
        outcome.result, outcome.failure_count, outcome.checked_at, outcome.run_id,
        outcome.evidence::text, own.id, own.defined_at, own.retired_at
    FROM unnest(%(assets)s::bigint[], %(since)s::timestamptz[]) AS asked (asset_id, since),
    LATERAL (SELECT key FROM catalog_datasetname WHERE asset_id = asked.asset_id OFFSET 0) AS name,
    LATERAL (SELECT * FROM catalog_check WHERE name_id = name.key OFFSET 0) AS rule
    LEFT JOIN LATERAL (
        SELECT id, defined_at, retired_at FROM catalog_checkrule WHERE check_key = rule.key LIMIT 1
    ) AS own ON true,
    LATERAL (
        SELECT * FROM catalog_checkresult
        WHERE check_key = rule.key AND checked_at >= coalesce(
            asked.since,
            (SELECT max(checked_at) FROM catalog_checkresult WHERE check_key = rule.key)
        )
        OFFSET 0
    ) AS outcome
"""
_WORST_FIRST = Result.values


class Outcome(NamedTuple):
    asset_id: int
    signature: str
    kind: str
    column: str
    title: str
    result: str
    failure_count: int | None
    checked_at: datetime
    run_id: str | None
    evidence_json: str | None = None
    # Of the rule, where Headwater runs the check itself.
    rule_id: int | None = None
    defined_at: datetime | None = None
    retired_at: datetime | None = None

    @property
    def evidence(self) -> Evidence:
        return msgspec.json.decode(self.evidence_json or "{}", type=Evidence)

    @property
    def is_outdated(self) -> bool:
        """Its rule is gone, or it passed terms that have changed since."""
        is_older = self.defined_at is not None and self.checked_at < self.defined_at
        return self.retired_at is not None or (is_older and self.result == Result.PASS)

    @property
    def label(self) -> str:
        if self.column:
            return f"{self.kind} on {self.column}"
        return self.title or self.kind


def results_since(assets_since: Mapping[int, datetime | None]) -> list[Outcome]:
    """Oldest first, and at one instant the worst last. With no time, each check's latest."""
    rows = sql.query(_RESULTS, assets=list(assets_since), since=list(assets_since.values()))
    outcomes = list(map(Outcome._make, rows))
    # Removing a check ends its fault, as a pass would.
    removed = {outcome.rule_id: outcome for outcome in outcomes if outcome.retired_at}.values()
    return sorted(
        [
            *outcomes,
            *(o._replace(result="pass", checked_at=o.retired_at or o.checked_at) for o in removed),
        ],
        key=lambda outcome: (outcome.checked_at, -_WORST_FIRST.index(outcome.result)),
    )


def latest_results(asset_ids: Collection[int]) -> dict[int, list[Outcome]]:
    """Each asset's checks with their latest result, worst first."""
    latest = {(o.asset_id, o.signature): o for o in results_since(dict.fromkeys(asset_ids))}
    by_asset = defaultdict(list)
    for outcome in sorted(latest.values(), key=lambda o: (_WORST_FIRST.index(o.result), o.label)):
        if not outcome.is_outdated:
            by_asset[outcome.asset_id].append(outcome)
    return by_asset
