from collections.abc import Iterable

from accounts.actors import Actor
from catalog.assets.restricting import WITHHELD, closed_runs, closed_to
from incidents.models import Finding, FindingKind

# The others' details are Headwater's own words about times and counts.
QUOTING_KINDS = (FindingKind.RUN_FAILED, FindingKind.CHECK_FAILED, FindingKind.RECONCILIATION)


def withhold_details(actor: Actor, findings: Iterable[Finding]) -> None:
    """For findings that are about to be shown, and never saved."""
    quoting = [each for each in findings if each.kind in QUOTING_KINDS and each.detail]
    if not quoting or actor.is_admin:
        return
    closed = closed_to(actor).filter(id__any={each.dataset_id or 0 for each in quoting})
    datasets = set(closed.values_list("id", flat=True))
    runs = closed_runs(actor, {each.run_id for each in quoting if each.run_id})
    for finding in quoting:
        if finding.dataset_id in datasets or finding.run_id in runs:
            finding.detail, finding.observed, finding.expected = WITHHELD, None, None
