from incidents.models.alerts import Alert, Digest, Escalation, Follow, Route
from incidents.models.findings import TEST_RUN, Finding, FindingKind
from incidents.models.incidents import Entry, Incident, IncidentState, Level, Verdict
from incidents.models.monitoring import Lesson, LessonKind, Liveness, MonitorSettings, Outage
from incidents.models.status import Report, StatusPeriod

__all__ = [
    "TEST_RUN",
    "Alert",
    "Digest",
    "Entry",
    "Escalation",
    "Finding",
    "FindingKind",
    "Follow",
    "Incident",
    "IncidentState",
    "Lesson",
    "LessonKind",
    "Level",
    "Liveness",
    "MonitorSettings",
    "Outage",
    "Report",
    "Route",
    "StatusPeriod",
    "Verdict",
]
