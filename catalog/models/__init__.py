from catalog.models.assets import (
    Asset,
    Content,
    Curation,
    DatasetName,
    Kind,
    Registration,
    SearchEntry,
)
from catalog.models.checks import Check, CheckResult, Result
from catalog.models.events import Change, Event, Producer, QueuedEvent
from catalog.models.lineage import Edge, Origin
from catalog.models.releases import Artifact, Listed, Release, Scope
from catalog.models.rules import NamespaceAlias, NamingRule
from catalog.models.runs import Access, Heartbeat, Job, Run, State
from catalog.models.samples import MetricSample
from catalog.models.status import Health, Pulse, Status

__all__ = [
    "Access",
    "Artifact",
    "Asset",
    "Change",
    "Check",
    "CheckResult",
    "Content",
    "Curation",
    "DatasetName",
    "Edge",
    "Event",
    "Health",
    "Heartbeat",
    "Job",
    "Kind",
    "Listed",
    "MetricSample",
    "NamespaceAlias",
    "NamingRule",
    "Origin",
    "Producer",
    "Pulse",
    "QueuedEvent",
    "Registration",
    "Release",
    "Result",
    "Run",
    "Scope",
    "SearchEntry",
    "State",
    "Status",
]
