version: 2
models:
  - name: stg_orders
    description: One row per completed checkout.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: currency
        data_tests:
          - not_null:
              config: {severity: warn}
  - name: fct_revenue
    columns:
      - name: currency
        data_tests: [not_null]
