"""How often each policy fired in the last 30 days, how soon it acted, and how that ended."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from catalog import sql

COUNTED_FOR = timedelta(days=30)
# The wait for an owner's approval is not the policy's own.
FIGURES = """
    SELECT
        decision.policy_id,
        count(DISTINCT decision.id) FILTER (WHERE outcome = 'acted'),
        count(DISTINCT decision.id) FILTER (WHERE outcome = 'would_act'),
        count(*) FILTER (WHERE state = 'succeeded'),
        count(*) FILTER (WHERE state = 'failed'),
        percentile_cont(0.5) WITHIN GROUP (ORDER BY began_at - arose_at)
            FILTER (WHERE approved_by = '' AND follows_id IS NULL),
        max(decided_at)
    FROM incidents_decision AS decision
    JOIN incidents_action ON decision_id = decision.id
    WHERE decided_at > %(since)s AND outcome <> 'declined' AND policy_id = ANY(%(ids)s::bigint[])
    GROUP BY decision.policy_id
"""


@dataclass(frozen=True)
class Figures:
    firings: int = 0
    dry_firings: int = 0
    succeeded: int = 0
    failed: int = 0
    latency: timedelta | None = None
    fired_at: datetime | None = None

    @property
    def success_rate(self) -> float | None:
        return self.succeeded / ended if (ended := self.succeeded + self.failed) else None

    @property
    def success_percent(self) -> str:
        return "" if self.success_rate is None else f"{int(self.success_rate * 100)}%"

    @property
    def latency_seconds(self) -> float | None:
        return None if self.latency is None else self.latency.total_seconds()


def figures_of(policy_ids: Collection[int], now: datetime) -> dict[int, Figures]:
    rows = sql.query(FIGURES, ids=sql.as_array(policy_ids), since=now - COUNTED_FOR)
    return dict.fromkeys(policy_ids, Figures()) | {id_: Figures(*row) for id_, *row in rows}
