"""Turns what someone states of a check into a rule, for the browser, YAML and contracts alike."""

import re
from datetime import timedelta
from typing import Any

from django import forms

from accounts.actors import Actor
from catalog.assets.names import NoSuchDataset, find_dataset, reference_to
from catalog.assets.restricting import Restricted, closed_to
from catalog.checks.defining import LONGEST_TITLE, new_rule
from catalog.checks.terms import THRESHOLD, Terms, terms_of
from catalog.fields import DurationField, LinesField
from catalog.models import Asset, CheckRule, DatasetName, Source
from catalog.parsing.digests import key_of
from catalog.parsing.times import parse_time
from catalog.warehouses.connecting import place_of
from catalog.warehouses.dialects import DIALECTS
from catalog.warehouses.tables import WarehouseError

# Each kind's words, and the fields that it takes beside the common ones.
KINDS = {
    "not_null": ("Never null", ("columns",)),
    "unique": ("Unique", ("columns",)),
    "accepted_values": ("Accepted values", ("columns", "values")),
    "between": ("Between", ("columns", "min", "max")),
    "matches": ("Matches a pattern", ("columns", "pattern")),
    "relationships": ("Found in another dataset", ("columns", "other", "other_column")),
    "row_count": ("Row count", ("min", "max")),
    "reconciliation": ("Agrees with another dataset", ("columns", "other", "other_column")),
    "sql": ("Custom SELECT", ("query",)),
}
SCOPE_FIELDS = ("where", "latest_partition")
COMMON_FIELDS = ("warn", "fail", "every", "name")
NO_SOURCE = "No source reaches this dataset. An admin can add its warehouse under Sources."


class OneOfSeveral(forms.CheckboxSelectMultiple):
    """Gives a list, of one."""

    input_type = "radio"


