"""A DAG whose first task writes a table and whose second one fails."""

from datetime import UTC, datetime

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG

with DAG("nightly_orders", start_date=datetime(2026, 1, 1, tzinfo=UTC), schedule=None):
    copy = SQLExecuteQueryOperator(
        task_id="copy_orders",
        conn_id="shop",
        sql="INSERT INTO orders SELECT order_id, amount_cents FROM landed_orders",
    )
    total = SQLExecuteQueryOperator(
        task_id="total_orders",
        conn_id="shop",
        sql="INSERT INTO order_totals SELECT sum(amount_cents) / 0 FROM orders",
    )
    copy >> total
