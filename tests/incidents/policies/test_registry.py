import json
import re
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.models import Team, User
from incidents.models import Airflow
from incidents.policies.conflicts import _can_both_hold
from incidents.policies.rules import Rule
from incidents.policies.signals import SIGNALS
from tests.factories import WAREHOUSE, check_run, dataset, failure, load, minutes, run_event, run_id
from tests.needs import CHECKOUT

EXAMPLE = """
policy: tell-on-call-of-failures
trigger: run_ended
condition: run.state == "failed" && run.retry_count < 3
actions: [{webhook: on-call}]
"""


def test_a_new_or_changed_policy_is_in_dry_run_until_an_admin_approves_it(
    api, hook, work, now, post, decisions, signed_in
):
    on_call = hook("on-call")
    assert api.apply(EXAMPLE) == ["policy tell-on-call-of-failures: applied"]
    path = f"policies/{api.get('policies')['results'][0]['id']}"
    signed_in("editor").post(f"/{path}/", {"mode": "live", "version": 1})
    api.send(failure("a"), load("fine"))
    work()
    assert ([each["outcome"] for each in decisions()], on_call.types) == (["would_act"], [])

    post(path, mode="live", version=1)
    assert api.apply(EXAMPLE) == ["policy tell-on-call-of-failures: unchanged"]
    api.send(failure("b", now()))
    work()
    assert on_call.types == ["policy.fired"]

    api.apply(EXAMPLE.replace("< 3", "< 2"))
    assert "version 2 now" in post(path, 400, mode="live", version=1)["detail"]
    saved = api.get(path)
    assert saved["mode"] == "dry_run"
    assert [each["approved_by"] for each in saved["versions"]] == ["token tests", ""]
    assert "Give the version" in post(path, 400, mode="live")["detail"]
    assert post(path, mode="paused")["mode"] == "paused"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('condition: run.stat == "x"', "named run.stat. Did you mean run.state?"),
        ("condition: run.state == failed", "Text needs quotes"),
        ("condition: run.state", "true or false"),
        ("condition: job.error_rate > 0", "Write a rate as 0.5"),
        ("condition: run.state = 1", "Write == to compare"),
        ("condition: checks.failing > 0 and dataset.is_late", "Write && for and"),
        ("condition: run.duration > 30m", "Write a duration as"),
        ("condition: run.state == \u201cfailed\u201d", "straight quotes"),
        ('condition: run.state == "FAILED"', 'never "FAILED". It is one of running,'),
        ("condition: incident.severity in ['red', 'high']", "never 'high'"),
        ('condition: dataset.age > duration("1d")', 'a day is "24h"'),
        ('condition: run.error.matches("(")', "no regular expression"),
        ("condition: !incident.acknowledged", "Put quotes around"),
        ("condition: __import__('os')", "no signal or function named __import__"),
        (f"condition: {'(' * 99}true{')' * 99}", "limit"),
        ("actions: [retri]", "Did you mean retry?"),
        ("actions: [{mute: 2d}]", "at most 1 d"),
        ("actions: [{retry: {at_most: 99}}]", "at_most"),
        ("actions: [{webhook: nobody}]", "No webhook channel is named nobody"),
        ("actions: [{mute: {fur: 2h}}]", "no option fur"),
        ("actions: []", "from 1 to 10"),
        ("trigger: schedule", "A schedule needs this"),
        ("trigger: schedule\ncron: 0 0 30 2 *", "five fields"),
        ("scope: {team: }", "no value"),
        ("scope: {dataset: nothing}", "nothing"),
        ("owner: Nobody", "No team is named"),
    ],
)  # fmt: skip
def test_a_mistake_is_an_error_on_saving(api, lines, message):
    response = api.try_apply(f"policy: p\ntemplate: retry\n{lines}")
    assert response.status_code == 400
    assert message in response.json()["detail"]


