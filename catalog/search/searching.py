"""Finds datasets by words, and counts the values of each facet."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

from django.contrib.postgres.search import SearchQuery, SearchRank
from django.db.models import Case, Count, F, Q, When
from django.http import QueryDict

from accounts.actors import Actor
from catalog.models import Asset, Health, Kind
from catalog.models.assets import AssetQuerySet
from catalog.parsing.names import PRODUCTION, leaf_of
from catalog.search.words import parts, tokens

MAX_WORDS = 12
VALUES_SHOWN = 12
# Each facet's parameter, with its heading and its field.
FACETS = {
    "health": ("Health", "health"),
    "owner": ("Owner", "owner"),
    "tag": ("Tag", "tags"),
    "platform": ("Platform", "platform"),
    "kind": ("Kind", "kind"),
    "environment": ("Environment", "environment"),
}
LABELS: dict[str, dict[Any, Any]] = {
    "kind": dict(Kind.choices),
    "owner": {"": "No owner"},
    "health": {
        Health.RED: "Late or failing",
        Health.YELLOW: "Delayed or warning",
        Health.UNKNOWN: "Unknown",
        Health.GREEN: "Healthy",
        Health.UNMONITORED: "Not monitored",
    },
}


@dataclass(frozen=True)
class Choice:
    value: str
    label: str
    count: int
    is_chosen: bool


@dataclass(frozen=True)
class Facet:
    name: str
    heading: str
    choices: list[Choice]


class Search:
    def __init__(self, actor: Actor, parameters: QueryDict) -> None:
        self.text = parameters.get("q", "").replace("\0", "").strip()[:500]
        self.chosen = {
            name: {value.replace("\0", "") for value in values}
            for name in FACETS
            if (values := parameters.getlist(name))
        }
        self.filters = {"environment": {PRODUCTION}} | self.chosen
        self.query = _query_for(self.text)
        matches = Asset.objects.visible_to(actor).datasets().filter(is_temporary=False)
        if self.query:
            matches = matches.filter(searchentry__document=self.query)
        elif self.text:  # Only punctuation or emoji, which the index does not hold.
            matches = matches.filter(name__contains=self.text)
        self.matches = matches.with_health()

    def results(self) -> AssetQuerySet:
        """An exact name first, then by relevance; with no words, by name."""
        results = self.matches
        for name, values in self.filters.items():
            lookup = "tags__overlap" if name == "tag" else f"{FACETS[name][1]}__in"
            results = results.filter(**{lookup: list(values)})
        if not self.query:
            return results.order_by("leaf", "id")
        leaf = leaf_of(self.text)
        exactness = Case(When(Q(leaf=leaf), 20.0), When(Q(leaf=f"{leaf}s"), 10.0), default=0.0)
        rank = SearchRank(F("searchentry__document"), self.query)
        return results.order_by((exactness + rank).desc(), "leaf", "id")

    def facets(self) -> tuple[int, list[Facet]]:
        """The number of results, and each facet's counts under the other facets' filters."""
        fields = [field for _, field in FACETS.values()]
        groups = self.matches.values_list(*fields).annotate(count=Count("*"))
        total = 0
        counts: dict[str, Counter[str]] = {name: Counter() for name in FACETS}
        for *row, count in groups:
            values: dict[str, Any] = {
                name: value if name == "tag" else (value,)
                for name, value in zip(FACETS, row, strict=True)
            }
            missed = [name for name, kept in self.filters.items() if kept.isdisjoint(values[name])]
            total += 0 if missed else count
            for name in FACETS if not missed else missed if len(missed) == 1 else ():
                for value in values[name]:
                    counts[name][value] += count
        facets = [
            Facet(name, FACETS[name][0], self._choices(name, counts[name])) for name in FACETS
        ]
        return total, [facet for facet in facets if facet.choices]

    def _choices(self, name: str, counts: Counter[str]) -> list[Choice]:
        chosen = self.chosen.get(name, set())
        common = sorted(counts, key=lambda value: (-counts[value], value))[:VALUES_SHOWN]
        if name == "health":
            common.sort(key=Health.values.index)
        labels = LABELS.get(name, {})
        return [
            Choice(value, labels.get(value, value), counts[value], value in chosen)
            for value in dict.fromkeys([*common, *sorted(chosen)])
        ]


def _query_for(text: str) -> Any:
    """Every word must match: as a prefix, by its stem, or by its camelCase parts."""
    queries = []
    for token in tokens(text)[:MAX_WORDS]:
        # Tokens hold only letters and digits, so none can be read as an operator.
        by_parts = " & ".join(f"{part}:*" for part in parts(token))
        prefixes = SearchQuery(f"{token}:* | ({by_parts})", config="simple", search_type="raw")
        queries.append(prefixes | SearchQuery(token, config="english"))
    return reduce(and_, queries) if queries else None
