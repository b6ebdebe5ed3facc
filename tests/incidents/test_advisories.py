import pytest
from django.utils import timezone

from catalog.models import Contract, Registration
from incidents.alerts.advisories import tell_owners_and_consumers
from outbox.channels.mail import UNSUBSCRIBING
from outbox.delivery import deliver_due
from outbox.models import Channel
from tests.contracts import FINANCE, check, contract, orders_load
from tests.factories import minutes
from tests.receivers import MailServer


@pytest.fixture
def told(api, clock):
    """The mail about consumers that was sent since the last call."""
    api.send(orders_load())
    api.apply("[{dataset: orders, owner: Sales}, {owner: Sales, contact: sales@example.com}]")
    with MailServer() as mail:
        mail.use()

        def take():
            mail.received.clear()
            tell_owners_and_consumers(timezone.now())
            deliver_due()
            return [(*each.recipients, each["Subject"]) for each in mail.received]

        yield take


def test_registering_drafts_a_contract_warns_of_a_shortfall_and_tells_the_owner(api, told):
    api.apply(FINANCE)
    assert told() == [("sales@example.com", "Finance now reads orders")]
    assert told() == []
    assert Contract.objects.get().is_drafted
    tab = api.page(f"/datasets/{api.id_of('orders')}/", tab="consumers")
    assert "It needs a load every 1 d, and no freshness is promised." in tab
    api.apply(contract())
    assert not Contract.objects.get().is_drafted


@pytest.mark.parametrize(
    "steps", ["proposed applied landed", "applied landed proposed", "landed applied"]
)
def test_a_widening_is_told_once_however_it_is_first_seen(api, told, clock, steps):
    api.apply(contract())
    api.apply(FINANCE)
    told()
    clock(5)
    widened, mails = contract(version="1.1.0", amount_cents="int64"), []
    for step in steps.split():
        if step == "proposed":
            check(api, contract=widened, notify=True)
        elif step == "applied":
            api.apply(widened)
        else:
            api.send(orders_load(minutes(5), amount_cents="bigint"))
        mails.append(told())
    [(recipient, subject)] = mails[0]
    assert (recipient, any(mails[1:])) == ("finance@example.com", False)
    assert "amount_cents widens from int32 to " in subject


def test_a_contact_stays_unsubscribed_until_it_registers_again(api, told, client):
    api.apply(contract())
    api.apply(FINANCE)
    check(api, contract=contract(currency=None), notify=True)
    assert len(told()) == 2
    token = UNSUBSCRIBING.sign(str(Channel.objects.get(name="finance@example.com").id))
    client.post(f"/unsubscribe/{token}/")
    check(api, contract=contract(placed_at=None), notify=True)
    assert told() == []
    assert "has unsubscribed" in api.page(f"/datasets/{api.id_of('orders')}/", tab="consumers")
    api.apply(FINANCE.replace("Finance", "Audit"))
    check(api, contract=contract(order_id=None), notify=True)
    assert [recipient for recipient, _ in told()].count("finance@example.com") == 2


def test_nobody_hears_of_a_field_that_they_do_not_need_or_of_a_mere_check(api, told):
    api.apply(contract())
    api.apply(FINANCE)
    told()
    check(api, contract=contract(currency=None))
    check(api, contract=contract(coupon=None), notify=True)
    assert told() == []


def test_a_confidential_dataset_needs_its_owners_approval(api, told, signed_in):
    api.apply("{dataset: orders, owner: Sales, sensitivity: confidential}")
    editor, dataset_id = signed_in("editor"), api.id_of("orders")
    editor.post(
        f"/datasets/{dataset_id}/consumers/new/", {"name": "Ads", "contact": "a@example.com"}
    )
    assert told() == [("sales@example.com", "Ads asks to read orders")]
    approval = f"/consumers/{Registration.objects.get().id}/approve/"
    assert editor.post(approval).status_code == 403
    assert check(api, contract=contract(currency=None))["result"] == "pass"
    assert signed_in("admin").post(approval).status_code == 302
    assert check(api, contract=contract(currency=None))["result"] == "fail"
