from typing import Any

from catalog.assets.curating import (
    ONLY_ITS_OWNER,
    curation_of,
    declare_dataset,
    may_change,
    save_curation,
)
from catalog.assets.forms import ColumnForm, CurationForm
from catalog.assets.names import named_exactly, reference_to
from catalog.assets.restricting import is_closed_to
from catalog.assets.written import Values, set_values, values_of
from catalog.models import Asset
from headwater.redaction import redact_text
from incidents.monitors.forms import AGES, TIMES
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.checks import SCAN_KEYS, apply_scanning
from metadata_app.definitions.kinds.context import Context, boolean_in, name_in, texts_in, validate
from metadata_app.definitions.kinds.monitors import apply_monitors

# The form's name for each key that it calls otherwise.
FIELDS = {
    "certified": "is_certified",
    "deprecated": "is_deprecated",
    "successor": "successor_id",
    "queries": "sample_queries",
}
DESCRIBED = (
    *("description", "units", "allowed_use", "owner", "tags", "sensitivity", "environment"),
    *("tier", "runbook", "key", "cadence", "retention", "columns", *FIELDS),
)


def apply_dataset(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("dataset", "namespace", *DESCRIBED, "freshness", "monitors", *SCAN_KEYS)
    scanning = {key: given.pop(key) for key in SCAN_KEYS if key in given}
    reference, note = given.pop("dataset"), ""
    if namespace := given.pop("namespace", None):
        name = redact_text(name_in(namespace)), name_in(reference)
        dataset = named_exactly(Asset.objects.datasets(), *name).first()
        if dataset is None:
            dataset = declare_dataset(*name, context.actor)
            note = " (new: no pipeline has reported it yet)"
    else:
        dataset = context.dataset(reference)
    context.define_once(reference, "dataset", dataset.id)

    monitors, times = given.pop("monitors", None), {}
    ages: tuple[str, ...] = ()
    if freshness := given.pop("freshness", None):
        rules = freshness.only(*AGES, *TIMES)
        if not rules:
            raise freshness.problem("Give warn_after, error_after, by or cron.")
        times, ages = {key: rules.pop(key) for key in TIMES if key in rules}, AGES
        given |= rules
    is_closed = is_closed_to(context.actor, dataset)  # Before this document can restrict it.
    is_curated = _curate(dataset, given, ages, reference, context)
    is_tuned = apply_monitors(dataset, monitors, times, reference, context)
    is_rescanned = apply_scanning(scanning, dataset, is_closed, reference, context)
    return dataset.name + note, bool(is_curated or note or is_tuned or is_rescanned)


def _curate(
    dataset: Asset, given: dict[str, Value], ages: tuple[str, ...], at: Value, context: Context
) -> bool:
    """What YAML set before and no longer mentions is cleared; what people typed is kept."""
    values = _column_values(given.pop("columns", None))
    given = {FIELDS.get(key, key): value for key, value in given.items()}
    form = CurationForm(_data(given, context), dataset, context.actor, only={*given, *ages})
    validate(form, given, at)
    values |= form.values()

    curation = curation_of(dataset)
    present, wanted = values_of(curation), dict.fromkeys(curation.set_by_yaml) | values
    changed = [key for key, value in wanted.items() if value != present.get(key)]
    if not may_change(context.actor, dataset, changed):
        raise at.problem(ONLY_ITS_OWNER)
    changed += ["set_by_yaml"] if sorted(values) != sorted(curation.set_by_yaml) else []
    if changed:
        set_values(curation, wanted)
        curation.set_by_yaml = sorted(values)
        save_curation(curation, changed, context.actor, "YAML")
    return bool(changed)


def _column_values(columns: Value | None) -> Values:
    values: Values = {}
    for entry in columns.each() if columns else ():
        given = entry.only("name", *ColumnForm.base_fields)
        if "name" not in given:
            raise entry.problem("Give the column's `name`.")
        name = name_in(given.pop("name"))
        form = ColumnForm(_plain_data(given), name, only=given)
        validate(form, given, entry)
        values |= form.values()
    return values


def _data(given: dict[str, Value], context: Context) -> dict[str, Any]:
    data: dict[str, Any] = {
        key: boolean_in(given[key]) for key in ("is_certified", "is_deprecated") if key in given
    }
    if successor := given.get("successor_id"):
        data["successor_id"] = reference_to(context.dataset(successor))
    if queries := given.get("sample_queries"):
        titled = (f"-- {title}\n{text}" for title, text in queries.named_texts().items())
        data["sample_queries"] = "\n\n".join(titled)
    return data | _plain_data({key: value for key, value in given.items() if key not in data})


def _plain_data(given: dict[str, Value]) -> dict[str, Any]:
    lists = {k: [each.text() for each in given[k].items()] for k in ("tags", "key") if k in given}
    return lists | texts_in({key: value for key, value in given.items() if key not in lists})
