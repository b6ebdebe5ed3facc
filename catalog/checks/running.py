"""Runs checks in the warehouse. Those on the same rows share one scan."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import partial
from pathlib import PurePath

from catalog.checks import queries
from catalog.checks.counting import Condition, count_each
from catalog.checks.queries import Rows
from catalog.checks.recording import Ran
from catalog.checks.terms import AWAITS_APPROVAL, Terms, terms_of
from catalog.models import CheckRule, Result, ScanPlan, Source, SourceTable
from catalog.models.warehouses import DRIFT
from catalog.warehouses import drift
from catalog.warehouses.dialects.base import Warehouse
from catalog.warehouses.privacy import fingerprint, keeping
from catalog.warehouses.tables import Table, TableColumn, Unavailable, WarehouseError
from catalog.warehouses.time_columns import count_rows

TEXT_KINDS = ("accepted_values", "matches")
ROW_KINDS = ("not_null", "between", *TEXT_KINDS)
FINGERPRINTS = 10
CHECKS_A_SCAN = 100
NOT_FOUND = "The source has no such table: it was dropped, is excluded, or may not be read."


@dataclass
class Task:
    """A check, with all that it needs from Headwater's database."""

    rule: CheckRule
    terms: Terms
    warehouse: Warehouse
    table: Table
    columns: list[TableColumn]
    rows: Rows
    condition: str = ""

    def ran(self, failures: int, rows: int, query: str, message: str = "") -> Ran:
        return Ran(self.rule, self.terms.verdict(failures, rows), failures, rows, message, query)


Work = Callable[[], list[Ran]]


def could_not_run(rule: CheckRule, reason: str) -> Ran:
    return Ran(rule, Result.ERROR.value, message=reason)


def run_rules(
    rules: Sequence[CheckRule],
    tables: dict[str, SourceTable],
    source: Source,
    warehouse_of: Callable[[Source], Warehouse],
    now: datetime,
) -> list[Ran]:
    warehouse = warehouse_of(source)
    plans = ScanPlan.objects.in_bulk({rule.name_id for rule in rules})
    ran: list[Ran] = []
    work: list[Work] = []
    sharing: dict[Rows, list[Task]] = defaultdict(list)
    for rule in rules:
        plan = plans.get(rule.name_id) or ScanPlan(name_id=rule.name_id)
        try:
            task = _task(rule, tables, plan, warehouse)
            if rule.kind in ROW_KINDS or rule.kind == "row_count":
                sharing[task.rows].append(task)
            else:
                alone = _work_alone(task, tables, plan, warehouse_of, now)
                work.append(partial(_guarded, task, alone))
        except WarehouseError as error:
            ran.append(could_not_run(rule, str(error)))
    work += [
        partial(_run_together, tasks[start : start + CHECKS_A_SCAN])
        for tasks in sharing.values()
        for start in range(0, len(tasks), CHECKS_A_SCAN)
    ]
    ran += [each for found in warehouse.each(lambda job: job(), work) for each in found]
    return sorted(ran, key=lambda each: each.rule.id)


def _task(
    rule: CheckRule, tables: dict[str, SourceTable], plan: ScanPlan, warehouse: Warehouse
) -> Task:
    terms, row = terms_of(rule), tables.get(str(rule.name_id))
    if not rule.is_approved:
        raise WarehouseError(AWAITS_APPROVAL)
    if not row:
        raise WarehouseError(NOT_FOUND)
    columns = [row.table.column(name) for name in rule.columns]
    rows = queries.rows_in_scope(warehouse, row.table, terms, plan.time_column)
    task = Task(rule, terms, warehouse, row.table, columns, rows)
    if rule.kind in ROW_KINDS:
        task.condition = queries.failing_condition(warehouse, rule.kind, columns, terms)
    return task