class CheckForm(forms.Form):
    columns = LinesField(required=False)
    values = LinesField(required=False, max_lines=1_000, help_text="One a line. Case matters.")
    min = forms.CharField(required=False, max_length=50, label="At least")
    max = forms.CharField(required=False, max_length=50, label="At most")
    pattern = forms.CharField(
        required=False,
        max_length=1_000,
        help_text="A regular expression, found anywhere unless it has ^ and $.",
    )
    other = forms.CharField(
        required=False, label="Other dataset", help_text="Its name or an ending."
    )
    other_column = forms.CharField(
        required=False, max_length=300, label="Its column", help_text="If the name differs."
    )
    query = forms.CharField(
        required=False,
        widget=forms.Textarea(attrs={"rows": 6, "class": "name"}),
        help_text="One SELECT. Each row that it gives is a failure. An admin must approve it.",
    )
    where = forms.CharField(
        required=False,
        label="Only rows where",
        help_text="Optional, such as status = 'paid'. An admin must approve it.",
    )
    latest_partition = forms.BooleanField(required=False, label="Only the latest partition or day")
    warn = forms.CharField(required=False, label="Warn above", help_text="A count, or a share: 1%.")
    fail = forms.CharField(
        required=False, label="Fail above", help_text="With neither, one failure fails."
    )
    every = DurationField(required=False, help_text="Such as 6h. Left empty: after each load.")
    name = forms.CharField(
        required=False,
        max_length=LONGEST_TITLE,
        help_text="Optional. Alerts show it, and never SQL.",
    )

    def __init__(self, data: Any, kind: str, dataset: Asset, actor: Actor, **options: Any) -> None:
        super().__init__(data, **options)
        self.kind, self.dataset, self.actor = kind, dataset, actor
        self.place, self.other_name = place_of(dataset), ""
        kept = (*KINDS[kind][1], *(() if kind == "sql" else SCOPE_FIELDS), *COMMON_FIELDS)
        self.fields = {name: self.fields[name] for name in kept}
        optional = ("min", "max", "other_column", *(["columns"] * (kind == "reconciliation")))
        for name in KINDS[kind][1]:
            self.fields[name].required = name not in optional

    def offer_columns(self) -> None:
        """In the browser, columns are picked."""
        if "columns" not in self.fields:
            return
        names = [
            *(c.name for c in self.dataset.columns if not c.depth),
            *self.initial.get("columns", ()),
        ]
        choices = [(name, name) for name in dict.fromkeys(names)]
        is_sum, is_many = self.kind == "reconciliation", self.kind in ("not_null", "unique")
        self.fields["columns"] = forms.MultipleChoiceField(
            choices=choices,
            widget=forms.CheckboxSelectMultiple if is_many or is_sum else OneOfSeveral,
            required=not is_sum,
            label="Columns" if is_many else "Column",
            help_text="Pick one to compare its sums, or none to compare row counts." * is_sum,
        )

    def clean_columns(self) -> list[str]:
        columns: list[str] = list(dict.fromkeys(self.cleaned_data["columns"]))
        if len(columns) > 1 and self.kind not in ("not_null", "unique"):
            raise forms.ValidationError("Give one column.")
        return columns

    def clean_other(self) -> str:
        try:
            datasets = Asset.objects.visible_to(self.actor).datasets()
            other = find_dataset(datasets, self.cleaned_data["other"])
        except NoSuchDataset as error:
            raise forms.ValidationError(str(error)) from None
        if not (place := place_of(other)):
            raise forms.ValidationError(NO_SOURCE)
        if self.kind == "relationships" and self.place and place[1] != self.place[1]:
            raise forms.ValidationError("Both datasets must be in one source.")
        is_sum = self.kind == "reconciliation" and self.cleaned_data.get("columns")
        if is_sum and closed_to(self.actor).filter(id=other.id).exists():
            raise forms.ValidationError(str(Restricted()))  # The result would give its total.
        self.other_name = place[0].name
        return str(place[0].key)

    def clean_every(self) -> timedelta | None:
        every: timedelta | None = self.cleaned_data["every"] or None
        if every and every < timedelta(minutes=1):
            raise forms.ValidationError("Give a minute or more.")
        return every

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        if not self.place:
            raise forms.ValidationError(NO_SOURCE)
        for name in ("warn", "fail"):
            text = given[name] = re.sub(r"[\s>_]|,(?=\d{3}\b)", "", given.get(name, "")).replace(
                ",", "."
            )
            if text and not THRESHOLD.fullmatch(text):
                self.add_error(name, "Give a whole number of rows, or a share such as 0.5%.")
            elif text.endswith("%") and float(text[:-1]) >= 100:
                self.add_error(name, "A share of 100% or more can never be exceeded.")
        if "min" in self.fields:
            self._check_bounds()
        if given.get("query") or given.get("where"):
            self._check_sql(self.place[1])

    def _check_bounds(self) -> None:
        bounds: dict[str, Any] = {}
        for name in ("min", "max"):
            text = self.cleaned_data.get(name, "")
            if re.fullmatch(r"-?\d{1,3}([,_]\d{3})+(\.\d+)?", text):
                text = self.cleaned_data[name] = re.sub("[,_]", "", text)
            try:
                if text and self.kind == "row_count":
                    bounds[name] = int(text)
                elif text:
                    is_number = re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", text)
                    bounds[name] = float(text) if is_number else parse_time(text).timestamp()
            except ValueError:
                wanted = "a whole number" if self.kind == "row_count" else "a number or a date"
                self.add_error(name, f"Give {wanted}.")
                return
        if not bounds:
            self.add_error("min", "Give min, max or both.")
        elif len(bounds) == 2 and bounds["min"] > bounds["max"]:
            self.add_error("min", "It must not be above max.")

    def _check_sql(self, source: Source) -> None:
        from catalog.warehouses.statements import one_condition, one_select  # Loads sqlglot.

        dialect, name = (
            DIALECTS[source.kind].sql_dialect,
            "query" if self.kind == "sql" else "where",
        )
        try:
            text = self.cleaned_data[name]
            one_select(text, dialect, None) if name == "query" else one_condition(text, dialect)
        except WarehouseError as error:
            self.add_error(name, str(error))

    def rule(self) -> CheckRule:
        """Not saved."""
        assert self.place
        given = dict(self.cleaned_data)
        columns, every = given.pop("columns", []), given.pop("every")
        terms = Terms(**given)
        title = terms.name or _title(self.kind, ", ".join(columns), terms, self.other_name)
        return new_rule(self.place[0], self.kind, columns, title, terms, every)


def initial_of(rule: CheckRule) -> dict[str, Any]:
    initial = {**rule.terms, "columns": rule.columns, "every": rule.every}
    key = terms_of(rule).other
    if key and (other := DatasetName.objects.filter(key=key).first()):
        initial["other"] = reference_to(other.asset)
    return initial


def _title(kind: str, column: str, terms: Terms, other: str) -> str:
    low, high = terms.min, terms.max
    bounds = (
        f"between {low} and {high}"
        if low and high
        else f"at least {low}"
        if low
        else f"at most {high}"
    )
    other_column = terms.other_column or column
    words = {
        "not_null": f"{column} is never null",
        "unique": f"{column} is unique",
        "accepted_values": f"{column} is one of {', '.join(terms.values)}",
        "between": f"{column} is {bounds}",
        "matches": f"{column} matches {terms.pattern}",
        "relationships": f"{column} is found in {other}.{other_column}",
        "row_count": f"The row count is {bounds}",
        "reconciliation": f"The sum of {column} equals that of {other}.{other_column}"
        if column
        else f"The row count equals that of {other}",
        "sql": f"No rows from query {key_of(terms.query)[:6]}",
    }[kind]
    # Never the SQL itself: a title reaches every reader and alert, even once it is restricted.
    words += f", under filter {key_of(terms.where)[:6]}" if terms.where else ""
    return words + (", in the latest partition" if terms.latest_partition else "")
