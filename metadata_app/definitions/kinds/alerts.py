from typing import Any

from accounts.audit import audit
from accounts.forms import TeamForm
from accounts.models import Team
from incidents.alerts.forms import STEPS, RouteForm
from incidents.models import Route
from metadata_app.definitions.documents import Value, advice
from metadata_app.definitions.kinds.context import Context, boolean_in, name_in, texts_in, validate
from outbox.forms import ChannelForm
from outbox.models import Channel, Medium


def apply_channel(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("channel", *Medium.values, "secret", "url", "default", "pages_only")
    name = given["name"] = given.pop("channel")
    context.require_admin(name)
    context.define_once(name, "channel", name.text().casefold())
    if len(media := [medium for medium in Medium.values if medium in given]) != 1:
        raise name.problem(f"Give one of {', '.join(Medium.values)}, with its address.")
    [medium] = media
    for key, owner in (("secret", Medium.WEBHOOK), ("url", Medium.PAGERDUTY)):
        if key in given and medium != owner:
            raise given[key].problem(f"Only a {owner} channel has this.")
    data: dict[str, Any] = {
        "is_default": boolean_in(given.pop("default", None)),
        "takes_pages_only": boolean_in(given.pop("pages_only", None)),
    }
    target = given.pop(medium)
    if medium == Medium.PAGERDUTY:
        given["secret"] = target
        given |= {"address": given.pop("url")} if "url" in given else {}
    elif medium == Medium.EMAIL:
        data["address"] = " ".join(each.text() for each in target.items())
    else:
        given["address"] = target

    channel = Channel.objects.shared().filter(name__iexact=name_in(name)).first() or Channel()
    is_new = (channel.medium, channel.is_set_by_yaml) != (medium, True)
    channel.medium, channel.is_set_by_yaml = medium, True
    form = ChannelForm(texts_in(given) | data, instance=channel, keeps_secrets=False)
    validate(form, {"address": target} | given, name)
    if has_changed := is_new or form.has_changed():
        form.save()
        audit(context.actor, "channel.defined", name.text())
    return name.text(), has_changed


def apply_owner(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only(
        "owner", "contact", "channels", "channel", "escalate", "page_on_learned", "runbook"
    )
    name = given.pop("owner")
    context.require_admin(name)
    context.define_once(name, "owner", name.text().casefold())
    team = Team.objects.filter(name__iexact=name_in(name)).first() or Team()
    described = {"name": name} | ({"contact": given.pop("contact")} if "contact" in given else {})
    team_form = TeamForm({"contact": team.contact} | texts_in(described), instance=team)
    validate(team_form, described, name)
    if team_form.has_changed():
        team_form.save()
        audit(context.actor, "team.saved", team.name)

    listed = [given.pop(key) for key in ("channels", "channel") if key in given]
    data: dict[str, Any] = {
        "channels": [_channel_id(item) for each in listed for item in each.items()],
        "pages_on_learned": boolean_in(given.pop("page_on_learned", None)),
    }
    steps = given.pop("escalate").each() if "escalate" in given else []
    if len(steps) > len(STEPS):
        raise steps[len(STEPS)].problem(f"Give at most {len(STEPS)} steps.")
    for number, step in zip(STEPS, steps, strict=False):
        if len(parts := step.only("after", "channel")) < 2:
            raise step.problem("A step needs `after` and `channel`.")
        given[f"after_{number}"], data[f"to_{number}"] = (
            parts["after"],
            _channel_id(parts["channel"]),
        )
    route = Route.objects.filter(team=team).first() or Route(team=team)
    is_new, route.is_set_by_yaml = not route.is_set_by_yaml, True
    form = RouteForm(texts_in(given) | data, instance=route)
    validate(form, given, name)
    if has_changed := is_new or form.has_changed():
        form.save_as(context.actor)
    return name.text(), has_changed or team_form.has_changed()


def _channel_id(reference: Value) -> int:
    channels = Channel.objects.shared()
    if channel := channels.filter(name__iexact=name_in(reference)).first():
        return channel.id
    names = tuple(channels.values_list("name", flat=True))
    hint = advice(reference.text(), names) if names else "Define it with a `channel` document."
    raise reference.problem(f"No channel has this name. {hint}")
