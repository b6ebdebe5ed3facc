import gc
import threading
import time
from collections.abc import Callable
from functools import wraps

from celery.signals import worker_ready
from django.conf import settings
from django.core.management import call_command
from django.utils import timezone

from accounts.chain.linking import link_pending
from accounts.limiting import forget_old_attempts
from accounts.models import SignInLink
from catalog.contracts.applying import bind_waiting
from catalog.dashboards.tools.syncing import claim_due
from catalog.ingest.applying import apply_pending
from catalog.ingest.waking import PROCESS_EVENTS, SCANS
from catalog.lineage.inferring import infer_stale
from catalog.memory import release_memory
from catalog.models import Derivation, QueuedEvent
from catalog.runs.summarising import summarise_some
from catalog.search.mirroring import forget_old_touches
from catalog.warehouses import scheduling
from incidents.alerts.advisories import tell_owners_and_consumers
from incidents.alerts.telling import has_more_soon
from incidents.judging import judge
from incidents.models import Doubt
from incidents.monitors.outages import note_alive, ping
from incidents.policies.noting import forget_occasions, has_work
from incidents.status.telling import tell_of_reports_and_objectives
from metadata_app.celery import app
from metadata_app.leadership.tallying import COUNT_ADOPTION, take_tally
from metadata_app.models import KeptGauges
from metadata_app.operations.tasks import sync_dashboards
from metadata_app.retention.expiring import expire
from outbox import link_mail
from outbox.delivery import deliver_due

JUDGE_AT_LEAST_EVERY_SECONDS = 5
SETTLING_PAUSE_SECONDS = 0.3
WORTH_RELEASING_AFTER_SECONDS = 1

Task = Callable[[], None]

_awaiting_slots = threading.Semaphore(1)


def at_most(count: int) -> Callable[[Task], Task]:
    """Further calls meanwhile do nothing, so that a long task cannot take every thread."""

    def limit(task: Task) -> Task:
        slots = threading.Semaphore(count)

        @wraps(task)
        def limited() -> None:
            if slots.acquire(blocking=False):
                try:
                    task()
                finally:
                    slots.release()

        return limited

    return limit


@app.task(name=PROCESS_EVENTS)
def process_events() -> None:
    """Apply what is pending and judge what changed, until neither is left."""
    note_alive(timezone.now())
    _process_rounds()


@at_most(2)  # Two overlap parsing with writing. More would only take threads from deliveries.
def _process_rounds() -> None:
    began = time.thread_time()
    while _process_a_round():
        pass
    if time.thread_time() - began > WORTH_RELEASING_AFTER_SECONDS:
        release_memory()


@worker_ready.connect
def process_at_once(**_: object) -> None:
    gc.freeze()  # Applying makes many objects, and each collection would walk all of Django.
    gc.set_threshold(50_000)
    process_events.delay()


def _process_a_round() -> bool:
    judge_at = time.monotonic() + JUDGE_AT_LEAST_EVERY_SECONDS
    while (batch := apply_pending()).is_full and time.monotonic() < judge_at:
        pass
    judged = judge(timezone.now())
    if judged.messages:
        deliver_messages.delay()
    if not batch.is_full and Derivation.objects.filter(staleness__gt=0).exists():
        infer_lineage.apply_async(expires=60)
    return batch.is_full or judged.is_full or _await_an_alert()


def _await_an_alert() -> bool:
    """One thread stays to see a new incident settle, so that its alert need not wait for beat."""
    if not (has_more_soon(timezone.now()) and _awaiting_slots.acquire(blocking=False)):
        return False
    time.sleep(SETTLING_PAUSE_SECONDS)
    _awaiting_slots.release()
    return True


@app.task(name="headwater.infer_lineage")
@at_most(1)
def infer_lineage() -> None:
    """Its thread mostly waits for the parser's own process."""
    infer_stale()
    process_events.delay()  # For the edges that it found, and SQL that came as it ended.


@app.task(name="headwater.deliver_messages")
@at_most(1)
def deliver_messages() -> None:
    deliver_due()


@app.task(name="headwater.summarise_jobs")
@at_most(1)
def summarise_jobs() -> None:
    """It gives way to a backlog, taking one batch a turn."""
    while summarise_some() and not QueuedEvent.objects.filter(reason="").exists():
        pass


@app.task(name="headwater.run_policies")
@at_most(1)
def run_policies() -> None:
    if has_work(timezone.now()):
        from incidents.policies import performing  # Loaded only where policies are in use.

        performing.run_policies()
        deliver_messages.delay()


@app.task(name="headwater.ask_airflow")
@at_most(1)
def ask_airflow() -> None:
    if Doubt.objects.exists():
        from incidents.airflow import asking  # Loaded only where an Airflow is connected.

        asking.ask_about_doubts(timezone.now())


@app.task(name="headwater.forget_occasions")
def forget_old_occasions() -> None:
    forget_occasions(timezone.now())


@app.task(name="headwater.forget_touches")
def forget_touches() -> None:
    forget_old_touches()


@app.task(name="headwater.ping_heartbeat")
def ping_heartbeat() -> None:
    if settings.HEARTBEAT_URL:
        ping(settings.HEARTBEAT_URL, timezone.now())


@app.task(name="headwater.start_dashboard_syncs")
def start_dashboard_syncs() -> None:
    for tool_id in claim_due(timezone.now()):
        sync_dashboards.apply_async([tool_id], queue=SCANS)


@app.task(name="headwater.start_due_scans")
def start_due_scans() -> None:
    scheduling.start_due_scans(timezone.now())


@app.task(name="headwater.tell_of_reports")
def tell_of_reports() -> None:
    if tell_of_reports_and_objectives(timezone.now()):
        deliver_messages.delay()


@app.task(name="headwater.tell_consumers")
def tell_consumers() -> None:
    if tell_owners_and_consumers(timezone.now()):
        deliver_messages.delay()


@app.task(name="headwater.bind_contracts")
def bind_contracts() -> None:
    bind_waiting(timezone.now())


@app.task(name="headwater.extend_chain")
def extend_chain() -> None:
    link_pending()


@app.task(name="headwater.read_gauges")
@at_most(1)
def read_gauges() -> None:
    if KeptGauges.objects.exists():
        from metadata_app.operations import metrics  # Loaded only where a large install is scraped.

        metrics.read_ahead(timezone.now())


@app.task(name=COUNT_ADOPTION)
@at_most(1)
def count_adoption() -> None:
    take_tally(timezone.now())


@app.task(name="headwater.remove_expired_sign_ins")
def remove_expired_sign_ins() -> None:
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    forget_old_attempts()
    call_command("clearsessions")


@app.task(name=link_mail.MAIL_RESET_LINKS)
def mail_reset_links(email: str) -> None:
    link_mail.mail_reset_links(email)


@app.task(name="headwater.expire_old_records")
@at_most(1)
def expire_old_records() -> None:
    expire(timezone.now())
