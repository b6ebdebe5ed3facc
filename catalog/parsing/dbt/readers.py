"""Reads a manifest's metrics, with the semantic models beneath them, and its exposures."""

import re
from collections.abc import Iterator

import msgspec

from catalog.parsing.dbt.artifacts import Element, MetricInput, Node, TypeParameters, Where
from catalog.parsing.dbt.project import Project
from catalog.parsing.facts import ColumnLink, Usage
from catalog.parsing.queries import VALUE, Query, metric_query

EXPOSURE_TYPES = {"ml": "ml_model", "application": "api"}
AGGREGATES = {
    "count_distinct": "count(distinct {})",
    "average": "avg({})",
    "sum_boolean": "sum(cast({} as int))",
    "percentile": "percentile({})",
}
# `{{ Dimension('customer__region') }}`, and the same for an entity or a time dimension.
_REFERENCE = re.compile(r"\{\{\s*\w+\(\s*['\"](?:\w+?__)*(\w+?)['\"].*?\}\}", re.DOTALL)
_GRAIN = re.compile(r"__(?:hour|day|week|month|quarter|year)(?=['\"])")


def title_of(node: Node) -> str:
    return (node.label or node.name)[:200]


def read_reader(project: Project, node_id: str, node: Node) -> Usage:
    details = project.facts.datasets[project.datasets[node_id].key]
    details.title = project.claim(title_of(node))
    details.url = project.claim(node.url or "")
    details.is_certified = project.claim(node.all_meta.get("certified") is True)
    is_metric = node.resource_type == "metric"
    kind = "metric" if is_metric else EXPOSURE_TYPES.get(node.type or "", "dashboard")
    details.type = project.claim(kind)

    sources = project.sources_of(node_id)
    for parent in node.parents:
        if parent.startswith("metric.") and parent in project.datasets:
            target = VALUE if is_metric else title_of(project.nodes[parent])
            link = ColumnLink(VALUE, target, True)
            sources[project.datasets[parent].key] = project.facts.add_content([link])
    usage = Usage(stated_sources=project.claim(sources))
    if is_metric:
        reading = _MetricReading(project, node)
        details.definition = project.claim(reading.definition)
        for key in reading.tables:
            sources.setdefault(key, None)
        if reading.queries:
            usage.queries = project.claim(project.facts.add_content(reading.queries))
    return usage


class _MetricReading:
    """A metric as a formula in words, and as one query for each table that it reads."""

    def __init__(self, project: Project, metric: Node) -> None:
        self.project, self.metric = project, metric
        self.queries: list[Query] = []
        self.tables: list[str] = []
        self.given = metric.type_params or TypeParameters()
        terms = self._measured() if metric.type_params else self._before_dbt_1_6()
        self.definition = self._formula(terms)

    def _formula(self, terms: list[str]) -> str:
        given, metric = self.given, self.metric
        if given.numerator and given.denominator:
            formula = f"{given.numerator.name} / {given.denominator.name}"
        elif terms:
            formula = ", ".join(terms)
        else:
            inputs = (self.project.nodes[p].name for p in metric.parents if p in self.project.nodes)
            formula = str(given.expr or metric.expression or metric.sql or ", ".join(inputs))
        if metric.type in ("cumulative", "conversion"):
            formula = f"{metric.type}({formula})"
        conditions = [_REFERENCE.sub(r"\1", each) for each in _conditions(metric.filter)]
        return formula + (f" where {' and '.join(conditions)}" if conditions else "")

    def _before_dbt_1_6(self) -> list[str]:
        metric = self.metric
        method = metric.calculation_method or metric.type or ""
        if method in ("derived", "expression", "") or not (table := self._table_under(metric)):
            return []
        term = _aggregate(method, metric.expression or metric.sql or "*")
        conditions = [f"{each.field} {each.operator} {each.value}" for each in metric.filters or ()]
        self._add(table, term, conditions, metric.timestamp or "")
        return [term + (f" where {' and '.join(conditions)}" if conditions else "")]

    def _measured(self) -> list[str]:
        terms = []
        filters = _conditions(self.metric.filter)
        inputs = [self.given.numerator, self.given.denominator, *(self.given.metrics or ())]
        for model, measure, own in self._measures():
            term = _aggregate(measure.agg or "sum", measure.sql)
            terms.append(term)
            if table := self._table_under(model):
                conditions = [self._resolved(each, model) for each in (*filters, *own)]
                time = measure.agg_time_dimension or (model.defaults or {}).get(
                    "agg_time_dimension"
                )
                at = next((d.sql for d in model.dimensions or () if d.name == time), "")
                self._add(table, term, conditions, "", at)
        if not terms:  # A filter on other metrics still reads the tables that hold its columns.
            for each in (
                *filters,
                *(c for given in inputs if given for c in _conditions(given.filter)),
            ):
                self._resolved(each, None)
        return terms

    def _measures(self) -> Iterator[tuple[Node, Element, list[str]]]:
        models = [self.project.nodes[p] for p in self.metric.parents if self.project.is_semantic(p)]
        if (own := self.given.metric_aggregation_params) and models:
            expression = own.expr or self.given.expr or self.metric.name
            yield models[0], msgspec.structs.replace(own, expr=expression), []
            return
        wanted: list[MetricInput] = [self.given.measure] if self.given.measure else []
        for each in wanted or self.given.input_measures or ():
            for model in models:
                for measure in model.measures or ():
                    if measure.name == each.name:
                        yield model, measure, _conditions(each.filter)

    def _resolved(self, condition: str, own: Node | None) -> str:
        """With SQL in place of each dimension. One from another table is read there."""

        def as_sql(found: re.Match[str]) -> str:
            for models in ([own] if own else [], self.project.of_type("semantic_model").values()):
                for model in models:
                    elements = (*(model.dimensions or ()), *(model.entities or ()))
                    element = next((each for each in elements if each.name == found[1]), None)
                    if element and model is own:
                        return f"({element.sql})"
                    if (
                        element
                        and _is_meant(found[0], model)
                        and (table := self._table_under(model))
                    ):
                        self._add(table, "1", [f"({element.sql}) IS NOT NULL"], "")
                        return "NULL"
            return "NULL"

        return _REFERENCE.sub(as_sql, _GRAIN.sub("", condition))

    def _table_under(self, node: Node) -> str | None:
        return next((parent for parent in node.parents if parent in self.project.datasets), None)

    def _add(self, node_id: str, term: str, filters: list[str], time: str, at: str = "") -> None:
        table = self.project.datasets[node_id]
        query = metric_query(table.namespace, table.name, term, filters, time)
        query.sql += f"\nGROUP BY {at}" if at else ""
        query.key = f"{len(self.queries)}"
        self.queries.append(query)
        self.tables.append(table.key)


def _is_meant(reference: str, model: Node) -> bool:
    """A dimension is named after the primary entity of the model that has it."""
    own = [each.name for each in model.entities or () if each.type != "foreign"]
    return any(f"{name}__" in reference for name in (*own, model.primary_entity) if name)


def _aggregate(method: str, argument: object) -> str:
    return AGGREGATES.get(method, f"{method}({{}})").replace("{}", str(argument))


def _conditions(where: Where | None) -> list[str]:
    clauses = (where.where_filters or [where]) if where else []
    return [each.where_sql_template.strip() for each in clauses if each.where_sql_template]
