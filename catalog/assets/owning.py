from collections.abc import Collection

from django.db.models import OuterRef, Q, QuerySet
from django.db.models.functions import Lower

from accounts.actors import Actor
from accounts.models import Team, User
from catalog.models import Asset


def among_owners(actor: Actor, owner: str | OuterRef) -> QuerySet[User]:
    """Their row, if the owner is they or one of their teams. The owner must not be empty."""
    is_owner = Q(teams__name__iexact=owner) | Q(username__iexact=owner) | Q(email__iexact=owner)
    return User.objects.filter(is_owner, id=actor.person_id or 0)


def speaks_for(actor: Actor, dataset: Asset) -> bool:
    """An admin, or an editor who is its owner or in the team that is."""
    owner = dataset.owner
    return actor.is_admin or (
        actor.can_edit and bool(owner) and among_owners(actor, owner).exists()
    )


def contacts_of(owners: Collection[str]) -> dict[str, str]:
    """For each: a team's contact, a person's email address, or itself if it is an address."""
    people = User.objects.filter(is_active=True).values_list("username", "email")
    teams = Team.objects.values_list("name", "contact")
    named = people.alias(folded=Lower("username")).filter(
        Q(username__in=owners) | Q(folded__in=[owner.lower() for owner in owners])
    )
    known = {name.casefold(): contact for name, contact in (*named, *teams)}
    return {
        owner: known.get(owner.casefold()) or (owner if "@" in owner else "") for owner in owners
    }


def known_owners() -> list[str]:
    people = User.objects.filter(is_active=True).order_by("username")
    return [*Team.objects.values_list("name", flat=True), *map(str, people[:1_000])]
