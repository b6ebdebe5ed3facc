from catalog.lineage.correcting import CorrectionForm
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context, boolean_in, texts_in, validate


def apply_edge(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("edge", "to", "source_column", "target_column", "wrong", "note")
    if "to" not in given:
        raise given["edge"].problem("An edge needs `to`, with the asset that it feeds.")
    ends = {"upstream": given.pop("edge"), "downstream": given.pop("to")}
    ids = {key: context.dataset(value).id for key, value in ends.items()}
    data = texts_in(given) | ids | {"wrong": boolean_in(given.get("wrong"))}
    columns = (data.get("source_column"), data.get("target_column"))
    context.define_once(ends["upstream"], "edge", *ids.values(), *columns)
    form = CorrectionForm(data, context.actor)
    validate(form, given | ends, ends["upstream"])
    correction, is_new = form.save()
    return f"{correction.upstream.name} to {correction.downstream.name}", is_new
