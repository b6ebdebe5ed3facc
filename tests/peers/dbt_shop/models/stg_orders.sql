select order_id, amount_cents, currency from {{ ref('raw_orders') }}
