"""Reads Metabase's dashboards, and the metrics on them."""

import re
from collections.abc import Iterator, Mapping

from catalog.dashboards.tools.mbql import Translation, field_target, source_card, stages_of
from catalog.dashboards.tools.session import (
    MALFORMED,
    Json,
    Place,
    Session,
    Unreadable,
    full_name,
    latest,
    mapped_place,
)
from catalog.parsing.dashboards import Shown
from catalog.parsing.queries import VALUE, Query

PAGE_SIZE = 100
# For each engine, its address from the details that Metabase shows to an admin.
ADDRESSES = {
    "postgres": "postgres://{host}:{port}/{dbname}",
    "mysql": "mysql://{host}:{port}/{dbname}",
    "redshift": "redshift://{host}:{port}/{db}",
    "snowflake": "snowflake://{account}/{db}",
    "bigquery-cloud-sdk": "bigquery/{project-id}",
}


class Metabase:
    def __init__(
        self, session: Session, username: str, secret: str, databases: Mapping[str, str]
    ) -> None:
        self.session, self.databases = session, databases
        self.metrics: dict[int, Shown] = {}
        if username:
            answer = session.call(
                "POST", "/api/session", {"username": username, "password": secret}
            )
            session.http.headers["X-Metabase-Session"] = answer["id"]
        else:
            session.http.headers["X-API-KEY"] = secret

    def read(self) -> list[Shown]:
        dashboards = []
        for dashboard_id in dict.fromkeys(self._dashboard_ids()):
            try:
                dashboards.append(
                    self._dashboard(self.session.get(f"/api/dashboard/{dashboard_id}"))
                )
            except Unreadable as why:
                self._missed(why)
        return [*self.metrics.values(), *dashboards]

    def _missed(self, why: Unreadable) -> None:
        self.session.notes.append(str(why))
        self.session.is_complete = False

    def _dashboard_ids(self) -> Iterator[int]:
        listed = self.session.get("/api/collection")
        collections = listed["data"] if isinstance(listed, dict) else listed
        for collection_id in dict.fromkeys(["root", *(each["id"] for each in collections)]):
            path, offset = f"/api/collection/{collection_id}/items?models=dashboard", 0
            try:
                while True:
                    page = self.session.get(f"{path}&limit={PAGE_SIZE}&offset={offset}")
                    items = page["data"] if isinstance(page, dict) else page
                    yield from (item["id"] for item in items)
                    offset += len(items)
                    if not (items and isinstance(page, dict) and offset < (page.get("total") or 0)):
                        break
            except Unreadable as why:
                if collection_id != "root":  # Many accounts may not see that one.
                    self._missed(why)

    def _dashboard(self, dashboard: Json) -> Shown:
        shown = self._described(f"dashboard/{dashboard['id']}", dashboard)
        cards: dict[int, str] = {}
        for placed in dashboard.get("dashcards") or dashboard.get("ordered_cards") or ():
            own = (placed.get("card") or {}) | {"id": placed.get("card_id")}
            for card in (own, *(placed.get("series") or ())):
                if card.get("id") and card["id"] not in cards:
                    title = card.get("name") or f"Question {card['id']}"
                    cards[card["id"]] = (
                        f"{title} ({card['id']})" if title in cards.values() else title
                    )
            for mapping in placed.get("parameter_mappings") or ():
                if title := cards.get(mapping.get("card_id"), ""):
                    shown.queries += self._dashboard_filter(mapping, title)
        for card_id, title in cards.items():
            self._add_card(shown, card_id, title)
        return shown

    def _described(self, name: str, item: Json) -> Shown:
        reviews = item.get("moderation_reviews") or ()
        return Shown(
            name,
            item.get("name") or "",
            f"{self.session.url}/{name}",
            item.get("description") or "",
            full_name(item.get("creator") or item.get("last-edit-info")),
            any(each.get("status") == "verified" and each.get("most_recent") for each in reviews),
        )

    def _add_card(self, shown: Shown, card_id: int, title: str) -> None:
        try:
            card = self.session.get(f"/api/card/{card_id}")
            if card.get("type") == "metric" and shown.name != f"metric/{card_id}":
                shown.metrics.append((self._metric(card_id), title))
                return
            translation = Translation(self.session, self._place(card["database_id"]))
            sql = translation.of_card(card_id)
            shown.metrics += [(self._metric(each), title) for each in translation.metric_ids]
        except (Unreadable, *MALFORMED) as why:
            note = (
                str(why)
                if isinstance(why, Unreadable)
                else "Its query has a form that is not read."
            )
            shown.queries.append(Query("", note=note, title=title))
            self.session.notes.append(note)
            return
        edits = [
            each.get("last-edit-info") or {"timestamp": each.get("updated_at")}
            for each in translation.cards
        ]
        last = max(edits, key=lambda edit: edit.get("timestamp") or "")
        stages = stages_of(card["dataset_query"])
        written = stages[0].get("native", "") if len(stages) == len(translation.cards) == 1 else ""
        edited = {"edited_at": latest(last.get("timestamp")), "edited_by": full_name(last)}
        shown.queries.append(
            translation.place.query(sql, title, str(card_id), shown=written, **edited)
        )
        if title == VALUE:
            shown.definition = re.sub(
                r'["`]source["`]\.|["`]|\bmb_', "", ", ".join(translation.aggregates)
            )

    def _metric(self, card_id: int) -> str:
        if card_id not in self.metrics:
            card = self.session.get(f"/api/card/{card_id}")
            if card.get("type") != "metric":
                raise Unreadable("It uses a metric from before Metabase 0.50, which is not read.")
            self.metrics[card_id] = self._described(f"metric/{card_id}", card)
            self._add_card(self.metrics[card_id], card_id, VALUE)
        return f"metric/{card_id}"

    def _dashboard_filter(self, mapping: Json, title: str) -> list[Query]:
        try:
            if (target := field_target(mapping["target"][1])) is None:
                return []  # A variable, which its question names.
            if isinstance(target, int):
                table_id = self.session.get(f"/api/field/{target}")["table_id"]
                place = self._place(self.session.get(f"/api/table/{table_id}")["db_id"])
                writing = Translation(self.session, place)
                source, column = writing.table(table_id), writing.field(target)[1]
            else:
                card = self.session.get(f"/api/card/{mapping['card_id']}")
                place = self._place(card["database_id"])
                writing = Translation(self.session, place)
                model = source_card(stages_of(card["dataset_query"])[0])
                if not model or any((o or {}).get("stage-number") for o in mapping["target"][2:]):
                    return []  # A column of the question's own results.
                source, column = f"({writing.of_card(model)}\n) AS model", target
        except (Unreadable, *MALFORMED):
            return [Query("", note="One of the dashboard's filters cannot be read.", title=title)]
        condition = f"{writing.name(column)} IS NOT NULL"
        sql = f"-- A filter of the dashboard\nSELECT 1 FROM {source} WHERE {condition}"
        return [place.query(sql, title, f"filter {mapping['card_id']} {target}")]

    def _place(self, database_id: int) -> Place:
        database = self.session.get(f"/api/database/{database_id}")
        details = {key: value for key, value in (database.get("details") or {}).items() if value}
        template = ADDRESSES.get(database.get("engine"), "")
        template = template if "port" in details else template.replace(":{port}", "")
        is_told = details.keys() >= set(re.findall(r"\{(.+?)\}", template))
        return mapped_place(
            database["name"], self.databases, template.format_map(details) if is_told else ""
        )
