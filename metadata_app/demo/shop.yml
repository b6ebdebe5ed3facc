# The example shop's datasets, from source to dashboard, in the order in which they are built.
# `job` writes the dataset; `every` and `at` give its schedule; `rows` is a usual load.
# A column is `name type`, then its description. Checks are `kind column`, then `warn` if mild.

mysql://checkout-db.shop.example:3306:
  checkout.purchases:
    about: Purchases as the checkout service writes them.
    owner: Checkout
    columns: &order_columns
      - order_id bigint
      - customer_id bigint
      - amount_cents int Total paid, in the smallest unit of the currency.
      - currency varchar ISO 4217 code.
      - status varchar
      - placed_at timestamp
  checkout.order_items:
    about: The lines of each order.
    owner: Checkout
    columns: &item_columns [order_id bigint, product_id bigint, quantity int, price_cents int]
  checkout.customers:
    about: Customer accounts.
    owner: Checkout
    tags: [pii]
    columns: &customer_columns
      - customer_id bigint
      - email varchar
      - country varchar ISO 3166 code of the billing address.
      - signed_up_at timestamp
  checkout.products:
    about: Everything the shop sells or has sold.
    owner: Checkout
    columns: &product_columns [product_id bigint, title varchar, category varchar, price_cents int]

s3://shop-landing:
  payments/settlements:
    about: Settlement files from the payment provider.
    owner: Finance
    columns: &payment_columns
      [payment_id varchar, order_id bigint, amount_cents int, fee_cents int, settled_at timestamp]
  warehouse/stock_counts:
    about: Stock counts from the fulfilment partner.
    owner: Supply
    columns: &stock_columns [product_id bigint, depot varchar, on_hand int, counted_at timestamp]
  carriers/shipments:
    about: Tracking updates from the carriers.
    owner: Supply
    columns: &shipment_columns
      [order_id bigint, carrier varchar, shipped_at timestamp, delivered_at timestamp]
  marketing/ad_spend:
    about: Daily spend for each campaign.
    owner: Marketing
    columns: &spend_columns [campaign_id varchar, day date, spend_cents int, clicks int]

kafka://events.shop.example:9092:
  checkout-orders:
    about: One message for each order placed.
    owner: Checkout
    columns: *order_columns
  page-views:
    about: One message for each page a visitor opens.
    owner: Platform
    columns: &view_columns [visitor_id varchar, path varchar, campaign_id varchar, seen_at timestamp]

