from incidents.models.findings import TEST_RUN, Finding, FindingKind
from incidents.models.incidents import Incident, IncidentState
from incidents.models.monitoring import Lesson, LessonKind, Liveness, MonitorSettings, Outage
from incidents.models.status import Report, StatusPeriod

__all__ = [
    "TEST_RUN",
    "Finding",
    "FindingKind",
    "Incident",
    "IncidentState",
    "Lesson",
    "LessonKind",
    "Liveness",
    "MonitorSettings",
    "Outage",
    "Report",
    "StatusPeriod",
]
