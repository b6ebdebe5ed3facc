"""PSI and KS from counts. No Django and no warehouse."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from msgspec import Struct

MODERATE_PSI, HIGH_PSI = 0.1, 0.25
EMPTY_BIN_SHARE = 1e-4  # PSI takes a logarithm of each share.
FEWEST_ROWS = 200
NULL_SHIFT, NULL_SHIFT_DEVIATIONS = 0.05, 5
SMALLEST_CATEGORY, MOST_CATEGORIES = 0.005, 50


class Distribution(Struct, omit_defaults=True):
    """Numbers are counted up to and including each edge, and last above them all. Categories are
    counted by fingerprint, with the rare ones in `counts`."""

    nulls: int = 0
    edges: list[float] = []
    counts: list[int] = []
    categories: dict[str, int] = {}

    @property
    def values(self) -> int:
        return sum(self.counts) + sum(self.categories.values())

    @property
    def rows(self) -> int:
        return self.nulls + self.values

    @property
    def null_rate(self) -> float:
        return self.nulls / self.rows if self.rows else 0.0

    def at_or_below(self, edges: Sequence[float]) -> list[int]:
        """Exact at its own edges, and within one bin between them."""
        running = [0, *accumulate(self.counts)]
        places = ((edge, bisect_left(self.edges, edge)) for edge in edges)
        return [running[at + (self.edges[at : at + 1] == [edge])] for edge, at in places]


class Bin(NamedTuple):
    """A category's fingerprint, an upper edge, or one of "above", "other" and "null"."""

    name: str | float
    reference: int
    current: int


def edges_from(percentiles: Sequence[float]) -> list[float]:
    """The least value, and each that fills over a percent, also gets an edge just below it."""
    finite = [value for value in percentiles if math.isfinite(value)]
    alone = [*finite[:1], *(value for value, after in pairwise(finite) if value == after)]
    return sorted({*finite, *(math.nextafter(value, -math.inf) for value in alone)})


def pooled(parts: Sequence[Distribution]) -> Distribution:
    categories: Counter[str] = Counter()
    for part in parts:
        categories.update(part.categories)
    edges = sorted({edge for grid in {tuple(part.edges) for part in parts} for edge in grid})
    total = sum(sum(part.counts) for part in parts)
    running = [sum(each) for each in zip(*(p.at_or_below(edges) for p in parts), strict=True)]
    if len(edges) > 300:  # Unlike grids were joined: keep the edges on both sides of each percent.
        steps = {bisect_left(running, total * percent / 100) for percent in range(101)}
        kept = sorted({at for step in steps for at in (step - 1, step) if 0 <= at < len(edges)})
        edges, running = [edges[at] for at in kept], [running[at] for at in kept]
    counts = [above - below for below, above in pairwise([0, *running, total])]
    return Distribution(sum(part.nulls for part in parts), edges, counts, dict(categories))


def bins(reference: Distribution, current: Distribution) -> list[Bin]:
    """The reference's deciles or the common categories, and nulls. Both share their edges."""
    found = _deciles(reference, current) if reference.edges else _categories(reference, current)
    return [*found, Bin("null", reference.nulls, current.nulls)]


def psi(binned: Sequence[Bin]) -> float:
    before, after = sum(each.reference for each in binned), sum(each.current for each in binned)
    shares = (
        (each.reference / before or EMPTY_BIN_SHARE, each.current / after or EMPTY_BIN_SHARE)
        for each in binned
    )
    return sum((new - old) * math.log(new / old) for old, new in shares)


def psi_of_chance(binned: Sequence[Bin]) -> float:
    """What sampling alone reaches about once in 10,000: PSI is then a scaled chi-square."""
    freedom = max(sum(1 for each in binned if each.reference or each.current) - 1, 1)
    chi_square = freedom * (1 - 2 / (9 * freedom) + 3.72 * math.sqrt(2 / (9 * freedom))) ** 3
    before, after = sum(each.reference for each in binned), sum(each.current for each in binned)
    return chi_square * (1 / before + 1 / after)


def ks(reference: Distribution, current: Distribution) -> float | None:
    """At the reference's percentiles, so at most 0.01 below the exact statistic."""
    if not (reference.edges and reference.values and current.values):
        return None
    pairs = zip(accumulate(reference.counts), accumulate(current.counts), strict=True)
    before, after = reference.values, current.values
    return max(abs(old / before - new / after) for old, new in pairs)


def nulls_have_shifted(reference: Distribution, current: Distribution) -> bool:
    rate = (reference.nulls + current.nulls) / (reference.rows + current.rows)
    deviation = math.sqrt(rate * (1 - rate) * (1 / reference.rows + 1 / current.rows))
    shift = abs(current.null_rate - reference.null_rate)
    return shift >= max(NULL_SHIFT, NULL_SHIFT_DEVIATIONS * deviation)


def _deciles(reference: Distribution, current: Distribution) -> list[Bin]:
    old, new = list(accumulate(reference.counts)), list(accumulate(current.counts))
    last = len(reference.edges) - 1
    cuts = {min(bisect_left(old, old[-1] * tenth / 10), last) for tenth in range(1, 10)}
    # A value that fills a decile by itself is a bin of its own.
    cuts |= {at - 1 for at in cuts if at and reference.counts[at] >= old[-1] / 10}
    found, before, after = [], 0, 0
    for at in [*sorted(cuts), last + 1]:
        name = reference.edges[at] if at <= last else "above"
        found.append(Bin(name, old[at] - before, new[at] - after))
        before, after = old[at], new[at]
    return found


def _categories(reference: Distribution, current: Distribution) -> list[Bin]:
    old, new = reference.categories, current.categories
    before, after = reference.rows, current.rows
    share = {key: max(old.get(key, 0) / before, new.get(key, 0) / after) for key in old | new}
    common = sorted(share, key=lambda key: (-share[key], key))[:MOST_CATEGORIES]
    if len(share) > MOST_CATEGORIES:
        common = [key for key in common if share[key] >= SMALLEST_CATEGORY]
    found = [Bin(key, old.get(key, 0), new.get(key, 0)) for key in common]
    rest = Bin(
        "other",
        reference.values - sum(each.reference for each in found),
        current.values - sum(each.current for each in found),
    )
    return [*found, rest]
