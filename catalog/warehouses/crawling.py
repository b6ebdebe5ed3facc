"""Lists a source's tables, and reports what differs from the last crawl."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.db.models import Q
from msgspec.structs import replace

from catalog import sql
from catalog.models import Access, DatasetName, Run, ScanPlan, Source, SourceTable, State
from catalog.parsing.names import dataset_name
from catalog.warehouses import reporting
from catalog.warehouses.connecting import is_wanted, write_access
from catalog.warehouses.dialects.base import Crawl, Warehouse
from catalog.warehouses.reporting import Json
from catalog.warehouses.tables import Load, Table, WarehouseError
from catalog.warehouses.time_columns import count_rows, newest_row_at, rows_between
from catalog.warehouses.usage import Directory, read_usage

READERS_KEPT = 20
# A warehouse's counters can lag behind a pipeline's own report of the same load.
STATISTICS_LAG = timedelta(seconds=60)
STORED_FIELDS = ("facts", "is_gone", "is_unreadable", "newest_row_at", "read_count", "readers")


@dataclass
class Crawled:
    rows: dict[str, SourceTable] = field(default_factory=dict)  # By the key of each one's name.
    loaded: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)  # Also by a delete, or a change of columns.
    problems: list[str] = field(default_factory=list)
    in_doubt: set[str] = field(default_factory=set)  # Where is_unreadable changed.


def crawl(source: Source, warehouse: Warehouse, now: datetime, is_requested: bool) -> Crawled:
    """Raises WarehouseError, having stored nothing, if the tables cannot be listed."""
    stored = {str(row.name_id): row for row in source.tables.all()}
    known = {key: row.table for key, row in stored.items() if not row.is_gone}
    snapshot = {key: _stored_values(row) for key, row in stored.items()}
    doubted = {key for key, row in stored.items() if row.is_unreadable}
    result = Crawled()
    by_name = {table.full_name: table for table in known.values()}
    listed = warehouse.list_tables(Crawl(lambda n: is_wanted(source, n), by_name, result.problems))
    is_whole = not result.problems

    # Of a table's dated shards, which share a key, the last stands for all.
    tables = {
        dataset_name(source.namespace, table.full_name).key: table
        for table in sorted(listed, key=lambda table: table.path)
    }
    for key, table in tables.items():
        row = result.rows[key] = stored.get(key) or SourceTable(source=source, name_id=key)
        row.facts, row.table, row.is_unreadable = sql.as_json(table), table, False
    directory = Directory(listed, warehouse.sql_dialect)
    facets = _descriptions(result.rows, known)
    events = [
        reporting.view_event(source, table, inputs, now)
        for key, table in tables.items()
        if table.view_sql and table.view_sql != (known[key].view_sql if key in known else "")
        for inputs in [directory.read_by(table.view_sql, table.path[-2])]
    ]
    for key, (load, loaded_at) in _loads(source, warehouse, known, result, now).items():
        facets[key] |= reporting.load_of(load, loaded_at)
    result.changed = result.loaded | {
        key for key, table in tables.items() if _has_changed(warehouse, known.get(key), table)
    }
    events += [
        reporting.dataset_event(source.namespace, tables[key].full_name, now, said)
        for key, said in facets.items()
    ]

    excluded = {key for key, table in known.items() if not is_wanted(source, table.full_name)}
    for key in known.keys() - tables.keys() - excluded:
        row, name = stored[key], known[key].full_name
        row.is_gone = is_whole and warehouse.is_dropped(known[key], listed)
        row.is_unreadable = not row.is_gone
        if row.is_gone:
            dropped = reporting.lifecycle("DROP")
            events.append(reporting.dataset_event(source.namespace, name, now, dropped))
        elif is_whole:
            result.problems.append(f"{name} is not visible: it was dropped, or its grant was.")

    pause = timedelta(days=1) if warehouse.is_billed else timedelta(hours=1)
    if is_requested or not source.usage_asked_at or source.usage_asked_at + pause <= now:
        _note_usage(source, warehouse, directory, result, now)

    rows = {key: row for key, row in (stored | result.rows).items() if key not in excluded}
    result.in_doubt = doubted ^ {key for key, row in rows.items() if row.is_unreadable}
    with transaction.atomic():
        source.tables.filter(id__in=[stored[key].id for key in excluded]).delete()
        SourceTable.objects.bulk_create(
            [row for key, row in rows.items() if _stored_values(row) != snapshot.get(key)],
            update_conflicts=True,
            unique_fields=["source", "name"],
            update_fields=STORED_FIELDS,
        )
        reporting.report(source, events)
    return result


def _has_changed(warehouse: Warehouse, before: Table | None, now: Table) -> bool:
    if not before:
        return True
    old, new = ((table.columns, table.view_sql, table.is_readable) for table in (before, now))
    return old != new or warehouse.rows_changed(before, now)


def _stored_values(row: SourceTable) -> tuple[object, ...]:
    return tuple(getattr(row, name) for name in STORED_FIELDS)


def _descriptions(rows: dict[str, SourceTable], known: dict[str, Table]) -> dict[str, Json]:
    facets: dict[str, Json] = defaultdict(dict)
    redescribed = [key for key, row in rows.items() if _shape(row.table) != _shape(known.get(key))]
    names = DatasetName.objects.select_related("asset__schema").in_bulk(redescribed)
    assets = {str(key): name.asset for key, name in names.items()}
    for key in redescribed:
        own = {each.name for each in known[key].columns if each.comment} if key in known else ()
        columns = assets[key].columns if key in assets else []
        earlier = {each.name: each.description for each in columns if each.name not in own}
        facets[key] = reporting.description_of(rows[key].table, earlier)
        if (key in assets and assets[key].dropped_at) or rows[key].is_gone:
            facets[key] |= reporting.lifecycle("CREATE")
        rows[key].is_gone = False
    for key, row in rows.items():
        if row.table.row_count != (known[key].row_count if key in known else None):
            facets[key] |= reporting.totals_of(row.table)
    return facets


def _shape(table: Table | None) -> bytes:
    return msgspec.json.encode(table and (table.columns, table.comment, table.is_view))


def _loads(
    source: Source, warehouse: Warehouse, known: dict[str, Table], result: Crawled, now: datetime
) -> dict[str, tuple[Load, datetime]]:
    plans = ScanPlan.objects.filter(name__namespace=source.namespace).exclude(time_column="")
    timed = {str(plan.name_id): plan.time_column for plan in plans}

    def find(key: str) -> Load | None:
        row = result.rows[key]
        try:
            if key in timed:
                return _load_by_time(warehouse, row, timed[key], now)
            return warehouse.load_between(known[key], row.table)
        except WarehouseError as error:
            result.problems.append(f"Loads of {row.table.full_name} cannot be seen: {error}")
            row.is_unreadable = True
            if key in known:  # So that the next crawl sees the same change.
                row.facts = sql.as_json(replace(row.table, signals=known[key].signals))
            return None

    asked = [
        key
        for key, row in result.rows.items()
        if key in timed
        or (key in known and known[key].signals and known[key].signals != row.table.signals)
    ]
    found = {
        key: load for key, load in zip(asked, warehouse.each(find, asked), strict=True) if load
    }
    result.loaded = set(found)
    since = source.crawled_at or now
    # After a gap, a load of unknown time gets the earliest that it can have, not the latest.
    fallback = now if now - since <= 2 * source.every + timedelta(minutes=10) else since
    reported = _already_reported(found.keys() - timed.keys(), since)
    return {
        key: (load, min(load.at or fallback, now))
        for key, load in found.items()
        if key not in reported
    }


def _load_by_time(
    warehouse: Warehouse, row: SourceTable, time_column: str, now: datetime
) -> Load | None:
    column, earlier = row.table.column(time_column), row.newest_row_at
    newest = newest_row_at(warehouse, row.table, column, now)
    if not newest or (earlier and newest <= earlier):
        return None
    added = rows_between(warehouse, row.table, column, earlier, newest)
    load = Load(count_rows(warehouse, added) if earlier else None, newest)
    row.newest_row_at = newest
    return load


def _already_reported(keys: set[str], since: datetime) -> set[str]:
    """One load counts once: a run that has told of it, or is still writing, speaks for it."""
    if not keys:
        return set()
    assets = dict(DatasetName.objects.filter(key__in=keys).values_list("key", "asset_id"))
    running = Run.objects.filter(state=State.RUNNING, is_lost=False).values("id")
    told = Access.objects.filter(
        Q(loaded_at__gt=since)
        | Q(loaded_at__gt=since - STATISTICS_LAG, job__isnull=False)
        | Q(activity_id__in=running),
        name__asset__in=assets.values(),
        is_output=True,
        happened_at__gt=since - timedelta(days=1),
    )
    told_assets = set(told.values_list("name__asset", flat=True))
    return {str(key) for key, asset_id in assets.items() if asset_id in told_assets}


def _note_usage(
    source: Source, warehouse: Warehouse, directory: Directory, result: Crawled, now: datetime
) -> None:
    usage = read_usage(warehouse, directory)
    source.usage_asked_at, source.knows_usage = now, usage is not None
    source.can_write = write_access(warehouse)
    for row in result.rows.values():
        readers = (usage or {}).get(row.table.full_name)
        row.read_count = readers.total() if readers else 0
        most = readers.most_common(READERS_KEPT) if readers else []
        row.readers = [[reader, count] for reader, count in most if reader]
