from catalog.identity.changing import AliasForm, RuleForm, change_rules
from catalog.models import NamespaceAlias, NamingRule
from catalog.parsing.names import dataset_name
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context, boolean_in, name_in, texts_in, validate


def apply_rule(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("rule", "match", "namespace", "environment", "temporary", "fold_into")
    name = given["name"] = given.pop("rule")
    context.require_admin(name)
    context.define_once(name, "rule", name.text())
    is_temporary = boolean_in(given.pop("temporary", None))
    stored = NamingRule.objects.filter(name=name_in(name)).first()
    form = RuleForm(texts_in(given) | {"temporary": is_temporary}, instance=stored)
    validate(form, given, name)
    if form.has_changed():
        change_rules(form.save, "rule.defined", name.text(), context.actor)
    return name.text(), form.has_changed()


def apply_alias(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("alias", "namespace")
    context.require_admin(given["alias"])
    alias = dataset_name(name_in(given["alias"]), "").namespace
    context.define_once(given["alias"], "alias", alias)
    stored = NamespaceAlias.objects.filter(alias=alias).first()
    before = stored.namespace if stored else None
    form = AliasForm(texts_in(given), instance=stored)
    validate(form, given, given["alias"])
    if has_changed := form.instance.namespace != before:
        change_rules(form.save, "alias.defined", alias, context.actor)
    return alias, has_changed
