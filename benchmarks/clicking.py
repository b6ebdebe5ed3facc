"""Sends each form that the pages offer, once, as a signed-in admin would."""

import html
import re
import time
from itertools import count
from urllib.parse import urlsplit

import httpx
from django.conf import settings
from django.urls import resolve

from benchmarks.forms import forms_on
from benchmarks.subjects import label_of
from tests.contracts import contract

ENDS_SOMETHING = re.compile("remove|delete|retire|revoke|withdraw|sign-out")
COMPLAINT = re.compile(r'class="errorlist[^>]*>\s*<li>([^<]*)')

PASSWORD = "a long enough pass phrase"


def typed_values(subjects):
    """By route, what is typed where any text would not do."""
    name, url, name_of = subjects.name, subjects.hook.url, subjects.catalog.name_of
    reads, [report] = {"datasets": name}, subjects.values("", "report_id")
    period = {"starts_at": "2001-01-01T10:00", "ends_at": "2001-01-01T11:00"}
    planned = {"starts_at": "2099-01-01T10:00", "ends_at": "2099-01-01T11:00"}
    return {
        "/lineage/corrections/new/": {"upstream": name_of(5), "downstream": name},
        "/settings/dashboards/new/": {"url": url, "secret": "key"},
        "/dashboards/new/": reads,
        "/dashboards/models/new/": reads,
        "/dashboards/apis/new/": reads,
        "/dashboards/metrics/new/": {"dataset": name, "expression": "count(order_id)"},
        "/settings/sources/new/": {"url": subjects.warehouse, "include": "*_token"},
        "/datasets/{dataset_id}/access/": {"team": subjects.values("", "team_id")[0]},
        "/datasets/{dataset_id}/edit/": {"description": "Edited."},
        "/settings/assigning/new/": {"match": "*_78", "owner": "Team 3"},
        "/settings/naming/merge/": {"first": name_of(7), "second": name_of(8)},
        "/settings/naming/rules/new/": {"match": "*_79", "environment": "staging"},
        "/contracts/new/": {"text": contract(name=name_of(9))},
        "/policies/new/": {"actions": "advise"},
        "/settings/airflow/new/": {"url": url, "password": "token"},
        "/datasets/{dataset_id}/checks/new/": {"columns": "id"},
        "/reports/new/": reads,
        "/reports/pages/new/": {"reports": report},
        "/reports/maintenance/new/": {"reports": report, **planned},
        "/slos/new/": {"subject": name_of(5), "target_percent": "99"},
        "/settings/channels/new/{medium}/": {"address": url},
        "/datasets/{dataset_id}/monitors/periods/new/": period,
        "/jobs/{job_key}/monitors/periods/new/": period,
        "/releases/{release_id}/mark/": {"mark": "good"},  # Or none is left to compare with.
        "/settings/password/": {"new_password1": PASSWORD, "new_password2": PASSWORD},
        "/settings/people/new/": {"username": "dana", "email": "dana@example.com"},
    }


class Admin:
    def __init__(self, subjects):
        self.subjects, self.numbers, self.figures = subjects, count(), {}
        self.typed = typed_values(subjects)
        self.http = httpx.Client(base_url=subjects.server.url, trust_env=False, timeout=600)
        self.press(self.sign_in_link(), "/sign-in/")

    def sign_in_link(self):
        printed = self.subjects.server.run("login-link").stdout
        return urlsplit(re.search(r"http\S+", printed)[0]).path

    @property
    def username(self):
        return self.subjects.server.get("settings/people")["results"][0]["username"]

    def send_forms(self, ending=False):
        """Until no page offers a new one, as one form makes what the next acts on."""
        tried, known = set(), None
        while known != len(self.figures):
            known = len(self.figures)
            for path in self.subjects.pages():
                for form in forms_on(path, self.http.get(path).text):
                    is_due = isinstance(self.figures.get(self._label(form), ""), str)
                    is_end = bool(ENDS_SOMETHING.search(f"{form.path} {[*form.values]}"))
                    new = (form.path, *form.values) not in tried and "sign-out" not in form.path
                    if is_due and is_end == ending and new:
                        tried.add((form.path, *form.values))
                        self.send(form)
        if ending:
            self.press("/sign-in/", "/sign-in/", username=self.username, password=PASSWORD)
            self.press("/", "/sign-out/")

    def press(self, path, target, **typed):
        """Opens a page, and sends its form whose address holds `target`."""
        return self.press_on(self.http.get(path), target, **typed)

    def press_on(self, page, target, **typed):
        path = page.url.raw_path.decode()
        offered = [form for form in forms_on(path, page.text) if target in form.path]
        assert offered, f"{path} answers {page.status_code}, with no form for {target}"
        return self.send(offered[0], **typed)

    def upload(self, path, files):
        return self.http.post(path, data=self._csrf(), files=files)

    def send(self, form, **typed):
        values = form.values | {name: f"Made {next(self.numbers)}" for name in form.blanks}
        values |= self.typed.get(self._label(form).removeprefix("POST "), {}) | typed | self._csrf()
        began = time.perf_counter()
        answer = self.http.post(form.path, data=values)
        took = (time.perf_counter() - began) * 1000
        if complaint := COMPLAINT.search(answer.text):
            took = f"refused: {html.unescape(complaint[1])}"
        elif answer.status_code >= 400:
            took = f"answers {answer.status_code}"
        self.figures[self._label(form)] = took
        self.subjects.server.settle()
        return answer

    def _csrf(self):
        return {"csrfmiddlewaretoken": self.http.cookies.get(settings.CSRF_COOKIE_NAME)}

    def _label(self, form):
        return f"POST {label_of('/' + resolve(urlsplit(form.path).path).route)}"
