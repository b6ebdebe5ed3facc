# What the shop's data team promises. A namespace lets a rule stand before the dataset's first load.
- dataset: shop.raw.page_views_raw
  namespace: &warehouse postgres://warehouse.shop.example:5432
  freshness: {warn_after: 30m, error_after: 1h}
- dataset: shop.raw.orders_raw
  namespace: *warehouse
  sensitivity: internal
  freshness: &hourly {warn_after: 2h, error_after: 4h}
- {dataset: shop.raw.payments_raw, namespace: *warehouse, freshness: *hourly}
- {dataset: shop.staging.stg_payments, namespace: *warehouse, freshness: *hourly}
- dataset: shop.marts.orders
  namespace: *warehouse
  units: Amounts are in the smallest unit of the currency; times are in UTC.
  allowed_use: Reporting and analysis within the company.
  sensitivity: internal
  certified: true
  retention: 3650d
  queries:
    Orders by day: |
      select placed_at::date, count(*)
      from marts.orders
      group by 1
      order by 1 desc
  freshness: *hourly
  checks:
    - not_null: {column: customer_id, warn: 1%, fail: 5%, name: Few orders lack a customer}
    - accepted_values: {column: status, values: [completed, refunded]}
    - matches: {column: currency, pattern: "^[A-Z]{3}$"}
  drift: [amount_cents, status]
- dataset: shop.marts.fct_revenue
  namespace: *warehouse
  sensitivity: internal
  freshness: *hourly
  checks:
    - accepted_values: {column: currency, values: [EUR, USD, GBP]}
    - between: {column: amount_cents, min: 0}
    - relationships: {column: order_id, to: shop.marts.orders}
    - sql:
        name: No fee exceeds its order
        query: SELECT order_id FROM marts.fct_revenue WHERE fee_cents > amount_cents
- dataset: shop.support.refunds
  owner: Finance
  sensitivity: internal
  time_column: refunded_at
  freshness: *hourly
  checks: [unique: refund_id, not_null: reason]
  drift: [amount_cents, reason]
  reference: {from: "${BEGAN}", to: "${BEFORE_DAMAGE}"}
- dataset: shop.raw.stock_raw
  namespace: *warehouse
  freshness: &daily {warn_after: 26h, error_after: 36h}
- {dataset: shop.raw.ad_spend_raw, namespace: *warehouse, freshness: *daily}
- {dataset: shop.marts.fct_inventory, namespace: *warehouse, freshness: *daily}
- {dataset: shop.marts.fct_deliveries, namespace: *warehouse, freshness: *daily}
- {dataset: shop.marts.fct_product_sales, namespace: *warehouse, freshness: *daily}
- {dataset: shop.marts.fct_campaigns, namespace: *warehouse, freshness: *daily}
- {dataset: shop.marts.customer_value, namespace: *warehouse, freshness: *daily}

- {report: Today's Revenue Report, datasets: [fct_revenue], target: 99%}
- {report: Best Sellers, datasets: [fct_product_sales], target: 98%, due: "07:00 UTC"}
- {report: Stock Levels, datasets: [fct_inventory], target: 98%}
- {report: Delivery Times, datasets: [fct_deliveries]}
- {report: Campaign Performance, datasets: [fct_campaigns]}
- {report: Customer Value, datasets: [customer_value]}

- consumer: Finance close
  reads: fct_revenue
  fields: [order_id, amount_cents, currency]
  contact: finance@shop.example
  use_case: Books revenue at the end of each month.
- consumer: Replenishment service
  reads: fct_inventory
  fields: [product_id, days_of_cover]
  contact: "#supply-oncall"
  use_case: Orders stock before it runs out.

- {dataset: shop.raw.exchange_rates, namespace: *warehouse, owner: Finance, freshness: *daily}
- {dataset: shop.marts.dim_customers, namespace: *warehouse, sensitivity: confidential}
- dataset: shop.marts.orders_with_card_number
  namespace: *warehouse
  allowed_use: Settling card disputes, and nothing else.
  retention: 120d
  columns: [{name: card_number, sensitivity: restricted}]
- {dataset: shop.staging.stg_orders, namespace: *warehouse, sensitivity: internal}
- dataset: shop.raw.customers_raw
  namespace: *warehouse
  columns: [{name: email, sensitivity: confidential}]
- {owner: Sales, contact: "#sales-data"}
- term: Order
  definition: A checkout that a customer completed. An abandoned basket is not one.
  synonyms: [purchase, checkout]
  owner: Sales
  datasets: [shop.marts.orders]
- term: Revenue
  definition: What customers paid, before fees and refunds.
  synonyms: [sales, turnover, income]
  owner: Finance
  metrics: [Revenue]
  columns: [{dataset: fct_revenue, column: amount_cents}]
- {rule: Marketing owns ad spend, match: "*ad_spend*", owner: Marketing}
- {rule: developers, match: "shop.dbt_*.*", environment: development}
- {alias: "postgres://pooler.shop.example:6432", namespace: *warehouse}

- metric: Revenue
  description: What customers paid, before fees and refunds.
  owner: Finance
  certified: true
  dataset: fct_revenue
  expression: sum(amount_cents) / 100.0
  time_column: placed_at
  parts: {Orders: count(*), Average order: avg(amount_cents) / 100}

- dashboard: Weekly business review
  url: https://bi.shop.example/dashboard/7
  description: The numbers that the leadership team reads each Monday.
  owner: Finance
  certified: true
  metrics: [Revenue]
  queries:
    Fees by currency: select currency, sum(fee_cents) from marts.fct_revenue group by 1
    Value by country: |
      select country, avg(lifetime_cents)
      from marts.customer_value
      where last_order_at > now() - interval '90 days'
      group by 1
- api: Delivery estimate API
  description: Tells shoppers when an order should arrive.
  owner: Supply
  versions: {fct_deliveries: release 14}
- edge: exchange_rates
  to: customer_value
  note: A monthly script converts old orders to euros.

- status_page: Finance
  description: The reports that the monthly close rests on.
  reports: [Today's Revenue Report, Customer Value]
- {status_page: Operations, reports: [Stock Levels, Delivery Times, Best Sellers]}
- {slo: Orders pass their checks, dataset: shop.marts.orders, signal: quality, target: 99%, window: 30d}
- {slo: Order loads succeed, dataset: orders_raw, signal: job_success, target: 98%, window: 30d}
