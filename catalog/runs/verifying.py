"""Which runs can be trusted: by their ending and their checks, or on a person's word."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db import transaction

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.models import Mark, Result, Run, State

RUNS_SEARCHED = 1_000

# A run's checks are those that it reported, and each check's first result on what it wrote: dbt
# and Soda test a table in a later run. A result after the next load is about other data.
CHECKS_OF_RUN = """
    SELECT activity_id, check_key, run_id, result, failure_count
    FROM catalog_checkresult
    WHERE activity_id = run.id
    UNION
    SELECT first.*
    FROM catalog_access AS write,
    LATERAL (
        SELECT array_agg(other.key) AS keys
        FROM catalog_datasetname AS own JOIN catalog_datasetname AS other USING (asset_id)
        WHERE own.key = write.name_id
    ) AS names,
    LATERAL (
        SELECT coalesce(min((
            SELECT min(loaded_at) FROM catalog_access
            WHERE name_id = key AND loaded_at > write.loaded_at AND job_id IS NOT NULL
        )), 'infinity') AS loaded_at
        FROM unnest(names.keys) AS key
    ) AS next,
    LATERAL (SELECT key FROM catalog_check WHERE name_id = ANY(names.keys) OFFSET 0) AS known,
    LATERAL (
        SELECT activity_id, check_key, run_id, result, failure_count
        FROM catalog_checkresult
        WHERE check_key = known.key
            AND checked_at >= write.loaded_at AND checked_at < next.loaded_at
        ORDER BY checked_at, activity_id
        LIMIT 1
    ) AS first
    WHERE write.activity_id = run.id AND write.is_output AND write.loaded_at IS NOT NULL
"""
CHECKS = f"""
    SELECT name.name, known.kind, column_name, title, result, failure_count, run_id
    FROM (SELECT %(run)s::uuid AS id) AS run,
    LATERAL ({CHECKS_OF_RUN}) AS found,
    LATERAL (SELECT * FROM catalog_check WHERE key = found.check_key OFFSET 0) AS known,
    LATERAL (SELECT name FROM catalog_datasetname WHERE key = known.name_id OFFSET 0) AS name
    ORDER BY 1, 2, 3, 4
"""
# A rerun is best set beside the run of the same interval, and a part beside the same part.
LAST_VERIFIED = f"""
    SELECT run.id
    FROM (
        SELECT * FROM (
            (
                SELECT * FROM catalog_run
                WHERE job_id = %(job)s AND happened_at < %(before)s
                ORDER BY happened_at DESC
                LIMIT %(searched)s
            )
            UNION ALL
            SELECT * FROM catalog_run WHERE execution = %(execution)s AND happened_at < %(before)s
        ) AS earlier
        ORDER BY
            environment <> %(environment)s,
            part IS DISTINCT FROM %(part)s::uuid,
            coalesce(interval_start <> %(interval_start)s::timestamptz, true),
            happened_at DESC,
            id
        OFFSET 0
    ) AS run
    WHERE coalesce(
        (SELECT is_good FROM catalog_mark WHERE subject = run.id),
        run.state = 'succeeded' AND NOT jsonb_path_exists(
            run.facts::jsonb, '$.details.checks[2][*].result ? (@ == "fail" || @ == "error")'
        ) AND NOT EXISTS (
            SELECT FROM ({CHECKS_OF_RUN}) AS found WHERE result IN ('fail', 'error') OFFSET 0
        )
    )
    LIMIT 1
"""


@dataclass(frozen=True)
class RunCheck:
    dataset: str
    kind: str
    column: str
    title: str
    result: str
    failure_count: int | None
    run_id: str | None


@dataclass(frozen=True)
class Standing:
    is_verified: bool
    reason: str
    is_marked: bool = False


def checks_of(run: Run) -> list[RunCheck]:
    """Worst first."""
    rows = sql.query(CHECKS, run=run.id)
    found = [RunCheck(*row) for row in rows]
    own, run_id = run.activity.details.checks, str(run.id)
    if own and all(check.run_id != run_id for check in found):  # They name no dataset.
        found += [
            RunCheck(
                "", each.kind, each.column, each.title, each.result, each.failure_count, run_id
            )
            for each in own.value
        ]
    return sorted(found, key=lambda check: Result.values.index(check.result))


def standing_of(run: Run, checks: list[RunCheck]) -> Standing:
    if marked := marked_standing(run.id):
        return marked
    if run.state != State.SUCCEEDED:
        return Standing(False, "It has not ended." if not run.ended_at else "It did not succeed.")
    if any(check.result in (Result.FAIL, Result.ERROR) for check in checks):
        return Standing(False, "A check did not pass.")
    return Standing(True, f"It succeeded, and {'no check failed' if checks else 'has no checks'}.")


def marked_standing(subject: UUID) -> Standing | None:
    if not (found := Mark.objects.filter(subject=subject).first()):
        return None
    word = "good" if found.is_good else "bad"
    return Standing(found.is_good, f"{found.marked_by} marked it {word}.", is_marked=True)


def last_verified_before(run: Run) -> UUID | None:
    rows = sql.query(
        LAST_VERIFIED,
        job=run.job_id,
        before=run.happened_at,
        execution=run.execution,
        environment=run.environment,
        part=run.part,
        interval_start=run.interval_start,
        searched=RUNS_SEARCHED,
    )
    return UUID(rows[0][0]) if rows else None


@transaction.atomic
def mark(subject: UUID, name: str, is_good: bool | None, actor: Actor, now: datetime) -> None:
    """None takes the mark away, and leaves the matter to the checks."""
    if is_good is None:
        Mark.objects.filter(subject=subject).delete()
    else:
        said = {"is_good": is_good, "marked_by": actor.name, "marked_at": now}
        Mark.objects.update_or_create(subject=subject, defaults=said)
    audit(actor, "verification.marked", name, is_good=is_good)
