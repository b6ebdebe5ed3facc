"""A stand-in for the calls of Airflow's that Headwater makes, and its tasks' events."""

import json
import re
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote
from uuid import uuid4

from tests.factories import NOON, run_event

DAY = timedelta(days=1)
TODAY = NOON.replace(hour=0)


class Airflow:
    """`tasks` holds [state, try number] by (DAG run, task). `cleared` lists those keys."""

    def __init__(self):
        self.tasks, self.cleared, self.answers, self.tokens = {}, [], [], []
        self.earlier_tries = {}  # The same, by (DAG run, task, try number).
        self.on_clear, self.dag_state = lambda: None, "failed"
        airflow = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                token = self.headers.get("Authorization", "").removeprefix("Bearer ")
                status, answer = airflow.answer(self.path, json.loads(body or "{}"), token)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None  # A caller that was killed.
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    @property
    def definition(self):
        signs_in = {"username": "bot", "password": "hunter2"}
        return json.dumps({"airflow": "main", "url": self.url, "namespace": "jobs", **signs_in})

    def answer(self, path, body, token):
        if path == "/auth/token":
            self.tokens.append(token := uuid4().hex)
            is_known = body == {"username": "bot", "password": "hunter2"}
            return (201, {"access_token": token}) if is_known else (401, {})
        if token not in self.tokens:  # As in Airflow, a new one does not end the others.
            return 401, {}
        if found := re.fullmatch(r"/api/v2/dags/shop/dagRuns/([^/]+)/taskInstances/([\w/]+)", path):
            name, _, tried = found[2].partition("/tries/")
            task = self.tasks.get((unquote(found[1]), name))
            if task and tried and int(tried) != task[1]:
                task = self.earlier_tries.get((unquote(found[1]), name, int(tried)))
            return (200, {"state": task[0], "try_number": task[1]}) if task else (404, {})
        if re.fullmatch(r"/api/v2/dags/shop/dagRuns/[^/]+", path):
            return 200, {"state": self.dag_state}
        assert path == "/api/v2/dags/shop/clearTaskInstances"
        key = (body["dag_run_id"], *body["task_ids"])
        if not body.get("dry_run", True):
            self.cleared.append(key)
            self.tasks[key][0] = None
            self.on_clear()
        return self.answers.pop(0) if self.answers else 200, {}

    def run(self, task, kind, at, day=-1, inputs=(), output=None, retries=0, span=DAY):
        """The next try at a task, for the day that is so many from today. Returns its event."""
        start = TODAY + day * DAY
        number = self.tasks.get((f"day+{day}", task), [None, 0])[1] + 1
        ending = "success" if kind == "COMPLETE" else "failed"
        self.tasks[f"day+{day}", task] = [
            "up_for_retry" if kind == "FAIL" and number <= retries else ending,
            number,
        ]
        interval = {
            "nominalStartTime": start.isoformat(),
            "nominalEndTime": (start + span).isoformat(),
        }
        facet = {
            "dag": {"dag_id": "shop"},
            "task": {"task_id": task, "retries": retries},
            "dagRun": {"run_id": f"day+{day}"},
            "taskInstance": {"try_number": number, "map_index": -1},
        }
        job = f"shop.{task}"
        return run_event(
            kind, at, job, inputs, [output or task], airflow=facet, nominalTime=interval
        )
