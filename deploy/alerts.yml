# Prometheus rules for "Headwater itself is down". They expect a scrape job named headwater.
groups:
  - name: headwater
    rules:
      - alert: HeadwaterDown
        expr: absent(up{job="headwater"} == 1)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No web process answers, or its database does not. Events are being refused.
      - alert: HeadwaterWorkerStopped
        expr: time() - max(headwater_heartbeat_timestamp_seconds) > 120
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No worker is judging. Events are kept, but nothing alerts.
      - alert: HeadwaterBehind
        expr: >-
          max(headwater_heartbeat_timestamp_seconds)
          - max(headwater_judged_until_timestamp_seconds) > 600
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Events wait over ten minutes to be judged, and every status is unknown.
      - alert: HeadwaterCannotDeliver
        expr: max(headwater_messages_retrying) > 0
        for: 15m
        labels: {severity: page}
        annotations:
          summary: A channel has not taken its alerts for 15 minutes.
      - alert: HeadwaterEventsSetAside
        expr: max(headwater_events_set_aside) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Some events could not be applied. The Ingestion page says why.
