from catalog import sql
from catalog.models import Check, CheckResult, Result
from catalog.parsing.digests import key_of
from catalog.runs.writing import Update

FORGET = "DELETE FROM catalog_checkresult WHERE activity_id = ANY(%(ids)s::uuid[])"
_WORST_FIRST = Result.values


def write_checks(updates: list[Update]) -> None:
    checks: dict[str, sql.Row] = {}
    results: dict[tuple[str, str], sql.Row] = {}
    for update in updates:
        activity = update.now.activity
        for name_key, claim in update.now.checks.items():
            # Best first: where one run repeats a check, its worst result is the one that stays.
            for outcome in sorted(claim.value, key=lambda o: -_WORST_FIRST.index(o.result)):
                # With neither name nor column, only its job tells it from another of its kind.
                label = outcome.title or ("" if outcome.column else update.now.job or "")
                signature = key_of(outcome.kind, outcome.column, label)
                key = key_of(name_key, signature)
                checks[key] = {
                    "key": key,
                    "name_id": name_key,
                    "signature": signature,
                    "kind": outcome.kind,
                    "column_name": outcome.column,
                    "title": outcome.title,
                }
                results[activity.id, key] = {
                    "activity_id": activity.id,
                    "check_key": key,
                    "run_id": activity.id if activity.is_run else None,
                    "checked_at": claim.at,
                    "result": outcome.result,
                    "failure_count": outcome.failure_count,
                    "evidence": outcome.evidence,
                }
    if replaced := [u.now.activity.id for u in updates if u.before and u.before.checks]:
        sql.execute(FORGET, ids=replaced)
    sql.insert(Check, list(checks.values()))
    sql.upsert(CheckResult, list(results.values()))
