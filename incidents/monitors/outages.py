"""Records when Headwater itself was down, and tells an outside watcher that it is up."""

from datetime import datetime, timedelta

import httpx
from django.db import transaction

from catalog.models import Health, Pulse
from catalog.models.status import SILENCE_TOLERATED
from catalog.wording import duration_in_words
from incidents.models import Finding, FindingKind, Liveness, Outage
from incidents.monitors.findings import Differences
from incidents.monitors.freshness import stamp
from outbox.addresses import is_link_local
from outbox.web import web_client

NOTED_EVERY = timedelta(seconds=4)
PING_TIMEOUT_SECONDS = 10


@transaction.atomic
def note_alive(now: datetime) -> None:
    """The worker calls this first, so no deadline is judged before its outage is known."""
    if Liveness.objects.filter(alive_at__gt=now - NOTED_EVERY).exists():
        return
    liveness, _ = Liveness.objects.select_for_update().get_or_create(
        id=1, defaults={"alive_at": now}
    )
    if now - liveness.alive_at > SILENCE_TOLERATED:
        Outage.objects.create(started_at=liveness.alive_at, ended_at=now)
    Liveness.objects.update(alive_at=max(now, liveness.alive_at))


def notice_outages() -> Differences:
    """One finding for each outage that has none."""
    outages = list(Outage.objects.filter(is_noticed=False))
    if not outages:
        return Differences()
    Outage.objects.filter(id__in=[outage.id for outage in outages]).update(is_noticed=True)
    return Differences(changed=Finding.objects.bulk_create(map(_finding, outages)))


def _finding(outage: Outage) -> Finding:
    length = outage.ended_at - outage.started_at
    return Finding(
        kind=FindingKind.OUTAGE,
        severity=Health.YELLOW,
        summary=f"Headwater was down for {duration_in_words(length)}",
        detail=f"Nothing was watched from {stamp(outage.started_at)} to {stamp(outage.ended_at)}, "
        "and events may have been lost. A dataset whose deadline fell in that time is unknown "
        "until its next load is due.",
        observed=length.total_seconds(),
        began_at=outage.started_at,
        started_at=outage.started_at,
        ended_at=outage.ended_at,
    )


def ping(url: str, now: datetime) -> None:
    """Only while judging keeps up: a worker that is stuck must look as dead as one that stopped."""
    if not Pulse.recent(now).exists():
        return
    if error := _call(url):
        Liveness.objects.update(ping_error=error)
    else:
        Liveness.objects.update(ping_error="", pinged_at=now)


def _call(url: str) -> str:
    """What went wrong, without the address, which is a secret."""
    try:
        if is_link_local(httpx.URL(url).host):
            return "The address is link-local."
        with web_client().stream("GET", url, timeout=PING_TIMEOUT_SECONDS) as answer:
            return "" if answer.is_success else f"It answered {answer.status_code}."
    except (OSError, UnicodeError, httpx.HTTPError, httpx.InvalidURL) as error:
        return f"No answer ({type(error).__name__})."
