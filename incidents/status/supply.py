"""All that feeds the reports, read once for a round of judging."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import cached_property

from catalog import sql
from catalog.lineage.ordering import in_stages
from catalog.lineage.walking import datasets_beneath, walk
from catalog.models import Asset
from incidents.detection.freshness import NEVER
from incidents.detection.spreading import Load
from incidents.models import Report
from incidents.monitors.stand_ins import tables_beneath

# A view stores nothing, and a stream passes everything on at once.
LOADS = """
    SELECT asset.id, load.first_at, load.loaded_at, load.renews
    FROM catalog_asset AS asset,
    LATERAL (SELECT key FROM catalog_datasetname WHERE asset_id = asset.id OFFSET 0) AS name,
    LATERAL (
        (
            SELECT * FROM catalog_access
            WHERE name_id = name.key AND loaded_at < %(since)s AND renews
            ORDER BY loaded_at DESC
            LIMIT 2
        )
        UNION ALL
        SELECT * FROM catalog_access
        WHERE name_id = name.key AND loaded_at >= %(since)s
            AND (renews OR row_count IS DISTINCT FROM 0)
    ) AS load
    WHERE asset.id = ANY(%(ids)s::bigint[])
        AND NOT (asset.is_view OR asset.is_temporary OR load.is_stream)
    ORDER BY load.loaded_at
"""

LoadsById = dict[int, list[Load]]


class Supply:
    def __init__(self, reports: Collection[Report]) -> None:
        self.reports = {report.asset_id: report for report in reports}
        self.upstream = walk(self.reports, "upstream")
        self.downstream = self.upstream.reversed()
        self.asset_ids = {*self.reports, *self.downstream.neighbours}
        self._below: dict[int, set[int]] = {}

    def below(self, asset_id: int) -> set[int]:
        """With itself."""
        if asset_id not in self._below:
            self._below[asset_id] = self.downstream.reached_from([asset_id])
        return self._below[asset_id]

    @cached_property
    def datasets(self) -> dict[int, set[int]]:
        """What each report rests on: a dashboard is as on time as the datasets that it reads."""
        return {id_: found - {id_} for id_, found in datasets_beneath(self.reports).items()}

    @cached_property
    def tables(self) -> dict[int, set[int]]:
        """The same, with each view replaced by the tables beneath it."""
        beneath = tables_beneath({each for own in self.datasets.values() for each in own})
        return {
            id_: {table for each in own for table in beneath.get(each, [each])}
            for id_, own in self.datasets.items()
        }

    @cached_property
    def built_at(self) -> dict[int, datetime]:
        """The last load of each report's stalest table."""
        tables = Asset.objects.filter(id__any=set().union(*self.tables.values()))
        at = dict(tables.values_list("id", "last_loaded_at"))
        return {
            id_: min(filter(None, map(at.get, own)), default=NEVER)
            for id_, own in self.tables.items()
        }

    def in_order(self, asset_ids: Collection[int]) -> list[int]:
        inputs = {asset_id: self.upstream.neighbours[asset_id] for asset_id in sorted(asset_ids)}
        return [asset_id for stage in in_stages(inputs) for asset_id in stage]


def loads_since(asset_ids: Collection[int], since: datetime) -> tuple[LoadsById, LoadsById]:
    """With the two before. Those that bring new data; and those with backfills, which can mend."""
    renewing: LoadsById = defaultdict(list)
    every: LoadsById = defaultdict(list)
    for asset_id, began_at, ended_at, renews in sql.query(LOADS, ids=list(asset_ids), since=since):
        load = Load(min(began_at, ended_at), ended_at)
        every[asset_id].append(load)
        if renews:
            renewing[asset_id].append(load)
    return renewing, every
