"""Reads the numbers that monitors follow: lag, rejected rows, reconciliations and metrics."""

import msgspec

from catalog.parsing.facts import Activity, Measured, value_of
from catalog.parsing.names import dataset_name
from catalog.parsing.openlineage import facets
from catalog.parsing.openlineage.envelope import Dataset, Envelope
from catalog.parsing.openlineage.reading import MAX_LABEL_LENGTH, Reading, as_text

MOST_METRICS_AN_EVENT = 100


class Usage(facets.Facet):
    rejected_rows: int | None = None
    lag_records: int | None = None
    lag_seconds: float | None = None


class Metric(facets.Shape):
    name: str | None = None
    value: float | None = None
    unit: str | None = None


class Measures(facets.Facet):
    metrics: list[Metric] | None = None


def read_measures(reading: Reading, envelope: Envelope, activity: Activity, job_key: str) -> None:
    kind = value_of(activity.details.type)
    # Until a batch ends, its counts are partial.
    is_whole = envelope.type == "COMPLETE" or bool(kind and kind.is_streaming)

    def add(
        kind: str, label: str, name: str | None, value: object, basis: object, unit: str
    ) -> None:
        if (number := _number(value)) is not None:
            what = (kind, label[:MAX_LABEL_LENGTH], name, number, _number(basis), unit[:20])
            reading.facts.measured.add(Measured(job_key, activity.id, reading.at, *what))

    for datasets, usages in (
        (envelope.inputs, activity.inputs),
        (envelope.outputs, activity.outputs),
    ):
        for dataset in datasets or ():
            if not (sent := _measuring_facets(dataset)) or not dataset.name.strip():
                continue
            name = dataset_name(dataset.namespace, dataset.name)
            if usage := reading.facet(sent, "headwater_usage", Usage):
                add("lag", name.name, name.key, usage.lag_seconds, None, "seconds")
                add("lag", name.name, name.key, usage.lag_records, None, "records")
                if is_whole:
                    statistics = value_of(usages[name.key].statistics)
                    rows = statistics.row_count if statistics else None
                    # Rows read include the rejected ones; rows written do not.
                    if rows is not None and usages is activity.outputs:
                        rows += usage.rejected_rows or 0
                    add("rejected_rows", name.name, name.key, usage.rejected_rows, rows, "rows")
            if b"reconciliation" in bytes(sent.get("dataQualityAssertions", b"")):
                checks = reading.facet(sent, "dataQualityAssertions", facets.Assertions)
                for each in (checks and checks.assertions) or ():
                    if each and each.assertion == "reconciliation":
                        title = as_text(each.name)
                        add("reconciliation", title, name.key, each.actual, each.expected, "")
    run_facets = envelope.run.facets if envelope.run and is_whole else None
    if measures := reading.facet(run_facets, "headwater_measures", Measures):
        for metric in (measures.metrics or [])[:MOST_METRICS_AN_EVENT]:
            add("metric", metric.name or "", None, metric.value, None, metric.unit or "")


def _number(value: object) -> float | None:
    try:
        number = float(f"{value}")
    except ValueError:
        return None
    return number if abs(number) < 1e100 else None


def _measuring_facets(dataset: Dataset) -> dict[str, msgspec.Raw]:
    return {
        name: sent[name]
        for sent in (dataset.facets, dataset.input_facets, dataset.output_facets)
        if sent
        for name in ("headwater_usage", "dataQualityAssertions")
        if name in sent
    }
