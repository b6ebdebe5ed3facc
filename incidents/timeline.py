from incidents.grouping.kinds import seniority
from incidents.models import Entry, Finding, Incident

FINDINGS_LISTED, ENTRIES_LISTED = 5, 300


def timeline_of(incident: Incident, findings: list[Finding]) -> list[Entry]:
    """Oldest first: what was recorded, among what its findings tell."""
    naming = [f for f in findings if f.id == incident.root_id or f.headline == incident.title]
    listed = (*sorted(findings, key=seniority)[:FINDINGS_LISTED], *naming[:FINDINGS_LISTED])
    told = [(finding.started_at, finding.headline) for finding in listed]
    if findings and all(finding.ended_at for finding in findings):
        told.append((max(f.ended_at for f in findings if f.ended_at), "Its last finding ended."))
    derived = [Entry(happened_at=at, kind="found", text=text) for at, text in dict.fromkeys(told)]
    recorded = list(incident.entries.order_by("-id")[:ENTRIES_LISTED])[::-1]
    return sorted([*derived, *recorded], key=lambda entry: entry.happened_at)
