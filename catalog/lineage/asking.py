"""The questions that pages and the API take alike."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.html import format_html_join

from catalog.lineage.coverage import columns_of, knows_columns
from catalog.lineage.rebuilding import Interval
from catalog.models import Asset
from catalog.parsing.times import parse_time


class MomentField(forms.CharField):
    """In UTC unless it gives a zone. With `ends_day`, a date alone takes in that whole day."""

    def __init__(self, ends_day: bool = False) -> None:
        super().__init__(required=False)
        self.ends_day = ends_day

    def to_python(self, value: Any) -> Any:
        # In an address, the plus of a zone arrives as a space.
        if not (text := re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", (value or "").strip())):
            return None
        try:
            if len(text) > len("2026-01-20"):
                return parse_time(text)
            day = datetime.fromisoformat(text).replace(tzinfo=UTC)
            return day + timedelta(days=self.ends_day)
        except (ValueError, OverflowError):
            raise forms.ValidationError("Give a date or time, as in 2026-01-20T14:00.") from None


class LineageQuestion(forms.Form):
    column = forms.CharField(required=False, strip=False, empty_value=None)
    as_of = MomentField(ends_day=True)

    def __init__(self, data: Any, asset: Asset) -> None:
        super().__init__(data)
        self.asset = asset

    def column_options(self, as_of: datetime | None = None) -> str:
        """Not by a template, which takes 150 ms over a table of 5,000 columns."""
        chosen = self.data.get("column", "").casefold()
        options = (
            (name, " selected" * (name.casefold() == chosen), name[:60] + "…" * (len(name) > 60))
            for name in columns_of(self.asset, as_of)
        )
        return format_html_join("", '<option value="{}"{}>{}</option>', options)

    def clean_as_of(self) -> datetime | None:
        moment: datetime | None = self.cleaned_data["as_of"]
        return moment if moment and moment < timezone.now() else None


class ImpactQuestion(LineageQuestion):
    start = MomentField()
    end = MomentField(ends_day=True)

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        start, end, column = given.get("start"), given.get("end"), given.get("column")
        if end and not start and "start" not in self.errors:
            self.add_error("start", "Give the interval's start too.")
        elif start and start >= (end or timezone.now()):
            self.add_error("start", "It must be before the end, which is now unless given.")
        elif start and not 1970 < start.year <= (end or start).year < 3000:
            self.add_error("start", "Give an interval between the years 1971 and 2999.")
        given["interval"] = Interval(start, end or timezone.now()) if start else None
        # A misspelt column would seem to affect nothing.
        if column and knows_columns(self.asset) and not self._is_known(column):
            self.add_error("column", f"{self.asset.name} has no column {column}.")

    def _is_known(self, column: str) -> bool:
        as_of = self.cleaned_data.get("as_of")
        # A hub's readers take long to ask, so they come last.
        lists = (columns_of(self.asset, as_of, with_read) for with_read in (False, True))
        return any(column.casefold() in map(str.casefold, names) for names in lists)

    @property
    def arguments(self) -> dict[str, Any]:
        return {key: self.cleaned_data[key] for key in ("column", "interval", "as_of")}
