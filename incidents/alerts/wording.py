"""What each message about an incident says."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from accounts.actors import NOBODY
from catalog.assets.curating import curation_of
from catalog.assets.restricting import closed_runs
from catalog.models import Run
from catalog.models.assets import Sensitivity
from catalog.parsing.facts import value_of
from catalog.runs.details import failure_of
from catalog.wording import counted, duration_in_words
from incidents.alerts.audience import Affected, route_of
from incidents.grouping.kinds import seniority
from incidents.models import Finding, FindingKind, Incident, IncidentState
from outbox.models import Site
from outbox.notices import Notice, clipped

NAMES_SHOWN, NAMES_SENT = 5, 100
RESTRICTED = Sensitivity.RESTRICTED


def opened(incident: Incident, findings: list[Finding], affected: Affected, site: Site) -> Notice:
    telling = _most_telling(incident, findings)
    run = Run.objects.filter(id=telling.run_id).first() if telling.run_id else None
    detail = _detail(telling, run)
    at_fault = {finding.dataset_id for finding in findings if finding.ended_at is None} - {None}
    facts = {
        "Began": local_time(incident.opened_at, site),
        "At risk": next(
            (
                f.detail
                for f in findings
                if f.kind == FindingKind.AT_RISK and f != telling and not f.ended_at
            ),
            "",
        ),
        "Reports": listed(affected.reports),
        "Consumers": listed(affected.consumers),
        "Critical datasets": listed(affected.critical),
        "Spread to": counted(len(at_fault), "dataset") if len(at_fault) > 1 else "",
        "Owner": incident.owner or "None",
    }
    links = {
        "Open the incident": site.link(incident.get_absolute_url()),
        "Log": _log_of(run, site) if run else "",
        "Runbook": runbook_of(incident),
    }
    data = _data(incident, site) | {
        "error": detail,
        "reports": affected.reports[:NAMES_SENT],
        "consumers": affected.consumers[:NAMES_SENT],
        "log_url": links["Log"],
    }
    return Notice(
        "incident.opened",
        f"Reopened: {incident.title}" if incident.reopenings else incident.title,
        detail,
        facts=[fact for fact in facts.items() if fact[1]],
        links=[link for link in links.items() if link[1]],
        step="trigger",
        data=data,
    )


def heads_up(notice: Notice, label: str, names: list[str]) -> Notice:
    facts = [(label, listed(names)), *notice.facts]
    return replace(notice, type="incident.heads_up", title=f"Heads-up: {notice.title}", facts=facts)


def escalated(notice: Notice, paged_at: datetime, now: datetime) -> Notice:
    title = f"Not acknowledged for {duration_in_words(now - paged_at, units=1)}: {notice.title}"
    return replace(notice, type="incident.escalated", title=title, is_page=True)


def acknowledged(incident: Incident, site: Site) -> Notice:
    title = f"Acknowledged: {incident.title}"
    return Notice("incident.acknowledged", title, step="acknowledge", data=_data(incident, site))


def muted(incident: Incident, site: Site) -> Notice:
    data = _data(incident, site) | {"muted_until": incident.muted_until}
    return Notice("incident.muted", f"Muted: {incident.title}", step="acknowledge", data=data)


def recovered(incident: Incident, over_at: datetime, site: Site) -> Notice:
    word, text = "Recovered", f"It lasted {duration_in_words(over_at - incident.opened_at)}."
    if incident.state == IncidentState.WITHDRAWN:
        word, text = "Withdrawn", "Later events or rules show that there was no fault."
    elif incident.closed_at:
        word, text = "Resolved", "A person resolved it."
    elif incident.is_open and incident.is_lowered:
        word, text = "Lowered to a warning", "It still stands, and is on the review list."
    elif incident.is_open:
        text = "Only warnings remain."
    facts = [("Cause", incident.get_verdict_display())] if incident.verdict else []
    links = [("Open the incident", site.link(incident.get_absolute_url()))]
    title, data = f"{word}: {incident.title}", _data(incident, site)
    return Notice("incident.resolved", title, text, facts, links, step="resolve", data=data)


def storm_over() -> Notice:
    return Notice("storm.resolved", "Recovered: every incident of that summary", step="resolve")


def summary(kind: str, title: str, incidents: Sequence[Incident], site: Site) -> Notice:
    shown = incidents[: NAMES_SHOWN * 4]
    items = [(_with_state(each), site.link(each.get_absolute_url())) for each in shown]
    return Notice(
        kind,
        title,
        f"These are the first {len(shown)}." if len(shown) < len(incidents) else "",
        items=items,
        links=[("All incidents", site.link("/incidents/"))],
        data={"incidents": [_data(each, site) for each in incidents[:NAMES_SENT]]},
    )


def runbook_of(incident: Incident) -> str:
    """Its own, or its root dataset's, or that dataset's owner's."""
    of_dataset = curation_of(incident.root_dataset).runbook if incident.root_dataset else ""
    route = route_of(incident.owner)
    return incident.runbook or of_dataset or (route.runbook if route else "")


def local_time(moment: datetime, site: Site) -> str:
    local = moment.astimezone(ZoneInfo(site.zone))
    return f"{local.day} {local:%b, %H:%M %Z}"


def listed(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(clipped(name, 50) for name in names[:NAMES_SHOWN]) + more


def _with_state(incident: Incident) -> str:
    return incident.title if incident.is_open else f"Recovered: {incident.title}"


def _data(incident: Incident, site: Site) -> dict[str, Any]:
    return {
        "id": incident.id,
        "title": clipped(incident.title, 1_000),
        "root_dataset": incident.root_dataset.name if incident.root_dataset else None,
        "owner": incident.owner,
        "url": site.link(incident.get_absolute_url()),
    }


def _most_telling(incident: Incident, findings: list[Finding]) -> Finding:
    """At the root, what still stands; of that, a failure, which comes with an error."""
    return min(
        findings,
        key=lambda finding: (
            finding.dataset_id != incident.root_dataset_id,
            finding.ended_at is not None,
            finding.kind != FindingKind.RUN_FAILED,
            finding.severity,
            seniority(finding),
        ),
    )


def _detail(finding: Finding, run: Run | None) -> str:
    failure = failure_of(run) if run and finding.kind == FindingKind.RUN_FAILED else None
    is_restricted = finding.dataset and finding.dataset.sensitivity == RESTRICTED
    if is_restricted or (run and closed_runs(NOBODY, [run.id])):
        return ""
    if not (lines := failure.message.strip().splitlines() if failure else []):
        return clipped(finding.detail, 500)
    # Python puts what went wrong last, and dbt under a line that only names the model.
    if lines[0].startswith("Traceback (most recent call last)"):
        return clipped(lines[-1], 500)
    return clipped(" ".join(lines[:2] if " Error in " in lines[0] else lines[:1]), 500)


def _log_of(run: Run, site: Site) -> str:
    attempt = value_of(run.activity.details.attempt)
    is_linked = attempt and attempt.log_url.lower().startswith(("http://", "https://"))
    return attempt.log_url if attempt and is_linked else site.link(run.get_absolute_url())
