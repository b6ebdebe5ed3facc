"""Writes a batch of facts, derives what follows from them, and records what changed."""

from datetime import datetime
from typing import TypeVar

from catalog import sql
from catalog.assets.listings import write_listings
from catalog.assets.merging import merge_datasets
from catalog.assets.names import write_names
from catalog.assets.refreshing import refresh_assets
from catalog.checks.writing import write_checks
from catalog.history.recording import Cause
from catalog.identity.rules import Rules
from catalog.lineage.derivations import write_queries
from catalog.lineage.writing import mark_current_edges, write_edges
from catalog.models import Change, Content
from catalog.parsing.facts import Facts
from catalog.parsing.times import EARLIEST
from catalog.runs.echoes import mark_echoes
from catalog.runs.loads import mark_renewing_loads
from catalog.runs.writing import write_jobs, write_runs
from catalog.warehouses.privacy import purge_values

K = TypeVar("K")


def write_facts(facts: Facts, received_at: datetime, is_replay: bool, cause: Cause) -> None:
    sql.take_lock(sql.Lock.CATALOG)
    Rules.load().link(facts)
    _write_contents(facts.contents)
    asset_ids = write_names(facts.dataset_names, facts.datasets)
    write_jobs(facts.job_names, facts.jobs)
    updates = write_runs(facts)
    write_checks(updates)
    rewired = write_edges(updates)
    write_queries(facts)

    # What must be judged again, and from when.
    names_since: dict[str, datetime] = {}
    jobs_since: dict[str, datetime] = {}
    for update in updates:
        for key in update.affected_names():
            _lower(names_since, key, update.since)
        for key in update.affected_jobs():
            _lower(jobs_since, key, update.since)
    for measured in facts.measured:
        _lower(jobs_since, measured.job_id, measured.measured_at)
    for key, since in mark_echoes(updates):
        _lower(jobs_since, key, since)
    for key, since in write_listings(facts.listings).items():
        _lower(names_since, key, since)
    mark_renewing_loads(names_since)

    same = facts.same_datasets | facts.confirmed_same
    survivors = merge_datasets([(asset_ids[a], asset_ids[b]) for a, b in same])
    merged = {*survivors, *survivors.values()}
    if merged:  # One of them may bring a stricter class.
        purge_values(merged)
    mark_current_edges(rewired, list(merged))
    touched = {key for update in updates for key in update.names()} | facts.datasets.keys()
    asset_ids = refresh_assets(names=touched | names_since.keys(), reindex=merged, cause=cause)

    assets_since = dict.fromkeys(merged, EARLIEST)
    for key, since in names_since.items():
        _lower(assets_since, asset_ids[key], since)
    changes = [(asset_id, None, since) for asset_id, since in assets_since.items()]
    sql.insert(
        Change,
        [
            {
                "asset_id": asset_id,
                "job_id": job_id,
                "since": since,
                "received_at": received_at,
                "is_replay": is_replay,
            }
            for asset_id, job_id, since in [*changes, *((None, *job) for job in jobs_since.items())]
        ],
    )


def _write_contents(contents: dict[str, bytes]) -> None:
    stored = sql.query(
        "SELECT digest FROM catalog_content WHERE digest = ANY(%(digests)s::uuid[])",
        digests=list(contents),
    )
    new = contents.keys() - {digest for (digest,) in stored}
    sql.insert(Content, [{"digest": digest, "body": contents[digest].decode()} for digest in new])


def _lower(earliest: dict[K, datetime], key: K, moment: datetime) -> None:
    earliest[key] = min(earliest.get(key, moment), moment)
