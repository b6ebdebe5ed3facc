"""Stores jobs, runs, and each run's reading and writing of datasets."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from catalog import sql
from catalog.assigning.jobs import owners_of
from catalog.models import Access, Heartbeat, Job, Measurement, Run
from catalog.parsing.digests import key_of
from catalog.parsing.facts import ACTIVITY, Activity, Facts, JobDetails, Usage, value_of
from catalog.parsing.names import Name
from catalog.runs import dags
from catalog.runs.meaning import FAILED, LONGEST_INDEXED, RUNNING, SUCCEEDED, Meaning, meaning_of
from catalog.runs.stored import stored_facts

JOB_DETAILS = msgspec.json.Decoder(JobDetails)

STORED_JOBS = "SELECT key, details FROM catalog_job WHERE key = ANY(%(keys)s::uuid[])"
FORGET_OUTPUTS = "DELETE FROM catalog_access WHERE activity_id = ANY(%(ids)s::uuid[]) AND is_output"


@dataclass(frozen=True, slots=True)
class Update:
    """An activity as it now stands, and as it stood before this batch."""

    now: Meaning
    before: Meaning | None
    since: datetime

    def names(self) -> set[str]:
        return self.now.activity.inputs.keys() | self.now.activity.outputs.keys()

    def affected_names(self) -> set[str]:
        """The datasets whose loads or checks may differ."""
        return {
            key
            for meaning in filter(None, (self.now, self.before))
            for key in (*meaning.outputs, *meaning.checks)
        }

    def affected_jobs(self) -> set[str]:
        return {
            meaning.job
            for meaning in filter(None, (self.now, self.before))
            if meaning.job and (meaning.ended_at or meaning.is_stream)
        }


def write_jobs(names: dict[str, Name], details: dict[str, JobDetails]) -> None:
    merged = dict(details)
    for key, stored in sql.query(STORED_JOBS, keys=list(names)):
        merged[key] = JOB_DETAILS.decode(stored)
        merged[key].absorb(details[key])
        if sql.as_json(merged[key]) == stored:
            del merged[key]
    owners = owners_of({key: (names[key].name, known) for key, known in merged.items()})
    rows = [
        {
            "key": key,
            "namespace": names[key].namespace,
            "name": names[key].name,
            "details": sql.as_json(known),
            "owner": owners[key],
            "tags": value_of(known.tags) or [],
        }
        for key, known in merged.items()
    ]
    sql.upsert(Job, rows)


def write_runs(facts: Facts) -> list[Update]:
    updates = _updates(facts.activities)
    sql.upsert(Run, [_run_row(update.now) for update in updates if update.now.state])
    if emptied := [
        u.now.activity.id for u in updates if u.before and u.before.outputs and not u.now.outputs
    ]:
        sql.execute(FORGET_OUTPUTS, ids=emptied)
    sql.upsert(Access, [row for update in updates for row in _access_rows(update.now)])
    sql.insert(Heartbeat, [{"run_id": run, "happened_at": at} for run, at in facts.heartbeats])
    measured = (msgspec.structs.asdict(each) for each in facts.measured)
    sql.insert(Measurement, [{"key": key_of(*map(str, row.values())), **row} for row in measured])
    return updates


def _updates(heard: dict[str, Activity]) -> list[Update]:
    """Of these, and of the stored tasks that a DAG's run among them ends otherwise."""
    stored = stored_facts("id", heard)
    before = {id_: ACTIVITY.decode(facts) for id_, facts in stored.items()}
    tasks = dags.stored_tasks_of([*heard.values(), *before.values()])
    before |= {id_: ACTIVITY.decode(facts) for id_, facts in tasks.items()}
    merged = heard | {id_: ACTIVITY.decode(facts) for id_, facts in (stored | tasks).items()}
    for id_ in stored:
        merged[id_].absorb(heard[id_])
    dags.pass_on_words(merged)
    return [
        _update(now, before.get(id_), heard.get(id_, now).first_at)
        for id_, now in merged.items()
        if id_ in heard or now != before[id_]
    ]


