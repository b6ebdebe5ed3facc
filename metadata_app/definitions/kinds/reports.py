from incidents.status.defining import define_report
from incidents.status.forms import ReportForm
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context, texts_in, validate


def apply_report(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("report", "datasets", "target")
    name = given["name"] = given.pop("report")
    listed = given.pop("datasets", None)
    form = ReportForm(texts_in(given))
    validate(form, given, name)
    context.define_once(name, "report", name.text().casefold())
    if not (listed and listed.items()):
        raise (listed or name).problem("A report needs `datasets`, with at least one.")
    datasets = [context.dataset(item) for item in listed.items()]
    target = form.cleaned_data["target"]
    return name.text(), define_report(name.text(), datasets, target, context.actor, by_yaml=True)
