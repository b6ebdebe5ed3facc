"""Runs every monitor of a batch of datasets, reading each one's history once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from catalog import sql
from catalog.schemas.history import refresh_changes
from incidents.detection.spans import Span
from incidents.models import FindingKind, Outage
from incidents.monitors.findings import Dismissals, Series
from incidents.monitors.freshness import Timeline, rules_of
from incidents.monitors.histories import load_histories
from incidents.monitors.schemas import breaking_changes
from incidents.monitors.stand_ins import tables_beneath
from incidents.monitors.tracks import Track
from incidents.monitors.tuning import UNTUNED, Subject, Tuning, tunings_of
from incidents.monitors.volume import sample_tracks, volume_tracks

KINDS = (FindingKind.LATE, FindingKind.VOLUME, FindingKind.METRIC, FindingKind.SCHEMA_CHANGED)
READ_AT_ONCE = 1_000
OUTAGES_MATTER_FOR = timedelta(days=100)
NO_ARRIVALS = np.empty(0)

SUBJECTS = """
    SELECT
        id, is_view, kind = 'metric',
        environment = 'production' AND NOT (is_temporary OR is_removed) AND dropped_at IS NULL,
        (SELECT watched_since FROM catalog_status WHERE asset_id = asset.id)
    FROM catalog_asset AS asset
    WHERE id = ANY(%(ids)s::bigint[])
"""


@dataclass
class Watch:
    """One look at some datasets. `tunings` stand in for the stored ones, to preview a change."""

    now: datetime
    tunings: dict[Subject, Tuning] = field(default_factory=dict)
    timelines: dict[int, Timeline] = field(default_factory=dict)
    views: set[int] = field(default_factory=set)
    beneath: dict[int, list[int]] = field(default_factory=dict)
    tracks: dict[int, list[Track]] = field(default_factory=lambda: defaultdict(list))

    def look(self, since: Mapping[int, datetime], with_tracks: bool = True) -> None:
        self.tunings = tunings_of(since) | self.tunings
        recent = Outage.objects.filter(ended_at__gt=self.now - OUTAGES_MATTER_FOR)
        outages, rules = list(recent.order_by("started_at")), rules_of(since)
        subjects = sql.query(SUBJECTS, ids=list(since))
        for start in range(0, len(subjects), READ_AT_ONCE):
            batch = subjects[start : start + READ_AT_ONCE]
            views = {id_ for id_, is_view, *_ in batch if is_view}
            self.views |= views
            # A view is held to its own rule by the loads of the table beneath it.
            self.beneath |= tables_beneath(views)
            sources = {id_: self.beneath.get(id_, [id_])[0] for id_, *_ in batch}
            asked: dict[int, datetime] = {}
            for asset_id in sorted(sources, key=since.__getitem__):
                asked.setdefault(sources[asset_id], since[asset_id])
            histories = load_histories(asked)
            for asset_id, is_view, _, is_live, watched_since in batch:
                loads, tuning = histories.get(sources[asset_id]), self.tuning(asset_id)
                self.timelines[asset_id] = Timeline(
                    arrivals=loads.arrivals if loads else NO_ARRIVALS,
                    rule=rules.get(asset_id),
                    tuning=tuning,
                    outages=outages,
                    learns=is_live and not is_view,
                    watched_since=watched_since or self.now,
                )
                if with_tracks and loads and not is_view and (is_live or tuning is not UNTUNED):
                    self.tracks[asset_id] = volume_tracks(loads, since[asset_id], tuning)
        metrics = {id_: since[id_] for id_, _, is_metric, *_ in subjects if is_metric}
        for asset_id, track in sample_tracks(metrics if with_tracks else {}, self.tunings).items():
            self.tracks[asset_id].append(track)

    def tuning(self, asset_id: int) -> Tuning:
        return self.tunings.get(asset_id, UNTUNED)

    def include(self, asset_ids: Collection[int]) -> None:
        """Have a timeline for each of these too."""
        if unseen := [asset_id for asset_id in asset_ids if asset_id not in self.timelines]:
            self.look(dict.fromkeys(unseen, self.now), with_tracks=False)

    def monitor(
        self, since: dict[int, datetime], _: Dismissals, now: datetime
    ) -> dict[Series, Iterable[Span]]:
        refresh_changes(since)
        self.look(since)
        found: dict[Series, Iterable[Span]] = dict(breaking_changes(since, self.tunings, now))
        for asset_id in since.keys() & self.timelines.keys():
            if late := list(self.timelines[asset_id].spans(since[asset_id], now)):
                found[Series(asset_id)] = late
            for track in self.tracks.get(asset_id, ()):
                if spans := track.spans(now):
                    found[Series(asset_id, signature=track.signature)] = spans
        return found
