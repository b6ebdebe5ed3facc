"""Turns what a sync read from Metabase or Superset into facts."""

from datetime import datetime

import msgspec

from catalog.parsing.digests import key_of
from catalog.parsing.facts import (
    Activity,
    ActivityDetails,
    Claim,
    ColumnLink,
    Facts,
    Listing,
    Record,
    Sources,
    Usage,
)
from catalog.parsing.names import Name
from catalog.parsing.openlineage.events import DECLARED_LINEAGE
from catalog.parsing.queries import VALUE, Query


class Shown(Record):
    """A dashboard or a metric."""

    name: str  # `dashboard/12` or `metric/7`, which a rename leaves as it is.
    title: str
    url: str = ""
    description: str = ""
    owner: str = ""
    is_certified: bool = False
    definition: str = ""
    queries: list[Query] = []
    metrics: list[tuple[str, str]] = []  # Each one's name, and the chart that shows it.


class Snapshot(Record):
    """An entry of the event log."""

    namespace: str
    reporter: str
    at: datetime
    shown: list[Shown]
    is_complete: bool  # So what it lacks has been deleted.


def parse(body: bytes, event_digest: str, received_at: datetime) -> Facts:
    snapshot, facts = msgspec.json.decode(body, type=Snapshot), Facts()
    at, event = snapshot.at, event_digest[:8]

    def key_for(name: str) -> str:
        stored = Name(key_of(snapshot.namespace, name), snapshot.namespace, name)
        facts.add_dataset(stored).type = Claim(at, event, name.partition("/")[0])
        return stored.key

    facts.add_job(DECLARED_LINEAGE)
    said = ActivityDetails(
        Claim(at, event, DECLARED_LINEAGE.key), Claim(at, event, snapshot.reporter)
    )
    statement = facts.activities[event_digest] = Activity(event_digest, False, at, at, said)
    statement.is_definition = True
    for each in snapshot.shown:
        key = key_for(each.name)
        details = facts.datasets[key]
        details.title = Claim(at, event, each.title[:200] or each.name)
        details.url = Claim(at, event, each.url)
        details.description = Claim(at, event, each.description)
        details.owners = Claim(at, event, [each.owner] if each.owner else [])
        details.is_certified = Claim(at, event, each.is_certified)
        details.definition = Claim(at, event, each.definition)
        links: dict[str, set[ColumnLink]] = {}
        for name, chart in each.metrics:
            links.setdefault(key_for(name), set()).add(ColumnLink(VALUE, chart, True))
        sources: Sources = {k: facts.add_content(sorted(found)) for k, found in links.items()}
        usage = statement.outputs[key] = Usage(stated_sources=Claim(at, event, sources))
        if each.queries:
            usage.queries = Claim(at, event, facts.add_content(each.queries))
    if snapshot.is_complete:
        facts.listings.add(Listing(key_of(snapshot.namespace), at, frozenset(statement.outputs)))
    return facts
