"""An occasion's subject, with all that lies around it, as it stood at one moment.

A subject is a run's id, a finding's, an incident's, `DATASET/ACTIVITY` for a change of schema, or
a dataset's id (or nothing) for a schedule.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from uuid import UUID

from django.db.models import Q, QuerySet

from catalog import sql
from catalog.lineage.walking import walk
from catalog.models import Access, Asset, Health, Run, SchemaChange, State
from catalog.models.assets import AUDIENCES
from catalog.parsing.digests import key_of
from catalog.parsing.facts import Attempt, value_of
from catalog.parsing.names import PRODUCTION
from incidents.models import Action, Finding, FindingKind, Incident
from incidents.policies.rules import Scope, Trigger

MOST_DATASETS, ANCESTORS_READ = 50, 4

# What a run wrote, or what a test read.
CONCERNED = """
    SELECT activity_id, (SELECT asset_id FROM catalog_datasetname WHERE key = name_id)
    FROM catalog_access
    WHERE activity_id = ANY(%(runs)s::uuid[])
        AND is_output <> (activity_id = ANY(%(tests)s::uuid[]))
"""
# A simulation loads thousands of each. The other fields are loaded for the few that act.
OF_RUNS = (
    *("state", "started_at", "ended_at", "happened_at", "parent_id", "execution", "part"),
    *("is_test", "is_echo", "is_production", "error_summary"),
    *("job__name", "job__owner", "job__tags"),
)
OF_DATASETS = ("name", "owner", "tags", "tier", "environment", "is_temporary")


@dataclass
class Situation:
    trigger: str
    subject: str
    at: datetime
    headline: str
    datasets: list[Asset] = field(default_factory=list)
    own_run: Run | None = None
    findings: list[Finding] = field(default_factory=list)  # Its own, ended or not.
    own_incident: Incident | None = None
    change: SchemaChange | None = None
    signals: dict[str, object] = field(default_factory=dict)  # Those read so far.
    is_trial: bool = False  # Nothing will be done, so no message need be prepared.

    @property
    def dataset(self) -> Asset | None:
        return self.datasets[0] if self.datasets else None

    @property
    def is_routine(self) -> bool:
        """Nothing went wrong, so a condition that does not hold is not worth a record."""
        if self.trigger == Trigger.RUN_ENDED and self.own_run:
            return self.own_run.state in (State.SUCCEEDED, State.SKIPPED)
        return self.trigger == Trigger.SCHEDULE

    @cached_property
    def run(self) -> Run | None:
        """Its own, or the last that wrote its dataset or failed to."""
        if self.own_run or not self.dataset:
            return self.own_run
        written = Access.objects.filter(
            name__in=self.name_keys, is_output=True, happened_at__lte=self.at
        ).exclude(job=None)
        last = written.order_by("-happened_at").values_list("job_id", flat=True).first()
        runs = Run.objects.filter(job=last, happened_at__lte=self.at).select_related("job")
        return runs.order_by("-happened_at").first() if last else None

    @cached_property
    def name_keys(self) -> list[UUID]:
        return list(self.dataset.names.values_list("key", flat=True)) if self.dataset else []

    @cached_property
    def below(self) -> Counter[str]:
        """Of all that lies downstream, how many are reports, consumers and (under "") the rest."""
        reached = walk([dataset.id for dataset in self.datasets], "downstream").hops
        audiences = Asset.objects.filter(kind__in=AUDIENCES).values_list("id", "kind")
        kinds = dict(audiences) if reached else {}
        return Counter(kinds.get(asset_id, "") for asset_id in reached)

    @cached_property
    def standing(self) -> list[Finding]:
        """Every finding of its datasets."""
        return list(standing_at(self.at).filter(dataset__in=self.datasets).order_by("id"))

    @cached_property
    def incident(self) -> Incident | None:
        if self.own_incident:
            return self.own_incident
        near = self.findings or (self.standing if self.trigger != Trigger.RUN_ENDED else [])
        return next((finding.incident for finding in near if finding.incident_id), None)

    @cached_property
    def owner(self) -> str:
        job_owner = self.own_run.job.owner if self.own_run else ""
        of_incident = self.own_incident.owner if self.own_incident else ""
        of_dataset = self.dataset.owner if self.dataset else ""
        return of_dataset or job_owner or of_incident

    @cached_property
    def job_tags(self) -> list[str]:
        return self.own_run.job.tags if self.own_run else []

    def within(self, scope: Scope) -> "Situation | None":
        """Narrowed to the datasets that a scope covers; None if it is outside."""
        if not self.datasets:
            return self if scope.covers(self.owner, self.job_tags, None) else None
        covered = [
            each
            for each in self.datasets
            if scope.covers(
                each.owner or self.owner,
                (*each.tags, *self.job_tags) if scope.tags else (),
                each.id,
            )
        ]
        if len(covered) == len(self.datasets):
            return self
        return replace(self, datasets=covered, signals={}) if covered else None

    @cached_property
    def why_over(self) -> str:
        """Why there is nothing left to mend, if so."""
        if self.is_routine:
            return ""
        incident, run = self.incident, self.own_run
        if self.findings and all(f.ended_at and f.ended_at <= self.at for f in self.findings):
            return "the fault has already recovered"
        if incident and incident.closed_at and incident.closed_at <= self.at:
            return "a person has resolved its incident"
        if self.trigger == Trigger.RUN_ENDED and run and run.happened_at < self.at:
            later = same_work(run).filter(happened_at__gt=run.happened_at, happened_at__lte=self.at)
            if later.filter(state=State.SUCCEEDED).exists():
                return "the fault has already recovered"
        return ""

    @cached_property
    def task(self) -> Run | None:
        return task_of(self.run) if self.run else None

    @cached_property
    def series(self) -> str | None:
        """Shared by the tries at one piece of work, or else by a job's failures in a row."""
        if not (task := self.task):
            return None
        good = same_work(task).filter(state=State.SUCCEEDED, happened_at__lt=task.happened_at)
        since = good.order_by("-happened_at").values_list("id", flat=True).first()
        return key_of(str(task.job_id), str(task.execution), str(task.part), str(since))

    @cached_property
    def retries(self) -> QuerySet[Action]:
        """Those that Headwater has asked for."""
        asked = Action.objects.filter(series=self.series, decision__decided_at__lte=self.at)
        return asked.exclude(key=None) if self.series else Action.objects.none()


