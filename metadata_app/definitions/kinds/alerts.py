from accounts.audit import audit
from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.context import Context, boolean_in, name_in, texts_in, validate
from outbox.forms import ChannelForm
from outbox.models import Channel


def apply_channel(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("channel", "webhook", "secret", "default")
    name = given["name"] = given.pop("channel")
    context.require_admin(name)
    context.define_once(name, "channel", name.text())
    is_default = boolean_in(given.pop("default", None))
    data = texts_in(given) | {"is_default": is_default}
    form = ChannelForm(data, instance=Channel.objects.filter(name=name_in(name)).first())
    validate(form, given, name)
    if form.has_changed():
        form.save()
        audit(context.actor, "channel.defined", name.text())
    return name.text(), form.has_changed()
