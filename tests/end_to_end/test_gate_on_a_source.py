"""A contract's rules run in a real warehouse, and the gate waits for them."""

from datetime import UTC, datetime

import pytest

import headwater
from tests.contracts import contract
from tests.factories import dataset, run_event
from tests.servers import Server
from tests.warehouses import Postgres

pytestmark = pytest.mark.slow

AMOUNT = {
    "physicalType": "int32",
    "required": True,
    "quality": [{"query": "SELECT min({property}) FROM {object}", "mustBeGreaterThan": 0}],
}


def test_the_gate_waits_for_the_checks_of_a_contract(tmp_path, monkeypatch):
    with Server(tmp_path) as server:
        shop = Postgres(server.database)
        shop.run("CREATE TABLE orders AS SELECT 5 AS amount_cents")
        (tmp_path / "shop.yml").write_text("source: shop\nurl: ${URL}")
        server.run("apply", "shop.yml", environment={"URL": shop.url}).check_returncode()
        server.run("scan", "shop").check_returncode()
        server.settle()
        only = dict.fromkeys(("order_id", "currency", "placed_at", "coupon"))
        server.apply(contract(amount_cents=AMOUNT, **only))
        [orders] = server.get("datasets", q="orders")["results"]

        def audit():
            done = server.run("gate", "orders", "--wait", "--timeout", 150)
            return done.returncode, done.stdout + done.stderr

        assert audit()[0] == 0
        shop.run("INSERT INTO orders VALUES (NULL)")
        written = dataset(orders["name"], orders["namespace"])
        server.post(run_event(at=datetime.now(UTC), job="build_orders", outputs=[written]))
        status, said = audit()  # Over a minute, as a check runs no more often.
        assert (status, "not_null on amount_cents failed" in said) == (1, True)
        monkeypatch.setenv("HEADWATER_URL", server.url)
        monkeypatch.setenv("HEADWATER_TOKEN", server.token)
        with pytest.raises(headwater.GateClosed, match="must not be read"):
            headwater.gate("orders", wait=True).require()

        for amount, expected in ((-1, 1), (5, 0)):
            shop.run(f"UPDATE orders SET amount_cents = {amount}")
            server.run("scan", "shop")
            server.settle()
            assert audit()[0] == expected
        server.apply("{dataset: orders, checks: [sql: SELECT absent FROM orders]}")
        status, said = audit()
        assert (status, "could not run" in said) == (2, True)
