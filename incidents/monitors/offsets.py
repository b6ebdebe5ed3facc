"""Finds the records that a batch job skipped, until it has gone back and read them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from catalog import sql
from catalog.models import Health
from catalog.wording import counted
from incidents.detection.offsets import Ranges, in_words, skipped, still_unread
from incidents.detection.spans import Observation, Span, streaks
from incidents.monitors.findings import Dismissals, Series

# A replay of an old range must not pass for where the job had got to.
RUNS_REMEMBERED = 20

# A stream that crashed has not reported its last position, so its next start would look a gap.
READS = """
    SELECT
        run.job_id, source.name, run.id, run.happened_at, read.offsets::json,
        ARRAY(
            SELECT name.asset_id
            FROM catalog_access AS write
            JOIN catalog_datasetname AS name ON name.key = write.name_id
            WHERE write.activity_id = run.id AND write.is_output
        )
    FROM unnest(%(jobs)s::uuid[], %(since)s::timestamptz[]) AS asked (job_id, since),
    LATERAL (
        (
            SELECT * FROM catalog_access
            WHERE job_id = asked.job_id AND offsets IS NOT NULL AND happened_at < asked.since
            ORDER BY happened_at DESC
            LIMIT 5 * %(remembered)s
        )
        UNION ALL
        SELECT * FROM catalog_access
        WHERE job_id = asked.job_id AND offsets IS NOT NULL AND happened_at >= asked.since
    ) AS read,
    LATERAL (SELECT * FROM catalog_run WHERE id = read.activity_id OFFSET 0) AS run,
    LATERAL (SELECT name FROM catalog_datasetname WHERE key = read.name_id OFFSET 0) AS source
    WHERE run.state = 'succeeded' AND run.is_production AND NOT run.is_stream
    ORDER BY run.happened_at, run.id
"""


class Read(NamedTuple):
    run_id: str
    at: datetime
    ranges: Ranges
    outputs: list[int | None]


def monitor(
    since: dict[str, datetime], dismissals: Dismissals, now: datetime
) -> dict[Series, Iterable[Span]]:
    reads = defaultdict(list)
    asked = {"jobs": list(since), "since": list(since.values()), "remembered": RUNS_REMEMBERED}
    for job_id, source, *read in sql.query(READS, **asked):
        reads[job_id, source].append(Read(*read))
    spans: dict[Series, Iterable[Span]] = {}
    for (job_id, source), history in reads.items():
        for read, seen in _gaps(source, history, since[job_id]):
            for dataset_id in read.outputs or [None]:
                series = Series(dataset_id, job_id, f"{read.run_id} {source[:200]}")
                spans[series] = streaks([*seen, *dismissals.get(series, ())])
    return spans


def _gaps(
    source: str, history: list[Read], since: datetime
) -> Iterator[tuple[Read, list[Observation]]]:
    for position, read in enumerate(history):
        earlier = history[max(position - RUNS_REMEMBERED, 0) : position]
        gaps = skipped((each.ranges for each in earlier), read.ranges) if read.at >= since else []
        if not gaps:
            continue
        size = sum(gap.size for gap in gaps)
        summary = f"skipped {counted(size, 'record')} of {source[:100]}"
        detail = f"Its offsets skip a range of {source[:100]}: {in_words(gaps)}."
        got = sum(max(last - first + 1, 0) for first, last in read.ranges.values())
        found = Observation(read.at, Health.RED, read.run_id, summary, detail, is_learned=True)
        seen = [replace(found, observed=got, expected=got + size)]
        for later in history[position + 1 :]:
            if not (gaps := still_unread(gaps, later.ranges)):
                seen.append(Observation(later.at))
                break
        yield read, seen
