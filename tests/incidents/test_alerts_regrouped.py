"""No page is lost, repeated or left open when incidents are merged or split."""

import pytest

from incidents.grouping.incidents import group
from incidents.models import Finding, FindingKind, Incident
from incidents.monitors.findings import Differences
from tests.factories import failure, load, minutes
from tests.incidents.test_alerts import OPENED, RESOLVED, levels


def test_one_merged_into_an_outage_is_still_resolved(api, pager, at, act):
    api.send(failure("orders"))
    at(1)
    [real] = api.incidents()
    times = {"began_at": minutes(-9), "started_at": minutes(-9), "ended_at": minutes(-8)}
    outage = Finding.objects.create(kind=FindingKind.OUTAGE, severity="yellow", **times)
    group(Differences(changed=[outage]), minutes(1))
    act("merge", Incident.objects.get(root=outage).id, other=real["id"])
    api.send(load("orders", minutes(1)))
    at(2)
    assert list(pager.alerts.values()) == ["resolve"]


def test_a_merge_repeats_no_escalation_and_keeps_a_persons_severity(api, on_call, at, hook, act):
    lead = hook("lead")
    owners = "{dataset: orders, owner: Sales}, {dataset: unread, owner: Sales}"
    api.apply(f"[{owners}, {{owner: Sales, escalate: [{{after: 5m, channel: lead}}]}}]")
    api.send(failure("unread"))
    api.send(failure("orders"))
    older, newer = sorted(each["id"] for each in api.incidents())
    act("edit", newer, severity="red")
    at(1)
    at(6)
    act("merge", older, other=newer)
    at(7)
    assert (lead.types, Incident.objects.get(id=older).chosen_severity) == (
        ["incident.escalated"],
        "red",
    )


def fail_orders_and_revenue(api, at):
    """Returns what splits the second off."""
    api.send(failure("orders", minutes(-1)), failure("revenue", inputs=["orders"]))
    at(1)
    [whole] = api.incidents()
    return {"incident": whole["id"], "finding": Finding.objects.get(dataset__name="revenue").id}


@pytest.mark.parametrize("first", ["orders", "revenue"])
def test_a_split_pages_nobody_again_and_the_page_lasts_as_long_as_either_part(
    api, on_call, pager, at, act, first
):
    effect = fail_orders_and_revenue(api, at)
    act("acknowledge")
    assert act("split", **effect)["state"] == "acknowledged"
    at(2)
    api.send(load(first, minutes(2)))
    at(3)
    assert (levels(on_call).count("page"), [*pager.alerts.values()]) == (1, ["acknowledge"])
    api.send(load("orders", minutes(3)), load("revenue", minutes(3)))
    at(4)
    assert (on_call.types.count(RESOLVED), [*pager.alerts.values()]) == (1, ["resolve"])


def test_a_split_pages_the_owner_of_the_part(api, on_call, sales, hook, at, act):
    finance = hook("finance")
    api.apply("[{dataset: revenue, owner: Finance}, {owner: Finance, channels: finance}]")
    effect = fail_orders_and_revenue(api, at)
    act("acknowledge")
    at(2)
    assert act("split", **effect)["state"] == "open"
    api.send(load("orders", minutes(2)))
    at(3)
    assert (finance.types, levels(finance)[-1]) == (["incident.heads_up", OPENED], "page")
    assert sales.types == [OPENED, "incident.acknowledged", RESOLVED]


def test_a_split_keeps_the_mute_and_rings_once_when_that_ends(api, on_call, at, act):
    effect = fail_orders_and_revenue(api, at)
    act("mute", duration="10m")
    at(2)
    act("split", **effect)
    at(3)
    assert on_call.types == [OPENED, "incident.muted"]
    at(12)
    assert on_call.types == [OPENED, "incident.muted", OPENED]


def test_a_split_that_is_merged_back_is_acknowledged_once(api, on_call, at, act):
    effect = fail_orders_and_revenue(api, at)
    act("merge", effect["incident"], other=act("split", **effect)["id"])
    act("acknowledge")
    at(2)
    assert on_call.types == [OPENED, "incident.acknowledged"]


@pytest.mark.parametrize("taken", ["unread", "orders"])
@pytest.mark.parametrize("order", [("unread", "orders"), ("orders", "unread")])
def test_a_ticket_merged_with_a_page_leaves_it_as_acknowledged_as_it_was(
    api, pager, at, act, order, taken
):
    ids = {}
    for name in order:
        api.send(failure(name))
        ids[name] = max(each["id"] for each in api.incidents())
    at(1)
    act("acknowledge", ids[taken])
    at(2)
    act("merge", ids["orders"], other=ids["unread"])
    at(3)
    told = ("acknowledge", "acknowledged") if taken == "orders" else ("trigger", "open")
    assert (*pager.alerts.values(), api.incidents()[0]["state"]) == told


@pytest.mark.parametrize("is_summarised_first", [True, False])
def test_incidents_merged_in_a_storm_count_once_and_end_once(
    api, on_call, at, act, is_summarised_first
):
    api.send(*(failure(f"t{number}") for number in range(5)))
    at(1)
    api.send(failure("a", minutes(1)), failure("b", minutes(1)))
    at(2)
    minute = 2
    if not is_summarised_first:  # The next summary is 5 minutes away, so these are held.
        api.send(failure("c", minutes(2)), failure("d", minutes(2)))
        at(minute := 3)
    *_, one, other = sorted(each["id"] for each in api.incidents())
    act("merge", one, other=other)
    at(minute + 5)
    api.send(*(load(name, minutes(minute + 5)) for name in "abcd"))
    at(minute + 6)
    summaries = [each["data"] for each in on_call.received if each["type"] == "storm.summary"]
    assert [len(each["incidents"]) for each in summaries] == [2, 1][: 2 - is_summarised_first]
    assert on_call.types.count("storm.resolved") == len(summaries)
