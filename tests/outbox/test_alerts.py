import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.utils import timezone
from standardwebhooks import Webhook

from catalog.ingest.applying import replay_log
from catalog.models import Run
from incidents.models import Finding, Incident
from outbox import delivery
from outbox.addresses import is_link_local
from tests.factories import failure, load, minutes

SECRET = "whsec_" + base64.b64encode(b"k" * 32).decode()


@pytest.fixture
def receiver(api, clock):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            payload = Webhook(SECRET).verify(body, dict(self.headers))
            hook.received.append((self.headers["webhook-id"], payload))
            self.send_response(hook.statuses.pop(0) if hook.statuses else 204)
            self.send_header("Retry-After", "120")
            self.end_headers()

    hook = HTTPServer(("127.0.0.1", 0), Handler)
    hook.received, hook.statuses = [], []
    threading.Thread(target=hook.serve_forever, args=[0.01], daemon=True).start()
    api.send(load("orders", minutes(-60)), load("unread", minutes(-60)))
    api.apply(
        "- {report: Revenue, datasets: orders}\n"
        "- {channel: on-call, webhook: ${URL}, secret: ${SECRET}, default: true}",
        variables={"URL": f"http://127.0.0.1:{hook.server_port}/", "SECRET": SECRET},
    )

    def told_by(minute):
        clock(minute)
        delivery.deliver_due()
        return [payload["type"] for _, payload in hook.received]

    hook.told_by = told_by
    yield hook
    hook.shutdown()
    hook.server_close()


def test_one_alert_and_one_recovery(api, receiver):
    api.send(failure("orders"))
    assert receiver.told_by(1) == ["incident.opened"]
    assert receiver.received[0][1]["data"]["reports"] == ["Revenue"]
    api.send(failure("orders", minutes(1)))
    assert receiver.told_by(2) == ["incident.opened"]
    api.send(load("orders", minutes(2)))
    assert receiver.told_by(3) == ["incident.opened", "incident.resolved"]


def test_a_fault_that_has_recovered_or_reaches_nobody_is_only_recorded(api, receiver):
    api.send(failure("orders", minutes(-30)), failure("unread"))
    api.send(load("orders", minutes(-20)))
    assert receiver.told_by(1) == []
    assert Incident.objects.count() == 2


def test_a_replay_alerts_nobody(api, receiver):
    api.send(failure("orders"))
    for model in (Finding, Incident, Run):
        model.objects.all().delete()
    list(replay_log())
    assert receiver.told_by(1) == receiver.told_by(2) == []
    assert len(api.incidents()) == 1


def test_a_refused_message_is_retried_in_order_under_one_id(api, receiver):
    receiver.statuses.append(429)
    api.send(failure("orders"))
    receiver.told_by(1)
    assert "not reaching on-call" in api.page("/")
    api.send(load("orders", minutes(1)))
    assert receiver.told_by(2.9) == ["incident.opened"]
    assert receiver.told_by(3) == ["incident.opened", "incident.opened", "incident.resolved"]
    assert receiver.received[0][0] == receiver.received[1][0]
    assert "not reaching" not in api.page("/")


def test_a_message_claimed_by_a_worker_that_died_falls_due_again(api, clock, receiver):
    api.send(failure("orders"))
    clock(1)
    assert delivery._claim(timezone.now())
    assert (receiver.told_by(1.9), receiver.told_by(2)) == ([], ["incident.opened"])


@pytest.mark.parametrize(
    ("address", "is_refused"),
    [("169.254.1.1", True), ("::ffff:169.254.1.1", True), ("fe80::1", True), ("127.0.0.1", False)],
)
def test_link_local_addresses_are_recognised(address, is_refused):
    assert is_link_local(address) == is_refused
