"""Suggests columns' classes, from their names and along column lineage. Nothing is set here."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from catalog.assets.curating import curation_of
from catalog.classifying.hints import class_by_name
from catalog.lineage.edges import flows_from
from catalog.lineage.walking import walk
from catalog.models import Asset, Curation
from catalog.models.assets import Sensitivity
from catalog.parsing.facts import ANY_COLUMN

DISMISSED = "dismissed"  # In a column's curation: the class that a person said it is not.


@dataclass(frozen=True)
class ClassSuggestion:
    column: str
    sensitivity: str
    reason: str


Carried = dict[int, dict[str, ClassSuggestion]]  # By asset, then by folded column name.


def rank(sensitivity: str | None) -> int:
    return Sensitivity.values.index(sensitivity) if sensitivity else 0


def carried_classes(within: Collection[int] | None = None) -> Carried:
    """Follows each classified column's values downstream, until a person has said no."""
    curations = Curation.objects.exclude(columns={}).filter(asset__merged_into=None)
    if within is not None:
        curations = curations.filter(asset__id__any=within)
    level: Carried = defaultdict(dict)
    dismissed = {}
    for asset_id, name, columns in curations.values_list("asset", "asset__name", "columns"):
        for column, written in columns.items():
            dismissed[asset_id, column.casefold()] = rank(written.get(DISMISSED))
            if rank(sensitivity := written.get("sensitivity")):
                reason = f"It comes from {column} in {name}."
                level[asset_id][column.casefold()] = ClassSuggestion(column, sensitivity, reason)

    carried: Carried = defaultdict(dict)
    while level:
        following: Carried = defaultdict(dict)
        for (near, far), flow in flows_from(level, "downstream").items():
            for link in flow.links if within is None or far in within else ():
                if link.source == link.target == ANY_COLUMN:
                    reached = level[near]
                elif link.is_direct and (source := level[near].get(link.source.casefold())):
                    reached = {link.target.casefold(): source}
                else:
                    continue
                for target, source in reached.items():
                    known = carried[far].get(target)
                    bar = max(
                        rank(known.sensitivity if known else None), dismissed.get((far, target), 0)
                    )
                    if rank(source.sensitivity) > bar:
                        carried[far][target] = following[far][target] = source
        level = following
    return carried


def suggestions_for(dataset: Asset, carried: Carried | None = None) -> list[ClassSuggestion]:
    if carried is None:
        above = walk([dataset.id], "upstream").reached_from([dataset.id])
        carried = carried_classes(above)
    inherited, written = carried.get(dataset.id, {}), curation_of(dataset).columns
    suggestions = []
    for name in [each.name for each in dataset.columns] or list(inherited):
        best = ClassSuggestion(name, class_by_name(name), "Its name suggests so.")
        if (source := inherited.get(name.casefold())) and rank(source.sensitivity) >= rank(
            best.sensitivity
        ):
            best = ClassSuggestion(name, source.sensitivity, source.reason)
        own = written.get(name, {})
        if rank(best.sensitivity) > max(rank(own.get("sensitivity")), rank(own.get(DISMISSED))):
            suggestions.append(best)
    return suggestions