def test_a_team_edits_its_own_policies_in_the_browser(api, hook, signed_in):
    hook("ops")
    sales, browser = Team.objects.create(name="Sales"), signed_in("editor")
    form = browser.get("/policies/new/?template=schema-change").context["form"]
    sent = {field.name: field.value() or "" for field in form} | {"owner": "sales"}
    sent["actions"] += "\n- retry: {webhook: ops, at_most: 2, approval: yes}\n- advise: 'a: é'"
    assert b"Only Sales or an admin" in browser.post("/policies/new/", sent).content
    User.objects.get(username="editor").teams.add(sales)
    path = browser.post("/policies/new/", sent).url
    form = browser.get(f"{path}edit/").context["form"]
    assert browser.post(f"{path}edit/", {f.name: f.value() or "" for f in form}).url == path
    assert api.get("policies")["results"][0]["version"] == 1
    sales.members.clear()
    assert b"Only Sales" in browser.post(f"{path}edit/", sent | {"owner": ""}).content
    assert b"Only Sales" in browser.post(path, {"mode": "paused"}, follow=True).content


def test_airflows_password_is_sealed_and_stays_with_its_address(api, airflow, signed_in):
    assert api.apply(airflow.definition) == ["airflow main: unchanged"]
    assert "hunter2" not in str(list(Airflow.objects.values()))
    moved = json.loads(airflow.definition) | {"url": "http://127.0.0.1:1"}
    del moved["password"]
    assert b"Give the password" in api.try_apply(json.dumps(moved)).content


@pytest.mark.parametrize(
    ("other", "is_conflict"),
    [
        ("actions: [release]", True),
        ("actions: [release], trigger: incident_opened", True),
        ("actions: [release], condition: 'run.error.contains(\"x\")'", True),
        ("actions: [release], scope: {tag: gold}", True),
        ("actions: [release], condition: run.retry_count >= 3", False),
        ("actions: [release], condition: 'run.state != \"failed\"'", False),
        ("actions: [release], scope: {team: Other}", False),
        ("actions: [release], trigger: check_failed", False),
        ("actions: [advise]", False),
    ],
)
def test_a_dry_run_reports_conflicts(api, other, is_conflict):
    api.send(load("orders"))
    api.apply("""
    - {dataset: orders, owner: Sales, tags: [gold]}
    - {policy: a, template: retry, actions: [quarantine], scope: {team: Sales}}
    """)
    answer = api.try_apply(f"{{policy: b, template: retry, {other}}}", dry_run=True).json()
    expected = ["b and a can fire together, and one quarantines what the other releases."]
    assert answer["conflicts"] == expected * is_conflict
    assert api.get("policies")["count"] == 1


COMPARISONS = st.tuples(st.sampled_from(["<", "<=", "==", "!=", ">", ">="]), st.integers(0, 5))


@settings(max_examples=40)
@given(COMPARISONS, COMPARISONS)
def test_comparisons_conflict_only_if_some_value_meets_both(one, other):
    def holding(sign, bound):
        tests = {"<": int.__lt__, "<=": int.__le__, "==": int.__eq__}
        tests |= {"!=": int.__ne__, ">": int.__gt__, ">=": int.__ge__}
        return {n for n in range(9) if tests[sign](n, bound)}

    rules = [Rule("run_ended", (), condition=f"checks.failing {s} {n}") for s, n in (one, other)]
    assert _can_both_hold(*rules) == bool(holding(*one) & holding(*other))


