"""What differs between two runs."""

from collections.abc import Callable, Container, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from catalog.models import State
from catalog.parsing.facts import Column
from catalog.runs.differences import (
    Changed,
    Comparison,
    Side,
    as_columns,
    as_diff,
    as_duration,
    as_number,
    as_text,
    compare_sides,
)
from catalog.runs.manifests import RunDataset, RunManifest

UNVERSIONED = "an unknown version"
RESULTS = {"pass": "passed", "warn": "warned", "fail": "failed", "error": "could not run"}


def compare_runs(before: RunManifest, after: RunManifest) -> Comparison:
    # What one side cannot tell is unknown, not different.
    is_open = not (before.is_withheld or after.is_withheld)
    has_events = before.has_events and after.has_events
    partly_known: list[str] = []

    def side(
        name: str,
        values: Callable[[RunManifest], Mapping[str, Any]],
        tell: Callable[[str, Any, Any], Changed | None] = as_text,
        is_cause: bool = False,
        is_known: bool = True,
        comes_whole: bool = False,
    ) -> Side:
        was, now = (
            {
                key: value
                for key, value in values(run).items()
                if is_known and value not in (None, "")
            }
            for run in (before, after)
        )
        unsaid = _unsaid(before, was, now, comes_whole) | _unsaid(after, now, was, comes_whole)
        found = _without(Side(name, is_cause, was, now, tell), unsaid)
        if unsaid and (found.before or found.after):
            partly_known.append(f"{name} (in part)")
        return found

    inputs = side("Input versions", _inputs, _as_version, is_cause=True)
    # An unknown version is neither the same as another, nor different.
    blind = [
        name
        for name, read in inputs.after.items()
        if name in inputs.before and UNVERSIONED in (read.words, inputs.before[name].words)
    ]
    inputs = _without(inputs, blind)
    comparison = compare_sides(
        [
            inputs,
            side("Source positions", _positions, is_cause=True),
            side("Code", _code, is_cause=True),
            side("SQL", lambda run: {"SQL": run.sql}, as_diff, True, is_open),
            side(
                "Config", _config, is_cause=True, is_known=is_open and has_events, comes_whole=True
            ),
            side("Input schemas", lambda run: _columns(run.inputs), as_columns, is_cause=True),
            side("Output schemas", lambda run: _columns(run.outputs), as_columns),
            side("Counts", lambda run: _counts(run, has_events), as_number),
            side("Rejections", _rejections, as_number, is_known=has_events),
            side("Checks", _checks),
            side("Outcome", lambda run: _outcome(run, is_open), comes_whole=True),
            side("Duration", lambda run: _durations(run, has_events), as_duration),
            side("Circumstances", _circumstances, comes_whole=True),
        ]
    )
    if inputs.before or inputs.after:
        comparison.unknown.extend(f"The version of {name}" for name in blind)
    comparison.unknown.extend(partly_known)
    return comparison


def _unsaid(
    run: RunManifest, own: Mapping[str, Any], other: Mapping[str, Any], comes_whole: bool
) -> set[str]:
    """What a run that did not succeed may only have had no time to report."""
    if run.state == State.SUCCEEDED or (comes_whole and own):
        return set()
    return other.keys() - own.keys()


def _without(side: Side, subjects: Container[str]) -> Side:
    was, now = (
        {k: v for k, v in each.items() if k not in subjects} for each in (side.before, side.after)
    )
    return side._replace(before=was, after=now)


def _named(datasets: list[RunDataset]) -> Iterator[tuple[str, RunDataset]]:
    namespaces: dict[str, str] = {}
    for each in datasets:
        is_first = namespaces.setdefault(each.name, each.namespace) == each.namespace
        yield (each.name if is_first else f"{each.name} in {each.namespace}"), each


class _Read(NamedTuple):
    dataset: int
    words: str
    made_by: UUID | None


def _inputs(run: RunManifest) -> dict[str, _Read]:
    def words(read: RunDataset) -> str:
        if read.version:
            return f"version {read.version}"
        return f"the load of {_moment(read.loaded_at)}" if read.loaded_at else UNVERSIONED

    return {name: _Read(each.id, words(each), each.made_by) for name, each in _named(run.inputs)}


def _as_version(subject: str, before: _Read | None, after: _Read | None) -> Changed | None:
    if before and after and before.words == after.words:
        return None
    return Changed(
        subject,
        before.words if before else None,
        after.words if after else None,
        dataset=next(each.dataset for each in (after, before) if each),
        before_made_by=before.made_by if before else None,
        after_made_by=after.made_by if after else None,
    )


def _positions(run: RunManifest) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, read in _named(run.inputs):
        found |= {
            f"{name}, partition {p.partition}": f"{p.start} to {p.end}" for p in read.positions
        }
        found[f"{name}, partitions"] = ", ".join(
            f"{each.key} {each.checksum}".strip() for each in read.partitions
        )
    return found


def _code(run: RunManifest) -> dict[str, str]:
    return {"Revision": run.revision, "Path": run.code_path, "Engine": run.engine}


def _config(run: RunManifest) -> dict[str, str]:
    return {"Config release": run.config_release, "Command line": run.command} | {
        name: value or '""' for name, value in run.config.items()
    }


def _columns(datasets: list[RunDataset]) -> dict[str, list[Column] | None]:
    return {
        name: [Column(c.name, c.type, is_nullable=c.is_nullable) for c in each.columns] or None
        for name, each in _named(datasets)
    }


def _counts(run: RunManifest, with_metrics: bool) -> dict[str, float | None]:
    metrics = run.metrics if with_metrics else []
    return {
        **{f"{m.name} ({m.unit})" if m.unit else m.name: m.value for m in metrics},
        **{f"Rows written to {name}": each.rows for name, each in _named(run.outputs)},
        **{f"Rows read from {name}": each.rows for name, each in _named(run.inputs)},
    }


def _rejections(run: RunManifest) -> dict[str, int | None]:
    return {
        f"Rejected {verb} {name}": each.rejected_rows
        for verb, datasets in (("reading", run.inputs), ("writing", run.outputs))
        for name, each in _named(datasets)
    }


def _checks(run: RunManifest) -> dict[str, str]:
    found = {}
    for check in reversed(run.checks):  # The worst of namesakes stays.
        subject = " ".join(filter(None, (check.dataset, check.kind, check.column, check.title)))
        rows = f" on {check.failure_count:,} rows" if check.failure_count else ""
        found[subject] = RESULTS[check.result] + rows
    return found


def _outcome(run: RunManifest, is_open: bool) -> dict[str, object]:
    error = run.error[:2_000] if is_open else ""
    return {"State": run.state, "Error": error, "Exit code": run.exit_code, "Signal": run.signal}


def _durations(run: RunManifest, with_stages: bool) -> dict[str, float | None]:
    took = run.ended_at - run.started_at if run.started_at and run.ended_at else None
    return {"Whole run": None if took is None else took.total_seconds()} | {
        f"Stage {stage.name}": stage.seconds for stage in run.stages if with_stages
    }


def _circumstances(run: RunManifest) -> dict[str, object]:
    interval = " to ".join(map(_moment, filter(None, (run.interval_start, run.interval_end))))
    return {
        "Job": run.job_name,
        "Interval": interval,
        "Environment": run.environment,
        "Host": run.host,
        "Retries": run.retry_count,
    }


def _moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"
