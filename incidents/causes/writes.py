"""The runs that wrote a dataset around a fault, each beside those that came before it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median
from typing import NamedTuple

from catalog import sql

USUAL_OF, FEWEST_USUAL = 24, 3

WRITES = """
    SELECT
        name.asset_id, run.job_id, run.id, run.state, run.started_at, run.happened_at,
        write.row_count, write.schema_id, write.interval_start, write.interval_end
    FROM catalog_datasetname AS name,
    LATERAL (
        SELECT * FROM catalog_access
        WHERE name_id = name.key AND is_output AND happened_at <= %(until)s
        ORDER BY happened_at DESC
        LIMIT %(limit)s
    ) AS write,
    LATERAL (SELECT * FROM catalog_run WHERE id = write.activity_id OFFSET 0) AS run
    WHERE name.asset_id = ANY(%(ids)s::bigint[])
    ORDER BY run.happened_at
"""


class Write(NamedTuple):
    dataset_id: int
    job_id: str
    run_id: str
    state: str
    started_at: datetime | None
    happened_at: datetime
    rows: int | None
    schema_id: str | None
    interval_start: datetime | None
    interval_end: datetime | None

    @property
    def took(self) -> timedelta | None:
        return self.happened_at - self.started_at if self.started_at else None


@dataclass(frozen=True)
class Compared:
    write: Write
    earlier: list[Write]  # The same job's that succeeded, oldest first.

    @property
    def previous(self) -> Write | None:
        return self.earlier[-1] if self.earlier else None

    @property
    def usual_time(self) -> timedelta | None:
        seconds = [each.took.total_seconds() for each in self.earlier if each.took]
        return timedelta(seconds=median(seconds)) if len(seconds) >= FEWEST_USUAL else None

    @property
    def row_range(self) -> tuple[int, float] | None:
        """The fewest rows of the earlier loads, and their median."""
        counts = [each.rows for each in self.earlier if each.rows is not None]
        return (min(counts), median(counts)) if len(counts) >= FEWEST_USUAL else None

    @property
    def interval(self) -> tuple[datetime, datetime] | None:
        """What it says that it loaded, or else the time since the load before."""
        write, previous = self.write, self.previous
        if (
            write.interval_start
            and write.interval_end
            and write.interval_start < write.interval_end
        ):
            return write.interval_start, write.interval_end
        if previous is None:
            return None
        return previous.started_at or previous.happened_at, write.happened_at


def writes_between(
    dataset_ids: Collection[int], since: datetime, until: datetime
) -> list[Compared]:
    by_series: dict[tuple[int, str], list[Write]] = defaultdict(list)
    found = []
    rows = sql.query(WRITES, ids=list(dataset_ids), until=until, limit=2 * USUAL_OF)
    for write in map(Write._make, rows):
        earlier = by_series[write.dataset_id, write.job_id]
        if write.happened_at >= since:
            found.append(Compared(write, earlier[-USUAL_OF:]))
        if write.state == "succeeded":
            earlier.append(write)
    return found
