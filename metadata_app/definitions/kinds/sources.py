from catalog.models import Source
from catalog.parsing.names import dataset_name
from catalog.warehouses.connecting import try_source
from catalog.warehouses.forms import SourceForm
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context, boolean_in, name_in, texts_in, validate


def apply_source(document: Value, context: Context) -> tuple[str, bool]:
    keys = [key for key in SourceForm.base_fields if key != "name"]
    given = document.only("source", *keys)
    name = given["name"] = given.pop("source")
    context.require_admin(name)
    context.define_once(name, "source", name_in(name).casefold())
    if "url" not in given:
        raise name.problem("A source needs `url`.")
    listed = {key: given[key] for key in ("include", "exclude") if key in given}
    data = texts_in({key: value for key, value in given.items() if key not in listed})
    data |= {key: [item.text() for item in value.items()] for key, value in listed.items()}
    if "scan_rows" in given:
        data["scan_rows"] = str(boolean_in(given["scan_rows"])).lower()
    form = SourceForm(data, Source.objects.filter(name__iexact=name.text()).first())
    validate(form, given, name)

    # Further documents may name its tables before any crawl has stored them.
    source, trial = form.source, try_source(form.source)
    for table in trial.tables:
        context.offer(dataset_name(source.namespace, table.full_name))
    note = " (its account can write: see its page)" if trial.can_write else ""
    if trial.error:
        note = f" ({trial.error})"
        context.hints.append(f"The source {source.name} was not read. {trial.error}")
    return source.name + note, form.save(context.actor, by_yaml=True)
