"""Local stand-ins for Metabase and Superset, written from their documented behaviour."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

SECRET = "not-a-real-secret"


@contextmanager
def serving(tool):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = tool.answer(urlsplit(self.path), self.headers, json.loads(body or "{}"))
            status, answer = (answer, {}) if isinstance(answer, int) else (200, answer)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        tool.url = f"http://127.0.0.1:{server.server_port}"
        yield tool
        server.shutdown()


class Metabase:
    """Fields 11 to 13 are fct_revenue's id and amount, and the note of `notes`."""

    def __init__(self):
        details = {"host": "warehouse.example", "port": 5432, "dbname": "shop"}
        self.dashboards = {}
        self.paths = {
            "collection": [{"id": "root"}, {"id": 7}],
            "database/1": {"name": "Warehouse", "engine": "postgres", "details": details},
            "table/1": {"db_id": 1, "schema": "s", "name": "fct_revenue"},
            "table/2": {"db_id": 1, "schema": "s", "name": "notes"},
            "field/11": {"table_id": 1, "name": "id", "fk_target_field_id": 14},
            "field/12": {"table_id": 1, "name": "amount"},
            "field/13": {"table_id": 2, "name": "note"},
            "field/14": {"table_id": 2, "name": "id"},
        }

    def card(self, card_id, name, query, edited_at="2026-03-01T09:00:00Z", **more):
        edit = {"timestamp": edited_at, "first_name": "Ana", "last_name": "Ruiz"}
        card = {"id": card_id, "name": name, "database_id": 1, "dataset_query": query}
        self.paths[f"card/{card_id}"] = card | {"last-edit-info": edit, **more}

    def dashboard(self, dashboard_id, name, *card_ids, key="dashcards"):
        cards = {n: self.paths[f"card/{n}"] for n in card_ids}
        placed = [
            {"card_id": n, "card": c if isinstance(c, dict) else {}} for n, c in cards.items()
        ]
        text = {"card_id": None, "card": {}}
        self.dashboards[dashboard_id] = {"id": dashboard_id, "name": name, key: [text, *placed]}

    def answer(self, url, headers, body):
        path = url.path.removeprefix("/api/")
        if path == "session":
            return {"id": "session"} if body["password"] == SECRET else 401
        if headers["X-API-KEY"] != SECRET and headers["X-Metabase-Session"] != "session":
            return 401
        if path.endswith("/items"):
            ids = list(self.dashboards) if path == "collection/7/items" else []
            offset = int(dict(parse_qsl(url.query))["offset"])
            return {"total": len(ids), "data": [{"id": n} for n in ids[offset : offset + 2]]}
        if path.startswith("dashboard/"):
            return self.dashboards[int(path.partition("/")[2])]
        return self.paths.get(path, 404)


class Superset:
    """A token runs out after five calls."""

    def __init__(self):
        self.charts, self.datasets, self.calls_left = {}, {}, 0

    def answer(self, url, headers, body):
        path = url.path.removeprefix("/api/v1/")
        if path == "security/login":
            self.calls_left = 5
            is_right = (body["password"], body["provider"]) == (SECRET, "db")
            return {"access_token": "token"} if is_right else 401
        self.calls_left -= 1
        if headers["Authorization"] != "Bearer token" or self.calls_left < 0:
            return 401
        if path == "dashboard/":
            page = int(re.search(r"page:(\d+)", unquote(url.query))[1])
            listed = [
                {"id": n, "dashboard_title": f"Board {n}", "certified_by": "Data"}
                for n in self.charts
            ]
            return {"count": len(listed), "result": listed[page * 2 : page * 2 + 2]}
        kind, number, *rest = path.split("/")
        if kind == "dataset":
            return {"result": self.datasets[int(number)]}
        return {"result": self.charts[int(number)] if rest else {"json_metadata": None}}
