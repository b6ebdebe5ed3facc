select order_id, {{ var('fee', 'fee_cents') }} as fee_cents from {{ ref('stg_orders') }}
