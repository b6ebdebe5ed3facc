"""Applies a team's naming rules and namespace aliases to names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from django.db.models import Q
from django.forms import model_to_dict

from catalog.models import NamespaceAlias, NamingRule
from catalog.parsing import names
from catalog.parsing.facts import Facts
from catalog.parsing.names import Name, dataset_name


@dataclass(frozen=True)
class Rules:
    rules: list[NamingRule]
    aliases: dict[str, str]

    @classmethod
    def load(cls) -> "Rules":
        aliases = dict(NamespaceAlias.objects.values_list("alias", "namespace"))
        return cls(list(NamingRule.objects.order_by("name")), aliases)

    def environment(self, namespace: str, name: str) -> str | None:
        stated = (rule.environment for rule in self._matching(namespace, name))
        return next(filter(None, stated), None)

    def environment_by_name(self, namespace: str, name: str) -> str:
        return self.environment(namespace, name) or names.environment_of(namespace, name)

    def is_temporary(self, namespace: str, name: str) -> bool:
        stated = (rule.temporary for rule in self._matching(namespace, name))
        return next((each for each in stated if each is not None), names.is_temporary(name))

    def stands_for(self, namespace: str, name: str) -> Name | None:
        """The other name of the same dataset, where an alias or a rule gives one."""
        if namespace in self.aliases:
            return dataset_name(self.aliases[namespace], name)
        targets = (rule.fold_into for rule in self._matching(namespace, name))
        target = next((each for each in targets if each and each != name), None)
        return dataset_name(namespace, target) if target else None

    def link(self, facts: Facts) -> None:
        """Add the links that the rules imply, and drop any between two environments."""
        unread = list(facts.dataset_names.values()) if self.rules or self.aliases else []
        while unread:
            name = unread.pop()
            if other := self.stands_for(name.namespace, name.name):
                unread += [] if other.key in facts.dataset_names else [other]
                facts.add_dataset(other)
                facts.same_datasets.add((name.key, other.key))

        def environment(key: str) -> str:
            name = facts.dataset_names[key]
            return self.environment_by_name(name.namespace, name.name)

        facts.same_datasets = {
            (a, b) for a, b in facts.same_datasets if environment(a) == environment(b)
        }

    def may_differ(self, other: "Rules") -> Q:
        """Holds for each name that the two could see differently."""
        aliases = self.aliases.items() ^ other.aliases.items()
        condition = Q(namespace__in=[alias for alias, _ in aliases])
        own, others = ([model_to_dict(rule) for rule in each.rules] for each in (self, other))
        for rule in (*own, *others):
            if (rule in own) != (rule in others):
                condition |= Q(
                    name__icontains=certain_text(rule["match"]),
                    namespace__icontains=certain_text(rule["namespace"]),
                )
        return condition

    def _matching(self, namespace: str, name: str) -> Iterator[NamingRule]:
        for rule in self.rules:
            if _fits(name, rule.match) and _fits(namespace, rule.namespace or "*"):
                yield rule


def certain_text(pattern: str) -> str:
    """Text that each match holds, for the database to look for. It folds only ASCII's case."""
    return max(re.findall(r"\w+", pattern.partition("[")[0], re.ASCII), key=len, default="")


def _fits(text: str, pattern: str) -> bool:
    return fnmatchcase(text.casefold(), pattern.casefold())
