from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from rest_framework.pagination import LimitOffsetPagination

PAGE_SIZE = 50


class ApiPagination(LimitOffsetPagination):
    default_limit = 100
    max_limit = 1_000


@dataclass(frozen=True)
class Page:
    """Unlike Django's, it does not count the rows: there may be millions."""

    rows: list[Any]
    number: int
    has_next: bool


def page_number(request: HttpRequest) -> int:
    asked = request.GET.get("page", "")
    return max(int(asked), 1) if asked.isdecimal() and len(asked) < 7 else 1


def paginate(
    request: HttpRequest, rows: QuerySet[Any] | Sequence[Any], size: int = PAGE_SIZE
) -> Page:
    number = page_number(request)
    found = list(rows[(number - 1) * size : number * size + 1])
    return Page(found[:size], number, has_next=len(found) > size)