def _work_alone(
    task: Task,
    tables: dict[str, SourceTable],
    plan: ScanPlan,
    warehouse_of: Callable[[Source], Warehouse],
    now: datetime,
) -> Callable[[], Ran]:
    kind, terms = task.rule.kind, task.terms
    if kind == "unique":
        return partial(_unique, task)
    if kind == DRIFT:
        keep = keeping(str(task.rule.name_id))(task.columns[0].name)
        subject = drift.Subject(task.table, task.columns[0], plan, keep)
        drift.load_history(subject, now)
        return partial(_drift, task, subject, now)
    if kind == "sql":
        from catalog.warehouses.statements import one_select  # Loads sqlglot.

        files = {_stem(row.table): row.table for row in tables.values() if row.table.files}

        def relation_of(name: str) -> str | None:
            table = (
                files.get(name) if files else task.table if name == task.table.path[-1] else None
            )
            return task.warehouse.relation(table) if table else None

        return partial(
            _custom, task, one_select(terms.query, task.warehouse.sql_dialect, relation_of)
        )
    other = tables.get(terms.other)
    if not other and kind == "reconciliation":
        other = SourceTable.objects.filter(name__key=terms.other, is_gone=False).first()
    if not other:
        raise WarehouseError("The other dataset is no longer in a source that this check reaches.")
    if kind == "reconciliation":
        theirs = warehouse_of(other.source)
        its_plan = ScanPlan.objects.filter(name_id=other.name_id).first() or ScanPlan()
        rows = queries.rows_in_scope(theirs, other.table, terms, its_plan.time_column)
        return partial(_reconcile, task, theirs, other.table, rows)
    key = terms.other_column or task.columns[0].name
    task.condition = queries.orphan_condition(task.warehouse, task.columns[0], other.table, key)
    return partial(_relationships, task)


def _stem(table: Table) -> str:
    return PurePath(table.full_name).name.partition(".")[0]


def _guarded(task: Task, run: Callable[[], Ran]) -> list[Ran]:
    try:
        return [run()]
    except WarehouseError as error:
        return [could_not_run(task.rule, str(error))]


def _run_together(tasks: list[Task]) -> list[Ran]:
    warehouse, judged = tasks[0].warehouse, [task for task in tasks if task.condition]
    conditions = [
        Condition(task.condition, task.columns[0] if task.rule.kind in TEXT_KINDS else None)
        for task in judged
    ]
    try:
        rows, *found = count_each(warehouse, tasks[0].table, tasks[0].rows, conditions)
    except WarehouseError as error:
        if len(tasks) == 1 or isinstance(error, Unavailable):
            return [could_not_run(task.rule, str(error)) for task in tasks]
        half = len(tasks) // 2  # Until the one at fault is alone.
        return _run_together(tasks[:half]) + _run_together(tasks[half:])
    ran = warehouse.each(lambda each: _failing_rows(*each, rows), zip(judged, found, strict=True))
    return ran + [_row_count(task, rows) for task in tasks if not task.condition]


def _failing_rows(task: Task, failures: int, rows: int) -> Ran:
    failing = task.rows.where(task.condition)
    ran = task.ran(failures, rows, f"SELECT * FROM {failing}")
    if failures:
        keys = [task.table.column(name) for name in task.table.primary_key]
        if not keys and task.rule.kind == "not_null":  # A null tells no row from another.
            keys = task.table.columns[:FINGERPRINTS]
        shown = _as_texts(task.warehouse, keys or task.columns)
        _add_fingerprints(ran, task.warehouse, f"SELECT {shown} FROM {failing}")
    return ran


def _as_texts(warehouse: Warehouse, columns: list[TableColumn]) -> str:
    return ", ".join(warehouse.as_text(warehouse.quote(column.name)) for column in columns)


def _add_fingerprints(ran: Ran, warehouse: Warehouse, query: str, width: int | None = None) -> None:
    limit = min(ran.failure_count or 0, FINGERPRINTS)  # The warehouse can stop at the last one.
    try:
        found = warehouse.scan(f"{query} LIMIT {limit}")
        ran.fingerprints = sorted({fingerprint(*row[:width]) for row in found})
    except WarehouseError as error:  # The count stands.
        ran.message = f"No fingerprints: {error}"


