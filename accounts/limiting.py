"""Limits on guessing passwords and asking for mail. They count across all web processes."""

from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from accounts.models import Attempt

WINDOW = timedelta(minutes=15)


class Limit(NamedTuple):
    name: str
    most: int


# The first stops one guesser without locking the person out; the second stops many guessers.
GUESSES_AT_A_PERSON_FROM_ONE_PLACE = Limit("guess", 5)
GUESSES_AT_A_PERSON = Limit("guess at", 25)
GUESSES_FROM_ONE_PLACE = Limit("guess from", 50)
RESETS_OF_A_PERSON = Limit("reset of", 3)
RESETS_FROM_ONE_PLACE = Limit("reset from", 20)


class TooManyAttempts(Exception):
    def __str__(self) -> str:
        return f"Too many attempts. Try again in {WINDOW.seconds // 60} minutes."


def count_attempt(*counters: tuple[Limit, *tuple[str, ...]]) -> QuerySet[Attempt]:
    """Count one try against each limit, by what follows it. Delete the result to take it back.

    It is written before it is counted, so that parallel tries cannot all slip under the limit.
    """
    most = {
        salted_hmac(limit.name, "\0".join(by), algorithm="sha256").hexdigest(): limit.most
        for limit, *by in counters
    }
    made = Attempt.objects.bulk_create(Attempt(key=key) for key in most)
    own = Attempt.objects.filter(id__in=[each.id for each in made])
    recent = Attempt.objects.filter(tried_at__gt=timezone.now() - WINDOW)
    if any(recent.filter(key=key).count() > allowed for key, allowed in most.items()):
        own.delete()
        raise TooManyAttempts
    return own


def forget_old_attempts() -> None:
    Attempt.objects.filter(tried_at__lt=timezone.now() - WINDOW).delete()


def address_of(request: HttpRequest) -> str:
    """Behind a proxy, the address that it appended: the client can forge any before that."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.IS_BEHIND_PROXY else ""
    return forwarded.rpartition(",")[2].strip()[:50] or str(request.META.get("REMOTE_ADDR", ""))
