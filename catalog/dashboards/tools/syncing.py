"""Reads a tool's dashboards, and appends what it read to the event log."""

from collections import Counter
from datetime import datetime, timedelta

import httpx
import msgspec
from django.db import transaction

from accounts.encryption import WrongKey, unseal
from catalog.dashboards.tools.metabase import Metabase
from catalog.dashboards.tools.session import Session, SyncFailed, Unreadable
from catalog.dashboards.tools.superset import Superset
from catalog.ingest.cleaning import clean_event
from catalog.ingest.receiving import DASHBOARDS, Accepted, append
from catalog.models import DashboardTool
from catalog.parsing.dashboards import Shown, Snapshot
from catalog.parsing.digests import digest
from catalog.parsing.errors import BadEvent

PERIOD = timedelta(hours=1)
NOTES_KEPT = 20


def claim_due(now: datetime) -> list[int]:
    """The tools to sync now. One whose sync is lost is due again in an hour."""
    due = DashboardTool.objects.filter(due_at__lte=now)
    ids = list(due.values_list("id", flat=True))
    return [id_ for id_ in ids if due.filter(id=id_).update(due_at=now + PERIOD)]


def sync(tool_id: int, now: datetime) -> None:
    """A sync that fails leaves the catalog as it was, and says why on the tool."""
    stored = DashboardTool.objects.filter(id=tool_id)
    if not (tool := stored.first()):
        return
    session = Session(tool.url)
    try:
        with session.http:
            product = Metabase if tool.product == DashboardTool.Product.METABASE else Superset
            shown = product(
                session, tool.username, unseal(tool.sealed_secret), tool.databases
            ).read()
        with transaction.atomic():
            stored.update(
                logged=_log(tool, shown, session.is_complete, now),
                synced_at=now,
                error="",
                dashboard_count=sum(each.name.startswith("dashboard/") for each in shown),
                notes=[note for note, _ in Counter(session.notes).most_common(NOTES_KEPT)],
            )
    except (SyncFailed, Unreadable, WrongKey, BadEvent) as error:
        stored.update(error=str(error))
    except (KeyError, TypeError, ValueError, AttributeError):
        stored.update(
            error=f"Its answers are not {tool.get_product_display()}'s. Is the address right?"
        )


def _log(tool: DashboardTool, shown: list[Shown], is_complete: bool, now: datetime) -> str:
    """What is unchanged is logged once a day, which keeps its edges' last sighting recent."""
    logged = f"{now:%Y-%m-%d} {digest(msgspec.json.encode([tool.url, shown, is_complete]))}"
    if logged != tool.logged:
        url = httpx.URL(tool.url)
        namespace = f"{tool.product}://{url.netloc.decode()}{url.path.rstrip('/')}"
        snapshot = Snapshot(
            namespace, f"{tool.get_product_display()} {tool.name}", now, shown, is_complete
        )
        body = clean_event(msgspec.json.encode(snapshot))
        append([Accepted(body, snapshot.reporter, None, now, DASHBOARDS)], "Headwater", now)
    return logged
