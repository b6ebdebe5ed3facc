from datetime import timedelta

import pytest

from accounts.models import Team, User
from tests.airflow import DAY, TODAY
from tests.factories import check_run, dataset, failure, minutes, run_event, run_id, schema

HOUR = timedelta(hours=1)


@pytest.fixture
def shop(api, airflow):
    """Five days of orders, then revenue, then a digest."""

    def build(span=DAY):
        for day in range(-5, 0):
            at, times = TODAY + (day + 1) * DAY, {"day": day, "span": span}
            orders = dataset("orders", schema=schema("id", "total", "note"))
            api.post(
                airflow.run("orders", "COMPLETE", at + HOUR, output=orders, **times),
                airflow.run("revenue", "COMPLETE", at + 2 * HOUR, inputs=["orders"], **times),
                airflow.run("digest", "COMPLETE", at + 3 * HOUR, inputs=["revenue"], **times),
            )
        api.settle()
        api.apply("[{owner: Sales}, {dataset: orders, owner: Sales}]")

    return build


@pytest.fixture
def asked(api, shop, policy, work, action):
    """A failing check has asked for a backfill of the last day."""
    shop()
    policy(trigger="check_failed", actions=["backfill"])
    api.send(check_run("orders", id=False))
    work()
    return action("backfill")


@pytest.mark.parametrize("span", [DAY, timedelta(0)], ids=["intervals", "moments"])
def test_only_the_days_at_fault_are_rebuilt_in_lineage_order_after_approval(
    api, airflow, shop, policy, work, now, post, action, span
):
    shop(span)
    policy(trigger="check_failed", actions=["quarantine", {"backfill": "1d"}, "release"])
    api.send(check_run("orders", id=False))
    work()
    assert (action("backfill")["state"], airflow.cleared) == ("awaiting", [])
    post(f"actions/{action('backfill')['id']}/approve")

    for task, inputs in (("orders", []), ("revenue", ["orders"]), ("digest", ["revenue"])):
        work()
        work()
        assert airflow.cleared == [("day+-2", task), ("day+-1", task)]
        assert action("release")["state"] == "due"
        airflow.cleared.clear()
        api.send(*(airflow.run(task, "COMPLETE", now(), d, inputs, span=span) for d in (-2, -1)))
    work()
    work()
    assert action("backfill")["result"] == "Published orders, revenue, digest, by 6 runs."
    assert action("release")["state"] == "succeeded"
    assert "quarantine" not in str(api.get("gate", dataset="orders"))


def test_a_failed_stage_stops_those_after_it(api, airflow, asked, work, now, post, action):
    post(f"actions/{asked['id']}/approve")
    work()
    api.send(airflow.run("orders", "FAIL", now()))
    work()
    assert action("backfill")["result"] == "shop.orders failed when it was run again."
    assert airflow.cleared == [("day+-1", "orders")]
    again = post(f"incidents/{api.incidents()[0]['id']}/actions", action="backfill")
    assert again["actions"][0]["state"] == "awaiting"


def test_a_request_is_withdrawn_when_its_fault_recovers(api, asked, work, now, action):
    api.send(check_run("orders", now(), id=True))
    work(61)
    assert action("backfill")["result"] == "the fault has already recovered"


@pytest.mark.parametrize(
    ("meanwhile", "reason"),
    [
        ("recovers", "the fault has already recovered"),
        ("leaves", "editor may no longer approve it"),
        ("changes", "its policy has been changed or stopped"),
        ("waits", "its approval expired before it could begin"),
    ],
)
def test_an_approval_is_checked_again_before_acting(
    api, airflow, asked, policy, work, action, signed_in, time_machine, now, meanwhile, reason
):
    browser, path = signed_in("editor"), f"/policies/actions/{asked['id']}/approve/"
    assert b"Only Sales, its owner, or an admin" in browser.post(path, follow=True).content
    (owner := User.objects.get(username="editor")).teams.add(Team.objects.get())
    browser.post(path)
    assert action("backfill")["approved_by"] == "editor"
    if meanwhile == "recovers":
        api.send(check_run("orders", now(), id=True))
    elif meanwhile == "leaves":
        owner.teams.clear()
    elif meanwhile == "changes":
        policy(trigger="check_failed", actions=["backfill"], limit=1)
    work(3 * 3_600 if meanwhile == "waits" else 31)
    assert (action("backfill")["result"], airflow.cleared) == (reason, [])


def test_a_request_expires(airflow, asked, work, post, action, time_machine):
    time_machine.shift(DAY)
    assert "expired" in post(f"actions/{asked['id']}/approve", 400)["detail"]
    work()
    assert (action("backfill")["result"], airflow.cleared) == ("nobody approved it in time", [])


