"""Puts a catalog in the rare states that some routes need, such as an approval that is awaited."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from django.apps import apps

from benchmarks.events import NAMESPACE
from tests.factories import dataset, load, run_event, schema
from tests.receivers import MailServer


def rows_of(model):
    return apps.get_model(model).objects.order_by("pk")


@contextmanager
def mail_server():
    with MailServer() as mail:
        try:
            yield mail.use()
        finally:
            rows_of("outbox.Site").update(mail_host="")


class Stage:
    """Names end in `mark`, so that a kept catalog can be staged again."""

    def __init__(self, subjects):
        self.subjects, self.server, self.catalog = subjects, subjects.server, subjects.catalog
        self.mark = uuid4().hex[:8]
        self.name = f"staged_{self.mark}"
        token = self.server.run("token", self.name, "--role", "editor").stdout.strip()
        self.editor = {"Authorization": f"Bearer {token}"}

    def as_editor(self, path, body):
        response = self.server.http.post(f"/api/v1/{path}", json=body, headers=self.editor)
        assert response.is_success, response.text
        return response.json()

    def learned_findings(self, count):
        """Each on a new dataset, whose steady loads end in one ten times the size."""
        now, prefix = datetime.now(UTC), f"swollen_{uuid4().hex[:8]}"
        loads = [
            load(f"{prefix}_{n}", now - timedelta(hours=3 * age), rows=1_000 if age else 10_000)
            for age in reversed(range(12))
            for n in range(count)
        ]
        self.server.send(*loads)
        found = rows_of("incidents.Finding").filter(kind="volume", ended_at=None)
        return [each.pk for each in found.filter(dataset__name__startswith=prefix)]

    def awaiting_action(self):
        """An editor asks to quarantine what another team owns."""
        run = self.subjects.failure["run"]["runId"]
        decision = self.as_editor(f"runs/{run}/actions", {"action": "quarantine"})
        return rows_of("incidents.Action").get(decision=decision["id"], state="awaiting")

    def set_aside_event(self):
        """Only a fault in Headwater sets one aside, so this is as after that fault is mended."""
        event = rows_of("catalog.Event").filter(format="openlineage").last()
        rows_of("catalog.QueuedEvent").create(
            event=event, received_at=event.received_at, size_bytes=len(event.body), reason="A bug."
        )

    def correction(self):
        upstream, downstream = self.catalog.name_of(6), self.subjects.name
        self.as_editor("corrections", {"upstream": upstream, "downstream": downstream})
        return rows_of("catalog.Correction").last()

    def person(self):
        return rows_of("accounts.User").create(
            username=self.name, email=f"{self.name}@example.com", role="viewer"
        )

    def rows_to_profile(self):
        """The scanned table is that of teams, and one of few rows suggests no checks."""
        from catalog.checks.suggesting import FEWEST_ROWS

        for number in range(FEWEST_ROWS):
            rows_of("accounts.Team").get_or_create(name=f"Staged {number}")

    def sheet(self):
        """A new description for each of a hundred datasets."""
        text = uuid4().hex
        rows = [f"{NAMESPACE},{self.catalog.name_of(n)},Edited {text}." for n in range(100, 200)]
        return {"file": ("sheet.csv", "\n".join(["namespace,dataset,description", *rows]))}

    def confidential_dataset(self):
        """With a column whose name suggests a class."""
        source = dataset(self.catalog.name_of(self.catalog.typical - 1), NAMESPACE)
        written = dataset(self.name, schema=schema("order_id", "email", "placed_at"))
        now = datetime.now(UTC)
        self.server.send(run_event(at=now, job=self.name, inputs=[source], outputs=[written]))
        said = {"dataset": self.name, "owner": "Team 2", "sensitivity": "confidential"}
        self.server.apply(json.dumps(said))
        return self.server.id_of(self.name)

    def set_by_yaml(self):
        url = self.subjects.hook.url
        documents = [
            {"metabase": self.name, "url": url, "api_key": "key"},
            {"channel": self.name, "webhook": url},
            {"dashboard": f"Dashboard {self.mark}", "datasets": self.subjects.name},
            {"report": f"Report {self.mark}", "datasets": self.subjects.name},
        ]
        self.server.apply(json.dumps(documents))

    def awaiting_approval(self):
        """An editor's SQL, and their wish to read the confidential dataset."""
        check = {"not_null": {"column": "name", "where": f"name <> '{self.mark}'"}}
        metric = {"dataset": self.name, "expression": "count(*)", "time_column": "placed_at"}
        documents = [
            {"dataset": "accounts_team", "checks": [{"not_null": "name"}, check]},
            {"metric": f"Metric {self.mark}", **metric},
            {"consumer": f"Consumer {self.mark}", "reads": self.name, "contact": "a@example.com"},
        ]
        self.as_editor("definitions", {"files": [{"path": "a.yml", "text": json.dumps(documents)}]})
        self.server.settle()
