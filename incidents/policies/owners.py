"""Whose an action is: the owners of the datasets that it acts on."""

from accounts.actors import Actor
from catalog.assets.owning import speaks_for
from catalog.models import Asset
from incidents.models import Action


def owner_of(action: Action) -> str:
    """Empty if it has several, since none of them can answer for it alone."""
    owner, *others = _owners_of(action)
    return "" if others else owner


def may_approve(actor: Actor, action: Action) -> bool:
    return all(speaks_for(actor, Asset(owner=owner)) for owner in _owners_of(action))


def _owners_of(action: Action) -> set[str]:
    dataset, incident = action.decision.dataset, action.decision.incident
    usual = (dataset.owner if dataset else "") or (incident.owner if incident else "")
    datasets = Asset.objects.filter(id__in=action.plan.get("datasets", []))
    return {owner or usual for owner in datasets.values_list("owner", flat=True)} or {usual}
