from catalog.consumers.registering import RegistrationForm
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context, texts_in, validate


def apply_consumer(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only(
        "consumer", "reads", "fields", "contact", "use_case", "freshness", "min_rows", "version"
    )
    name = given["name"] = given.pop("consumer")
    if "reads" not in given:
        raise name.problem("A consumer needs `reads`, with a dataset.")
    dataset, listed = context.dataset(given.pop("reads")), given.pop("fields", None)
    context.define_once(name, "consumer", name.text().casefold(), dataset.id)
    columns = [item.text() for item in listed.items()] if listed else []
    # With no schema yet, there is nothing to check the names against.
    initial = {} if dataset.schema_id else {"columns": columns}
    form = RegistrationForm(texts_in(given) | {"columns": columns}, dataset, initial=initial)
    validate(form, given | {"columns": listed or name}, name)
    return f"{name.text()} of {dataset.name}", form.save(context.actor)