postgres://warehouse.shop.example:5432:
  shop.raw.page_views_raw:
    about: Page views, streamed in as they happen.
    owner: Platform
    job: flink stream_page_views
    every: 1m
    reads: [page-views]
    columns: *view_columns
  shop.raw.orders_raw:
    about: Orders copied from the checkout database, unchanged.
    owner: Platform
    job: airflow ingest.load_orders
    every: 1h
    at: 2m
    rows: 420
    reads: [purchases, checkout-orders]
    columns: *order_columns
  shop.raw.order_items_raw:
    about: Order lines copied from the checkout database.
    owner: Platform
    job: airflow ingest.load_order_items
    every: 1h
    at: 3m
    rows: 1100
    reads: [order_items]
    columns: *item_columns
  shop.raw.payments_raw:
    about: Settled payments, loaded from the provider's files.
    owner: Finance
    job: airflow ingest.load_payments
    every: 1h
    at: 5m
    rows: 400
    reads: [settlements]
    columns: *payment_columns
  shop.raw.customers_raw:
    about: A nightly copy of customer accounts.
    owner: Platform
    tags: [pii]
    job: airflow nightly.load_customers
    at: 1h
    rows: 182000
    reads: [customers]
    columns: *customer_columns
  shop.raw.products_raw:
    about: A nightly copy of the product list.
    owner: Platform
    job: airflow nightly.load_products
    at: 1h 5m
    rows: 5400
    reads: [products]
    columns: *product_columns
  shop.raw.stock_raw:
    about: Stock counts, loaded nightly.
    owner: Supply
    job: airflow nightly.load_stock
    at: 1h 10m
    rows: 16000
    reads: [stock_counts]
    columns: *stock_columns
  shop.raw.shipments_raw:
    about: Carrier updates, loaded nightly.
    owner: Supply
    job: airflow nightly.load_shipments
    at: 1h 15m
    rows: 9000
    reads: [shipments]
    columns: *shipment_columns
  shop.raw.ad_spend_raw:
    about: Campaign spend, loaded nightly.
    owner: Marketing
    job: airflow nightly.load_ad_spend
    at: 1h 20m
    rows: 140
    reads: [ad_spend]
    columns: *spend_columns

  shop.staging.stg_orders:
    about: Orders with test purchases removed and amounts typed.
    owner: Sales
    job: dbt
    every: 1h
    at: 32m
    rows: 410
    reads: [orders_raw]
    columns: *order_columns
  shop.staging.stg_payments:
    about: Payments with duplicates removed.
    owner: Finance
    job: dbt
    every: 1h
    at: 16m
    rows: 395
    reads: [payments_raw]
    columns: *payment_columns
  shop.staging.stg_customers:
    about: Customers with closed accounts removed.
    owner: Marketing
    tags: [pii]
    job: dbt
    at: 2h
    rows: 175000
    reads: [customers_raw]
    columns: *customer_columns
    checks: [unique customer_id, not_null country warn]
  shop.staging.stg_stock:
    about: The latest count for each product and depot.
    owner: Supply
    job: dbt
    at: 2h 2m
    rows: 15800
    reads: [stock_raw]
    columns: *stock_columns
  shop.staging.stg_shipments:
    about: The latest update for each shipment.
    owner: Supply
    job: dbt
    at: 2h 4m
    rows: 8700
    reads: [shipments_raw]
    columns: *shipment_columns

  shop.marts.orders:
    about: One row per completed checkout.
    owner: Sales
    tags: [core, hourly]
    job: dbt
    every: 1h
    at: 38m
    rows: 400
    reads: [stg_orders]
    sql: |
      select *
      from shop.staging.stg_orders
      where status = 'completed'
    columns: *order_columns
    checks: [unique order_id, not_null order_id, accepted_values currency]
  shop.marts.orders_with_card_number:
    about: Each purchase with the card that paid for it, for settling disputes.
    owner: Finance
    job: dbt
    every: 1h
    at: 39m
    rows: 400
    reads: [stg_orders, stg_payments]
    columns: [order_id bigint, amount_cents int, card_number varchar, placed_at timestamp]
  shop.marts.fct_revenue:
    about: Revenue for each order, net of payment fees.
    owner: Finance
    tags: [core, hourly, finance]
    job: dbt
    every: 1h
    at: 45m
    rows: 395
    reads: [orders, stg_payments]
    sql: |
      with fees as (
          select order_id, sum(fee_cents) as fee_cents from shop.staging.stg_payments group by 1
      )
      select order_id, amount_cents, coalesce(fee_cents, 0) as fee_cents, currency, placed_at
      from shop.marts.orders
      left join fees using (order_id)
    columns:
      - order_id bigint
      - amount_cents int Total paid, in the smallest unit of the currency.
      - fee_cents int What the payment provider kept.
      - currency varchar ISO 4217 code.
      - placed_at timestamp
    checks: [unique order_id, not_null amount_cents]
  shop.marts.dim_customers:
    about: One row per customer, with where they live.
    owner: Marketing
    tags: [core, pii]
    job: dbt
    at: 2h 20m
    rows: 175000
    reads: [stg_customers]
    columns: *customer_columns
    checks: [unique customer_id]
  shop.marts.dim_products:
    about: One row per product.
    owner: Supply
    tags: [core]
    job: dbt
    at: 2h 22m
    rows: 5400
    reads: [products_raw]
    columns: *product_columns
    checks: [unique product_id, not_null category]
  shop.marts.fct_product_sales:
    about: Units sold of each product, each day.
    owner: Sales
    job: dbt
    at: 2h 40m
    rows: 3100
    reads: [order_items_raw, dim_products]
    sql: |
      select product_id, category, sum(quantity) as quantity, current_date - 1 as day
      from shop.raw.order_items_raw
      join shop.marts.dim_products using (product_id)
      group by 1, 2
    columns: [product_id bigint, category varchar, quantity int, day date]
    checks: [not_null product_id]
  shop.marts.fct_inventory:
    about: Stock on hand, and the days it will last.
    owner: Supply
    job: dbt
    at: 2h 50m
    rows: 15800
    reads: [stg_stock, dim_products]
    sql: |
      select product_id, depot, on_hand,
          on_hand / nullif(avg(on_hand) over (partition by category) / 30, 0) as days_of_cover
      from shop.staging.stg_stock
      join shop.marts.dim_products using (product_id)
    columns: [product_id bigint, depot varchar, on_hand int, days_of_cover numeric]
    checks: [not_null on_hand]
  shop.marts.fct_deliveries:
    about: How long each order took to arrive.
    owner: Supply
    job: dbt
    at: 2h 55m
    rows: 8700
    reads: [stg_shipments]
    sql: |
      select order_id, carrier, delivered_at, delivered_at - shipped_at as "DeliveryWindow"
      from shop.staging.stg_shipments
    columns: [order_id bigint, carrier varchar, delivered_at timestamp, DeliveryWindow interval]
    checks: [unique order_id, not_null carrier]
  shop.marts.fct_sessions:
    about: Visits, each a run of page views less than 30 minutes apart.
    owner: Marketing
    job: spark sessionize
    at: 3h
    rows: 96000
    reads: [page_views_raw]
    columns: [session_id varchar, visitor_id varchar, campaign_id varchar, page_count int]
  shop.marts.fct_campaigns:
    about: Spend, visits and orders for each campaign, each day.
    owner: Marketing
    job: dbt
    at: 3h 30m
    rows: 140
    reads: [ad_spend_raw, fct_sessions]
    sql: |
      select campaign_id, day, spend_cents, (
          select count(session_id) from shop.marts.fct_sessions as visit
          where visit.campaign_id = spend.campaign_id
      ) as session_count
      from shop.raw.ad_spend_raw as spend
    columns: [campaign_id varchar, day date, spend_cents int, session_count int]
    checks: [not_null campaign_id]
  shop.marts.customer_value:
    about: What each customer has spent, and how recently.
    owner: Marketing
    tags: [pii]
    job: dbt
    at: 3h 40m
    rows: 175000
    reads: [dim_customers, orders]
    sql: |
      select customer_id, country, sum(amount_cents) as lifetime_cents,
          max(placed_at) as last_order_at
      from shop.marts.dim_customers
      left join shop.marts.orders using (customer_id)
      group by 1, 2
    columns: [customer_id bigint, country varchar, lifetime_cents bigint, last_order_at timestamp]
    checks: [unique customer_id]

s3://shop-models:
  churn/model:
    about: Predicts which customers will not order again.
    type: MODEL
    owner: Marketing
    job: spark train_churn
    at: 4h 30m
    reads: [customer_value, fct_sessions]

metabase://bi.shop.example:
  revenue_overview:
    about: Revenue by hour, currency and country.
    type: DASHBOARD
    owner: Finance
    job: airflow dashboards.refresh_revenue
    every: 1h
    at: 52m
    reads: [fct_revenue]
  supply_chain:
    about: Stock cover and delivery times.
    type: DASHBOARD
    owner: Supply
    job: airflow dashboards.refresh_supply
    at: 5h
    reads: [fct_inventory, fct_deliveries]
  marketing_performance:
    about: What each campaign costs and brings.
    type: DASHBOARD
    owner: Marketing
    job: airflow dashboards.refresh_marketing
    at: 5h 5m
    reads: [fct_campaigns]
  best_sellers:
    about: The products that sold most.
    type: DASHBOARD
    owner: Sales
    job: airflow dashboards.refresh_best_sellers
    at: 5h 10m
    reads: [fct_product_sales]
