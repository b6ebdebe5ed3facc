"""Reads Superset's dashboards, and the saved metrics on them."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import count

from catalog.dashboards.tools.session import (
    MALFORMED,
    Json,
    NotSignedIn,
    Place,
    Session,
    Unreadable,
    full_name,
    latest,
    mapped_place,
)
from catalog.parsing.dashboards import Shown
from catalog.parsing.queries import VALUE, Query, quoted

PAGE_SIZE = 100
# The settings, among all kinds of chart, that name columns or metrics.
_MEASURING = re.compile(r"metric|^(x|y|size)$")
_GROUPING = re.compile(
    r"^groupby|^all_columns|(^|_)columns?$"
    r"|^([xy]_axis|series|entity|(source|target)(_category)?|dimension|id|parent|name)$"
)
_FILTERING = re.compile(r"^adhoc_filters|^granularity_sqla$")
_JINJA_VALUE, _JINJA_BLOCK = re.compile(r"\{\{.*?\}\}", re.S), re.compile(r"\{[%#].*?[%#]\}", re.S)


class Superset:
    def __init__(
        self, session: Session, username: str, secret: str, databases: Mapping[str, str]
    ) -> None:
        self.session, self.databases = session, databases
        self.credentials = {"username": username, "password": secret, "provider": "db"}
        self.metrics: dict[str, Shown] = {}
        self._sign_in()

    def _sign_in(self) -> None:
        answer = self.session.call("POST", "/api/v1/security/login", self.credentials)
        self.session.http.headers["Authorization"] = f"Bearer {answer['access_token']}"

    def _get(self, path: str) -> Json:
        try:
            return self.session.get(f"/api/v1/{path}")["result"]
        except NotSignedIn:  # A token lasts 15 minutes.
            self._sign_in()
            return self.session.get(f"/api/v1/{path}")["result"]

    def read(self) -> list[Shown]:
        dashboards = []
        for listed in {each["id"]: each for each in self._dashboards()}.values():
            shown = Shown(
                f"dashboard/{listed['id']}",
                listed.get("dashboard_title") or "",
                f"{self.session.url}/superset/dashboard/{listed['id']}/",
                owner=full_name(next(iter(listed.get("owners") or ()), None)),
                is_certified=bool(listed.get("certified_by")),
            )
            try:
                charts = self._get(f"dashboard/{listed['id']}/charts")
                filters = _native_filters(self._get(f"dashboard/{listed['id']}"))
            except Unreadable as why:
                self.session.notes.append(str(why))
                self.session.is_complete = False
                continue
            titles = [chart.get("slice_name") or "Chart" for chart in charts]
            for chart, title in zip(charts, titles, strict=True):
                unique = f"{title} ({chart['id']})" if titles.count(title) > 1 else title
                self._add_chart(shown, chart, unique, filters)
            dashboards.append(shown)
        return [*self.metrics.values(), *dashboards]

    def _dashboards(self) -> Iterator[Json]:
        for page in count():
            order = "order_column:dashboard_title,order_direction:asc"
            found = self._get(f"dashboard/?q=(page:{page},page_size:{PAGE_SIZE},{order})")
            if not found:
                return
            yield from found

    def _add_chart(self, shown: Shown, chart: Json, title: str, filters: list[str]) -> None:
        try:
            settings = chart["form_data"]
            dataset = self._get(f"dataset/{int(settings['datasource'].partition('__')[0])}")
            source = _Source(dataset, self._place(dataset))
            selected, conditions = [], [source.term(name) for name in filters]
            for key, value in settings.items():
                for each in value if isinstance(value, list) else [value]:
                    if _FILTERING.search(key):
                        conditions.append(source.term(each))
                    elif key == "order_by_cols" and each:
                        conditions.append(source.term(json.loads(each)[0]))
                    elif (
                        _MEASURING.search(key) and isinstance(each, str) and each in source.metrics
                    ):
                        shown.metrics.append((self._metric(source, each), title))
                    elif _MEASURING.search(key) or _GROUPING.search(key):
                        selected.append(source.term(each))
        except (Unreadable, *MALFORMED) as why:
            note = (
                str(why)
                if isinstance(why, Unreadable)
                else "Its settings have a form that is not read."
            )
            shown.queries.append(Query("", note=note, title=title))
            self.session.notes.append(note)
            return
        edited_at = latest(chart.get("changed_on"), dataset.get("changed_on"))
        shown.queries.append(source.query(selected, conditions, title, str(chart["id"]), edited_at))

    def _metric(self, source: "_Source", metric_name: str) -> str:
        metric, dataset = source.metrics[metric_name], source.dataset
        name = f"metric/{metric['id']}"
        edited_at = latest(metric.get("changed_on"), dataset.get("changed_on"))
        self.metrics[name] = Shown(
            name,
            metric.get("verbose_name") or metric_name,
            f"{self.session.url}/explore/?datasource_type=table&datasource_id={dataset['id']}",
            metric.get("description") or "",
            full_name(next(iter(dataset.get("owners") or ()), None)),
            "certification" in (metric.get("extra") or ""),
            metric["expression"],
            [source.query([metric["expression"]], [], VALUE, "", edited_at)],
        )
        return name

    def _place(self, dataset: Json) -> Place:
        place = mapped_place(dataset["database"]["database_name"], self.databases)
        if place.dialect == "mysql":  # What Superset calls a schema is MySQL's database.
            return Place(place.namespace, dataset.get("schema") or place.database)
        database = dataset.get("catalog") or place.database
        return Place(place.namespace, database, dataset.get("schema") or place.schema)


class _Source:
    """One of Superset's datasets: a table or a query, with columns and metrics of its own."""

    def __init__(self, dataset: Json, place: Place) -> None:
        self.dataset, self.place = dataset, place
        self.metrics = {each["metric_name"]: each for each in dataset.get("metrics") or ()}
        self.columns = {
            each["column_name"]: each.get("expression")
            or quoted(place.dialect, each["column_name"])
            for each in dataset.get("columns") or ()
        }

    def term(self, setting: Json) -> str:
        """Empty for a setting that names no column."""
        if not isinstance(setting, dict):
            return self.columns.get(setting, "") if isinstance(setting, str) else ""
        if setting.get("expressionType") != "SIMPLE":
            return setting.get("sqlExpression") or ""
        if "subject" in setting:
            subject = self.metrics.get(setting["subject"], {}).get("expression")
            test = f"{setting.get('operator')} {json.dumps(setting.get('comparator'))}".replace(
                "*", ""
            )
            subject = subject or self.term(setting["subject"])
            return subject and f"{subject} /* {test} */"
        column = self.term((setting.get("column") or {}).get("column_name"))
        aggregate = (setting.get("aggregate") or "").replace("COUNT_DISTINCT", "COUNT(DISTINCT ")
        return column and (
            f"{aggregate}{column})" if "(" in aggregate else f"{aggregate}({column})"
        )

    def query(
        self, selected: list[str], conditions: list[str], title: str, key: str, edited_at: Json
    ) -> Query:
        place, own = self.place, (self.dataset.get("sql") or "").strip().removesuffix(";")
        table = quoted(place.dialect, place.database, place.schema, self.dataset["table_name"])
        text = f"SELECT {', '.join(_distinct(selected)) or 1}\n"
        text += f"FROM (\n{own}\n) AS virtual_table" if own else f"FROM {table}"
        if conditions := _distinct(conditions):
            text += "\nWHERE " + "\n  AND ".join(f"({each})" for each in conditions)
        plain = _JINJA_BLOCK.sub(" ", _JINJA_VALUE.sub("(NULL)", text))
        return place.query(
            plain, title, key, shown=text if plain != text else "", edited_at=edited_at
        )


def _distinct(terms: list[str]) -> list[str]:
    """A term may end in a comment, which must not swallow what follows it."""
    return [term + "\n" * ("--" in term) for term in dict.fromkeys(terms) if term]


def _native_filters(dashboard: Json) -> list[str]:
    """The columns of a dashboard's own filters, which apply to each chart that has them."""
    filters = json.loads(dashboard.get("json_metadata") or "{}").get("native_filter_configuration")
    targets = (target for each in filters or () for target in each.get("targets") or ())
    return [target["column"]["name"] for target in targets if "column" in target]
