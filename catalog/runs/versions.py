"""A dataset's versions: which run made each, and which read it.

A reader that names no version counts as having read the last load before it began.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet

from catalog import sql
from catalog.models import Access, Asset

READS_SEARCHED, MOST_LOADS_A_VERSION = 2_000, 20
LONGEST_READ = timedelta(days=2)

ORIGINS = """
    SELECT DISTINCT ON (asked.place)
        asked.place, (SELECT id FROM catalog_run WHERE id = load.activity_id), load.loaded_at,
        load.version
    FROM unnest(%(assets)s::bigint[], %(versions)s::text[])
        WITH ORDINALITY AS asked (asset_id, version, place),
    LATERAL (SELECT key FROM catalog_datasetname WHERE asset_id = asked.asset_id OFFSET 0) AS name,
    LATERAL (
        (
            SELECT activity_id, loaded_at, version FROM catalog_access
            WHERE name_id = name.key AND version = asked.version AND is_output
                AND activity_id <> %(run)s
            OFFSET 0
        )
        UNION ALL
        (
            SELECT activity_id, loaded_at, version FROM catalog_access
            WHERE asked.version IS NULL AND name_id = name.key AND loaded_at <= %(began_at)s
                AND activity_id <> %(run)s
            ORDER BY loaded_at DESC, activity_id
            LIMIT 1
        )
    ) AS load
    ORDER BY
        asked.place, load.loaded_at <= %(began_at)s DESC NULLS LAST, load.loaded_at DESC,
        load.activity_id
"""
# A source's snapshots are made by no reported run, and are known only from those that read them.
VERSIONS = """
    WITH names AS (SELECT key FROM catalog_datasetname WHERE asset_id = %(asset)s)
    SELECT found.version, found.at, run.id, job.name, found.row_count
    FROM (
        SELECT load.* FROM names, LATERAL (
            SELECT version, loaded_at AS at, activity_id, row_count FROM catalog_access
            WHERE name_id = names.key AND loaded_at IS NOT NULL
            ORDER BY loaded_at DESC
            LIMIT %(offset)s + %(limit)s
        ) AS load
        UNION ALL
        SELECT version, min(first_at), NULL, NULL FROM names, LATERAL (
            SELECT version, first_at, is_output FROM catalog_access
            WHERE name_id = names.key AND EXISTS (
                SELECT FROM catalog_access WHERE name_id = names.key AND version IS NOT NULL
            )
            ORDER BY happened_at DESC
            LIMIT %(searched)s
        ) AS read
        WHERE version IS NOT NULL AND NOT is_output
        GROUP BY version
        HAVING NOT EXISTS (
            SELECT FROM catalog_access AS write
            WHERE name_id = ANY(ARRAY(TABLE names)) AND write.version = read.version
                AND loaded_at IS NOT NULL
            OFFSET 0
        )
        ORDER BY at DESC, version
        OFFSET %(offset)s LIMIT %(limit)s
    ) AS found
    LEFT JOIN catalog_run AS run ON run.id = found.activity_id
    LEFT JOIN catalog_job AS job ON job.key = run.job_id
    ORDER BY found.at DESC, found.version
"""


class Origin(NamedTuple):
    run_id: UUID | None = None
    loaded_at: datetime | None = None
    version: str | None = None


@dataclass(frozen=True)
class DatasetVersion:
    version: str | None
    seen_at: datetime
    made_by: UUID | None
    job: str | None
    rows: int | None


def origins_of(
    read: list[tuple[int, str | None]], run_id: UUID, began_at: datetime
) -> list[Origin]:
    """For each dataset and version that a run read, the load that it came from."""
    assets, versions = [each[0] for each in read], [each[1] for each in read]
    rows = sql.query(ORIGINS, assets=assets, versions=versions, run=run_id, began_at=began_at)
    found = {place: Origin(made_by and UUID(made_by), *load) for place, made_by, *load in rows}
    return [found.get(place + 1, Origin()) for place in range(len(read))]


def versions_of(dataset: Asset, offset: int, limit: int) -> list[DatasetVersion]:
    """Newest first. A load that names no version is one all the same."""
    rows = sql.query(
        VERSIONS, asset=dataset.id, offset=offset, limit=limit, searched=READS_SEARCHED
    )
    return [DatasetVersion(v, at, run and UUID(run), job, count) for v, at, run, job, count in rows]


def uses_of(dataset: Asset, version: str) -> QuerySet[Access]:
    """The writes and reads of a version, which may also be named by the id of its run."""
    accesses = Access.objects.filter(name__in=list(dataset.names.values_list("key", flat=True)))
    try:
        by_run = Q(activity_id=UUID(version), is_output=True)
    except ValueError:
        by_run = Q()
    loads = accesses.filter(loaded_at__isnull=False)
    made = loads.filter(Q(version=version) | by_run).values_list("loaded_at", "version")
    wanted = Q(version=version) | by_run
    for loaded_at, named in made.order_by("-loaded_at")[:MOST_LOADS_A_VERSION]:
        later = loads.filter(loaded_at__gt=loaded_at).order_by("loaded_at")
        unnamed = Q(is_output=False, version=None, first_at__gte=loaded_at)
        unnamed &= Q(happened_at__gte=loaded_at)
        if until := later.values_list("loaded_at", flat=True).first():
            unnamed &= Q(first_at__lt=until, happened_at__lt=until + LONGEST_READ)
        wanted |= unnamed | (Q(version=named, is_output=False) if named else Q())
    return accesses.filter(wanted)
