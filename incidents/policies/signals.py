"""What a condition can see. Each signal is read only if a condition names it."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Q

from accounts.actors import NOBODY
from catalog.assets.restricting import closed_runs
from catalog.consumers.advising import consumers_of, needs
from catalog.lineage.impact import ENOUGH_TO_COUNT
from catalog.models import Access, Edge, Health, Kind, Measurement, Promise, Run, State
from incidents.models import Finding, FindingKind
from incidents.policies.situations import Situation, attempt_of, same_work

DAY = timedelta(days=1)
RUNS_COUNTED = 20
ERROR = "run.error"


class Signal(NamedTuple):
    type: type
    meaning: str
    read: Callable[[Situation], Any]  # Where there is nothing to read: None, for the type's zero.
    values: tuple[str, ...] = ()  # All that it can be besides that, where those are few.

    @property
    def type_name(self) -> str:
        names: dict[type, str] = {str: "string", float: "double", timedelta: "duration"}
        return names.get(self.type, self.type.__name__)


def read_signals(situation: Situation, names: Iterable[str]) -> dict[str, object]:
    for name in names:
        if name not in situation.signals:
            signal = SIGNALS[name]
            situation.signals[name] = signal.read(situation) or signal.type()
    return {name: situation.signals[name] for name in names}


def as_recorded(inputs: dict[str, object]) -> dict[str, object]:
    """An error stays with its run, where it can still be restricted or purged."""
    shown = {
        name: f"{value.total_seconds():.0f}s" if isinstance(value, timedelta) else value
        for name, value in inputs.items()
    }
    return shown | ({ERROR: "(see the run)"} if shown.get(ERROR) else {})


def stale_consumers(situation: Situation) -> list[str]:
    if not (dataset := situation.dataset):
        return []
    differences = situation.change.differences if situation.change else []
    broken = [d.before if d.kind == "renamed" else d.column for d in differences if d.is_breaking]
    version, age = _promised_version(situation), _age(situation)
    return [
        each.consumer.name
        for each in consumers_of([dataset.id])
        if any(needs(each, column) for column in broken)
        or each.expected_version not in ("", version)
        or (each.max_age and age and age > each.max_age)
    ]


def failing_checks(situation: Situation) -> list[Finding]:
    kinds = (FindingKind.CHECK_FAILED, FindingKind.RECONCILIATION)
    return [f for f in situation.standing if f.kind in kinds and f.severity == Health.RED]


def _retry_count(situation: Situation) -> int:
    if not (task := situation.task):
        return 0
    earlier = same_work(task).filter(happened_at__lt=task.happened_at, state=State.FAILED)
    numbered = (attempt_of(task).number or 1) - 1
    return max(numbered, earlier.count() if task.execution else 0, situation.retries.count())


def _error(situation: Situation) -> str:
    run = situation.run
    return "" if not run or closed_runs(NOBODY, [run.id]) else run.error_summary


def _error_rate(situation: Situation) -> float:
    if not (run := situation.run):
        return 0
    ended = Run.objects.filter(job=run.job_id, happened_at__lte=situation.at)
    ended = ended.exclude(state__in=(State.RUNNING, State.SKIPPED))
    states = list(ended.order_by("-happened_at").values_list("state", flat=True)[:RUNS_COUNTED])
    return states.count(State.FAILED) / max(len(states), 1)


def _age(situation: Situation) -> timedelta | None:
    loads = Access.objects.filter(
        name__in=situation.name_keys, loaded_at__lte=situation.at, renews=True
    )
    last = loads.order_by("-loaded_at").values_list("loaded_at", flat=True).first()
    return situation.at - last if last else None


def _lag(situation: Situation, unit: str) -> float:
    """The worst of the latest that its job, and the jobs that read its dataset, reported."""
    readers = Edge.objects.filter(upstream__in=situation.datasets, is_current=True)
    jobs = [*readers.exclude(job=None).values_list("job", flat=True)[:ENOUGH_TO_COUNT]]
    own = [situation.run.job_id] if situation.run else []
    recent = Measurement.objects.filter(
        Q(job__in=own) | Q(job__in=jobs, name_id__in=situation.name_keys),
        kind=FindingKind.LAG,
        unit=unit,
        measured_at__range=(situation.at - DAY, situation.at),
    )
    latest = recent.order_by("job_id", "label", "-measured_at").distinct("job_id", "label")
    return max(latest.values_list("value", flat=True), default=0)


def _promised_version(situation: Situation) -> str:
    promises = Promise.objects.filter(dataset__in=situation.datasets[:1])
    return promises.values_list("contract__version", flat=True).first() or ""


def _version(situation: Situation) -> str:
    declared = Access.objects.filter(
        name__in=situation.name_keys, schema_version__isnull=False, happened_at__lte=situation.at
    )
    latest = declared.order_by("-happened_at").values_list("schema_version", flat=True).first()
    return latest or _promised_version(situation)


def _expected_version(situation: Situation) -> str:
    promised = _promised_version(situation)
    expected = (each.expected_version for each in consumers_of([d.id for d in situation.datasets]))
    other = next((each for each in expected if each not in ("", promised)), "")
    return other or promised or _version(situation)


def _is_acknowledged(situation: Situation) -> bool:
    at = situation.incident.acknowledged_at if situation.incident else None
    return at is not None and at <= situation.at


def _is_quarantined(situation: Situation) -> bool:
    held = Q(released_at=None) | Q(released_at__gt=situation.at)
    dataset = situation.dataset
    return bool(dataset and dataset.quarantines.filter(held, made_at__lte=situation.at).exists())


SIGNALS = {
    "run.state": Signal(
        str,
        "running, succeeded, failed, aborted or skipped",
        lambda s: s.run and s.run.state,
        tuple(State.values),
    ),
    "run.job": Signal(str, "The name of its job", lambda s: s.run and s.run.job.name),
    "run.retry_count": Signal(int, "Earlier tries at the same work, by anyone", _retry_count),
    "run.duration": Signal(timedelta, "How long it took", lambda s: s.run and s.run.duration),
    ERROR: Signal(str, "The start of its error; empty if that is restricted", _error),
    "job.error_rate": Signal(float, "The share of its last 20 runs that failed", _error_rate),
    "dataset.name": Signal(str, "Its whole name", lambda s: s.dataset and s.dataset.name),
    "dataset.owner": Signal(str, "Its owner, or else the job's", lambda s: s.owner),
    "dataset.tags": Signal(list, "Its tags", lambda s: s.dataset and s.dataset.tags),
    "dataset.tier": Signal(int, "1, 2 or 3; 0 for none", lambda s: s.dataset and s.dataset.tier),
    "dataset.age": Signal(timedelta, "The time since its last load", _age),
    "dataset.is_late": Signal(
        bool, "Delayed or late", lambda s: any(f.kind == FindingKind.LATE for f in s.standing)
    ),
    "dataset.is_quarantined": Signal(bool, "In whole or in part", _is_quarantined),
    "checks.failing": Signal(int, "How many of its checks fail", lambda s: len(failing_checks(s))),
    "consumers.lag": Signal(
        timedelta,
        "The worst lag that its job or its readers last reported, within a day",
        lambda s: timedelta(seconds=min(_lag(s, "seconds"), 1e9)),
    ),
    "consumers.lag_records": Signal(
        int, "The same, in records", lambda s: int(min(_lag(s, "records"), 1e18))
    ),
    "consumers.stale": Signal(
        int,
        "Consumers that need a column the change broke, another version, or fresher data",
        lambda s: len(stale_consumers(s)),
    ),
    "schema.version": Signal(str, "As its writer last declared it, or else its contract", _version),
    "schema.expected_version": Signal(
        str, "That of a consumer that differs, or else of its contract", _expected_version
    ),
    "schema.breaks_contract": Signal(
        bool,
        "Its columns depart from what is promised or expected",
        lambda s: any(f.kind == FindingKind.CONTRACT_BROKEN for f in s.standing),
    ),
    "schema.is_breaking": Signal(
        bool, "The change can break a reader", lambda s: s.change and s.change.is_breaking
    ),
    "incident.acknowledged": Signal(bool, "Someone has taken its incident", _is_acknowledged),
    "incident.severity": Signal(
        str,
        "red or yellow; empty for no incident",
        lambda s: s.incident and s.incident.severity,
        ("red", "yellow"),
    ),
    "impact.datasets": Signal(int, "Datasets and dashboards downstream", lambda s: s.below[""]),
    "impact.reports": Signal(int, "Reports downstream", lambda s: s.below[Kind.REPORT]),
    "impact.consumers": Signal(int, "Consumers downstream", lambda s: s.below[Kind.CONSUMER]),
}
