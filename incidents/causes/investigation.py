"""An incident as an engineer would work through it: metrics, then lineage, then logs."""

from dataclasses import dataclass
from datetime import datetime

from accounts.actors import Actor
from catalog.assets.restricting import may_see_run
from catalog.runs.details import Failure, failure_of
from catalog.runs.output import Output, output_of
from incidents.causes.suspects import Suspect, suspects_of
from incidents.causes.symptoms import HOUR, Symptom, symptom_of
from incidents.models import Finding, FindingKind
from incidents.withholding import withhold_details

WELL_EXPLAINED = 0.7


@dataclass(frozen=True)
class Investigation:
    symptom: Symptom
    suspects: list[Suspect]
    failure: Failure | None
    output: Output | None
    is_drop: bool
    explained: float | None  # The share of the drop that the first suspect accounts for.
    to_replay: tuple[datetime, datetime] | None

    @property
    def first(self) -> Suspect | None:
        return self.suspects[0] if self.suspects else None

    @property
    def is_unexplained(self) -> bool:
        return self.is_drop and (self.explained or 0) < WELL_EXPLAINED

    @property
    def accounting(self) -> str:
        if not self.is_drop:
            return ""
        if self.explained is None:
            return (
                "No suspect has a shortfall to set against the drop, so all of it is unexplained."
            )
        share = f"The first suspect accounts for about {self.explained:.0%} of the drop."
        rest = f" The other {1 - self.explained:.0%} is unexplained: look for a second cause."
        return share + rest if self.is_unexplained else share


def investigate(findings: list[Finding], actor: Actor, now: datetime) -> Investigation:
    withhold_details(actor, findings)
    symptom, suspects = symptom_of(findings, now), suspects_of(findings, actor)
    run = suspects[0].run if suspects else None
    # One fault may spoil several loads of a job in a row.
    culprits = [s for s in suspects if run and s.run and s.run.job_id == run.job_id]
    lossy = [
        s for s in culprits if (s.shortfall or 0) > 0 or FindingKind.SKIPPED_OFFSETS in s.evidence
    ]
    intervals = [s.compared.interval for s in lossy if s.compared and s.compared.interval]
    shown = run if run and may_see_run(actor, run.id) else None
    return Investigation(
        symptom,
        suspects,
        failure_of(shown) if shown else None,
        output_of(shown.id) if shown else None,
        is_drop=_drop(symptom) > 0,
        explained=_explained(symptom, [each for each in lossy if each.shortfall]),
        to_replay=(min(intervals)[0], max(end for _, end in intervals)) if intervals else None,
    )


def _drop(symptom: Symptom) -> float:
    """In the metric's unit, or as a share of the rows expected."""
    if symptom.hours:
        return sum(hour.usual - hour.value for hour in symptom.hours)
    finding = symptom.finding
    is_measured = finding.kind in (FindingKind.VOLUME, FindingKind.METRIC)
    if is_measured and finding.observed is not None and finding.expected:
        return 1 - finding.observed / finding.expected
    return 0


def _explained(symptom: Symptom, lossy: list[Suspect]) -> float | None:
    """A load can explain only the hours that it held, and no more of them than the rows it lost."""
    if not lossy or (drop := _drop(symptom)) <= 0:
        return None
    if not symptom.hours:
        return min((lossy[0].shortfall or 0) / drop, 1)
    lost = 0.0
    for suspect in lossy:
        if suspect.compared and (interval := suspect.compared.interval):
            held = [h for h in symptom.hours if interval[0] <= h.start + HOUR / 2 < interval[1]]
            most = (suspect.shortfall or 0) * sum(hour.usual for hour in held)
            lost += min(most, sum(hour.usual - hour.value for hour in held))
    return min(max(lost / drop, 0), 1)
