"""When each dataset took in data, which tells whether a fault can have spread to it."""

from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise

from catalog import sql
from incidents.grouping.kinds import WAITING, is_dated_by_its_rows
from incidents.models import Finding, FindingKind

LOADS_READ = 12

LOADS_BEFORE = """
    SELECT asked.position, array_agg(load.loaded_at ORDER BY load.loaded_at DESC)
    FROM unnest(%(assets)s::bigint[], %(moments)s::timestamptz[])
        WITH ORDINALITY AS asked (asset_id, moment, position),
    LATERAL (SELECT key FROM catalog_datasetname WHERE asset_id = asked.asset_id OFFSET 0) AS name,
    LATERAL (
        SELECT loaded_at
        FROM catalog_access
        WHERE name_id = name.key AND loaded_at <= asked.moment AND renews
        ORDER BY loaded_at DESC
        LIMIT %(limit)s
    ) AS load
    GROUP BY asked.position
"""
CHECKED_BEFORE = """
    SELECT finding.id, max(result.checked_at)
    FROM incidents_finding AS finding,
    LATERAL (
        SELECT known.key
        FROM catalog_datasetname AS name
        JOIN catalog_check AS known ON known.name_id = name.key
        WHERE name.asset_id = finding.dataset_id AND known.signature::text = finding.signature
        OFFSET 0
    ) AS known,
    LATERAL (
        SELECT checked_at
        FROM catalog_checkresult
        WHERE check_key = known.key AND checked_at < finding.started_at
        ORDER BY checked_at DESC
        LIMIT 1
    ) AS result
    WHERE finding.id = ANY(%(ids)s::bigint[])
    GROUP BY finding.id
"""

Asked = tuple[int, datetime]


class Loads:
    """The latest loads of a dataset up to a moment, newest first. Fetch many, then read each."""

    def __init__(self) -> None:
        self._known: dict[Asked, list[datetime]] = {}

    def fetch(self, wanted: Iterable[Asked]) -> None:
        if asked := list({*wanted} - self._known.keys()):
            assets, moments = map(list, zip(*asked, strict=True))
            found = dict(sql.query(LOADS_BEFORE, assets=assets, moments=moments, limit=LOADS_READ))
            self._known |= {each: found.get(at, []) for at, each in enumerate(asked, start=1)}

    def before(self, asset_id: int, moment: datetime) -> list[datetime]:
        return self._known[asset_id, moment][:LOADS_READ]

    def is_overdue(self, asset_id: int, moment: datetime) -> bool:
        """Silent for clearly longer than at any time lately."""
        loads = self.before(asset_id, moment)
        gaps = [later - earlier for later, earlier in pairwise(loads)]
        return len(gaps) >= 2 and moment - loads[0] > max(gaps) * 1.1

    def set_the_pace(self, source_id: int, dataset_id: int, moment: datetime) -> bool:
        """Whether the source loaded before each of the dataset's loads, and has not since."""
        theirs, ours = self.before(source_id, moment), self.before(dataset_id, moment)[:5]
        cycles = [(earlier, later) for later, earlier in pairwise(ours)]
        seen = [(a, b) for a, b in cycles if len(theirs) < LOADS_READ or theirs[-1] <= b]
        return (
            len(seen) >= 2
            and all(any(earlier < load <= later for load in theirs) for earlier, later in seen)
            and theirs[0] <= ours[0]
        )


def last_well(findings: list[Finding], loads: Loads) -> dict[int, datetime | None]:
    """For each finding, when its dataset last took in data with no sign of this fault."""
    checks = [f.id for f in findings if f.kind == FindingKind.CHECK_FAILED]
    passed_at = dict(sql.query(CHECKED_BEFORE, ids=checks)) if checks else {}
    asked = {f.id: (f.dataset_id or 0, passed_at.get(f.id, f.started_at)) for f in findings}
    loads.fetch(asked.values())
    well_at: dict[int, datetime | None] = {}
    for finding in findings:
        # A finding about the data comes with a load, and a mild first one may have gone unnoticed.
        is_before_a_load = finding.kind in (*WAITING, FindingKind.RUN_FAILED)
        skipped = 0 if is_before_a_load or finding.id in passed_at else 2
        earlier = loads.before(*asked[finding.id])[: skipped + 1]
        well_at[finding.id] = earlier[skipped] if len(earlier) > skipped else None
        if is_dated_by_its_rows(finding):
            well_at[finding.id] = finding.started_at
    return well_at
