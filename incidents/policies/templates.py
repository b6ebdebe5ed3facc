"""Policies to start from, as the values of the policy form."""

TEMPLATES = {
    "retry": {
        "description": "Retry a failed run while its retry count is under 3, then escalate.",
        "trigger": "run_ended",
        "condition": 'run.state == "failed" && run.retry_count < 3',
        "actions": "- retry",
    },
    "schema-change": {
        "description": "When a change of schema leaves consumers stale: advise the owner, "
        "backfill the affected partitions, and mute downstream for 30 minutes.",
        "trigger": "schema_changed",
        "condition": "consumers.stale > 0",
        "actions": "- advise\n- backfill\n- mute: 30m",
    },
    "escalate": {
        "description": "Escalate checks that still fail after 30 minutes, if nobody has "
        "acknowledged their incident.",
        "trigger": "check_failed",
        "after": "30m",
        "condition": "checks.failing > 0 && !incident.acknowledged",
        "actions": "- escalate",
    },
}
