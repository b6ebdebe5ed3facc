from typing import Any

from catalog.defining import DefinitionForm
from catalog.models import Asset, Kind
from incidents.models import Maintenance, Objective, StatusPage
from incidents.slos.forms import ObjectiveForm
from incidents.status.defining import define_report
from incidents.status.forms import MaintenanceForm, PageForm, ReportForm
from metadata_app.definitions.documents import Value, advice
from metadata_app.definitions.kinds.context import Context, name_in, texts_in, validate

RESTS_ON = ("datasets", "dashboard", "metric")


def apply_report(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("report", *RESTS_ON, "due", "target", "owner")
    name = given["name"] = given.pop("report")
    listed = [given.pop(key) for key in RESTS_ON if key in given]
    form = ReportForm(texts_in(given))
    validate(form, given, name)
    context.define_once(name, "report", name.text().casefold())
    if not (datasets := [context.dataset(item) for each in listed for item in each.items()]):
        place = listed[0] if listed else name
        raise place.problem(
            "A report needs `datasets`, with at least one; or a `dashboard` or `metric`."
        )
    return name.text(), define_report(
        **form.cleaned_data, datasets=datasets, actor=context.actor, by_yaml=True
    )


def apply_status_page(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("status_page", "description", "reports")
    name = given.pop("status_page")
    page = StatusPage.objects.filter(name__iexact=name_in(name)).first() or StatusPage()
    return _define(PageForm, page, name, given, context)


def apply_maintenance(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("maintenance", "reports", "from", "to", "note")
    name = given.pop("maintenance")
    planned = Maintenance.objects.filter(name__iexact=name_in(name)).first() or Maintenance()
    renamed = _renamed(given, {"from": "starts_at", "to": "ends_at"}, name)
    return _define(MaintenanceForm, planned, name, renamed, context)


def apply_objective(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("slo", "dataset", "report", "signal", "target", "window")
    name = given.pop("slo")
    if ("dataset" in given) == ("report" in given):
        raise name.problem("An SLO needs either `dataset` or `report`.")
    subject = (
        _report(given.pop("report")) if "report" in given else context.dataset(given.pop("dataset"))
    )
    objective = Objective.objects.filter(name__iexact=name_in(name)).first() or Objective()
    is_moved, objective.asset = objective.asset_id != subject.id, subject
    given |= {"window_days": given.pop("window")} if "window" in given else {}
    signal = given["signal"].text().lower().replace(" ", "_") if "signal" in given else "timeliness"
    renamed = _renamed(given, {"target": "target_percent"}, name)
    return _define(ObjectiveForm, objective, name, renamed, context, is_moved, signal=signal)


def _renamed(given: dict[str, Value], required: dict[str, str], name: Value) -> dict[str, Value]:
    if missing := required.keys() - given.keys():
        raise name.problem(f"It needs `{min(missing)}`.")
    return {required.get(key, key): value for key, value in given.items()}


def _define(
    form_class: type[DefinitionForm],
    instance: Any,
    name: Value,
    given: dict[str, Value],
    context: Context,
    has_changed: bool = False,
    **data: object,
) -> tuple[str, bool]:
    context.define_once(name, form_class.noun, name.text().casefold())
    given = given | {"name": name}
    if "reports" in given:
        data["reports"] = [_report(item).id for item in given["reports"].items()]
    texts = texts_in({key: value for key, value in given.items() if key not in data})
    has_changed, instance.is_set_by_yaml = has_changed or not instance.is_set_by_yaml, True
    form = form_class(texts | data, instance=instance, actor=context.actor)
    validate(form, given, name)
    if has_changed := has_changed or form.has_changed():
        form.define()
    return name.text(), has_changed


def _report(reference: Value) -> Asset:
    reports = Asset.objects.filter(kind=Kind.REPORT)
    if report := reports.filter(leaf=name_in(reference).casefold()).first():
        return report
    names = tuple(reports.values_list("name", flat=True)[:200])
    hint = advice(reference.text(), names) if names else "Define it with a `report` document."
    raise reference.problem(f"No report has this name. {hint}")
