"""Heatmaps whose rows are datasets."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.core.exceptions import EmptyResultSet
from django.db.models import Q
from django.urls import reverse

from catalog import sql
from catalog.models import Health, SchemaChange
from catalog.wording import counted, duration_in_words
from incidents.detection.intervals import length, within
from incidents.detection.volume import FEWEST
from incidents.models import Finding, FindingKind, Signal
from incidents.slos.records import records_of
from incidents.status.tracing import DELAYS, severity_of
from metadata_app.console.asking import Scope
from metadata_app.console.heatmaps.grid import EMPTY, HeatmapCell, HeatmapRow, Window

# A column is on time only if nearly all of it was seen to be.
LEAST_SEEN = 0.9

# The datasets at fault, and after them those of the rest that have anything to show.
RANKED = """
    WITH scope AS NOT MATERIALIZED ({scope}), bad (asset_id, first, second) AS MATERIALIZED ({bad})
    (
        SELECT id, namespace, name FROM scope JOIN bad ON bad.asset_id = id
        ORDER BY first DESC, second DESC, leaf, id
    )
    UNION ALL
    SELECT id, namespace, name FROM (
        SELECT * FROM scope WHERE id NOT IN (SELECT asset_id FROM bad) AND {likely}
        ORDER BY leaf, id
        OFFSET 0
    ) AS dataset
    WHERE {shown}
    OFFSET %(offset)s LIMIT %(limit)s
"""
FAILING = """
    SELECT asset_id, sum(failed), sum(total)
    FROM (
        SELECT check_key, count(*) FILTER (WHERE result = 'fail') AS failed, count(*) AS total
        FROM catalog_checkresult
        WHERE result <> 'pass' AND checked_at >= %(since)s AND checked_at < %(until)s
        GROUP BY 1
    ) AS result
    JOIN catalog_check AS known ON known.key = check_key
    JOIN catalog_datasetname AS name ON name.key = known.name_id
    GROUP BY 1
"""
HAS_CHECKS = """
    id IN (
        SELECT asset_id FROM catalog_datasetname AS name
        JOIN catalog_check ON name_id = name.key
    )
"""
RESULTS_OF = """
    catalog_datasetname AS name,
    LATERAL (SELECT key FROM catalog_check WHERE name_id = name.key OFFSET 0) AS known,
    LATERAL (
        SELECT checked_at, result FROM catalog_checkresult
        WHERE check_key = known.key AND checked_at >= %(since)s AND checked_at < %(until)s
        OFFSET 0
    ) AS result
"""
WAS_CHECKED = f"EXISTS (SELECT FROM {RESULTS_OF} WHERE name.asset_id = dataset.id OFFSET 0)"
RESULTS = f"""
    SELECT
        asset_id, width_bucket(checked_at, %(edges)s::timestamptz[]) - 1, count(*),
        count(*) FILTER (WHERE result = 'fail'), count(*) FILTER (WHERE result = 'warn'),
        count(*) FILTER (WHERE result = 'error')
    FROM {RESULTS_OF}
    WHERE asset_id = ANY(%(ids)s::bigint[])
    GROUP BY 1, 2
"""
CHANGED = """
    SELECT dataset_id, count(*) FILTER (WHERE is_breaking), count(*)
    FROM catalog_schemachange
    WHERE changed_at >= %(since)s AND changed_at < %(until)s
    GROUP BY 1
"""
FOUND = """
    SELECT dataset_id, coalesce(sum(weight) FILTER (WHERE is_red), 0), sum(weight)
    FROM (
        SELECT
            dataset_id, severity = 'red' AND kind NOT IN ('run_failed', 'lag') AS is_red,
            {weight} AS weight
        FROM incidents_finding
        WHERE kind = ANY(%(kinds)s) AND dataset_id IS NOT NULL AND started_at < %(until)s
            AND (ended_at IS NULL OR ended_at > %(since)s) AND signature <> 'test run'
    ) AS finding
    GROUP BY 1
"""
LASTED = "date_part('epoch', least(ended_at, %(until)s, %(now)s) - greatest(started_at, %(since)s))"
# A view is as late as the latest table beneath it.
DELAYED = f"""
    WITH RECURSIVE delayed (asset_id, late, behind) AS (
        {FOUND.format(weight=LASTED)}
        UNION
        SELECT downstream_id, late, behind
        FROM delayed JOIN (
            SELECT upstream_id, downstream_id FROM catalog_edge
            WHERE is_current AND downstream_id IN (SELECT id FROM catalog_asset WHERE is_view)
        ) AS edge ON upstream_id = asset_id
    )
    SELECT asset_id, max(late), max(behind) FROM delayed GROUP BY 1
"""
IS_TIMED = "id IN (SELECT asset_id FROM catalog_status WHERE timeliness <> 'unmonitored')"
LOADS_OF = """
    catalog_datasetname AS name,
    LATERAL (
        SELECT loaded_at, row_count FROM catalog_access
        WHERE name_id = name.key AND loaded_at >= %(since)s AND loaded_at < %(until)s
            AND row_count IS NOT NULL
        OFFSET 0
    ) AS load