def _update(merged: Activity, stored: Activity | None, heard_from: datetime) -> Update:
    if stored is None:
        return Update(meaning_of(merged), None, heard_from)
    now, before = meaning_of(merged), meaning_of(stored)
    # A stream runs for months, and a heartbeat says nothing new about that past.
    only_progressed = (
        now.is_stream
        and (now.state, now.job, now.outputs.keys()) == (RUNNING, before.job, before.outputs.keys())
        and before.is_stream
        and not before.checks
    )
    return Update(now, before, heard_from if only_progressed else merged.first_at)


def _run_row(meaning: Meaning) -> sql.Row:
    activity = meaning.activity
    failure = value_of(activity.details.failure)
    remark = dags.remark_on(activity) if meaning.state == FAILED else ""
    parent = value_of(activity.details.parent)
    place, code, attempt = activity.details.place, activity.details.code, activity.details.attempt
    return {
        "id": activity.id,
        "job_id": meaning.job,
        "state": meaning.state,
        "started_at": activity.started_at,
        "ended_at": meaning.ended_at,
        "happened_at": meaning.happened_at,
        "parent_id": parent if parent != activity.id else None,
        "execution": meaning.execution,
        "error_summary": failure.summary if failure else remark,
        "is_step": meaning.is_step,
        "is_query": meaning.is_query,
        "is_stream": meaning.is_stream,
        "is_production": value_of(activity.details.is_production) is not False,
        "is_test": meaning.is_test,
        "interval_start": meaning.interval_start,
        "part": meaning.part,
        "has_outputs": bool(meaning.outputs),
        "has_failing_check": meaning.has_failing_check,
        "heard_at": activity.last_at,
        "review_at": activity.last_at,
        "is_lost": False,
        "environment": meaning.environment,
        "host": place.value.host if place else "",
        "revision": code.value.revision[:LONGEST_INDEXED] if code else "",
        "retry_count": min(max((attempt.value.number or 1) - 1, 0), 10**9) if attempt else 0,
        "labels": meaning.labels,
        "facts": sql.as_json(activity),
    }


def _access_rows(meaning: Meaning) -> list[sql.Row]:
    inputs = [_access_row(meaning, *item, False) for item in meaning.activity.inputs.items()]
    return inputs + [_access_row(meaning, *item, True) for item in meaning.outputs.items()]


def _access_row(meaning: Meaning, key: str, usage: Usage, is_output: bool) -> sql.Row:
    statistics = value_of(usage.statistics)
    loaded_at = meaning.loaded_at(usage) if is_output else None
    return {
        "activity_id": meaning.activity.id,
        "name_id": key,
        "is_output": is_output,
        "job_id": meaning.job,
        "happened_at": meaning.happened_at,
        "first_at": meaning.activity.first_at,
        "last_at": meaning.activity.last_at,
        "schema_id": value_of(usage.schema),
        "schema_at": usage.schema.at if usage.schema else None,
        "schema_is_firm": is_output and meaning.state in (SUCCEEDED, RUNNING, None),
        "sources": meaning.sources.get(key) if is_output else None,
        "queries_id": value_of(usage.queries or meaning.activity.details.queries)
        if is_output
        else None,
        "partition": value_of(usage.partition),
        "version": usage.version.value[:LONGEST_INDEXED] or None if usage.version else None,
        "schema_version": meaning.schema_version(usage) if is_output else None,
        "sources_are_firm": meaning.state == SUCCEEDED
        or meaning.is_stream
        or meaning.activity.is_definition,
        "loaded_at": loaded_at,
        "is_stream": meaning.is_stream,
        "interval_start": meaning.interval_start if loaded_at else None,
        "interval_end": meaning.interval_end if loaded_at else None,
        "row_count": statistics.row_count if statistics else None,
        "offsets": None if is_output else value_of(usage.offsets) or None,
        "renews": True,
        "replaces": is_output and meaning.replaces(usage),
        "is_drop": meaning.is_drop(usage) if is_output else None,
    }
