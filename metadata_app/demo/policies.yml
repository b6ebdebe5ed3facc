# The first is approved when the demo first starts. The others stay in dry run.
- {dataset: shop.raw.loyalty_raw, namespace: "postgres://warehouse.shop.example:5432"}
- consumer: Rewards app
  reads: loyalty_raw
  fields: [customer_id, points]
  contact: rewards@shop.example
  use_case: Shows each customer their points.
- policy: mend-schema-changes
  template: schema-change
  scope: {dataset: loyalty_raw}
  actions: [advise, {backfill: {webhook: orchestrator}}, {mute: 30m}]
- policy: retry-failed-runs
  template: retry
  actions: [{retry: {webhook: orchestrator}}]
- {policy: escalate-failing-checks, template: escalate}
