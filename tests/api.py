"""Headwater's API as tests use it: in this process, or over HTTP (see servers.py)."""

import json

from django.test import Client
from django.utils import timezone

from tests.factories import WAREHOUSE


def body_of(response):
    """Of either client's response. Django's own streams a download."""
    return response.getvalue() if hasattr(response, "getvalue") else response.content


class Api:
    def request(self, method, path, body=None, **query):
        raise NotImplementedError

    def settle(self):
        raise NotImplementedError

    def get(self, path, **query):
        response = self.request("GET", f"/api/v1/{path}", **query)
        assert response.status_code == 200, response.content
        return response.json()

    def page(self, path, **query):
        response = self.request("GET", path, **query)
        assert response.status_code == 200, response.content
        return body_of(response).decode()

    def post(self, *events):
        """Have the events acknowledged, without waiting for them to be applied."""
        response = self.request("POST", "/api/v1/lineage/batch", json.dumps(events))
        assert response.status_code == 200, response.content
        assert response.json()["failed_events"] == []

    def send(self, *events):
        self.post(*events)
        self.settle()
        assert self.get("ingestion")["failed"] == 0

    def try_apply(self, text, **options):
        body = {"files": [{"path": "defs.yml", "text": text}], **options}
        response = self.request("POST", "/api/v1/definitions", json.dumps(body))
        self.settle()
        return response

    def apply(self, text, **options):
        response = self.try_apply(text, **options)
        assert response.status_code == 200, response.content
        return response.json()["results"]

    def id_of(self, name, namespace=WAREHOUSE):
        [found] = self.get("datasets", namespace=namespace, name=name)["results"]
        return found["id"]

    def dataset(self, name, namespace=WAREHOUSE):
        return self.get(f"datasets/{self.id_of(name, namespace)}")

    def lineage(self, name, direction, namespace=WAREHOUSE, **query):
        path = f"datasets/{self.id_of(name, namespace)}/lineage"
        return sorted(
            each["name"] for each in self.get(path, direction=direction, **query)["datasets"]
        )

    def incidents(self, state="open"):
        return self.get("incidents", state=state, limit=1000)["results"]

    def report(self, name):
        return next(report for report in self.get("reports")["results"] if report["name"] == name)


class InProcessApi(Api):
    def __init__(self, token):
        self.client = Client(headers={"Authorization": f"Bearer {token}"})

    def request(self, method, path, body=None, **query):
        return self.client.generic(method, path, body or "", "application/json", query_params=query)

    def settle(self):
        from catalog.ingest.applying import apply_pending
        from catalog.ingest.backlog import read_backlog
        from catalog.lineage.inferring import infer_stale
        from catalog.parsing.sql.tracing import trace
        from incidents.judging import judge

        while apply_pending().is_full:
            pass
        infer_stale(trace)
        judge(timezone.now())
        while read_backlog(timezone.now()).pending:
            judge(timezone.now())

    def summarise(self):
        from catalog.runs.summarising import summarise_some

        while summarise_some():
            pass