def _row_count(task: Task, rows: int) -> Ran:
    low, high = int(task.terms.min or 0), int(task.terms.max or max(rows, int(task.terms.min or 0)))
    bound = min(max(rows, low), high)
    query = f"SELECT COUNT(*) FROM {task.rows.where()}"
    ran = task.ran(abs(rows - bound), bound, query, f"It has {rows:,} rows.")
    ran.row_count = rows
    return ran


def _unique(task: Task) -> Ran:
    """Each row beyond the first with its value is a failure."""
    warehouse, rows = task.warehouse, task.rows
    names = ", ".join(warehouse.quote(column.name) for column in task.columns)
    query = queries.duplicates(warehouse, rows, task.columns, names)
    if len(task.columns) == 1:
        surplus = f"COUNT({names}) - COUNT(DISTINCT {names})"
        [(total, failures)] = warehouse.scan(f"SELECT COUNT(*), {surplus} FROM {rows.where()}")
    else:
        [(failures,)] = warehouse.scan(f"SELECT SUM(copies - 1) FROM ({query}) AS repeated")
        total = count_rows(warehouse, rows.where())
    ran = task.ran(int(failures or 0), total, query)
    if failures:
        texts = queries.duplicates(
            warehouse, rows, task.columns, _as_texts(warehouse, task.columns)
        )
        _add_fingerprints(ran, warehouse, texts, len(task.columns))
    return ran


def _relationships(task: Task) -> Ran:
    orphans = count_rows(task.warehouse, task.rows.where(task.condition))
    return _failing_rows(task, orphans, count_rows(task.warehouse, task.rows.where()))


def _custom(task: Task, query: str) -> Ran:
    failing = f"({query}) AS failing_rows"
    failures = count_rows(task.warehouse, failing)
    has_share = "%" in task.terms.warn + task.terms.fail
    rows = count_rows(task.warehouse, task.rows.where()) if has_share else 0
    ran = task.ran(failures, rows, query)
    ran.row_count = rows if has_share else None
    if failures:
        _add_fingerprints(ran, task.warehouse, f"SELECT * FROM {failing}")
    return ran


def _reconcile(task: Task, other_warehouse: Warehouse, other: Table, other_rows: Rows) -> Ran:
    """The filter narrows both sides. The difference, rounded up, is the failure count."""
    sides = [(task.warehouse, task.rows, "COUNT(*)"), (other_warehouse, other_rows, "COUNT(*)")]
    if task.columns:
        summed = task.columns[0], other.column(task.terms.other_column or task.columns[0].name)
        sides = [
            (warehouse, rows, f"SUM({warehouse.quote(column.name)})")
            for (warehouse, rows, _), column in zip(sides, summed, strict=True)
        ]
    texts = [f"SELECT {total} FROM {rows.where()}" for _, rows, total in sides]
    found = [side[0].scan(text)[0][0] or 0 for side, text in zip(sides, texts, strict=True)]
    try:
        ours, theirs = (Decimal(str(total)) for total in found)
        # Floats add up differently from one order to the next.
        noise = abs(theirs) / 10**9 if any(isinstance(total, float) for total in found) else 0
        difference = math.ceil(max(abs(ours - theirs) - noise, Decimal(0)))
    except (ArithmeticError, ValueError):
        raise WarehouseError("One of the sums is not a finite number.") from None
    message = "" if task.columns else f"It has {ours:,} rows, and the other {theirs:,}."
    ran = task.ran(difference, math.ceil(abs(theirs)), ";\n".join(texts), message)
    ran.row_count = None
    return ran


def _drift(task: Task, subject: drift.Subject, now: datetime) -> Ran:
    measure = drift.measure(task.warehouse, subject, now)
    if measure and measure.level:
        result = Result.WARN if measure.level == drift.HIGH else Result.PASS
        return Ran(task.rule, result.value, message=measure.note, measure=measure)
    if task.rule.has_erred:  # Or the error would stand until there is something to judge.
        return Ran(task.rule, Result.PASS.value, message="Measured again.", measure=measure)
    return Ran(task.rule, measure=measure)
