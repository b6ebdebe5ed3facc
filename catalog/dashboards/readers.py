"""Dashboards, ML models and APIs that people define."""

from typing import Any

from django import forms
from django.db import transaction

from catalog.dashboards.defining import AssetForm, MappingField
from catalog.fields import NamesField
from catalog.lineage.derivations import define_queries
from catalog.lineage.writing import define_sources
from catalog.models import Asset, Kind, Reader
from catalog.parsing.facts import ColumnLink
from catalog.parsing.queries import VALUE, Query, dialect_of

MAX_QUERIES, MAX_READ = 200, 5_000
READ = ("metrics", "datasets", "queries", "versions")


class DashboardForm(AssetForm):
    kind = Kind.DASHBOARD

    url = forms.URLField(required=False, max_length=2_000, label="Address", assume_scheme="https")
    metrics = NamesField(MAX_READ, rows=2, help_text="The metrics that it shows, one a line.")
    datasets = NamesField(MAX_READ, rows=2, help_text="Datasets that it reads whole, one a line.")
    queries = MappingField(
        required=False,
        help_text="A title, a colon and a SELECT. Indent the lines that continue one.",
    )
    field_order = ["name", "url", *READ]

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.links: dict[int, list[ColumnLink] | None] = {}
        self.queries_found: list[Query] = []
        self.versions_found: dict[str, str] = {}

    def clean_metrics(self) -> Any:
        for line in self.cleaned_data["metrics"]:
            metric = self.find(line, Kind.METRIC)
            self.links[metric.id] = [ColumnLink(VALUE, metric.name, True)]
        return self.cleaned_data["metrics"]

    def clean_datasets(self) -> Any:
        for line in self.cleaned_data["datasets"]:
            self._read_whole(self.find(line))
        return self.cleaned_data["datasets"]

    def clean_queries(self) -> Any:
        if len(self.cleaned_data["queries"]) > MAX_QUERIES:
            raise forms.ValidationError(f"Give at most {MAX_QUERIES}.")
        for title, text in self.cleaned_data["queries"].items():
            try:
                tables = self._tables_in(text)
            except forms.ValidationError as error:
                raise forms.ValidationError(f"{title}: {error.message}") from None
            for table in tables:
                self.links.setdefault(table.id, None)
            dialect = dialect_of(tables[0].namespace) if tables else ""
            self.queries_found.append(Query(text, dialect, title=title))
        return self.cleaned_data["queries"]

    def _tables_in(self, text: str) -> list[Asset]:
        from catalog.parsing.sql.fragments import BadSql, tables_in  # Loads sqlglot.

        # The tables tell the dialect, so any that can read their names will do.
        problems = []
        for dialect in ("postgres", "snowflake", "bigquery", "databricks", "duckdb", "tsql"):
            try:
                return [self._table(name) for name in tables_in(text, dialect)]
            except BadSql as error:
                problems.append(str(error).replace(f"{dialect} SQL", "SQL"))
        raise forms.ValidationError(problems[0])

    def _table(self, name: str) -> Asset:
        try:
            return self.find(name, Kind.DATASET)
        except forms.ValidationError:
            if name.islower():
                raise
            return self.find(name.lower(), Kind.DATASET)

    def _read_whole(self, dataset: Asset) -> None:
        self.links[dataset.id] = [ColumnLink.unknown()]

    def clean(self) -> None:
        super().clean()
        if not (self.links or self.errors):
            self.add_error("datasets", "Give at least one metric, dataset or query.")

    @transaction.atomic
    def save(self, by_yaml: bool = False) -> bool:
        """Returns whether anything changed."""
        has_changed = self.save_asset(url=self.cleaned_data["url"])
        has_changed |= define_sources(self.asset, set(self.links), self.actor, self.now, self.links)
        written = {key: self.cleaned_data[key] for key in READ if key in self.fields}
        values = {"written": written, "versions": self.versions_found, "is_set_by_yaml": by_yaml}
        if not has_changed and Reader.objects.filter(asset=self.asset, **values).exists():
            return False
        Reader.objects.update_or_create(asset=self.asset, defaults=values)
        define_queries(self.asset, self.queries_found, self.actor, self.now)
        self.record(**written)
        return True


class ModelForm(DashboardForm):
    kind = Kind.ML_MODEL

    versions = MappingField(
        required=False,
        label="Input versions",
        help_text="The version that it read of each dataset, such as fct_orders: 2026-01-20",
    )

    def clean_versions(self) -> Any:
        for reference, version in self.cleaned_data["versions"].items():
            dataset = self.find(reference)
            if dataset.id not in self.links:
                self._read_whole(dataset)
            self.versions_found[str(dataset.names.earliest("key").key)] = version
        return self.cleaned_data["versions"]


class ApiForm(ModelForm):
    kind = Kind.API
