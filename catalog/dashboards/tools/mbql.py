"""Writes a Metabase question as SQL that reads the same columns. It is traced, and never run."""

import re
from typing import Any

from catalog.dashboards.tools.session import Json, Place, Session, Unreadable
from catalog.parsing.queries import quoted

MAX_NESTING = 20
INFIX = ("=", "!=", "<", ">", "<=", ">=", "+", "-", "*", "/", "and", "or")
_TAG = re.compile(r"\{\{\s*(.+?)\s*\}\}")


def stages_of(query: Json) -> list[Json]:
    """Innermost first, from either the form with `stages` or the one before Metabase 0.57."""
    if "stages" in query:
        return list(query["stages"])
    if isinstance(native := query.get("native"), dict):
        return [{"native": native.get("query") or "", "template-tags": native.get("template-tags")}]
    inner = query.get("query", query)
    if not (inner.keys() & {"source-table", "source-query", "native"}):
        return []
    return [*stages_of(inner.get("source-query") or {}), inner]


def source_card(stage: Json) -> int | None:
    """The question or model that a stage is built on."""
    table = stage.get("source-table")
    return int(table.removeprefix("card__")) if isinstance(table, str) else stage.get("source-card")


class Translation:
    def __init__(self, session: Session, place: Place) -> None:
        self.session, self.place = session, place
        self.cards: list[Json] = []  # Each that it drew on.
        self.metric_ids: list[int] = []
        self.aggregates: list[str] = []

    def of_card(self, card_id: int, depth: int = 0) -> str:
        card = self.session.get(f"/api/card/{card_id}")
        self.cards.append(card)
        return self.of_query(card.get("dataset_query") or {}, depth + 1)

    def of_query(self, query: Json, depth: int) -> str:
        if depth > MAX_NESTING:
            raise Unreadable("Its questions refer to each other too deeply.")
        sql = ""
        for stage in stages_of(query):
            sql = (
                self._native(stage, depth)
                if "native" in stage
                else _Stage(self, stage, sql, depth).sql()
            )
        if not sql:
            raise Unreadable("Metabase gave no query for it.")
        return sql

    def table(self, table_id: int) -> str:
        table = self.session.get(f"/api/table/{table_id}")
        return self.name(table.get("schema") or self.place.database, table["name"])

    def field(self, field_id: int) -> tuple[int, str]:
        field = self.session.get(f"/api/field/{field_id}")
        return field["table_id"], (field.get("nfc_path") or [field["name"]])[0]

    def name(self, *parts: str) -> str:
        """Quoted only where needed, since people read it too."""
        dialect = self.place.dialect
        return ".".join(
            p if re.fullmatch(r"[a-z]+_\w+", p) else quoted(dialect, p) for p in parts if p
        )

    def _native(self, stage: Json, depth: int) -> str:
        tags = stage.get("template-tags") or {}
        tags = tags if isinstance(tags, dict) else {tag["name"]: tag for tag in tags}

        def fill(found: re.Match[str]) -> str:
            tag = tags.get(found[1]) or {}
            if card_id := tag.get("card-id"):
                return f"({self.of_card(card_id, depth)}\n)"
            if snippet_id := tag.get("snippet-id"):
                snippet = self.session.get(f"/api/native-query-snippet/{snippet_id}")
                return _TAG.sub("NULL", snippet["content"])
            if isinstance(target := field_target(tag.get("dimension")), int):
                table_id, column = self.field(target)
                table = self.session.get(f"/api/table/{table_id}")["name"]
                return f"{tag.get('alias') or self.name(table, column)} IS NOT NULL"
            return "NULL"

        optional_kept = re.sub(r"\[\[(.*?\{\{.*?)\]\]", r" \1 ", stage["native"], flags=re.DOTALL)
        return _TAG.sub(fill, optional_kept).strip().removesuffix(";")


def _split(clause: list[Any]) -> tuple[Json, list[Any]]:
    """A clause's options and its arguments. The newer form has the options first."""
    options = next((each for each in clause[1:] if isinstance(each, dict)), {})
    return options, [each for each in clause[1:] if each is not None and not isinstance(each, dict)]


def field_target(clause: Json) -> int | str | None:
    is_field = isinstance(clause, list) and clause[:1] in (["field"], ["field-id"])
    return _split(clause)[1][0] if is_field else None


