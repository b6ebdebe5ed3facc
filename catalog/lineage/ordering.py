from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping


def in_stages(sources: Mapping[int, Iterable[int]]) -> Iterator[list[int]]:
    """Each node after its sources. A cycle is entered at the node that is listed first."""
    waiting = {node: {s for s in found if s in sources} - {node} for node, found in sources.items()}
    readers = defaultdict(list)
    for node, found in waiting.items():
        for source in found:
            readers[source].append(node)
    stage = [node for node, found in waiting.items() if not found]
    while waiting:
        stage = stage or [_on_a_cycle(waiting)]
        yield stage
        for node in stage:
            del waiting[node]
        following = []
        for node in stage:
            for reader in readers[node]:
                if reader in waiting:
                    waiting[reader].discard(node)
                    following += [] if waiting[reader] else [reader]
        stage = following


def _on_a_cycle(waiting: dict[int, set[int]]) -> int:
    node, passed = next(iter(waiting)), set()
    while node not in passed:
        passed.add(node)
        node = min(waiting[node])
    return node
