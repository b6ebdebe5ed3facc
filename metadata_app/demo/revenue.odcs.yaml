apiVersion: v3.1.0
kind: DataContract
id: shop-revenue
name: Revenue
version: 1.0.0
status: active
description:
  purpose: Revenue for each order, on which the monthly close rests.
team: {name: Finance}
schema:
  - name: fct_revenue
    physicalName: shop.marts.fct_revenue
    description: One row for each completed order.
    properties:
      - {name: order_id, physicalType: bigint, primaryKey: true}
      - name: amount_cents
        physicalType: int
        description: Total paid, before fees and refunds.
        customProperties: [{property: unit, value: cents}]
      - name: fee_cents
        physicalType: int
        description: What the payment provider kept.
        customProperties: [{property: unit, value: cents}]
      - name: currency
        physicalType: varchar
        required: true
        description: ISO 4217 code.
      - {name: placed_at, physicalType: timestamp}
slaProperties:
  - {property: latency, value: 4, unit: h}
  - {property: retention, value: 7, unit: y}
customProperties: [{property: compatibility, value: BACKWARD}]
