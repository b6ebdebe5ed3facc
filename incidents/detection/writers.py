"""Sorts one dataset's loads, each with `at`, `rows` and `job`, into series that are alike."""

from typing import NamedTuple

import numpy as np

from incidents.detection.series import MINUTE, Vector, usual_gap
from incidents.detection.volume import FEWEST

ECHO_WITHIN = 15 * MINUTE


class Writer(NamedTuple):
    job: float
    loads: np.ndarray
    is_aside: np.ndarray  # A one-off job's load, which may mend a fault but is none itself.


def writers_of(loads: np.ndarray) -> list[Writer]:
    """One for each job that loads it regularly, since two jobs' loads need not be alike."""
    if (loads["job"] == loads["job"][0]).all():
        return [Writer(loads["job"][0], loads, np.zeros(len(loads), dtype=np.bool_))]
    loads = _without_echoes(loads)
    regular = _join_successors(loads)
    if not regular:  # As when a job is named anew each run.
        return [Writer(0, loads, np.zeros(len(loads), dtype=np.bool_))]
    writers = []
    for job in regular:
        own = loads[(loads["job"] == job) | ~np.isin(loads["job"], regular)]
        is_aside = own["job"] != job
        if len(regular) == 1:  # A load in place of its own is judged: it may have a new name.
            last_at = np.maximum.accumulate(np.where(is_aside, -np.inf, own["at"]))
            is_aside &= own["at"] - last_at < 0.9 * usual_gap(own["at"][~is_aside])
        else:
            own, is_aside = (each[is_aside.argmin() :] for each in (own, is_aside))
        writers.append(Writer(job, own, is_aside))
    return writers


def _without_echoes(loads: np.ndarray) -> np.ndarray:
    """Two tools that report the same loads are one writer, whichever of them speaks first."""
    jobs = loads["job"]
    is_echo = (np.diff(loads["at"]) < ECHO_WITHIN) & (np.diff(loads["rows"]) == 0)
    is_echo &= np.diff(jobs) != 0
    loads = loads.copy()
    pairs = np.sort([jobs[:-1][is_echo], jobs[1:][is_echo]], axis=0)
    pairs, echoes = np.unique(pairs, axis=1, return_counts=True)
    for (kept, other), count in zip(pairs.T[::-1], echoes[::-1], strict=True):
        if count > max(min((jobs == kept).sum(), (jobs == other).sum()) / 2, 1):
            loads["job"][loads["job"] == other] = kept
    return np.delete(loads, np.flatnonzero(is_echo) + 1)


def _join_successors(loads: np.ndarray) -> list[float]:
    """The regular jobs. One that began after another's last load is that one, renamed."""
    jobs: Vector = loads["job"]
    named, firsts, counts = np.unique(jobs, return_index=True, return_counts=True)
    lasts: dict[float, int] = {}
    for first, job in sorted(zip(firsts[counts > FEWEST], named[counts > FEWEST], strict=True)):
        places = np.flatnonzero(jobs == job)
        stopped = (earlier for earlier, last in lasts.items() if last < first)
        jobs[places] = heir_of = max(stopped, key=lasts.__getitem__, default=job)
        lasts[heir_of] = places[-1]
    return list(lasts)