def standing_at(moment: datetime) -> QuerySet[Finding]:
    return Finding.objects.filter(Q(ended_at=None) | Q(ended_at__gt=moment), started_at__lte=moment)


def attempt_of(run: Run) -> Attempt:
    return value_of(run.activity.details.attempt) or Attempt("")


def task_of(run: Run) -> Run:
    """What an orchestrator can run again: the Airflow task that it ran inside, or else itself."""
    outer: Run | None = run
    for _ in range(ANCESTORS_READ):
        if outer and attempt_of(outer).task:
            return outer
        if outer:
            outer = Run.objects.filter(id=outer.parent_id).first() if outer.parent_id else None
    return run


def same_work(run: Run) -> QuerySet[Run]:
    runs = Run.objects.filter(job=run.job_id)
    runs = runs.filter(execution=run.execution) if run.execution else runs
    return runs.filter(Q(part=run.part) | Q(part=None)) if run.part else runs


def situation_of(trigger: str, subject: str, at: datetime) -> Situation | None:
    """None if later events show that it did not happen, or another subject tells of it."""
    if trigger == Trigger.RUN_ENDED:
        return situations_of_runs([subject], at).get(subject)
    situation = Situation(trigger, subject, at, "")
    read = {
        Trigger.CHECK_FAILED: _read_finding,
        Trigger.DATASET_LATE: _read_finding,
        Trigger.SCHEMA_CHANGED: _read_change,
        Trigger.INCIDENT_OPENED: _read_incident,
        Trigger.SCHEDULE: _read_dataset,
    }[Trigger(trigger)]
    read(situation)
    return situation if situation.headline else None


def situations_of_runs(run_ids: Collection[str], at: datetime) -> dict[str, Situation]:
    """In four queries, however many they are."""
    runs = Run.objects.filter(id__any=run_ids).select_related("job").only(*OF_RUNS)
    used, tests = defaultdict(set), sql.as_array(run.id for run in runs if run.is_test)
    for run_id, asset_id in sql.query(CONCERNED, runs=sql.as_array(run_ids), tests=tests):
        used[run_id].add(asset_id)
    situations, failures_of = {}, _failures_of([run for run in runs if run.state == State.FAILED])
    concerned: dict[str, set[int | None]] = {}
    for run in runs:
        key, failures = str(run.id), failures_of.get(run.id, [])
        headline = f"{run.job.name} {run.state}"
        situations[key] = Situation(Trigger.RUN_ENDED, key, at, headline, [], run, failures)
        # A failed run often names no outputs, and its findings have the usual ones.
        concerned[key] = used[key] or {f.dataset_id for f in failures}
    ids = set(filter(None, set().union(*concerned.values())))
    datasets = Asset.objects.filter(id__any=ids, is_temporary=False).only(*OF_DATASETS)
    by_id = {dataset.id: dataset for dataset in datasets}
    for key, situation in situations.items():
        own = (by_id[id_] for id_ in concerned[key] if id_ in by_id)
        situation.datasets = sorted(own, key=lambda dataset: dataset.name)[:MOST_DATASETS]
    return situations


