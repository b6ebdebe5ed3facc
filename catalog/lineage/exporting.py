from collections.abc import Iterator

from django.http import FileResponse

from catalog.lineage.affected import Impact
from catalog.models import Asset
from catalog.sheets.writing import csv_download

HEADINGS = (
    *("kind", "name", "namespace", "hops", "columns", "status", "evidence", "owner", "contact"),
    *("stage", "job", "run", "interval_start", "interval_end", "partition"),
)


def impact_as_csv(impact: Impact, dataset: Asset) -> FileResponse:
    rows = ([row.get(key) or "" for key in HEADINGS] for row in _rows(impact))
    return csv_download(f"impact-{dataset.id}", HEADINGS, rows)


def _status(confirmed_by: str) -> dict[str, str]:
    status = "a check confirms it" if confirmed_by else "may be affected"
    return {"status": status, "evidence": confirmed_by}


def _rows(impact: Impact) -> Iterator[dict[str, object]]:
    for each in (*impact.datasets, *impact.dashboards, *impact.reports):
        row = {key: getattr(each, key) for key in (*HEADINGS[:4], "owner", "contact")}
        row |= {"columns": ", ".join(each.columns), **_status(each.confirmed_by)}
        if not (each.is_traced or each.confirmed_by):
            row["evidence"] = "column lineage is unknown on the way"
        yield row
    for reader in impact.consumers:
        named = {"kind": "consumer", "name": reader.name, "contact": reader.contact}
        yield {**named, "columns": ", ".join(reader.fields), **_status(reader.confirmed_by)}
    for team in impact.teams:
        yield {"kind": "team", "name": team.name, "contact": team.contact}
    for step in impact.plan.steps if impact.plan else ():
        rebuild = {"kind": "rebuild", "name": step.dataset, "stage": step.stage, "job": step.job}
        if not step.runs:
            yield rebuild
        for run in step.runs:
            yield rebuild | {
                "run": run.run_id,
                "interval_start": run.interval_start and run.interval_start.isoformat(),
                "interval_end": run.interval_end and run.interval_end.isoformat(),
                "partition": run.partition,
            }