def test_a_plan_that_has_grown_is_approved_again(api, airflow, asked, work, now, post, action):
    api.send(airflow.run("export", "COMPLETE", now(), inputs=["orders"]))
    post(f"actions/{asked['id']}/approve")
    work()
    again = action("backfill")
    assert (again["state"], len(again["runs"]), airflow.cleared) == ("awaiting", 4, [])
    post(f"actions/{asked['id']}/approve")
    work()
    assert airflow.cleared == [("day+-1", "orders")]


def test_on_call_backfills_chosen_days_from_an_incident(api, shop, post):
    shop()
    api.send(check_run("orders", id=False))
    path = f"incidents/{api.incidents()[0]['id']}/actions"
    [planned] = post(path, action="backfill", start="2026-02-26", end="2026-02-28")["actions"]
    assert planned["state"] == "awaiting"
    assert {each["start"][:10] for each in planned["runs"]} == {"2026-02-26", "2026-02-27"}
    assert "earlier one first" in post(path, 400, action="backfill", start="2026-02-26")["end"]


def test_the_schema_change_template_advises_backfills_and_mutes(
    api, airflow, shop, policy, work, now, hook, action
):
    shop()
    sales, finance = hook("sales"), hook("finance")
    api.apply("""
    - {owner: Sales, channels: sales}
    - {owner: Finance, channels: finance}
    - {dataset: digest, owner: Finance}
    - {consumer: Books, reads: orders, fields: [total], contact: books@example.com}
    - {consumer: Search, reads: orders, fields: [id], contact: search@example.com}
    """)
    policy(template="schema-change")
    renamed = dataset("orders", schema=schema("id", "total_cents", "note"))
    api.send(
        airflow.run("orders", "COMPLETE", minutes(-2), output=renamed),
        run_event("FAIL", minutes(-300), "unrelated", outputs=["digest"]),
    )
    api.settle()
    for _ in range(4):
        work(3)
    [advisory] = [each["data"] for each in sales.received if each["type"] == "policy.advisory"]
    assert advisory["evidence"]["Stale consumers"] == "Books"
    assert advisory["evidence"]["Changes"] == "total was likely renamed to total_cents"
    assert "policy.approval_requested" in sales.types
    assert [each["job"] for each in action("backfill")["runs"]] == ["shop.revenue", "shop.digest"]
    assert finance.types == []
    work(30 * 60)
    assert "incident.opened" in finance.types


def test_a_mute_leaves_alone_what_is_not_downstream(api, shop, work, now, hook, post):
    shop()
    api.send(check_run("revenue", id=False))
    post(f"incidents/{api.incidents()[0]['id']}/actions", action="mute", duration="1h")
    work()
    on_call = hook("on-call", default=True)
    api.send(failure("unrelated", now()))
    work()
    assert any("unrelated" in each["data"]["title"] for each in on_call.received)
    assert [each["muted_until"] for each in api.incidents()] == [None, None]


@pytest.mark.parametrize("named_by", ["path", "facet"])
def test_partitions_are_rebuilt_through_a_webhook(
    api, clock, hook, work, now, post, action, named_by
):
    def part(name, day):
        if named_by == "path":
            return dataset(f"{name}/dt=2026-02-{day}", "s3://lake")
        usage = {"headwater_usage": {"partitions": [{"key": f"dt=2026-02-{day}"}]}}
        return dataset(name, "s3://lake") | {"outputFacets": usage}

    def build(name, day, at):
        inputs = [part("raw", day)] if name == "clean" else []
        return run_event(at=at, job=name, inputs=inputs, outputs=[part(name, day)])

    def asked_for():
        return [(each["job"], each["partition"]) for each in runner.received[-1]["data"]["runs"]]

    runner = hook("runner")
    events = [
        build(name, day, TODAY.replace(month=2, day=day + 1, hour=hour))
        for day in range(20, 25)
        for hour, name in enumerate(("raw", "clean"))
    ]
    api.send(*events)
    days = {"start": "2026-02-21", "end": "2026-02-23"}
    post(f"runs/{run_id(events[0])}/actions", action="backfill", webhook="runner", **days)
    post(f"actions/{action('backfill')['id']}/approve")
    for name in ("raw", "clean"):
        work()
        assert asked_for() == [(name, "dt=2026-02-21"), (name, "dt=2026-02-22")]
        api.send(build(name, 21, now()), build(name, 25, now()))
        work()
        assert (asked_for()[0][0], action("backfill")["state"]) == (name, "under_way")
        api.send(build(name, 22, now()))
    work()
    assert action("backfill")["result"] == "Published raw, clean, by 4 runs."
