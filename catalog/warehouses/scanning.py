"""One scan of a source: the crawl, then its checks and drift, its metrics, and its profiles."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime, timedelta
from traceback import format_tb

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from catalog import sql
from catalog.checks.recording import Ran, record_results
from catalog.checks.running import could_not_run, run_rules
from catalog.ingest.rejudging import judge_assets_again
from catalog.models import CheckRule, DatasetName, Scan, ScanPlan, Source, SourceTable
from catalog.warehouses.connecting import opened, within
from catalog.warehouses.crawling import Crawled, crawl
from catalog.warehouses.dialects.base import Warehouse
from catalog.warehouses.profiling import record_profile
from catalog.warehouses.sampling import sample_metrics
from catalog.warehouses.scheduling import is_due
from catalog.warehouses.tables import Table, WarehouseError

logger = logging.getLogger(__name__)

SCAN_LOCKS = 0x4857
PROBLEMS_KEPT = 100
PROFILE_EVERY = timedelta(days=1)
PROFILED_UNASKED_ROWS, PROFILED_UNASKED_BYTES = 2_000_000, 10**9
# No new profile starts after this long, so that a large source is profiled over several scans.
PROFILING_SECONDS, PROFILING_SECONDS_IF_AWAITED = 45, 3
SOURCE_STATE = (
    *("crawled_at", "error", "failing_since", "problems"),
    *("can_write", "usage_asked_at", "knows_usage"),
)


def run_scans(source_id: int) -> None:
    """Do what is waiting for this source, unless another worker is at it."""
    lock = {"space": SCAN_LOCKS, "id": source_id}
    # The lock ends with its connection, so a killed worker holds nothing up.
    if not sql.query("SELECT pg_try_advisory_lock(%(space)s::int, %(id)s::int)", **lock)[0][0]:
        return
    try:
        unfinished = Scan.objects.filter(source_id=source_id, ended_at=None)
        unfinished.exclude(started_at=None).update(
            ended_at=timezone.now(), error="The scan was cut short: its worker stopped."
        )
        while waiting := unfinished.order_by("id").first():
            unfinished.filter(id=waiting.id).update(started_at=timezone.now())
            if scan := unfinished.select_related("source").filter(id=waiting.id).first():
                _scan(scan)
    finally:
        sql.execute("SELECT pg_advisory_unlock(%(space)s::int, %(id)s::int)", **lock)


def _scan(scan: Scan) -> None:
    source, now = scan.source, timezone.now()
    with ExitStack() as stack:
        warehouses: dict[int, Warehouse] = {}

        def warehouse_of(other: Source) -> Warehouse:
            if other.id not in warehouses:
                warehouses[other.id] = stack.enter_context(opened(other, now))
            return warehouses[other.id]

        try:
            _visit(scan, warehouse_of, now)
        except Exception as error:
            # Its message may hold a value or a credential, so only its place is logged.
            trace = "".join(format_tb(error.__traceback__))
            if Source.objects.filter(id=source.id).exists():  # Else that is what went wrong.
                logger.error("Scan of %s: %s at\n%s", source.name, type(error).__name__, trace)
            scan.error = f"Headwater failed with {type(error).__name__}; its log has the trace."
            _note_state(source, scan.error, set(), now)

    for source_id, warehouse in warehouses.items():  # A reconciliation also queries another.
        charged = Scan.objects.filter(source_id=source_id).exclude(started_at=None).order_by("-id")
        Scan.objects.filter(id__in=charged.values("id")[:1]).update(
            query_count=F("query_count") + warehouse.query_count,
            query_seconds=F("query_seconds") + warehouse.query_seconds,
        )
    fields = ("error", "table_count", "load_count", "tally", "faults")
    Scan.objects.filter(id=scan.id).update(
        ended_at=timezone.now(),
        problems=scan.problems[:PROBLEMS_KEPT],
        **{name: getattr(scan, name) for name in fields},
    )


def _visit(scan: Scan, warehouse_of: Callable[[Source], Warehouse], now: datetime) -> None:
    source, is_requested = scan.source, bool(scan.requested_by)
    was_failing = bool(source.error)
    rules = CheckRule.objects.filter(within(source), retired_at=None).select_related("name__asset")
    try:
        warehouse = warehouse_of(source)
        crawled = crawl(source, warehouse, now, is_requested)
    except WarehouseError as error:
        scan.error = str(error)
        _note_state(source, scan.error, set(), now)
        due = rules if is_requested else rules.filter(is_due(now))
        _record(scan, [could_not_run(rule, scan.error) for rule in due], now)
        return
    source.crawled_at, source.problems = now, crawled.problems[:PROBLEMS_KEPT]
    _note_state(source, "", crawled.in_doubt, now)
    scan.problems = list(crawled.problems)
    scan.table_count, scan.load_count = len(crawled.rows), len(crawled.loaded)

    if not is_requested:
        retried = Q(has_erred=True) if was_failing else Q(pk=None)
        changed = list(crawled.changed)
        is_changed = Q(every=None) & (Q(name_id__in=changed) | Q(terms__other__in=changed))
        rules = rules.filter(is_due(now) | retried | is_changed)
    began_at = timezone.now()
    ran = run_rules(list(rules), crawled.rows, source, warehouse_of, began_at)
    if warehouse.why_lost:
        scan.error = warehouse.why_lost
        _note_state(source, scan.error, set(), now)
    _record(scan, ran, began_at)
    if scan.error:
        return
    scan.problems += sample_metrics(warehouse, crawled.rows, now, is_requested)
    _profile(scan, warehouse, crawled, now)


def _note_state(source: Source, error: str, in_doubt: set[str], now: datetime) -> None:
    """Whatever begins or ceases to be in doubt is judged again."""
    names = DatasetName.objects.filter(key__in=in_doubt)
    if bool(error) != bool(source.error):
        names = DatasetName.objects.filter(key__in=source.tables.values("name_id"))
    source.error, source.failing_since = error, (source.failing_since or now) if error else None
    with transaction.atomic():
        state = {name: getattr(source, name) for name in SOURCE_STATE}
        Source.objects.filter(id=source.id).update(due_at=now + source.every, **state)
        judge_assets_again(set(names.values_list("asset_id", flat=True)), now)


def _record(scan: Scan, ran: list[Ran], began_at: datetime) -> None:
    record_results(scan.source, ran, began_at)
    scan.tally = dict(Counter(each.result for each in ran if each.result))
    scan.faults = [
        {
            "dataset": each.rule.name.name,
            "check": each.rule.title,
            "result": each.result,
            "failure_count": each.failure_count,
            "message": each.message,
        }
        for each in ran
        if each.result not in ("", "pass")
    ][:PROBLEMS_KEPT]


def _profile(scan: Scan, warehouse: Warehouse, crawled: Crawled, now: datetime) -> None:
    source = scan.source
    if not source.scan_rows:
        return
    plans = ScanPlan.objects.filter(name__namespace=source.namespace)
    chosen = {str(key): wanted for key, wanted in plans.values_list("name_id", "profile")}

    def is_wanted(key: str, row: SourceTable) -> bool:
        if row.profiled_at and row.profiled_at + PROFILE_EVERY > now:
            return False
        if (wanted := chosen.get(key)) is not None:
            return wanted
        return not warehouse.is_billed and _is_cheap(row.table)

    due = [(key, row) for key, row in crawled.rows.items() if is_wanted(key, row)]
    due.sort(key=lambda each: (each[0] not in chosen, each[1].profiled_at or now - timedelta(999)))
    seconds = PROFILING_SECONDS_IF_AWAITED if scan.requested_by else PROFILING_SECONDS
    stop_at = time.monotonic() + seconds
    waiting = source.scans.filter(started_at=None, ended_at=None)
    for _, row in due:
        # Half of the day's query time is kept for crawls and checks.
        seconds_left = warehouse.limits.seconds_left_today - warehouse.query_seconds
        is_short = seconds_left < source.daily_limit.total_seconds() / 2
        if is_short or time.monotonic() > stop_at or waiting.exists():
            return
        record_profile(warehouse, row, now)


def _is_cheap(table: Table) -> bool:
    is_small = (table.row_count or 0) <= PROFILED_UNASKED_ROWS and (
        table.size_bytes or 0
    ) <= PROFILED_UNASKED_BYTES
    return is_small and table.is_readable and bool(table.signals)  # A view has no signals.