def test_every_signal_is_documented_and_read(api, policy, work, decisions):
    documented = re.findall(r"^\| `(\w+\.\w+)`", (CHECKOUT / "docs/policies.md").read_text(), re.M)
    assert documented == list(SIGNALS)
    lagging = dataset("orders") | {
        "inputFacets": {"headwater_usage": {"lagSeconds": 90, "lagRecords": 7}}
    }
    api.send(load("orders", minutes(-60)), load("revenue", minutes(-30), [lagging]))
    api.apply("""
    - {dataset: orders, owner: Sales, tags: [gold], tier: 1, freshness: {error_after: 30m}}
    - {report: Revenue, datasets: revenue}
    - {consumer: Books, reads: orders, contact: a@example.com, freshness: 45m}
    """)
    condition = " && ".join(f"{name} == {name}" for name in SIGNALS)
    policy(trigger="run_ended", condition=condition, actions=["advise"])
    api.send(failure("orders"), check_run("orders", id=False, total=False, note=True))
    work(60)
    [inputs] = [each["inputs"] for each in decisions() if "failed" in each["headline"]]
    assert {name: value for name, value in inputs.items() if value and value != "0s"} == {
        "run.state": "failed",
        "run.job": "build_orders",
        "run.error": "(see the run)",
        "job.error_rate": 0.5,
        "dataset.name": "orders",
        "dataset.owner": "Sales",
        "dataset.tags": ["gold"],
        "dataset.tier": 1,
        "dataset.age": "3660s",
        "dataset.is_late": True,
        "checks.failing": 2,
        "consumers.lag": "90s",
        "consumers.lag_records": 7,
        "consumers.stale": 1,
        "incident.severity": "red",
        "impact.datasets": 1,
        "impact.reports": 1,
        "impact.consumers": 1,
    }


def test_scopes_narrow_and_development_is_left_alone(api, policy, work, now, decisions):
    api.send(*(load(name, minutes(-5)) for name in "abcd"))
    api.apply("""
    - {dataset: a, owner: Sales, tags: [gold]}
    - {dataset: b, owner: Sales}
    - {dataset: d, environment: development}
    """)
    scopes = {"team": {"team": "sales"}, "both": {"team": "Sales", "tag": "gold"}, "all": {}}
    for name, scope in (scopes | {"named": {"datasets": ["c", "d"]}}).items():
        policy(name, template="retry", actions=["advise"], scope=scope)
    api.send(*(failure(name) for name in "abcd"))
    work()
    fired = sorted(f"{each['policy_name']} {each['headline'][6]}" for each in decisions())
    assert fired == ["all a", "all b", "all c", "both a", "named c", "team a", "team b"]


@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_failing_checks_escalate_unless_acknowledged(
    api, on_call, hook, policy, work, act, decisions, is_acknowledged
):
    boss = hook("boss")
    policy(template="escalate", actions=[{"escalate": "boss"}])
    api.send(check_run("orders", id=False, total=False))
    work(29 * 60)
    assert decisions() == []
    if is_acknowledged:
        act("acknowledge")
    work(61)
    [decision] = decisions()
    assert decision["inputs"] == {"checks.failing": 2, "incident.acknowledged": is_acknowledged}
    assert boss.types == ([] if is_acknowledged else ["incident.escalated"])


def test_lateness_incidents_and_schedules_trigger(api, hook, policy, work, now, action, decisions):
    tickets = hook("tickets")
    api.send(load("orders"))
    api.apply("{dataset: orders, freshness: {error_after: 1h}}")
    policy("late", trigger="dataset_late", actions=["quarantine"])
    ticket = {"webhook": {"channel": "tickets", "purpose": "ticket"}}
    rollback = {"webhook": {"channel": "tickets", "purpose": "rollback"}}
    policy(
        "opened",
        trigger="incident_opened",
        actions=[ticket, rollback],
        condition="!dataset.is_quarantined",
    )
    keys = {"scope": {"dataset": "orders"}, "actions": ["release"]}
    condition = "dataset.is_quarantined && !dataset.is_late"
    policy("free", trigger="schedule", cron="*/10 * * * *", condition=condition, **keys)
    for seconds in (3_601, 31, 600):
        work(seconds)
    assert action("quarantine")["state"] == "succeeded"
    assert (tickets.types, action("webhook")["state"]) == (["policy.ticket"], "awaiting")
    api.send(load("orders", now()))
    work(600)
    assert action("release")["state"] == "succeeded"
    assert sorted(each["policy_name"] for each in decisions(outcome="acted")) == [
        "free",
        "late",
        "opened",
    ]


def test_a_persons_quarantine_is_not_released_without_approval(api, policy, work, post, action):
    api.send(load("orders", minutes(-5)))
    post(f"datasets/{api.id_of('orders')}/gate/quarantine", reason="Wrong prices")
    policy(trigger="run_ended", actions=["release"])
    api.send(load("orders"))
    work()
    assert action("release")["state"] == "awaiting"


