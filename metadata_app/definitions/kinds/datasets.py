from django.forms.models import model_to_dict

from catalog.assets.curating import CurationForm, curation_of, declare_dataset, save_curation
from catalog.assets.names import named_exactly
from catalog.models import Asset
from headwater.redaction import redact_text
from incidents.monitors.forms import AGES, TIMES
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.checks import SCAN_KEYS, apply_scanning
from metadata_app.definitions.kinds.context import Context, name_in, texts_in, validate
from metadata_app.definitions.kinds.monitors import apply_monitors


def apply_dataset(document: Value, context: Context) -> tuple[str, bool]:
    described = ("description", "owner", "tags", "sensitivity", "environment", "tier", "runbook")
    given = document.only("dataset", "namespace", *described, "freshness", "monitors", *SCAN_KEYS)
    scanning = {key: given.pop(key) for key in SCAN_KEYS if key in given}
    reference, note = given.pop("dataset"), ""
    if namespace := given.pop("namespace", None):
        name = redact_text(name_in(namespace)), name_in(reference)
        dataset = named_exactly(Asset.objects.datasets(), *name).first()
        if dataset is None:
            dataset, note = declare_dataset(*name), " (new: no pipeline has reported it yet)"
    else:
        dataset = context.dataset(reference)
    context.define_once(reference, "dataset", dataset.id)

    curation, monitors, times = curation_of(dataset), given.pop("monitors", None), {}
    # What YAML set before and no longer mentions is cleared; what people typed is kept.
    cleared, owned = list(curation.set_by_yaml), set(given)
    if freshness := given.pop("freshness", None):
        rules = freshness.only(*AGES, *TIMES)
        if not rules:
            raise freshness.problem("Give warn_after, error_after, by or cron.")
        times = {key: rules.pop(key) for key in TIMES if key in rules}
        given |= rules
        owned = owned - {"freshness"} | {"warn_after", "error_after"}
    data = model_to_dict(curation) | dict.fromkeys([*cleared, *owned], "")
    if tags := given.pop("tags", None):
        data["tags"] = [tag.text() for tag in tags.items()]
    data |= texts_in(given)
    form = CurationForm(data | {"sensitivity": data["sensitivity"].lower()}, instance=curation)
    validate(form, given, reference)
    changed = form.changed_data + (["set_by_yaml"] if sorted(owned) != sorted(cleared) else [])
    if changed:
        curation.set_by_yaml = sorted(owned)
        save_curation(curation, changed, context.actor)
    is_tuned = apply_monitors(dataset, monitors, times, reference, context)
    is_rescanned = apply_scanning(scanning, dataset, context)
    return dataset.name + note, bool(changed or note or is_tuned or is_rescanned)
