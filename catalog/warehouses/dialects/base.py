"""What every warehouse shares: the limits on its queries, and standard SQL."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar, TypeVar

from catalog.warehouses.addresses import Address
from catalog.warehouses.masking import without_credentials, without_values
from catalog.warehouses.tables import (
    Load,
    Statement,
    Table,
    TableColumn,
    Unavailable,
    WarehouseError,
)

T = TypeVar("T")
R = TypeVar("R")
Row = Sequence[Any]

TAG = "headwater"
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Limits:
    timeout_seconds: float = 30
    parallel_queries: int = 1
    seconds_left_today: float = float("inf")
    may_scan_rows: bool = False


@dataclass
class Crawl:
    """What a listing may use, and what it could not read."""

    wants: Callable[[str], bool]
    known: Mapping[str, Table]
    problems: list[str]


class Warehouse(ABC):
    """A source's connections for one scan. `query` may be called from many threads."""

    title: ClassVar[str]
    example: ClassVar[str]
    grants: ClassVar[str]
    extra: ClassVar[str] = ""
    sql_dialect: ClassVar[str]
    is_billed: ClassVar[bool] = False
    name_quote: ClassVar[str] = '"'
    has_backslash_escapes: ClassVar[bool] = False
    text_type: ClassVar[str] = "VARCHAR"
    number_type: ClassVar[str] = "DOUBLE PRECISION"

    def __init__(self, address: Address, key: str, limits: Limits) -> None:
        self.address, self.key, self.limits = address, key, limits
        self.query_count, self.query_seconds = 0, 0.0
        self.why_lost = ""  # Set once no further query can be expected to run.
        self._idle: list[Any] = []
        self._slots = threading.Semaphore(limits.parallel_queries)
        self._counting = threading.Lock()

    @classmethod
    @abstractmethod
    def identify(cls, address: Address, key: str) -> tuple[str, str]:
        """The OpenLineage namespace, and how its tables' names begin. Raises ValueError."""

    @abstractmethod
    def connect(self) -> Any: ...

    @abstractmethod
    def run(self, connection: Any, sql: str, timeout_seconds: float) -> list[Row]:
        """Run one SELECT, in a read-only transaction where there are such, and roll it back."""

    @abstractmethod
    def list_tables(self, crawl: Crawl) -> list[Table]: ...

    def can_write(self) -> bool | None:
        """None where the warehouse does not say."""
        return None

    def statements(self) -> list[Statement] | None:
        """What others have run. None, or an error, where there are no such statistics."""
        return None

    def is_dropped(self, missing: Table, listed: Sequence[Table]) -> bool:
        """Most warehouses hide what the account may not read, so a schema that vanishes whole
        may only have lost its grant."""
        return any(table.path[:-1] == missing.path[:-1] for table in listed)

    def load_between(self, before: Table, now: Table) -> Load | None:
        """A time of change that moved, confirmed by more rows or by a table made anew."""
        modified, earlier = now.signals.get("modified"), before.signals.get("modified")
        if not (modified and now.row_count) or modified == earlier or before.row_count is None:
            return None
        at = datetime.fromtimestamp(modified, UTC)
        if now.signals.get("created") != before.signals.get("created"):
            return Load(now.row_count, at)
        added = now.row_count - before.row_count
        return Load(added, at) if added > 0 else None

    def rows_changed(self, before: Table, now: Table) -> bool:
        """In any way. A doubt counts, since it only has the table's checks run again."""
        return before.row_count != now.row_count

    def query(self, sql: str) -> list[Row]:
        """Every query comes through here. Raises WarehouseError."""
        with self._slots:
            seconds_left = self.limits.seconds_left_today - self.query_seconds
            if seconds_left <= 0:
                raise self._lost("The source has used its query time for today.")
            timeout = min(self.limits.timeout_seconds, max(seconds_left, 1))
            connection, began = self._connection(), time.monotonic()
            try:
                # Inside the statement, since query statistics drop a comment that stands before it.
                tagged = sql.strip().replace("SELECT", f"SELECT /* {TAG} */", 1)
                rows = self.run(connection, tagged, timeout)
            except Exception as error:  # Each driver has its own family of errors.
                self._discard(connection)
                if time.monotonic() - began >= timeout:
                    raise Unavailable(f"The query took over {timeout:.0f} s.") from None
                message = without_values(self.describe(error), sql)
                raise WarehouseError(self._safe(message or type(error).__name__)) from None
            finally:
                with self._counting:
                    self.query_count += 1
                    self.query_seconds += time.monotonic() - began
            self.release(connection)
            return rows

    def scan(self, sql: str) -> list[Row]:
        """A query that reads a table's rows."""
        if not self.limits.may_scan_rows:
            raise Unavailable("Scanning rows is off for this source. An admin can turn it on.")
        return self.query(sql)

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Side by side. The work must not use Headwater's own database."""
        with ThreadPoolExecutor(self.limits.parallel_queries) as pool:
            return list(pool.map(work, items))

    def release(self, connection: Any) -> None:
        self._idle.append(connection)

    def close(self) -> None:
        while self._idle:
            self._discard(self._idle.pop())

    def describe(self, error: Exception) -> str:
        return str(error)

    def _connection(self) -> Any:
        with suppress(IndexError):
            return self._idle.pop()
        try:
            return self.connect()
        except ImportError:
            advice = f"pip install 'headwater[{self.extra}]'"
            raise self._lost(f"The driver for {self.title} is missing: {advice}") from None
        except Exception as error:
            raise self._lost(f"Cannot connect: {self._safe(self.describe(error))}") from None

    def _lost(self, why: str) -> Unavailable:
        self.why_lost = why
        return Unavailable(why)

    def _discard(self, connection: Any) -> None:
        with suppress(Exception):
            connection.close()

    def _safe(self, message: str) -> str:
        address = self.address
        secrets = [value for name, value in address.options.items() if "pass" in name]
        return without_credentials(
            message, [address.password, address.user, *secrets, *self.key.splitlines()]
        )

    def quote(self, name: str) -> str:
        mark = self.name_quote
        return f"{mark}{name.replace(mark, mark * 2)}{mark}"

    def literal(self, text: str) -> str:
        if self.has_backslash_escapes:
            return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"
        return "'" + text.replace("'", "''") + "'"

    def relation(self, table: Table) -> str:
        return ".".join(map(self.quote, table.path))

    def as_text(self, expression: str) -> str:
        """Text that compares exactly, whatever the column's collation."""
        return f"CAST({expression} AS {self.text_type})"

    def as_exact_text(self, expression: str) -> str:
        """Also where a comparison of text ignores spaces at the end."""
        return self.as_text(expression)

    def as_number(self, expression: str) -> str:
        return f"CAST({expression} AS {self.number_type})"

    def time_of(self, column: TableColumn) -> str:
        """The column, in a form that compares with `moment`."""
        return self.quote(column.name)

    def moment(self, at: datetime) -> str:
        """Sessions are in UTC."""
        return f"TIMESTAMP '{at.astimezone(UTC).replace(tzinfo=None).isoformat(' ')}'"

    def epoch(self, time: str) -> str:
        return f"EXTRACT(EPOCH FROM {time})"

    def value_of(self, column: TableColumn) -> str:
        """A number for a number or a time, and text for anything else."""
        if column.family == "time":
            return self.as_number(self.epoch(self.time_of(column)))
        name = self.quote(column.name)
        return self.as_number(name) if column.family == "number" else self.as_text(name)

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """True where the regular expression is found anywhere in the text."""

    def is_worth_grouping(self, column: TableColumn) -> bool:
        """Whether to test its distinct values, not its rows. GROUP BY must tell them all apart."""
        return False

    def count_if(self, condition: str) -> str:
        return f"COUNT(CASE WHEN {condition} THEN 1 END)"

    def bucket(self, number: str, edges: Sequence[float]) -> str:
        """How many of the ascending edges lie below the number."""

        def search(low: int, high: int) -> str:
            if low == high:
                return str(low)
            middle = (low + high) // 2
            below, above = search(low, middle), search(middle + 1, high)
            return f"CASE WHEN {number} <= {edges[middle]:.17e} THEN {below} ELSE {above} END"

        return f"CASE WHEN {number} IS NOT NULL THEN {search(0, len(edges))} END"

    def percentiles(self, number: str, rows: str) -> list[float]:
        """For each percent from 0 to 100, the least value with that share at or below it."""
        found = self.scan(
            "SELECT tile, MIN(v) FROM ("
            "SELECT v, FLOOR(100e0 * ROW_NUMBER() OVER (ORDER BY v) / COUNT(*) OVER ()) AS tile "
            f"FROM (SELECT {number} AS v FROM {rows}) AS all_rows WHERE v IS NOT NULL"
            ") AS ranked GROUP BY tile ORDER BY tile"
        )
        return [next(v for tile, v in found if tile >= k) for k in range(101)] if found else []


def host_and_port(address: Address, default_port: int) -> str:
    host = f"[{address.host}]" if ":" in address.host else address.host
    return f"{'localhost' if host.startswith('/') else host}:{address.port or default_port}"
