from incidents.models.findings import TEST_RUN, Finding, FindingKind
from incidents.models.incidents import Incident, IncidentState
from incidents.models.status import Report, StatusPeriod

__all__ = [
    "TEST_RUN",
    "Finding",
    "FindingKind",
    "Incident",
    "IncidentState",
    "Report",
    "StatusPeriod",
]
