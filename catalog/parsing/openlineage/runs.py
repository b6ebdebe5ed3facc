"""Reads what an event says of its job and its run."""

from contextlib import suppress
from datetime import datetime
from uuid import UUID

from catalog.parsing.digests import key_of
from catalog.parsing.facts import (
    Activity,
    ActivityDetails,
    AirflowTask,
    Attempt,
    Code,
    Failure,
    JobType,
    Place,
    Usage,
)
from catalog.parsing.names import PRODUCTION, job_name, means_production
from catalog.parsing.openlineage import facets
from catalog.parsing.openlineage.datasets import identify, state_sources
from catalog.parsing.openlineage.envelope import Facets, Job
from catalog.parsing.openlineage.reading import (
    MAX_LABEL_LENGTH,
    Reading,
    as_text,
    check_outcomes,
    labels,
)
from catalog.parsing.queries import Query
from catalog.parsing.times import parse_time


def read_job(reading: Reading, job: Job, activity: Activity) -> str:
    """Returns the job's key."""
    name = job_name(job.namespace, job.name)
    details = reading.facts.add_job(name)
    activity.details.job = reading.claim(name.key)
    reading.describe(details, job.facets)
    if kind := reading.facet(job.facets, "jobType", facets.JobType):
        details.type = activity.details.type = reading.claim(
            JobType(
                integration=(kind.integration or "").lower(),
                kind=(kind.job_type or "").lower(),
                is_streaming=(kind.processing_type or "").upper() in ("STREAMING", "SERVICE"),
            )
        )
    if source := reading.facet(job.facets, "sourceCodeLocation", facets.SourceCodeLocation):
        code = Code(
            source.url or source.repo_url or "", source.path or "", f"{source.version or ''}"
        )
        details.code = activity.details.code = reading.claim(code)
    if sql := reading.facet(job.facets, "sql", facets.Sql):
        content = reading.facts.add_content(sql.query) if sql.query else None
        activity.details.sql = reading.claim(content)
        is_spark = kind and (kind.integration or "").lower() == "spark"
        dialect = sql.dialect or ("spark" if is_spark else "")
        query = Query(sql.query or "", dialect, is_shared=len(activity.outputs) > 1)
        activity.details.queries = reading.claim(content and reading.facts.add_content([query]))
    if lineage := reading.facet(job.facets, "lineage", facets.Lineage):
        for entry in lineage.entries or ():
            if entry.type != "JOB" and (target := identify(entry)):
                reading.facts.add_dataset(target)
                state_sources(reading, entry, activity.outputs.setdefault(target.key, Usage()))
    return name.key


def read_run(reading: Reading, sent: Facets, job_key: str, details: ActivityDetails) -> None:
    for facet in ("parentRun", "parent"):  # Airflow's first integration sent `parentRun`.
        if (parent := reading.facet(sent, facet, facets.Parent)) and parent.run:
            with suppress(ValueError):
                details.parent = reading.claim(str(UUID(parent.run.run_id or "")))
    if nominal := reading.facet(sent, "nominalTime", facets.NominalTime):
        start, end = nominal.nominal_start_time, nominal.nominal_end_time
        details.interval = reading.claim((_time(reading, start), _time(reading, end)))
    if error := reading.facet(sent, "errorMessage", facets.ErrorMessage):
        details.failure = reading.claim(_failure(reading, error))
    if (tags := reading.facet(sent, "tags", facets.Tags)) and tags.tags is not None:
        details.tags = reading.claim(labels(tags.tags))
    if tests := reading.facet(sent, "test", facets.Tests):
        details.checks = reading.claim(check_outcomes(tests.tests))
    if context := reading.facet(sent, "headwater_context", facets.HeadwaterContext):
        place = (as_text(each)[:MAX_LABEL_LENGTH] for each in (context.environment, context.host))
        details.place = reading.claim(Place(*place))
    if reading.facet(sent, "headwater_skip", facets.Facet):
        details.is_skipped = reading.claim(True)
    airflow = reading.facet(sent, "airflow", facets.Airflow)
    if airflow and airflow.dag_run and airflow.dag_run.run_id:
        task = airflow.task_instance or facets.AirflowTaskInstance()
        execution = key_of(job_key, airflow.dag_run.run_id, f"{task.map_index}")
        retries = airflow.task.retries if airflow.task else None
        has_more = isinstance(retries, int) and 0 < (task.try_number or 0) <= retries
        attempt = Attempt(execution, task.try_number, task.log_url or "", has_more)
        if airflow.dag and airflow.dag.dag_id and airflow.task and airflow.task.task_id:
            ids = (airflow.dag.dag_id, airflow.dag_run.run_id, airflow.task.task_id)
            attempt.task = AirflowTask(*ids, -1 if task.map_index is None else task.map_index)
        details.attempt = reading.claim(attempt)
    elif context:
        details.is_production = reading.claim(means_production(context.environment or PRODUCTION))
        links = reading.facet(sent, "headwater_links", facets.HeadwaterLinks)
        log_url = (links and links.logs_url) or ""
        number = (context.retry_count or 0) + 1
        has_more = number <= (context.max_retries or 0)
        details.attempt = reading.claim(Attempt("", number, log_url, has_more))


def _time(reading: Reading, text: str | None) -> datetime | None:
    try:
        return parse_time(text) if text else None
    except ValueError:
        reading.notes.append("The nominalTime facet holds a time that is not ISO 8601.")
        return None


def _failure(reading: Reading, error: facets.ErrorMessage) -> Failure | None:
    message, trace = as_text(error.message).strip(), as_text(error.stack_trace).strip()
    if not (message or trace):
        return None
    return reading.facts.add_failure(message or trace.splitlines()[-1], trace)
