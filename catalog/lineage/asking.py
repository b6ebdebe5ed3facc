"""The questions that pages and the API take alike."""

from datetime import datetime
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.html import format_html_join

from catalog.fields import MomentField
from catalog.lineage.coverage import columns_of, knows_columns
from catalog.lineage.rebuilding import Interval
from catalog.models import Asset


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
