from catalog.glossary.defining import TermForm, line_for
from catalog.models import Term
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context, name_in, texts_in, validate

LINKS = ("datasets", "metrics", "columns")


def apply_term(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("term", "definition", "synonyms", "owner", *LINKS)
    name = given["name"] = given.pop("term")
    context.define_once(name, "term", name.text().casefold())
    lines = []
    for key in (key for key in LINKS if key in given):
        given["links"] = given.pop(key)
        if key != "columns":
            lines += [line_for(context.dataset(each), "") for each in given["links"].items()]
            continue
        for entry in given["links"].each():
            if len(parts := entry.only("dataset", "column")) < 2:
                raise entry.problem("Give `dataset` and `column`.")
            lines.append(line_for(context.dataset(parts["dataset"]), name_in(parts["column"])))
    synonyms = [each.text() for each in given["synonyms"].items()] if "synonyms" in given else []
    data = {"links": "\n".join(lines), "synonyms": synonyms}
    data |= texts_in({key: value for key, value in given.items() if key not in data})

    term = Term.objects.filter(name__iexact=name_in(name)).first() or Term()
    is_new, term.is_set_by_yaml = not term.is_set_by_yaml, True
    form = TermForm(data, instance=term, actor=context.actor)
    validate(form, given, name)
    if has_changed := is_new or form.has_changed():
        form.define()
    return name.text(), has_changed
