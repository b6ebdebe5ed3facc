"""Who an OpenID Connect provider's claims stand for, and what their groups let them do."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from django.db import transaction

from accounts.actors import Actor
from accounts.audit import audit
from accounts.models import Team, User
from accounts.oidc import Oidc
from accounts.roles import PEOPLES_ROLES

PROVIDER = Actor("single sign-on", "")
ANYONE = "*"


class NotAdmitted(Exception):
    pass


def admit(claims: Mapping[str, Any], oidc: Oidc) -> User:
    """The person, created or brought up to date. Raises NotAdmitted."""
    sent = claims.get(oidc.groups_claim) or []
    groups = {ANYONE, *map(str, sent if isinstance(sent, list) else [sent])}
    granted = {role for group, role in oidc.roles if group in groups}
    subject = f"{oidc.issuer} {claims['sub']}"
    if not granted:
        # Their other sessions end too: a session is signed with the password's hash.
        for person in User.objects.filter(sso_subject=subject):
            person.set_unusable_password()
            person.save()
        raise NotAdmitted("None of your groups has a role in Headwater. Ask an admin.")
    with transaction.atomic():
        # An address that nobody verified could claim another's account, or their datasets.
        email = str(claims.get("email", ""))[:254] if claims.get("email_verified") is True else ""
        person = _known(subject, email) or User(username=_free_name(claims, email))
        if not person.is_active:
            raise NotAdmitted("An admin has switched your account off.")
        before = (person.sso_subject, person.role, _teams_of(person))
        if not person.sso_subject:
            person.set_unusable_password()  # Or it would outlast their place at the provider.
        person.sso_subject, person.email = subject, email or person.email
        person.role = [role for role in PEOPLES_ROLES if role in granted][-1]
        person.save()
        _set_teams(person, groups, oidc)
        if before != (subject, person.role, teams := _teams_of(person)):
            audit(PROVIDER, "person.saved", person.username, role=person.role, teams=teams)
    return person


def _known(subject: str, email: str) -> User | None:
    invited = User.objects.filter(sso_subject="", email__iexact=email).exclude(email="")
    return User.objects.filter(sso_subject=subject).first() or invited.order_by("id").first()


def _free_name(claims: Mapping[str, Any], email: str) -> str:
    """A name can own datasets, so one that people may choose for themselves is marked."""
    name = (email or f"{claims.get('preferred_username') or claims['sub']}@sso")[:140]
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(each for each in names if not User.objects.filter(username__iexact=each).exists())


def _teams_of(person: User) -> list[str]:
    return [team.name for team in person.teams.all()] if person.pk else []


def _set_teams(person: User, groups: set[str], oidc: Oidc) -> None:
    """Teams that no group leads to are left as an admin set them."""
    joined = {team for group, team in oidc.teams if group in groups}
    for name in {team for _, team in oidc.teams}:
        team = Team.objects.filter(name__iexact=name).first() or Team.objects.create(name=name)
        (person.teams.add if name in joined else person.teams.remove)(team)
