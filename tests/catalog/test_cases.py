import json
import random
from datetime import datetime
from pathlib import Path

import pytest

from catalog.ingest.applying import replay_log
from catalog.models import Event

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())


def instant(text):
    return text and datetime.fromisoformat(text).isoformat(timespec="milliseconds")


def check_run(api, check):
    run = api.get(f"runs/{check['run']}")
    for key in check.keys() & {"state", "parent"}:
        assert run[key] == check[key]
    for key in check.keys() & {"started_at", "ended_at"}:
        assert instant(run[key]) == instant(check[key])
    assert check.get("error_contains", "") in (run["error"] or "")
    page = api.page(f"/runs/{check['run']}/")
    if secret := check.get("absent_text"):
        assert secret not in page + json.dumps(run)
        assert not any(secret.encode() in event.body for event in Event.objects.all())


def check_dataset(api, check):
    found = api.dataset(*reversed(check["dataset"]))
    api.page(f"/datasets/{found['id']}/", tab="lineage")
    if "columns" in check:
        assert [c["name"] for c in found["columns"] if not c["depth"]] == check["columns"]
    if "loaded_at" in check:
        assert instant(found["last_loaded_at"]) == instant(check["loaded_at"])
    if "upstream" in check:
        upstream = api.get(f"datasets/{found['id']}/lineage", direction="upstream", depth=1)
        names = [[each["namespace"], each["name"]] for each in upstream["datasets"]]
        assert sorted(names) == sorted(check["upstream"])


@pytest.mark.parametrize("arrival", ["as sent", "reversed", "shuffled with repeats", "replayed"])
@pytest.mark.parametrize("case", EXPECTED)
def test_case_gives_its_stated_result(api, case, arrival):
    events = [json.loads(line) for line in (CASES / f"{case}.jsonl").read_bytes().splitlines()]
    if arrival == "replayed":
        api.send(*events)
        assert sum(batch.applied for batch in replay_log()) == Event.objects.count()
    else:
        if arrival == "reversed":
            events.reverse()
        elif arrival == "shuffled with repeats":
            events = random.Random(case).sample(events * 2, len(events) * 2)
        for event in events:
            api.send(event)

    for check in EXPECTED[case]:
        if "run" in check:
            check_run(api, check)
        elif "dataset" in check:
            check_dataset(api, check)
        else:
            [(relation, names)] = check.items()
            ids = {api.id_of(name, namespace) for namespace, name in names}
            assert len(ids) == {"same_dataset": 1, "distinct_datasets": 2}[relation]
