CREATE SCHEMA marts;
CREATE SCHEMA support;

CREATE TABLE marts.orders (
    order_id bigint PRIMARY KEY,
    customer_id bigint,
    amount_cents int,
    currency varchar,
    status varchar,
    placed_at timestamp
);
CREATE TABLE marts.fct_revenue (
    order_id bigint PRIMARY KEY,
    amount_cents int,
    fee_cents int,
    currency varchar,
    placed_at timestamp
);
COMMENT ON COLUMN marts.orders.amount_cents IS 'Total paid, in the smallest unit of the currency.';
COMMENT ON COLUMN marts.orders.currency IS 'ISO 4217 code.';
COMMENT ON COLUMN marts.fct_revenue.amount_cents IS 'Total paid, in the smallest unit of the currency.';
COMMENT ON COLUMN marts.fct_revenue.fee_cents IS 'What the payment provider kept.';
COMMENT ON COLUMN marts.fct_revenue.currency IS 'ISO 4217 code.';
CREATE VIEW marts.daily_revenue AS
    SELECT placed_at::date AS day, currency, sum(amount_cents - fee_cents) AS net_cents
    FROM marts.fct_revenue
    GROUP BY 1, 2;
COMMENT ON VIEW marts.daily_revenue IS 'Net revenue for each day and currency.';

CREATE TABLE support.refunds (
    refund_id bigint PRIMARY KEY,
    amount_cents int NOT NULL,
    reason text,
    refunded_at timestamp NOT NULL
);
COMMENT ON TABLE support.refunds IS 'One row per refund. The help desk writes it, and reports no runs.';
COMMENT ON COLUMN support.refunds.reason IS 'As the agent picked it.';

GRANT USAGE ON SCHEMA marts, support TO shop_reader;
GRANT SELECT ON ALL TABLES IN SCHEMA marts, support TO shop_reader;
