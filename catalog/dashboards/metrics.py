"""Metrics that people define."""

from typing import Any

from django import forms
from django.db import transaction

from catalog.dashboards.defining import AssetForm, MappingField
from catalog.lineage.coverage import columns_of, knows_columns
from catalog.lineage.derivations import define_queries
from catalog.lineage.writing import define_sources
from catalog.models import Asset, Kind, Metric
from catalog.parsing.queries import dialect_of, metric_query

MAX_SQL_LENGTH = 5_000
MAX_PARTS = 8
SQL_FIELDS = ("expression", "time_column", "filter", "parts")


class MetricForm(AssetForm):
    kind = Kind.METRIC

    dataset = forms.CharField(help_text="Its name, or a unique ending such as fct_revenue.")
    expression = forms.CharField(
        max_length=MAX_SQL_LENGTH, help_text="An aggregate in SQL, such as sum(amount_cents)."
    )
    time_column = forms.CharField(
        required=False, max_length=200, help_text="With one, the metric is sampled every hour."
    )
    filter = forms.CharField(
        required=False,
        max_length=MAX_SQL_LENGTH,
        help_text="Optional: the rows that count, such as status = 'completed'.",
    )
    parts = MappingField(
        required=False,
        help_text="Optional: what explains it, one a line, such as Orders: count(*)",
    )
    field_order = ["name", "dataset", *SQL_FIELDS]

    def clean_dataset(self) -> Asset:
        dataset = self.find(self.cleaned_data["dataset"])
        if dataset.kind != Kind.DATASET:
            raise forms.ValidationError(f"{dataset.name} is not a table or a view.")
        return dataset

    def clean(self) -> None:
        from catalog.parsing.sql.fragments import BadSql, check_fragment  # Loads sqlglot.

        super().clean()
        given = self.cleaned_data
        if not (dataset := given.get("dataset")):
            return
        dialect = dialect_of(dataset.namespace)
        columns = columns_of(dataset) if knows_columns(dataset) else []
        parts = given.get("parts", {})
        if len(parts) > MAX_PARTS:
            self.add_error("parts", f"Give at most {MAX_PARTS}.")
        fragments = [(key, given.get(key)) for key in ("expression", "filter")]
        for key, text in [*fragments, *(("parts", text) for text in parts.values())]:
            try:
                if text:
                    check_fragment(text, dialect, columns, is_aggregate=key != "filter")
            except BadSql as error:
                self.add_error(key, str(error))
        if (asked := given.get("time_column")) and columns and asked not in columns:
            spellings = {column.casefold(): column for column in columns}
            given["time_column"] = spellings.get(asked.casefold())
            if not given["time_column"]:
                self.add_error("time_column", f"The dataset has no column {asked}.")

    @transaction.atomic
    def save(self, by_yaml: bool = False) -> bool:
        """Returns whether anything changed."""
        given, dataset = self.cleaned_data, self.cleaned_data["dataset"]
        definition = given["expression"] + (f" where {given['filter']}" if given["filter"] else "")
        has_changed = self.save_asset(definition)
        values: dict[str, Any] = {key: given[key] for key in ("dataset", *SQL_FIELDS)}
        stored = Metric.objects.filter(asset=self.asset, **values).first()
        values["is_approved"] = self.actor.is_admin or bool(stored and stored.is_approved)
        values["is_set_by_yaml"] = by_yaml
        if not has_changed and Metric.objects.filter(asset=self.asset, **values).exists():
            return False
        Metric.objects.update_or_create(asset=self.asset, defaults=values)
        define_sources(self.asset, {dataset.id}, self.actor, self.now)
        query = metric_query(
            dataset.namespace,
            dataset.name,
            given["expression"],
            [given["filter"]],
            given["time_column"],
            given["parts"],
        )
        define_queries(self.asset, [query], self.actor, self.now)
        self.record(definition=definition, dataset=dataset.name, parts=given["parts"])
        return True