class _Stage:
    def __init__(self, whole: Translation, stage: Json, before: str, depth: int) -> None:
        self.whole, self.stage, self.depth = whole, stage, depth
        self.sources = {"source": f"({before}\n)" if before else self._source(stage)}
        self.conditions: list[str] = []
        named = stage.get("expressions") or {}
        self.expressions = (
            named
            if isinstance(named, dict)
            else {_split(e)[0].get("lib/expression-name"): e for e in named}
        )

    def _source(self, stage: Json) -> str:
        if "stages" in stage or "source-query" in stage:
            return f"({self.whole.of_query(stage.get('source-query', stage), self.depth + 1)}\n)"
        if card_id := source_card(stage):
            return f"({self.whole.of_card(card_id, self.depth)}\n)"
        return self.whole.table(stage.get("source-table"))

    def sql(self) -> str:
        stage, name = self.stage, self.whole.name
        joins = stage.get("joins") or []
        self.sources |= {join["alias"]: self._source(join) for join in joins}
        for join in joins:
            self.conditions += map(self.term, join.get("conditions") or [join.get("condition")])
        self.conditions += map(self.term, _filters(stage))
        keys = [self.term(each) for each in stage.get("breakout") or ()]
        selected = self._aggregates()
        if not (selected or keys):
            selected = [self._named(each) for each in stage.get("fields") or ()] or [
                f"{name('source')}.*",
                *(f"{self.term(e)} AS {name(label)}" for label, e in self.expressions.items()),
            ]
            for join in joins:
                if (fields := join.get("fields")) == "all":
                    selected.append(f"{name(join['alias'])}.*")
                selected += map(self.term, fields if isinstance(fields, list) else ())
        order = [self.term(_split(each)[1][0]) for each in stage.get("order-by") or ()]
        clauses = {
            "SELECT": ", ".join([*keys, *selected]),
            "FROM": ", ".join(f"{sql} AS {name(alias)}" for alias, sql in self.sources.items()),
            "WHERE": "\n  AND ".join(self.conditions),
            "GROUP BY": ", ".join(keys),
            "ORDER BY": ", ".join(order),
            "LIMIT": stage.get("limit"),
        }
        return "\n".join(f"{word} {text}" for word, text in clauses.items() if text)

    def _named(self, clause: Json) -> str:
        label = f" AS {self.whole.name(_split(clause)[1][0])}" if clause[0] == "expression" else ""
        return self.term(clause) + label

    def _aggregates(self) -> list[str]:
        """Under the names that Metabase gives them: `sum`, then `sum_2`."""
        terms, labels = [], list[str]()
        for clause in self.stage.get("aggregation") or ():
            options, arguments = _split(clause)
            operator = arguments[0][0] if clause[0] == "aggregation-options" else clause[0]
            labels.append(options.get("name") or {"distinct": "count"}.get(operator, operator))
            number = labels.count(labels[-1])
            label = labels[-1] + (f"_{number}" if number > 1 else "")
            self.whole.aggregates.append(term := self.term(clause))
            terms.append(f"{term} AS {self.whole.name(label)}")
        return terms

    def term(self, clause: Json) -> str:
        if not isinstance(clause, list):
            is_text = isinstance(clause, str)
            return "'" + re.sub(r"['\\]", " ", clause) + "'" if is_text else str(clause or 0)
        if not clause or not isinstance(clause[0], str):  # The branches of a `case`.
            return f"mb_list({', '.join(map(self.term, clause))})"
        operator, (options, arguments) = clause[0], _split(clause)
        if operator in ("field", "field-id"):
            return self._field(arguments[0], options)
        if operator == "expression":
            return self.term(self.expressions[arguments[0]])
        if operator == "metric":
            self.whole.metric_ids.append(arguments[0])
        if operator == "segment":
            defined = self.whole.session.get(f"/api/segment/{arguments[0]}")["definition"]
            operator, arguments = "and", _filters((stages_of(defined) or [defined])[-1])
        terms = [
            *map(self.term, arguments),
            *map(self.term, filter(None, [options.get("default")])),
        ]
        if operator in INFIX and len(terms) == 2:
            return f"({terms[0]} {operator.upper()} {terms[1]})"
        if operator in ("aggregation-options", "value"):
            return terms[0]
        if operator in ("sum", "avg", "min", "max", "count"):
            return f"{operator}({', '.join(terms) or '*'})"
        function = re.sub(r"\W", "_", {"=": "in", "!=": "not_in"}.get(operator, operator))
        return f"mb_{function}({', '.join(terms)})"

    def _field(self, target: int | str, options: Json) -> str:
        alias = options.get("join-alias")
        if isinstance(target, str):
            column = target
        else:
            table_id, column = self.whole.field(target)
            if not alias and (through := options.get("source-field")):  # A join by a foreign key.
                alias = f"joined_{table_id}"
                self.sources[alias] = self.whole.table(table_id)
                key = self.whole.session.get(f"/api/field/{through}").get("fk_target_field_id")
                theirs = self.whole.name(alias, self.whole.field(key)[1]) if key else "NULL"
                self.conditions.append(f"{self._field(through, {})} = {theirs}")
        # A later stage sees a joined column as one of its source's.
        term = self.whole.name(alias if alias in self.sources else "source", column)
        return (
            f"{term} /* by {unit} */"
            if re.fullmatch(r"[\w-]+", unit := options.get("temporal-unit") or "")
            else term
        )


def _filters(stage: Json) -> list[Json]:
    return list(stage.get("filters") or filter(None, [stage.get("filter")]))
