"""Heatmaps whose rows are jobs.

Jobs are ranked by their few bad runs, and only one page's jobs have all their runs read. Both come
from indexes alone.
"""

from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from catalog import sql
from catalog.runs.summarising import LEAST_SECONDS_OVER, SLOW_RATIO, VERY_SLOW_RATIO
from catalog.wording import counted, duration_in_words
from metadata_app.console.asking import Scope
from metadata_app.console.heatmaps.grid import EMPTY, HeatmapCell, HeatmapRow, Window

DRAWN = """
    happened_at >= %(since)s AND happened_at < %(until)s
    AND (%(environment)s::text IS NULL OR environment = %(environment)s)
    AND (NOT is_step OR state = 'failed' AND NOT is_echo)
"""
RAN = f"EXISTS (SELECT FROM catalog_run WHERE job_id = key AND {DRAWN} OFFSET 0)"
# The jobs at fault, then the rest. Sorted first, so that only the top ones are asked if they ran.
RANKED = f"""
    WITH scope AS NOT MATERIALIZED (
        SELECT key, namespace, name FROM catalog_job
        WHERE %(jobs)s::uuid[] IS NULL OR key = ANY(%(jobs)s::uuid[])
    ), bad AS MATERIALIZED ({{bad}})
    SELECT *, (SELECT p95 FROM catalog_jobsummary WHERE job_id = key) FROM (
        (
            SELECT scope.* FROM scope JOIN bad ON job_id = key
            ORDER BY first DESC, second DESC, latest_at DESC, name, namespace
        )
        UNION ALL
        (
            SELECT * FROM scope WHERE key NOT IN (SELECT job_id FROM bad) AND {RAN}
            ORDER BY left(name, 200), name, namespace
            LIMIT %(offset)s::bigint + %(limit)s
        )
        OFFSET 0
    ) AS job
    WHERE {RAN}
    OFFSET %(offset)s LIMIT %(limit)s
"""
FAILING = f"""
    SELECT
        job_id, count(*) FILTER (WHERE state = 'failed') AS first, count(*) AS second,
        max(happened_at) AS latest_at
    FROM catalog_run
    WHERE state IN ('failed', 'aborted', 'running') AND (state <> 'running' OR is_lost) AND {DRAWN}
    GROUP BY job_id
"""
SLOW = """
    SELECT job_id, slow.*
    FROM catalog_jobsummary, LATERAL (
        SELECT max(seconds) / greatest(p95, 1) AS first, count(*) AS second, max(at) AS latest_at
        FROM unnest(slow_at, slow_seconds) AS slow (at, seconds)
        WHERE at >= %(since)s AND at < %(until)s
    ) AS slow
    WHERE slow_at <> '{}' AND slow.second > 0
"""
CELLS = f"""
    SELECT key, cell.*
    FROM unnest(%(jobs)s::uuid[]) AS key, LATERAL (
        SELECT width_bucket(happened_at, %(edges)s::timestamptz[]) - 1, {{measures}}
        FROM catalog_run
        WHERE job_id = key AND {DRAWN}
        GROUP BY 1
    ) AS cell
"""
OUTCOMES = """
    count(*), count(*) FILTER (WHERE state = 'skipped'),
    count(*) FILTER (WHERE state = 'failed'), count(*) FILTER (WHERE is_lost),
    count(*) FILTER (WHERE state = 'aborted'), count(*) FILTER (WHERE state = 'running')
"""
LONGEST = "count(*), max(happened_at - started_at) FILTER (WHERE state = 'succeeded')"
WORST_FIRST = (
    ("failed", "red"),
    ("lost", "unknown"),
    ("aborted", "yellow"),
    ("running", "running"),
)


def _read(
    bad: str, measures: str, window: Window, scope: Scope, offset: int, limit: int
) -> tuple[list[Any], dict[tuple[str, int], list[Any]]]:
    given = window.parameters | {"environment": scope.environment}
    keys = None if scope.job_keys is None else sql.as_array(scope.job_keys)
    jobs = sql.query(RANKED.format(bad=bad), jobs=keys, offset=offset, limit=limit, **given)
    shown = sql.as_array(job[0] for job in jobs)
    cells = sql.query(CELLS.format(measures=measures), jobs=shown, **given)
    return jobs, {(key, column): values for key, column, *values in cells}


def _links(key: str, window: Window, scope: Scope) -> list[str]:
    start = f"{reverse('runs')}?{urlencode({'job': key, 'environment': scope.environment or ''})}"
    return [f"{start}&open=&{query}" for query in window.queries]


def outcomes(window: Window, scope: Scope, offset: int, limit: int) -> list[HeatmapRow]:
    jobs, counts = _read(FAILING, OUTCOMES, window, scope, offset, limit)
    rows = []
    for key, namespace, name, _ in jobs:
        own = [counts.get((key, column)) for column in range(len(window.columns))]
        cells = list(map(_outcome, own, _links(key, window, scope)))
        whole = _outcome([sum(each) for each in zip(*filter(None, own), strict=True)], "")
        rows.append(HeatmapRow(namespace, name, reverse("job", args=[key]), whole.label, cells))
    return rows


def _outcome(counts: list[int] | None, url: str) -> HeatmapCell:
    if not counts:
        return HeatmapCell(EMPTY, "no run", url)
    total, skipped, *by_state = counts
    for (state, health), count in zip(WORST_FIRST, by_state, strict=True):
        if count:
            return HeatmapCell(health, f"{count:,} of {total:,} {state}", f"{url}&state={state}")
    if skipped == total:
        return HeatmapCell("none", f"{total:,} skipped", url)
    return HeatmapCell("green", f"{total - skipped:,} succeeded", url)


def slowness(window: Window, scope: Scope, offset: int, limit: int) -> list[HeatmapRow]:
    jobs, found = _read(SLOW, LONGEST, window, scope, offset, limit)
    rows = []
    for key, namespace, name, p95 in jobs:
        cells = [
            _slowness(p95, url, *found.get((key, column), ()))
            for column, url in enumerate(_links(key, window, scope))
        ]
        usual = (
            "too few runs" if p95 is None else f"p95 {duration_in_words(timedelta(seconds=p95))}"
        )
        rows.append(HeatmapRow(namespace, name, reverse("job", args=[key]), usual, cells))
    return rows


def _slowness(
    p95: float | None, url: str, count: int = 0, longest: timedelta | None = None
) -> HeatmapCell:
    if not count:
        return HeatmapCell(EMPTY, "no run", url)
    if longest is None or longest < timedelta(0):
        return HeatmapCell("unknown", f"{counted(count, 'run')}, none timed to success", url)
    took, seconds = duration_in_words(longest), longest.total_seconds()
    if p95 is None:
        return HeatmapCell("unknown", f"took {took}; too few runs for a p95", url)
    if seconds <= max(p95 * SLOW_RATIO, p95 + LEAST_SECONDS_OVER):
        return HeatmapCell("green", f"took {'at most ' if count > 1 else ''}{took}", url)
    ratio = seconds / max(p95, 1)
    health = "red" if ratio >= VERY_SLOW_RATIO else "yellow"
    return HeatmapCell(health, f"took {took}, {ratio:,.1f} times its p95", url)