"""
WAS_COUNTED = f"EXISTS (SELECT FROM {LOADS_OF} WHERE name.asset_id = dataset.id OFFSET 0)"
LOADS = f"""
    SELECT
        asset_id, width_bucket(loaded_at, %(edges)s::timestamptz[]) - 1, count(*), sum(row_count),
        min(loaded_at)
    FROM {LOADS_OF}
    WHERE asset_id = ANY(%(ids)s::bigint[])
    GROUP BY 1, 2
"""
# The monitor judges nothing until it has a day's loads, and more than its fewest.
LEARNED = """
    SELECT asset_id, greatest(times[%(fewest)s + 1], times[1] + interval '1 day')
    FROM (
        SELECT asset_id, array_agg(loaded_at ORDER BY loaded_at) AS times
        FROM catalog_datasetname AS name, LATERAL (
            SELECT loaded_at FROM catalog_access
            WHERE name_id = name.key AND loaded_at IS NOT NULL AND row_count IS NOT NULL
            ORDER BY loaded_at
            LIMIT %(fewest)s + 1
        ) AS load
        WHERE asset_id = ANY(%(ids)s::bigint[])
        GROUP BY 1
    ) AS earliest
    WHERE cardinality(times) > %(fewest)s
"""


class Ranked(NamedTuple):
    id: int
    namespace: str
    name: str

    @property
    def url(self) -> str:
        return reverse("dataset", args=[self.id])

    def row(self, summary: str, cells: list[HeatmapCell]) -> HeatmapRow:
        return HeatmapRow(self.namespace, self.name, self.url, summary, cells)


def _ranked(
    bad: str, likely: str, shown: str, window: Window, scope: Scope, **given: object
) -> list[Ranked]:
    """`likely` is cheap to ask of every dataset, and `shown` is asked only until a page is full."""
    datasets = scope.datasets().values("id", "namespace", "name", "leaf", "last_loaded_at")
    try:
        within_scope, values = sql.as_subquery(datasets)
    except EmptyResultSet:
        return []
    statement = RANKED.format(scope=within_scope, bad=bad, likely=likely, shown=shown)
    return list(map(Ranked._make, sql.query(statement, **window.parameters, **values, **given)))


def _by_cell(statement: str, window: Window, datasets: list[Ranked]) -> dict[Any, list[Any]]:
    rows = sql.query(statement, ids=sql.as_array(each.id for each in datasets), **window.parameters)
    return {(dataset_id, column): values for dataset_id, column, *values in rows}


def checks(window: Window, scope: Scope, offset: int, limit: int) -> list[HeatmapRow]:
    datasets = _ranked(FAILING, HAS_CHECKS, WAS_CHECKED, window, scope, offset=offset, limit=limit)
    counts, rows = _by_cell(RESULTS, window, datasets), []
    for dataset in datasets:
        start = reverse("dataset-results", args=[dataset.id])
        own = [counts.get((dataset.id, column)) for column in range(len(window.columns))]
        cells = list(map(_results, own, (f"{start}?{query}" for query in window.queries)))
        whole = _results([sum(each) for each in zip(*filter(None, own), strict=True)], "")
        rows.append(dataset.row(whole.label, cells))
    return rows


def _results(counts: list[int] | None, url: str) -> HeatmapCell:
    if not counts:
        return HeatmapCell(EMPTY, "not checked", url)
    total, *by_result = counts
    verdicts = (("failed", "red"), ("warned", "yellow"), ("could not run", "unknown"))
    for (verb, health), count in zip(verdicts, by_result, strict=True):
        if count:
            return HeatmapCell(health, f"{count:,} of {total:,} {verb}", url)
    return HeatmapCell("green", f"{total:,} passed", url)


def drift(window: Window, scope: Scope, offset: int, limit: int) -> list[HeatmapRow]:
    datasets = _ranked(CHANGED, "false", "false", window, scope, offset=offset, limit=limit)
    changes = SchemaChange.objects.filter(
        dataset__id__any=[each.id for each in datasets],
        changed_at__gte=window.edges[0],
        changed_at__lt=window.edges[-1],
    )
    by_cell = defaultdict(list)
    for change in changes.order_by("-is_breaking", "changed_at"):
        by_cell[change.dataset_id, bisect_right(window.edges, change.changed_at) - 1].append(change)
    rows = []
    for dataset in datasets:
        own = [by_cell[dataset.id, column] for column in range(len(window.columns))]
        url = f"{dataset.url}?tab=schema"
        cells = [
            HeatmapCell("red" if each[0].is_breaking else "yellow", _first(each), url)
            if each
            else HeatmapCell(EMPTY, "no change", url)
            for each in own
        ]
        rows.append(dataset.row(counted(sum(map(len, own)), "change"), cells))
    return rows


def _first(changes: list[SchemaChange]) -> str:
    more = f" (the first of {len(changes)} changes)" if len(changes) > 1 else ""
    return changes[0].summary + more


def _findings(
    kinds: Iterable[str], window: Window, datasets: list[Ranked]
) -> dict[tuple[int | None, int], Finding]:
    """The gravest that stood in each cell."""
    edges = window.edges
    findings = Finding.objects.filter(
        Q(ended_at=None) | Q(ended_at__gt=edges[0]),
        kind__in=kinds,
        dataset__id__any=[each.id for each in datasets],
        started_at__lt=edges[-1],
    ).only("dataset", "kind", "severity", "summary", "started_at", "ended_at")
    found: dict[tuple[int | None, int], Finding] = {}
    for finding in sorted(findings, key=lambda f: (severity_of(f) == Health.RED, f.started_at)):
        last_at = max(finding.started_at, (finding.ended_at or window.now) - timedelta.resolution)
        first, last = (bisect_right(edges, at) - 1 for at in (finding.started_at, last_at))
        found |= {
            (finding.dataset_id, column): finding for column in range(max(first, 0), last + 1)
        }
    return found


def freshness(window: Window, scope: Scope, offset: int, limit: int) -> list[HeatmapRow]:
    given = {"kinds": list(map(str, DELAYS)), "now": window.now}
    datasets = _ranked(
        DELAYED, IS_TIMED, "true", window, scope, offset=offset, limit=limit, **given
    )
    findings, rows = _findings(DELAYS, window, datasets), []
    since, until = window.edges[0], max(min(window.edges[-1], window.now), window.edges[0])
    # The same record as its SLO rests on, so the two cannot disagree.
    records = records_of([each.id for each in datasets], since, window.now, [Signal.TIMELINESS])
    for dataset in datasets:
        record, cells = records[dataset.id, Signal.TIMELINESS], []
        for column, (start, end) in enumerate(window.columns):
            end, url = min(end, window.now), f"{dataset.url}?tab=monitors"
            if start > window.now:
                cell = HeatmapCell(EMPTY, "yet to come", url)
            elif spent := within(record.bad, start, end):
                is_late, cause = within(record.red, start, end), findings.get((dataset.id, column))
                label = f"{'late' if is_late else 'delayed'} for {duration_in_words(length(spent))}"
                url = cause.get_absolute_url() if cause else url
                cell = HeatmapCell("red" if is_late else "yellow", label, url)
            elif (seen := length(within(record.good, start, end))) and seen >= (
                end - start
            ) * LEAST_SEEN:
                cell = HeatmapCell("green", "on time", url)
            else:
                cell = HeatmapCell("unknown", f"not judged{' throughout' if seen else ''}", url)
            cells.append(cell)
        behind = length(within(record.bad, since, until))
        rows.append(dataset.row(duration_in_words(behind) if behind else "", cells))
    return rows


def volume(window: Window, scope: Scope, offset: int, limit: int) -> list[HeatmapRow]:
    kinds = [FindingKind.VOLUME.value]
    bad, likely = FOUND.format(weight="1"), "last_loaded_at >= %(since)s"
    given = {"offset": offset, "limit": limit, "kinds": kinds}
    datasets = _ranked(bad, likely, WAS_COUNTED, window, scope, **given)
    findings, loads = _findings(kinds, window, datasets), _by_cell(LOADS, window, datasets)
    ids = sql.as_array(each.id for each in datasets)
    learned_at = dict(sql.query(LEARNED, ids=ids, fewest=FEWEST))
    rows, runs = [], reverse("runs")
    for dataset in datasets:
        cells, total = [], 0
        for column, query in enumerate(window.queries):
            count, loaded, first_at = loads.get((dataset.id, column), (0, 0, None))
            finding, total = findings.get((dataset.id, column)), total + int(loaded)
            url = f"{runs}?dataset={dataset.id}&use=wrote&open=&{query}"
            if finding and _is_about(finding, window.edges[column], first_at):
                cells.append(
                    HeatmapCell(finding.severity, finding.summary, finding.get_absolute_url())
                )
            elif count:
                label = f"{counted(int(loaded), 'row')} in {counted(count, 'load')}"
                if dataset.id in learned_at and first_at >= learned_at[dataset.id]:
                    cells.append(HeatmapCell("green", label, url))
                else:
                    cells.append(HeatmapCell("unknown", f"{label}; still learning", url))
            else:
                cells.append(HeatmapCell(EMPTY, "no counted load", url))
        rows.append(dataset.row(counted(total, "row"), cells))
    return rows


def _is_about(finding: Finding, column_start: datetime, first_load_at: datetime | None) -> bool:
    """A finding stands until the next good load, but only the odd loads are marked."""
    return finding.started_at >= column_start or (
        first_load_at is not None and (not finding.ended_at or finding.ended_at > first_load_at)
    )
