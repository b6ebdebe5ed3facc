from django.db.models import Q

from accounts.actors import Actor
from accounts.models import Team, User
from catalog.models import Asset


def speaks_for(actor: Actor, dataset: Asset) -> bool:
    """An admin, or an editor who is its owner or in the team that is."""
    owner = dataset.owner
    is_owner = Q(teams__name__iexact=owner) | Q(username__iexact=owner) | Q(email__iexact=owner)
    people = User.objects.filter(is_owner, id=actor.person_id or 0)
    return actor.is_admin or (actor.can_edit and bool(owner) and people.exists())


def contact_of(owner: str) -> str:
    """A team's contact, a person's email address, or the owner itself if it is an address."""
    if not owner:
        return ""
    if team := Team.objects.filter(name__iexact=owner).first():
        return team.contact
    person = User.objects.filter(username__iexact=owner, is_active=True).first()
    return person.email if person else owner if "@" in owner else ""


def known_owners() -> list[str]:
    people = User.objects.filter(is_active=True).order_by("username")
    return [*Team.objects.values_list("name", flat=True), *map(str, people[:1_000])]
