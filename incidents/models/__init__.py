from incidents.models.alerts import Alert, Digest, Escalation, Follow, Route
from incidents.models.findings import TEST_RUN, Finding, FindingKind
from incidents.models.gate import Override, Quarantine
from incidents.models.incidents import Entry, Incident, IncidentState, Level, Verdict
from incidents.models.monitoring import (
    Lesson,
    LessonKind,
    Liveness,
    MonitorSettings,
    Outage,
    Unjudged,
)
from incidents.models.reports import (
    Impairment,
    Maintenance,
    Objective,
    Report,
    Share,
    Signal,
    StatusPage,
    Subscriber,
)
from incidents.models.status import Hindsight, StatusPeriod

__all__ = [
    "TEST_RUN",
    "Alert",
    "Digest",
    "Entry",
    "Escalation",
    "Finding",
    "FindingKind",
    "Follow",
    "Hindsight",
    "Impairment",
    "Incident",
    "IncidentState",
    "Lesson",
    "LessonKind",
    "Level",
    "Liveness",
    "Maintenance",
    "MonitorSettings",
    "Objective",
    "Outage",
    "Override",
    "Quarantine",
    "Report",
    "Route",
    "Share",
    "Signal",
    "StatusPage",
    "StatusPeriod",
    "Subscriber",
    "Unjudged",
    "Verdict",
]
