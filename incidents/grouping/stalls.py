"""Finds the source that stopped, when only the tables below it have a deadline that has passed."""

from incidents.grouping.exposure import Loads
from incidents.models import Finding


def stalled_sources(
    late: list[Finding], parents: dict[int, set[int]], loads: Loads
) -> dict[int, set[int]]:
    """For each finding, the topmost datasets above it that have stopped loading."""
    tops: dict[int, set[int]] = {finding.id: set() for finding in late}
    # For each dataset reached, the nearest one at or below it that has loads. A view has none.
    searches = [(f, {f.dataset_id: f.dataset_id}, set[int]()) for f in late if f.dataset_id]
    while searches:
        loads.fetch(
            (dataset_id, finding.started_at)
            for finding, level, _ in searches
            for near in level
            for dataset_id in (near, *parents[near])
        )
        following = []
        for finding, level, seen in searches:
            seen |= level.keys()
            at, above = finding.started_at, {}
            for near, loaded in level.items():
                for parent in parents[near]:
                    if not loads.before(parent, at):
                        above[parent] = loaded
                    elif loads.is_overdue(parent, at) or loads.set_the_pace(parent, loaded, at):
                        above[parent] = parent
                        tops[finding.id] -= {loaded}
                        tops[finding.id] |= {parent} - seen
            if above := {parent: loaded for parent, loaded in above.items() if parent not in seen}:
                following.append((finding, above, seen))
        searches = following
    return tops
