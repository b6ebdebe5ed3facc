from django.contrib.auth import login
from django.http import HttpRequest

from accounts.actors import Actor
from accounts.audit import audit
from accounts.limiting import address_of
from accounts.models import User


def start_session(request: HttpRequest, person: User, method: str) -> None:
    login(request, person)
    actor = Actor(person.username, person.role, person.id)
    audit(actor, "sign-in", person.username, method=method, address=address_of(request))
