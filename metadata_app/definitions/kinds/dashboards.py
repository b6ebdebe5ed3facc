from typing import Any

from catalog.dashboards.editing import FORMS
from catalog.dashboards.tools.connecting import ToolForm
from catalog.models import DashboardTool
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context, boolean_in, name_in, texts_in, validate

DESCRIBED = ("description", "owner", "certified")


def apply_metric(document: Value, context: Context) -> tuple[str, bool]:
    keys = ("dataset", "expression", "time_column", "filter", "parts")
    return _apply("metric", document.only("metric", *keys, *DESCRIBED), context)


def apply_reader(kind: str, document: Value, context: Context) -> tuple[str, bool]:
    keys = [key for key in FORMS[kind].base_fields if key != "name"]
    return _apply(kind, document.only(kind, *keys), context)


def _apply(kind: str, given: dict[str, Value], context: Context) -> tuple[str, bool]:
    name = given["name"] = given.pop(kind)
    context.define_once(name, kind, name.text().casefold())
    data: dict[str, Any] = {}
    for key, value in given.items():
        if key in ("parts", "queries", "versions"):
            data[key] = value.named_texts()
        elif key == "metrics":
            data[key] = [item.text() for item in value.items()]
        elif key == "datasets":
            data[key] = [context.dataset(item).address for item in value.items()]
        elif key == "dataset":
            data[key] = context.dataset(value).address
        elif key == "certified":
            data[key] = boolean_in(value)
        else:
            data |= texts_in({key: value})
    form = FORMS[kind](data, context.actor)
    validate(form, given, name)
    return name.text(), form.save(by_yaml=True)


def apply_tool(product: str, document: Value, context: Context) -> tuple[str, bool]:
    given = document.only(product, "url", "username", "password", "api_key", "databases")
    name = given["name"] = given.pop(product)
    context.require_admin(name)
    context.define_once(name, "dashboard tool", name.text())
    if secret := given.pop("api_key", None) or given.pop("password", None):
        given["secret"] = secret
    databases = given.pop("databases", None)
    data = texts_in(given) | {
        "product": product,
        "databases": databases and databases.named_texts(),
    }
    form = ToolForm(data, DashboardTool.objects.filter(name=name_in(name)).first())
    validate(form, given | {"databases": databases or name}, name)
    return name.text(), form.save(context.actor, by_yaml=True)
