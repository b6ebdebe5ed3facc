"""The example shop: its datasets, from shop.yml, and what goes wrong in it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files

import msgspec
import yaml

from catalog.parsing.names import leaf_of
from catalog.wording import parse_duration

EPOCH = datetime(2020, 1, 1, tzinfo=UTC)
HISTORY = timedelta(days=60)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


class Table(msgspec.Struct, forbid_unknown_fields=True):
    namespace: str
    name: str
    about: str
    owner: str
    type: str = "TABLE"
    tags: list[str] = []
    columns: list[str] = []
    job: str = ""
    every: str = "1d"
    at: str = ""
    rows: int = 0
    reads: list[str] = []
    checks: list[str] = []
    sql: str = ""

    @property
    def leaf(self) -> str:
        return leaf_of(self.name)

    @property
    def period(self) -> timedelta:
        return parse_duration(self.every)

    @property
    def offset(self) -> timedelta:
        return parse_duration(self.at) if self.at else timedelta(0)


@dataclass(frozen=True)
class Fault:
    """Strikes the runs that start from `ago` before the demo first started, for `lasts`.

    With an error the runs fail, and with a check it fails. Otherwise they hang, or never start.
    """

    table: str
    ago: timedelta
    lasts: timedelta = timedelta(days=36_500)
    error: str = ""
    check: str = ""
    hangs: bool = False


TIMEOUT = (
    "OperationalError: (2003, \"Can't connect to MySQL server on 'checkout-db.shop.example' "
    '(timed out)")'
)
FAULTS = (
    # These still stand.
    Fault(
        "payments_raw",
        3.2 * HOUR,
        error="ClientError: An error occurred (AccessDenied) when calling the GetObject "
        "operation: the key for s3://shop-landing/payments/ has expired",
    ),
    Fault("stock_raw", 2 * DAY),
    Fault("stg_customers", DAY + HOUR, check="not_null country warn"),
    # These recovered.
    Fault("payments_raw", 9 * HOUR, HOUR, hangs=True),
    Fault("payments_raw", 14 * HOUR, HOUR, error="ReadTimeoutError: s3://shop-landing/payments/"),
    Fault("orders_raw", 9 * DAY, 6 * HOUR, error=TIMEOUT),
    Fault("orders", 17 * DAY, 3 * HOUR, check="accepted_values currency"),
    Fault("ad_spend_raw", 26 * DAY, 2 * DAY),
    Fault("fct_deliveries", 38 * DAY, DAY, error='Database Error: column "carrier" is ambiguous'),
    Fault(
        "fct_sessions",
        51 * DAY,
        DAY,
        error="SparkException: Job aborted: executor ran out of memory",
    ),
)


@cache
def tables() -> dict[str, Table]:
    """By the last part of their name, each after those that it reads."""
    by_namespace = yaml.safe_load(files("metadata_app.demo").joinpath("shop.yml").read_bytes())
    found = (
        msgspec.convert({"namespace": namespace, "name": name, **fields}, Table)
        for namespace, named in by_namespace.items()
        for name, fields in named.items()
    )
    return {table.leaf: table for table in found}
