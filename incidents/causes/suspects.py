"""Ranks what could have caused an incident, each with its evidence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from accounts.actors import Actor
from catalog.assets.restricting import WITHHELD, closed_runs, withhold_errors
from catalog.dashboards.versions import query_edits
from catalog.lineage.walking import walk
from catalog.models import Asset, QueryVersion, Run, State
from catalog.parsing.facts import value_of
from catalog.runs.output import output_of
from catalog.wording import duration_in_words
from incidents.causes.skips import skip_behind
from incidents.causes.writes import Compared, writes_between
from incidents.grouping.exposure import Loads, last_well
from incidents.grouping.kinds import ONE_PIPELINE_RUN
from incidents.grouping.summing import root_of
from incidents.models import Finding
from incidents.models import FindingKind as Kind

DATASETS_SEARCHED, FINDINGS_READ, RUNS_READ, SUSPECTS_SHOWN = 60, 60, 200, 5
LOOK_BACK = timedelta(days=2)
# How strongly each kind of evidence points to a cause.
WEIGHTS: dict[str, float] = {
    Kind.RUN_FAILED: 5,
    Kind.GONE: 5,
    Kind.SKIPPED_OFFSETS: 5,
    "skip": 5,
    Kind.PRODUCER_SILENT: 8,
    Kind.SOURCE_DOWN: 8,
    Kind.SCHEMA_CHANGED: 4,
    Kind.CONTRACT_BROKEN: 4,
    Kind.QUARANTINED: 4,
    Kind.LATE: 4,
    Kind.RUN_STUCK: 4,
    Kind.VOLUME: 3,
    Kind.RUN_FAST: 3,
    "code": 3,
    "sql": 3,
    "query": 3,
    "log": 1,
}
OTHER_WEIGHT = 2
# What went wrong below an earlier fault is more likely its victim.
VICTIM = 0.25
ALARMING = re.compile(
    r"^.*(restart|rebalanc|resetting offset|out of range|out of memory|killed|timed out).*$",
    re.IGNORECASE | re.MULTILINE,
)


class Evidence(NamedTuple):
    kind: str
    text: str


@dataclass
class Suspect:
    title: str
    url: str
    at: datetime
    dataset: Asset | None = None
    run: Run | None = None
    compared: Compared | None = None
    evidence: dict[str, str] = field(default_factory=dict)
    shortfall: float | None = None  # The share of its usual rows that it did not load.
    is_victim: bool = False

    @property
    def score(self) -> float:
        weight = sum(WEIGHTS.get(kind, OTHER_WEIGHT) for kind in self.evidence)
        return weight * VICTIM if self.is_victim else weight


def suspects_of(findings: list[Finding], actor: Actor) -> list[Suspect]:
    """Strongest first. Its findings are evidence, and so is what changed upstream just before."""
    root = root_of(findings)
    findings = sorted(findings, key=lambda f: f.dataset_id not in _at_root(root))[:FINDINGS_READ]
    since = last_well([root], Loads())[root.id] or root.began_at - LOOK_BACK
    writes = _writes_above(root, findings, since)
    wanted = {UUID(w.run_id) for each in writes for w in (each.write, *each.earlier[-2:])}
    visible = Run.objects.visible_to(actor).select_related("job").defer("job__details")
    runs = visible.in_bulk(wanted | {finding.run_id for finding in findings if finding.run_id})
    withhold_errors(actor, runs.values())
    datasets = Asset.objects.visible_to(actor).in_bulk({each.write.dataset_id for each in writes})

    suspects = _of_findings(findings, root, runs, since)
    failing = {finding.job_id for finding in findings if finding.kind == Kind.RUN_FAILED}
    for compared in writes:
        run = runs[UUID(compared.write.run_id)]
        # Of an earlier try or an echo, the finding's own run tells.
        is_told = run.state == State.FAILED and (run.job_id in failing or run.is_echo)
        # A load that came after the fault showed, or that had done no harm, is no suspect.
        if run.id in suspects or (since < run.happened_at <= root.started_at and not is_told):
            suspect = suspects.setdefault(run.id, _of_run(run))
            suspect.dataset = suspect.dataset or datasets[compared.write.dataset_id]
            _weigh(suspect, compared, _changes(compared, run, runs))

    if root.kind == Kind.LATE and (skip := skip_behind(root, actor)):
        suspects.setdefault(skip.run.id, _of_run(skip.run, root.dataset)).evidence["skip"] = (
            skip.text
        )

    ranked = _ranked([*suspects.values(), *_edits(findings, root, actor)])
    closed = closed_runs(actor, [suspect.run.id for suspect in ranked if suspect.run])
    for suspect in ranked:
        if suspect.run and (line := ALARMING.search(output_of(suspect.run.id).log)):
            said = WITHHELD if suspect.run.id in closed else line[0].strip()[:200]
            suspect.evidence["log"] = f"Its log says: {said}"
    return _ranked(ranked)


def _at_root(root: Finding) -> set[int]:
    return set(filter(None, (root.dataset_id, root.stalled_source_id)))


def _writes_above(root: Finding, findings: list[Finding], since: datetime) -> list[Compared]:
    starts = _at_root(root)
    upstream = [*starts, *walk(starts, "upstream", enough=DATASETS_SEARCHED).hops]
    until = max(f.started_at for f in (root, *findings) if f.dataset_id == root.dataset_id)
    until = min(until, root.started_at + LOOK_BACK) + ONE_PIPELINE_RUN
    writes = writes_between(upstream[:DATASETS_SEARCHED], since - ONE_PIPELINE_RUN, until)
    return writes[-RUNS_READ:]


def _of_findings(
    findings: list[Finding], root: Finding, runs: dict[UUID, Run], since: datetime
) -> dict[object, Suspect]:
    """One for each run, and for each finding that has none."""
    suspects: dict[object, Suspect] = {}
    for finding in findings:
        if finding.kind == Kind.LATE and (finding.id != root.id or root.stalled_source_id):
            continue  # It is only waiting.
        run = runs.get(finding.run_id) if finding.run_id else None
        suspect = suspects.setdefault(run.id if run else finding.id, _of_finding(finding, run))
        suspect.evidence.setdefault(finding.kind, _said(finding))
        suspect.is_victim = root.stalled_source_id is not None or (
            suspect.dataset is not None and suspect.dataset.id != root.dataset_id
        )
        is_counted = finding.kind in (Kind.VOLUME, Kind.SKIPPED_OFFSETS)
        if is_counted and finding.expected and finding.observed is not None:
            suspect.shortfall = max(1 - finding.observed / finding.expected, suspect.shortfall or 0)
    if source := root.stalled_source:
        stalled = {Kind.LATE.value: "It stopped loading, and the late datasets all wait for it."}
        url = source.get_absolute_url()
        suspects["stalled"] = Suspect(source.name, url, since, source, evidence=stalled)
    return suspects


def _ranked(suspects: list[Suspect]) -> list[Suspect]:
    with_evidence = [suspect for suspect in suspects if suspect.evidence]
    return sorted(with_evidence, key=lambda suspect: (-suspect.score, suspect.at))[:SUSPECTS_SHOWN]


def _of_run(run: Run, dataset: Asset | None = None) -> Suspect:
    return Suspect(run.job.name, run.get_absolute_url(), run.happened_at, dataset, run)


def _of_finding(finding: Finding, run: Run | None) -> Suspect:
    if run:
        return _of_run(run, finding.dataset)
    if dataset := finding.dataset:
        return Suspect(dataset.name, dataset.get_absolute_url(), finding.started_at, dataset)
    return Suspect(finding.signature or "Headwater", "", finding.started_at)


def _said(finding: Finding) -> str:
    if finding.kind == Kind.RUN_FAILED:
        return f"It failed: {finding.detail}" if finding.detail else "It failed."
    if finding.kind == Kind.LATE:
        return f"It went late, with no fault found upstream. {finding.detail}"
    if finding.kind == Kind.CHECK_FAILED:
        return f"The check {finding.summary}. {finding.detail}".strip()
    if finding.kind in (Kind.SKIPPED_OFFSETS, Kind.AT_RISK, Kind.OVERDUE) or not (
        finding.job_id or finding.dataset_id
    ):
        return finding.detail
    return f"It {finding.summary}." if finding.is_clause else f"{finding.headline}."


def _changes(compared: Compared, run: Run, runs: dict[UUID, Run]) -> Iterator[Evidence]:
    """What is plain from its own history, whether or not a monitor has learned it yet."""
    write, previous = compared.write, compared.previous
    if write.state == State.FAILED:
        yield Evidence(Kind.RUN_FAILED, f"It failed. {run.error_summary}".strip())
    if write.state == State.SUCCEEDED and write.took and (usual := compared.usual_time):
        pace = f"{duration_in_words(write.took, 1)}, usually {duration_in_words(usual, 1)}"
        if abs(write.took - usual) > timedelta(minutes=1) and not 0.4 < write.took / usual < 2.5:
            is_fast = write.took < usual
            kind, took = (Kind.RUN_FAST, "took only") if is_fast else (Kind.RUN_SLOW, "took")
            yield Evidence(kind, f"It {took} {pace}.")
    if write.rows is not None and (rows := compared.row_range) and write.rows < 0.7 * rows[0]:
        yield Evidence(Kind.VOLUME, f"It loaded {write.rows:,} rows, usually {rows[1]:,.0f}.")
    if previous is None:
        return
    if write.schema_id and previous.schema_id and write.schema_id != previous.schema_id:
        yield Evidence("schema", "It wrote other columns or types than the run before.")
    now, before = run.activity.details, runs[UUID(previous.run_id)].activity.details
    revision, earlier = ((c.revision if (c := value_of(d.code)) else "") for d in (now, before))
    if revision and earlier and revision != earlier:
        yield Evidence(
            "code", f"It is the first run of revision {revision[:12]}, after {earlier[:12]}."
        )
    # SQL that holds its run's dates differs every time, which says nothing.
    usual_sql = {value_of(runs[UUID(w.run_id)].activity.details.sql) for w in compared.earlier[-2:]}
    if len(usual_sql) == 1 and all(usual_sql) and value_of(now.sql) not in (None, *usual_sql):
        yield Evidence("sql", "Its SQL differs from that of the last run that succeeded.")


def _weigh(suspect: Suspect, compared: Compared, changes: Iterator[Evidence]) -> None:
    suspect.compared = suspect.compared or compared
    for kind, text in changes:
        suspect.evidence.setdefault(kind, text)
    rows, usual = compared.write.rows, compared.row_range
    if compared.write.state == State.FAILED:
        suspect.shortfall = 1
    elif suspect.shortfall is None and Kind.VOLUME in suspect.evidence and usual and usual[1]:
        suspect.shortfall = 1 - (rows or 0) / usual[1]


def _edits(findings: list[Finding], root: Finding, actor: Actor) -> Iterator[Suspect]:
    """An edited query changes what people see, though it cannot harm the tables that it reads."""
    span = (root.began_at - LOOK_BACK, root.started_at + ONE_PIPELINE_RUN)
    saved = QueryVersion.objects.filter(edited_at__range=span).values_list("name__asset", flat=True)
    if not (edits := [each for each in query_edits(set(saved), *span) if each.before is not None]):
        return  # It saves a walk of all that lies below a hub.
    at_fault = {finding.dataset_id for finding in findings if finding.dataset_id}
    reached = at_fault | walk(at_fault, "downstream").hops.keys()
    edits = [edit for edit in edits if edit.asset_id in reached]
    assets = Asset.objects.visible_to(actor).in_bulk({edit.asset_id for edit in edits})
    for edit in edits:
        asset, by = assets[edit.asset_id], f" by {edit.edited_by}" if edit.edited_by else ""
        yield Suspect(
            asset.name,
            asset.get_absolute_url(),
            edit.edited_at,
            asset,
            evidence={"query": f"Its query {edit.title} was edited{by}."},
            is_victim=asset.id != root.dataset_id,
        )