def test_one_owner_cannot_approve_for_another(api, post, work, action, signed_in):
    api.send(event := run_event(outputs=["orders", "payroll"]))
    api.apply("""
    - {dataset: orders, owner: editor}
    - {dataset: payroll, owner: People}
    """)
    post(f"datasets/{api.id_of('payroll')}/gate/quarantine", reason="Wrong salaries")
    browser = signed_in("editor")
    browser.post(f"/runs/{run_id(event)}/actions/new/", {"action": "release"})
    path = f"actions/{action('release')['id']}/approve"
    assert b"Only an admin may" in browser.post(f"/policies/{path}/", follow=True).content
    post(path)
    work()
    assert action("release")["state"] == "succeeded"


def test_a_scope_that_covers_nothing_is_pointed_out(api, policy):
    api.send(load("orders"))
    api.apply("{dataset: orders, owner: Sales}")
    condition = r'run.state != "" && run.error.matches(r"\d+") && dataset.age > duration("1h30m")'
    for team in ("Sale", "sales"):
        policy_id = policy(template="retry", scope={"team": team}, condition=condition)
        page = api.page(f"/policies/{policy_id}/")
        assert ("No dataset in production" in page) == (team == "Sale")


def test_a_condition_that_breaks_acts_on_nothing(api, policy, work, decisions):
    policy(trigger="run_ended", condition="1 / run.retry_count > 0", actions=["quarantine"])
    api.send(failure("orders"))
    work()
    assert decisions()[0]["reason"] == "its condition could not be worked out: Divide by zero"


def test_peoples_text_stays_text_on_each_page(api, policy, work, decisions):
    text = "<script>alert(1)</script>"
    policy_id = policy(
        text, trigger="run_ended", condition="run.job != ''", actions=[{"advise": text}]
    )
    api.send(event := run_event("FAIL", job=text, outputs=[text]))
    work(timedelta(seconds=31))
    [decision] = decisions()
    for path in (
        *("/policies/", "/policies/decisions/", f"/policies/decisions/{decision['id']}/"),
        *(f"/policies/{policy_id}/{each}" for each in ("", "edit/", "simulation/")),
        *(f"/incidents/{decision['incident']}/{each}" for each in ("", "actions/new/")),
        f"/runs/{run_id(event)}/actions/new/",
    ):
        page = api.page(path)
        assert "&lt;script&gt;" in page, path
        assert "<script>" not in page, path


def test_a_scope_stays_with_a_dataset_that_is_merged(api, policy, work, now, decisions):
    api.send(load("first", minutes(-9)))
    api.send(load("second", minutes(-8)))
    policy(template="retry", actions=["advise"], scope={"dataset": "second"})
    link = {"identifiers": [{"namespace": WAREHOUSE, "name": "second", "type": "TABLE"}]}
    api.send(run_event(at=minutes(-7), outputs=[dataset("first", symlinks=link)]))
    api.send(failure("first"))
    work()
    assert [each["outcome"] for each in decisions()] == ["acted"]
    again = {"policy": "mend", "template": "retry", "actions": ["advise"]}
    assert api.apply(json.dumps(again | {"scope": {"dataset": "second"}})) == [
        "policy mend: unchanged"
    ]


def test_a_declared_schema_version_is_seen_beside_the_contracts(api, policy, work, now, decisions):
    api.send(load("orders", minutes(-5)))
    api.apply("""
    apiVersion: v3.0.2
    kind: DataContract
    id: orders
    version: 1.0.0
    status: active
    schema: [{name: orders, properties: [{name: id, logicalType: string}]}]
    """)
    condition = "schema.version != schema.expected_version"
    policy(trigger="run_ended", condition=condition, actions=["advise"])
    for version in ("1.0.0", "2.0.0"):
        usage = {"outputFacets": {"headwater_usage": {"schemaVersion": version}}}
        api.send(run_event(at=now(), outputs=[dataset("orders") | usage]))
        work()
    assert [each["inputs"] for each in decisions()] == [
        {"schema.version": "2.0.0", "schema.expected_version": "1.0.0"}
    ]
