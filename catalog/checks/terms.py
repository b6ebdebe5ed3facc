"""What a check says beyond its kind and columns, and the verdict on a count."""

import re
from decimal import Decimal

import msgspec
from msgspec import Struct

from catalog.models import CheckRule, Result

THRESHOLD = re.compile(r"\d{1,15}|\d{1,3}(\.\d{1,9})?%")
AWAITS_APPROVAL = "It awaits an admin's approval."


class Terms(Struct, omit_defaults=True):
    name: str = ""
    values: list[str] = []
    min: str = ""
    max: str = ""
    pattern: str = ""
    other: str = ""  # The key of another dataset's name.
    other_column: str = ""
    query: str = ""
    where: str = ""
    latest_partition: bool = False
    warn: str = ""
    fail: str = ""

    @property
    def has_sql(self) -> bool:
        return bool(self.query or self.where)

    def verdict(self, failures: int, rows: int) -> str:
        """With no threshold, one failure fails. With only `warn`, none does."""
        if _exceeds(failures, rows, self.fail or ("" if self.warn else "0")):
            return Result.FAIL.value
        return Result.WARN.value if _exceeds(failures, rows, self.warn) else Result.PASS.value


def terms_of(rule: CheckRule) -> Terms:
    return msgspec.convert(rule.terms, Terms)


def _exceeds(failures: int, rows: int, threshold: str) -> bool:
    if threshold.endswith("%"):
        return failures * 100 > Decimal(threshold[:-1]) * rows
    return bool(threshold) and failures > int(threshold)
