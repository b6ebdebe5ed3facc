"""Opens sources, and finds the source of a dataset."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase

from django.db.models import Q, Sum

from accounts.encryption import WrongKey, unseal
from catalog.models import Asset, DatasetName, Source, SourceTable
from catalog.warehouses.addresses import read_address
from catalog.warehouses.dialects import DIALECTS
from catalog.warehouses.dialects.base import Crawl, Limits, Warehouse
from catalog.warehouses.tables import Table, Unavailable, WarehouseError


@dataclass
class Trial:
    error: str = ""
    tables: list[Table] = field(default_factory=list)
    can_write: bool | None = None


def seconds_used_today(source: Source, now: datetime) -> float:
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    today = source.scans.filter(requested_at__gte=midnight)
    return today.aggregate(seconds=Sum("query_seconds"))["seconds"] or 0.0


def open_source(source: Source, limits: Limits) -> Warehouse:
    try:
        url, key = unseal(source.sealed_url), source.sealed_key and unseal(source.sealed_key)
    except WrongKey as error:
        raise Unavailable(f"The source's URL cannot be read. {error}") from None
    return DIALECTS[source.kind](read_address(url), key, limits)


@contextmanager
def opened(source: Source, now: datetime) -> Iterator[Warehouse]:
    limits = Limits(
        source.timeout.total_seconds(),
        source.parallel_queries,
        source.daily_limit.total_seconds() - seconds_used_today(source, now),
        source.scan_rows,
    )
    with closing(open_source(source, limits)) as warehouse:
        yield warehouse


def try_source(source: Source) -> Trial:
    """List its tables, and store nothing."""
    try:
        with closing(open_source(source, Limits(parallel_queries=2))) as warehouse:
            crawl = Crawl(lambda name: is_wanted(source, name), {}, [])
            tables = warehouse.list_tables(crawl)
            if crawl.problems and not tables:
                return Trial(crawl.problems[0])
            return Trial("", tables, write_access(warehouse))
    except WarehouseError as error:
        return Trial(str(error))


def write_access(warehouse: Warehouse) -> bool | None:
    try:
        return warehouse.can_write()
    except WarehouseError:
        return None


def is_wanted(source: Source, name: str) -> bool:
    """A pattern matches the whole name or an ending of it, in any letter case."""
    name = name.lower()

    def matches(patterns: list[str]) -> bool:
        return any(
            fnmatchcase(name, start + pattern.lower())
            for pattern in patterns
            for start in ("", "*.", "*/")
        )

    return (not source.include or matches(source.include)) and not matches(source.exclude)


def tables_of(dataset: Asset) -> list[SourceTable]:
    """Those that are still there come first."""
    found = SourceTable.objects.filter(name__asset=dataset).select_related("source", "name")
    return list(found.order_by("is_gone", "id"))


def place_of(dataset: Asset) -> tuple[DatasetName, Source] | None:
    """The source that reaches a dataset, or will at its first crawl, and under which name."""
    for table in tables_of(dataset):
        return table.name, table.source
    names = list(dataset.names.order_by("name"))
    for source in Source.objects.filter(namespace__in={name.namespace for name in names}):
        for name in names:
            if name.namespace == source.namespace and name.name.startswith(source.prefix):
                return name, source
    return None


def within(source: Source) -> Q:
    """For a model with a `name`: the rows that this source answers for."""
    own = SourceTable.objects.filter(source=source).values("name_id")
    uncrawled = ~Q(name_id__in=SourceTable.objects.values("name_id"))
    beneath = Q(name__namespace=source.namespace, name__name__startswith=source.prefix)
    return Q(name_id__in=own) | beneath & uncrawled