def _failures_of(runs: list[Run]) -> dict[UUID, list[Finding]]:
    """For each, the findings of its job's failure that stood when it ended."""
    if not runs:
        return {}
    failures = Finding.objects.filter(
        Q(ended_at=None) | Q(ended_at__gte=min(run.happened_at for run in runs)),
        kind=FindingKind.RUN_FAILED,
        job__key__any={run.job_id for run in runs},
        started_at__lte=max(run.happened_at for run in runs),
    )
    by_job = defaultdict(list)
    for finding in failures.select_related("incident").order_by("id"):
        by_job[finding.job_id].append(finding)
    return {
        run.id: [
            finding
            for finding in by_job[run.job_id]
            if finding.started_at <= run.happened_at <= (finding.ended_at or run.happened_at)
        ]
        for run in runs
    }


def _read_finding(situation: Situation) -> None:
    """Checks that fail together are one occasion, which the first of them stands for."""
    finding = Finding.objects.filter(id=situation.subject).select_related("dataset").first()
    if not (finding and finding.dataset):
        return
    alike = Finding.objects.filter(
        dataset=finding.dataset, kind=finding.kind, started_at=finding.started_at
    )
    if situation.trigger == Trigger.CHECK_FAILED:
        alike = alike.filter(Q(severity=Health.RED) | Q(id=finding.id))
    situation.findings = list(alike.order_by("id"))
    if situation.findings[0] == finding:
        situation.datasets, situation.headline = [finding.dataset], finding.headline


def _read_change(situation: Situation) -> None:
    dataset_id, _, activity_id = situation.subject.partition("/")
    changes = SchemaChange.objects.filter(dataset=int(dataset_id), activity_id=activity_id)
    if change := changes.select_related("dataset").first():
        found = change.dataset.findings.filter(kind=FindingKind.SCHEMA_CHANGED)
        situation.findings = list(found.filter(started_at=change.changed_at))
        situation.change, situation.datasets = change, [change.dataset]
        situation.own_run = _run(activity_id)
        situation.headline = f"{change.dataset.name}: {change.summary}"


def _read_incident(situation: Situation) -> None:
    incident = Incident.objects.filter(id=situation.subject, merged_into=None).first()
    if not (incident and (root := incident.root)):
        return
    situation.own_incident, situation.headline = incident, incident.title
    situation.findings = list(incident.findings.order_by("id"))
    situation.datasets = [incident.root_dataset] if incident.root_dataset else []
    failures = [f for f in situation.findings if f.kind == FindingKind.RUN_FAILED]
    failure = next((f for f in failures if not f.ended_at), root if root in failures else None)
    situation.own_run = _run(failure.run_id) if failure else None
    if root.kind in (FindingKind.SCHEMA_CHANGED, FindingKind.CONTRACT_BROKEN):
        changes = SchemaChange.objects.filter(dataset=root.dataset, changed_at__lte=root.started_at)
        situation.change = changes.order_by("-changed_at").first()


def _read_dataset(situation: Situation) -> None:
    if not situation.subject:
        situation.headline = "Its schedule"
    elif dataset := Asset.objects.filter(id=situation.subject).first():
        situation.datasets, situation.headline = [dataset], f"Its schedule, for {dataset.name}"


def is_watched(situation: Situation) -> bool:
    """Policies leave alone what never alerts, and a run that only echoes another's failure."""
    run = situation.own_run if situation.trigger == Trigger.RUN_ENDED else None
    if run and (run.is_echo or not run.is_production):
        return False
    watched = [d for d in situation.datasets if d.environment == PRODUCTION and not d.is_temporary]
    return bool(watched or not situation.datasets)


def _run(run_id: object) -> Run | None:
    return Run.objects.filter(id=str(run_id)).select_related("job").first() if run_id else None
