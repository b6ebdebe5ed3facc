"""Places cards from left to right, and routes lines between them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise

import fast_sugiyama

CARD_WIDTH = 220
PITCH = CARD_WIDTH + 76
GAP = 16
SWEEPS = 4
Point = tuple[int, int]


@dataclass
class Layout:
    corners: dict[str, Point]  # Each card's top left.
    lanes: dict[tuple[str, str], list[Point]]  # Where a line passes a column of cards.


def lay_out(heights: Mapping[str, int], lines: Collection[tuple[str, str]]) -> Layout:
    """The library chooses columns and their order; cards of unequal height are stacked here."""
    keys = list(heights)
    numbers = {key: number for number, key in enumerate(keys)}
    pairs = sorted({(numbers[up], numbers[down]) for up, down in lines if up != down})
    pairs = [pair for pair in pairs if pair[0] < pair[1] or pair[::-1] not in pairs]
    columns: dict[int, list[int]] = defaultdict(list)
    onward: dict[int, list[int]] = defaultdict(list)
    parts = (
        fast_sugiyama.from_edges(pairs, vertex_spacing=10, transpose=len(pairs) < 200)
        if pairs
        else []
    )
    for points, _, height, links in parts:
        for number, (_, y) in sorted(points, key=lambda point: point[1]):
            columns[round((height - y) / 10)].append(int(number))
        for one, other in links or ():
            onward[int(one)].append(int(other))
    placed = {number for column in columns.values() for number in column}
    columns[0] += [number for number in range(len(keys)) if number not in placed]
    sizes = defaultdict(int, {numbers[key]: height for key, height in heights.items()})
    middles = _middles([columns[n] for n in sorted(columns)], sizes, onward)
    xs = {number: n * PITCH for n, column in columns.items() for number in column}

    lanes = {}
    for start in range(len(keys)):
        for step in onward[start]:
            passed = []
            while step >= len(keys):  # The library's own nodes, one in each column that it crosses.
                passed.append((xs[step], round(middles[step])))
                step = onward[step][0]
            lanes[keys[start], keys[step]] = passed
    return Layout(
        {key: (xs[n], round(middles[n] - sizes[n] / 2)) for key, n in numbers.items()}, lanes
    )


def _middles(
    columns: list[list[int]], sizes: Mapping[int, int], onward: Mapping[int, list[int]]
) -> dict[int, float]:
    beside = defaultdict(list)
    for one, others in onward.items():
        for other in others:
            beside[one].append(other)
            beside[other].append(one)
    middles: dict[int, float] = {}
    for column in columns:
        middles |= _stack(column, [0.0] * len(column), sizes)
    for column in (columns + columns[::-1]) * SWEEPS:
        wanted = [
            sum(middles[other] for other in beside[n]) / len(beside[n]) if beside[n] else middles[n]
            for n in column
        ]
        middles |= _stack(column, wanted, sizes)
    return middles


def _stack(column: list[int], wanted: list[float], sizes: Mapping[int, int]) -> dict[int, float]:
    """As near to where each wants to be as their order allows, by pooling those that collide."""
    offsets = [0.0]
    for above, below in pairwise(column):
        offsets.append(offsets[-1] + (sizes[above] + sizes[below]) / 2 + GAP)
    pools: list[tuple[float, int]] = []
    for middle, offset in zip(wanted, offsets, strict=False):
        total, count = middle - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            more, number = pools.pop()
            total, count = total + more, count + number
        pools.append((total, count))
    shifts = [total / count for total, count in pools for _ in range(count)]
    return {n: shift + offset for n, shift, offset in zip(column, shifts, offsets, strict=False)}


def curve(start: Point, end: Point, lanes: list[Point]) -> str:
    """An SVG path from one card's right side to another's left."""
    x, y = start
    if end[0] <= x:  # A cycle goes back, over the cards.
        top = min(y, end[1]) - 52
        out = f"M{x} {y}C{x + 40} {y} {x + 40} {top} {x - 20} {top}"
        x, y = end
        return f"{out}H{x + 20}C{x - 40} {top} {x - 40} {y} {x} {y}"
    path = f"M{x} {y}"
    for to_x, to_y in (*lanes, end):
        path += f"C{(x + to_x) // 2} {y} {(x + to_x) // 2} {to_y} {to_x} {to_y}"
        if (to_x, to_y) != end:
            x, y = to_x + CARD_WIDTH, to_y
            path += f"H{x}"
    return path
