"""Simulations and drills."""

import pytest
from django.apps import apps

from tests.factories import check_run, dataset, failure, load, minutes, parent, run_event, schema


def everything():
    kept = ("AuditEntry", "Unlinked", "Message", "Channel", "Token")
    models = (each for each in apps.get_models() if each.__name__ not in kept)
    return {each.__name__: sorted(map(str, each.objects.values())) for each in models}


def test_a_simulation_weighs_each_occasion_as_it_stood(api, airflow, policy, post):
    day = 24 * 60
    api.send(
        airflow.run("orders", "FAIL", minutes(-40 * day), day=-41),
        airflow.run("orders", "FAIL", minutes(-9 * day), day=-10, retries=1),
        airflow.run("orders", "FAIL", minutes(-9 * day + 5), day=-10, retries=1),
        airflow.run("orders", "COMPLETE", minutes(-8 * day), day=-9),
        *(check_run("a", minutes(at), id=ok) for at, ok in ((-500, False), (-490, True))),
        *(check_run("b", minutes(at), id=ok) for at, ok in ((-300, False), (-200, True))),
    )
    policy(template="retry", live=False)
    policy("hold", template="escalate", actions=["quarantine"], live=False)
    assert [each["text"] for each in post("simulations")["trials"]] == [
        "Did not act, because its orchestrator is still retrying it.",
        "Would retry shop.orders through Airflow.",
        "Did not act, because the fault has already recovered.",
        "Would quarantine b.",
    ]
    assert airflow.cleared == []


def test_a_policy_in_dry_run_takes_nothing_from_a_live_one(api, airflow, policy, post):
    api.send(airflow.run("orders", "FAIL", minutes(-5)))
    policy("draft", template="retry", live=False)
    policy("live", template="retry")
    post("policies/controls", limit=1)
    assert [each["would_act"] for each in post("simulations")["trials"]] == [True, True]


def test_a_simulations_page_says_when_it_lists_only_some(api, policy, monkeypatch):
    api.send(failure("first", minutes(-6)), failure("second", minutes(-5)))
    policy(template="retry", actions=["advise"], live=False)
    path = f"/policies/{api.get('policies')['results'][0]['id']}/simulation/"
    assert " in all." not in api.page(path)
    api.send(failure("third", minutes(-4)))
    monkeypatch.setattr("incidents.policies.views.TRIALS_SHOWN", 2)
    assert "the latest: 2 in all." in api.page(path)


def test_a_file_of_events_is_simulated_and_not_kept(api, policy, post):
    api.send(failure("real"))
    policy(template="retry", actions=["quarantine"], limit=2)
    before = everything()
    events = [failure(name, minutes(-100_000 + n)) for n, name in enumerate("abc")]
    answer = post("simulations", events=[*events, load("d")], policies=["Mend"])
    assert [each["text"] for each in answer["trials"]] == [
        "Would quarantine a.",
        "Would quarantine b.",
        "Did not act, because it has reached its limit of 2 an hour.",
    ]
    assert everything() == before
    assert "Event 1" in post("simulations", 400, events=[{}])["detail"]


@pytest.mark.parametrize(
    ("fault", "title", "would"),
    [
        ("late-load", "orders is late", "Would quarantine orders."),
        ("failed-run", "shop.orders failed", "Would retry shop.orders through Airflow."),
        ("schema-change", "orders: its schema departs from its contract", "Would advise"),
    ],
)
def test_a_drill_alerts_and_leaves_no_trace(
    api, airflow, hook, policy, work, post, fault, title, would
):
    orders = dataset("orders", schema=schema("id", "total", "note"))
    api.send(
        airflow.run("orders", "COMPLETE", minutes(-60), output=orders),
        run_event(at=minutes(-50), inputs=["orders"], outputs=["revenue"]),
    )
    on_call, books = hook("on-call", default=True), hook("books")
    api.apply("""
    - {report: Revenue, datasets: revenue, target: 99%}
    - {consumer: Books, reads: orders, fields: [total], contact: books}
    """)
    policy(template="retry")
    policy("late", trigger="dataset_late", actions=["quarantine"])
    policy("schema", template="schema-change")
    work()
    before = everything()

    drill = post("drills", fault=fault, dataset="orders")
    assert everything() == before
    assert {"channel": "on-call", "title": title, "result": "delivered"}.items() <= (
        drill["alerted"][-1].items()
    )
    [trial] = drill["policies"]
    assert trial["text"].startswith(would)
    work()
    [sent] = [each["data"] for each in on_call.received]
    assert (sent["title"], sent["is_drill"]) == (f"[Drill] {title}", True)
    assert (airflow.cleared, books.received) == ([], [])
    post("drills", fault=fault, dataset="orders", send=False)
    assert len(on_call.received) == 1


def test_a_drill_says_why_its_alert_is_not_a_new_one(api, on_call, at, post, monkeypatch):
    def notes(name):
        return post("drills", fault="failed-run", dataset=name, send=False)["notes"]

    api.send(failure("orders"))
    at(1)
    number = api.incidents()[0]["id"]
    assert notes("orders") == [f"It would join incident {number}, which is told of only once."]
    api.send(load("orders", minutes(1)))
    at(2)
    assert notes("orders") == [f"It would reopen incident {number}."]
    monkeypatch.setattr("incidents.alerts.storms.MOST_AT_ONCE", 0)
    assert notes("unread") == ["A storm is under way, so on-call would get it in a summary."]


def test_a_drill_finds_the_airflow_task_that_a_model_runs_inside(api, airflow, policy, post):
    task = airflow.run("dbt", "COMPLETE", minutes(-60))
    api.send(task, run_event(at=minutes(-61), outputs=["revenue"], parent=parent(task)))
    policy(template="retry")
    [trial] = post("drills", fault="failed-run", dataset="revenue")["policies"]
    assert trial["text"].endswith("through Airflow.")


@pytest.mark.parametrize("is_loaded", [True, False])
def test_a_schema_drill_needs_no_job_to_have_stated_the_columns(api, on_call, post, is_loaded):
    crawled = dataset("ledger", schema=schema("id", "amount"))
    api.send({"eventTime": minutes(-9).isoformat(), "producer": "crawl", "dataset": crawled})
    api.send(load("ledger" if is_loaded else "other", minutes(-5)))
    assert "amount" in post("drills", fault="schema-change", dataset="ledger")["incident"]


def test_a_drill_says_why_it_opens_no_incident(api, on_call, post):
    api.apply("{dataset: orders, environment: staging}")
    drill = post("drills", fault="late-load", dataset="orders")
    assert (drill["incident"], drill["notes"]) == ("", ["Only production datasets have incidents."])
