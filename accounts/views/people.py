from django.db import transaction
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.access import Request, allow
from accounts.audit import audit
from accounts.forms import PersonForm, TeamForm
from accounts.links import INVITATION_LIFETIME, create_link
from accounts.models import Team, User
from accounts.roles import ADMINS


@allow(GET=ADMINS)
def people(request: Request) -> HttpResponse:
    context = {
        "people": User.objects.order_by("username").prefetch_related("teams"),
        "teams": Team.objects.annotate(size=Count("members")).order_by("name"),
    }
    return render(request, "accounts/people.html", context)


@allow(GET=ADMINS, POST=ADMINS)
@transaction.atomic
def edit_person(request: Request, user_id: int | None = None) -> HttpResponse:
    person = get_object_or_404(User, id=user_id) if user_id else User()
    title = f"Edit {person.username}" if user_id else "Add a person"
    old_name, form = person.username, PersonForm(request.POST or None, instance=person)
    if not form.is_valid():
        return render(request, "form.html", {"title": title, "form": form, "back": "people"})
    if not user_id:
        person.set_unusable_password()
    form.save()
    audit(
        request.actor,
        "person.saved",
        person.username,
        role=person.role,
        active=person.is_active,
        email=person.email,
        teams=[team.name for team in person.teams.all()],
        **_renamed(old_name, person.username),
    )
    return redirect("people") if user_id else invite(request, person.id)


@allow(POST=ADMINS)
def invite(request: Request, user_id: int) -> HttpResponse:
    person = get_object_or_404(User, id=user_id)
    path = create_link(person, INVITATION_LIFETIME, request.actor)
    context = {
        "title": f"Sign-in link for {person.username}",
        "note": f"Send them this link. It works once, within {INVITATION_LIFETIME.days} days, "
        "and lets them set a password.",
        "secret": request.build_absolute_uri(path),
        "person": person,
        "back": "people",
    }
    return render(request, "accounts/secret.html", context)


@allow(GET=ADMINS, POST=ADMINS)
def edit_team(request: Request, team_id: int | None = None) -> HttpResponse:
    team = get_object_or_404(Team, id=team_id) if team_id else Team()
    title = f"Edit {team.name}" if team_id else "Add a team"
    old_name, form = team.name, TeamForm(request.POST or None, instance=team)
    if not form.is_valid():
        return render(request, "form.html", {"title": title, "form": form, "back": "people"})
    form.save()
    audit(
        request.actor,
        "team.saved",
        team.name,
        contact=team.contact,
        **_renamed(old_name, team.name),
    )
    return redirect("people")


def _renamed(old: str, new: str) -> dict[str, str]:
    """Ownership goes by name, so a new one changes who may see what."""
    return {"renamed_from": old} if old not in ("", new) else {}
