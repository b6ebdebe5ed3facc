"""What people do to incidents."""

import pytest

from accounts.models import AuditEntry
from tests.factories import check_run, failure, load, minutes

DAY = 1_440


@pytest.fixture
def broken(api, clock):
    api.send(load("orders", minutes(-30)), load("revenue", minutes(-20), ["orders"]))
    api.apply(
        "[{dataset: revenue, freshness: {warn_after: 2h}}, {report: Revenue, datasets: revenue}]"
    )
    api.send(failure("orders"))
    clock(1)
    return api.incidents()[0]["id"]


def titles(api):
    return sorted(incident["title"] for incident in api.incidents())


def test_acknowledging_takes_it_and_it_is_still_open(api, broken, signed_in):
    signed_in("editor").post(f"/incidents/{broken}/acknowledge/")
    [incident] = api.incidents()
    assert (incident["state"], incident["assignee"]) == ("acknowledged", "editor")
    assert api.incidents("acknowledged") == [incident]
    assert AuditEntry.objects.filter(action="incident.acknowledged", actor="editor").exists()


def test_resolving_needs_a_cause_and_turns_nothing_green(api, broken, act):
    assert "cause" in act("resolve", status=400)
    assert act("resolve", cause="data_loss")["state"] == "resolved"
    assert (api.incidents(), api.report("Revenue")["status"]) == ([], "yellow")
    assert act("reopen", broken)["state"] == "open"


def test_a_false_alarm_clears_the_health(api, broken, act):
    act("resolve", cause="false_alarm")
    assert (api.incidents(), api.report("Revenue")["status"]) == ([], "green")


@pytest.mark.parametrize("sign", ["fails again", "spreads", "stays"])
def test_one_resolved_too_soon_reopens(api, clock, broken, act, sign):
    if sign == "stays":
        clock(200)
    act("resolve", cause="transformation_bug")
    clock(200 + DAY - 1 if sign == "stays" else 50)
    assert api.incidents() == []
    if sign == "fails again":
        api.send(failure("orders", minutes(50)))
    else:
        clock(200 + DAY if sign == "stays" else 100)
    assert [(each["id"], each["cause"]) for each in api.incidents()] == [(broken, "")]


@pytest.mark.parametrize(("quiet", "is_same"), [(120, True), (121, False)])
def test_a_fault_that_soon_returns_reopens_its_incident(api, clock, quiet, is_same):
    api.send(check_run("orders", minutes(-10), id=False), check_run("orders", id=True))
    [first] = api.incidents("resolved")
    clock(quiet)
    api.send(check_run("orders", minutes(quiet), id=False))
    assert (api.incidents()[0]["id"] == first["id"]) == is_same


def test_a_merge_and_a_split_outlast_later_events(api, clock, broken, act):
    api.send(failure("stock", minutes(1)))
    other = max(each["id"] for each in api.incidents())
    act("comment", other, text="Same database")
    assert act("merge", broken, other=other)["id"] == broken
    clock(130)
    api.send(failure("stock", minutes(120)))
    assert titles(api) == ["build_orders failed"]
    detail = api.get(f"incidents/{other}")
    assert "Same database" in [entry["text"] for entry in detail["timeline"]]

    [late] = [finding["id"] for finding in detail["findings"] if finding["kind"] == "late"]
    part = act("split", broken, finding=late)
    assert part["title"] == "revenue is delayed"
    assert f"Split off from incident {broken}" in api.page(f"/incidents/{part['id']}/")
    api.send(failure("orders", minutes(125)), failure("orders", minutes(-5)))
    assert titles(api) == ["build_orders failed", "revenue is delayed"]
    assert api.get(f"incidents/{broken}")["title"] == "build_orders failed"


def test_merging_a_cause_under_its_own_effect_leaves_one_incident(api, clock, broken, act):
    clock(130)
    late = max(finding["id"] for finding in api.get(f"incidents/{broken}")["findings"])
    other = act("split", broken, finding=late)["id"]
    act("merge", other, other=broken)
    assert titles(api) == ["revenue is delayed"]


@pytest.mark.parametrize(
    ("action", "fields"),
    [
        ("merge", {"other": 999_999}),
        ("split", {"finding": "x"}),
        ("reopen", {}),
        ("edit", {"runbook": "javascript:alert(1)"}),
        ("edit", {"assignee": "nobody"}),
        ("comment", {"txt": "misspelt"}),
        ("comment", {"text": "a\0b"}),
        ("announce", {"expected_at": "2020-01-01T00:00"}),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(api, broken, act, action, fields):
    before = api.get(f"incidents/{broken}")
    act(action, status=400, **fields)
    assert api.get(f"incidents/{broken}") == before


def test_editing_one_field_keeps_the_others(api, broken, act):
    act("edit", runbook="https://wiki.example/orders")
    assert act("edit", severity="yellow")["severity"] == "yellow"
    assert 'href="https://wiki.example/orders"' in api.page(f"/incidents/{broken}/")


def test_a_note_and_its_time_show_on_the_status_page_until_the_time_has_passed(
    api, clock, broken, act
):
    act("announce", note="Delayed by a <b>problem</b>.", expected_at=minutes(30).isoformat())
    page = api.page("/status/")
    assert "Delayed by a &lt;b&gt;problem" in page
    assert "We expect it by" in page
    assert api.report("Revenue")["expected_at"] == "2026-03-02T12:30:00Z"
    clock(30)
    assert "We expect it by" not in api.page("/status/")
    assert api.report("Revenue")["message"].startswith("Delayed by a <b>")


def test_the_postmortem_holds_the_story_and_users_text_stays_text(api, broken, act):
    act("comment", text="<script>x</script> [a](b)\n# heading")
    api.send(failure("orders", minutes(1), message="``` broke out"))
    text = api.page(f"/incidents/{broken}/postmortem.md")
    assert text.startswith("# Postmortem: build_orders failed\n")
    assert "- Report: Revenue" in text
    assert r"\<script\>x\</script\> \[a\](b) # heading" in text
    assert "````text\n``` broke out\n````" in text
