from django.db.models import Q

from accounts.actors import Actor
from accounts.models import User
from catalog.models import Asset


def speaks_for(actor: Actor, dataset: Asset) -> bool:
    """An admin, or an editor who is its owner or in the team that is."""
    owner = dataset.owner
    is_owner = Q(teams__name__iexact=owner) | Q(username__iexact=owner) | Q(email__iexact=owner)
    people = User.objects.filter(is_owner, id=actor.person_id or 0)
    return actor.is_admin or (actor.can_edit and bool(owner) and people.exists())
