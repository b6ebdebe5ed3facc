from collections.abc import Iterator
from typing import NamedTuple

from django.http import FileResponse

from catalog.lineage.affected import Impact
from catalog.models import Asset
from catalog.sheets.writing import csv_download

UNTRACED = "column lineage is unknown on the way"


class Row(NamedTuple):
    kind: str
    name: str
    namespace: str = ""
    hops: int | None = None
    columns: str = ""
    status: str = ""
    evidence: str = ""
    owner: str = ""
    contact: str = ""
    stage: int | None = None
    job: str = ""
    run: str = ""
    interval_start: str | None = None
    interval_end: str | None = None
    partition: str = ""


def impact_as_csv(impact: Impact, dataset: Asset) -> FileResponse:
    return csv_download(f"impact-{dataset.id}", Row._fields, _rows(impact))


def _status(confirmed_by: str) -> str:
    return "a check confirms it" if confirmed_by else "may be affected"


def _rows(impact: Impact) -> Iterator[Row]:
    for each in (*impact.datasets, *impact.dashboards, *impact.reports):
        yield Row(
            each.kind,
            each.name,
            each.namespace,
            each.hops or None,
            ", ".join(each.columns),
            _status(each.confirmed_by),
            each.confirmed_by or ("" if each.is_traced else UNTRACED),
            each.owner,
            each.contact,
        )
    for reader in impact.consumers:
        yield Row(
            "consumer",
            reader.name,
            columns=", ".join(reader.fields),
            status=_status(reader.confirmed_by),
            evidence=reader.confirmed_by,
            contact=reader.contact,
        )
    for team in impact.teams:
        yield Row("team", team.name, contact=team.contact)
    for step in impact.plan.steps if impact.plan else ():
        rebuild = Row("rebuild", step.dataset, stage=step.stage, job=step.job)
        if not step.runs:
            yield rebuild
        for run in step.runs:
            yield rebuild._replace(
                run=run.run_id,
                interval_start=run.interval_start.isoformat() if run.interval_start else None,
                interval_end=run.interval_end.isoformat() if run.interval_end else None,
                partition=run.partition,
            )
