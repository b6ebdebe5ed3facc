"""Derives each dataset's row from its names, its history and what people wrote."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from catalog import sql
from catalog.assets.names import DETAILS
from catalog.assets.placeholders import definition_key, owner_among
from catalog.assigning.rules import Assigned, Assigner
from catalog.history.recording import HEADWATER, RECORDED, Cause, record_revisions
from catalog.identity.rules import Rules
from catalog.identity.suggesting import note_namesakes
from catalog.lineage.derivations import mark_stale
from catalog.models import Asset, Kind
from catalog.models.assets import Sensitivity
from catalog.parsing.facts import EPHEMERAL, DatasetDetails, value_of
from catalog.parsing.names import (
    ENVIRONMENTS,
    FILE_SCHEMES,
    environment_of,
    leaf_of,
    platform_of,
)
from catalog.search.indexing import index_assets
from headwater.naming import NO_NAMESPACE

KINDS = {
    "dashboard": Kind.DASHBOARD,
    "metric": Kind.METRIC,
    **dict.fromkeys(("model", "ml_model"), Kind.ML_MODEL),
    **dict.fromkeys(("api", "application", "service"), Kind.API),
}

# Each lateral reads the last entry of one index, however long the history is.
EVIDENCE = """
    SELECT
        name.asset_id, name.key, name.namespace, name.name, name.details,
        schema.schema_is_firm, schema.schema_at, schema.schema_id,
        load.loaded_at, load.row_count, lifecycle.happened_at, lifecycle.is_drop,
        (
            SELECT bool_and(listed_at < (SELECT listed_at FROM catalog_scope WHERE key = scope_id))
            FROM catalog_listed
            WHERE name_id = name.key
        )
    FROM catalog_datasetname AS name
    LEFT JOIN LATERAL (
        SELECT schema_is_firm, schema_at, schema_id
        FROM catalog_access
        WHERE name_id = name.key AND schema_id IS NOT NULL
        ORDER BY schema_is_firm DESC, schema_at DESC, schema_id DESC
        LIMIT 1
    ) AS schema ON true
    LEFT JOIN LATERAL (
        SELECT loaded_at, row_count
        FROM catalog_access
        WHERE name_id = name.key AND loaded_at IS NOT NULL AND renews
        ORDER BY loaded_at DESC, row_count DESC
        LIMIT 1
    ) AS load ON true
    LEFT JOIN LATERAL (
        SELECT happened_at, is_drop
        FROM catalog_access
        WHERE name_id = name.key AND is_drop IS NOT NULL
        ORDER BY happened_at DESC, is_drop DESC
        LIMIT 1
    ) AS lifecycle ON true
    WHERE name.asset_id = ANY(
        %(assets)s::bigint[]
        || ARRAY(SELECT asset_id FROM catalog_datasetname WHERE key = ANY(%(names)s::uuid[]))
    )
"""
STORED = """
    SELECT
        id, kind, namespace, name, leaf, platform, asset.environment, is_temporary, is_view,
        asset.description, asset.owner, asset.tags, asset.sensitivity, schema_id,
        asset.is_certified, asset.tier,
        last_loaded_at, dropped_at, emptied_at, is_removed, reported_warn_after,
        reported_error_after, claimed_cadence, asset.is_deprecated, definition_key, rule_ids,
        curation.description, curation.owner, curation.environment, curation.tags,
        curation.sensitivity, curation.is_certified, curation.tier, curation.is_deprecated,
        coalesce(curation.cadence, curation.warn_after, curation.error_after),
        ARRAY(SELECT value ->> 'sensitivity' FROM jsonb_each(curation.columns))
    FROM catalog_asset AS asset
    LEFT JOIN LATERAL (
        SELECT * FROM catalog_curation WHERE asset_id = asset.id LIMIT 1
    ) AS curation ON true
    WHERE id = ANY(%(ids)s::bigint[])
"""
ALL_COLUMNS_CLASSIFIED = """
    SELECT bool_and(columns -> (value ->> 'name') ->> 'sensitivity' IS NOT NULL)
    FROM catalog_curation, catalog_content, json_array_elements(body::json)
    WHERE asset_id = %(asset)s AND digest = %(schema)s
"""
NOTHING_ASSIGNED = Assigned()


class Evidence(NamedTuple):
    """What is known under one name."""

    asset_id: int
    key: str
    namespace: str
    name: str
    details: str
    schema_is_firm: bool | None
    schema_at: datetime | None
    schema_id: str | None
    loaded_at: datetime | None
    loaded_rows: int | None
    lifecycle_at: datetime | None
    is_drop: bool | None
    is_removed: bool | None  # None if no project ever listed it.


class Written(NamedTuple):
    description: str | None
    owner: str | None
    environment: str | None
    tags: list[str] | None
    sensitivity: str | None
    is_certified: bool | None
    tier: int | None
    is_deprecated: bool | None
    cadence: timedelta | None
    column_sensitivities: list[str | None]


class Derived(NamedTuple):
    id: int
    kind: str
    namespace: str
    name: str
    leaf: str
    platform: str
    environment: str
    is_temporary: bool
    is_view: bool
    description: str
    owner: str
    tags: list[str]
    sensitivity: str
    schema_id: str | None
    is_certified: bool
    tier: int | None
    last_loaded_at: datetime | None
    dropped_at: datetime | None
    emptied_at: datetime | None
    is_removed: bool
    reported_warn_after: timedelta | None
    reported_error_after: timedelta | None
    claimed_cadence: timedelta | None
    is_deprecated: bool
    definition_key: str | None
    rule_ids: list[int] | None

    @property
    def searchable(self) -> tuple[object, ...]:
        return self[: self._fields.index("last_loaded_at")]


def refresh_assets(
    *,
    assets: Collection[int] = (),
    names: Collection[str] = (),
    reindex: Collection[int] = (),
    cause: Cause = HEADWATER,
) -> dict[str, int]:
    """Refresh by id or by name, under the catalog's lock. Returns the asset id of each name."""
    evidence: dict[int, list[Evidence]] = defaultdict(list)
    for row in sql.query(EVIDENCE, assets=list(assets), names=list(names)):
        evidence[row[0]].append(Evidence(*row))

    changed, to_index, reshaped, only_reshaped, authors = [], [], [], [], {}
    rules, split = Rules.load(), len(Derived._fields)
    assigner = Assigner.load()
    writers = assigner.writers_of(evidence)
    for row in sql.query(STORED, ids=list(evidence)):
        stored, written = Derived(*row[:split]), Written(*row[split:])
        derived = _derive(evidence[stored.id], written, rules, assigner, writers.get(stored.id, []))
        if derived != stored:
            changed.append(derived._asdict())
        if derived.searchable != stored.searchable or stored.id in reindex:
            to_index.append(stored.id)
            fields = [name for name in RECORDED if getattr(derived, name) != getattr(stored, name)]
            keys = [name.key for name in evidence[stored.id]]
            authors[stored.id] = cause.author_of(keys, fields, derived.schema_id)
            if fields == ["schema_id"] and stored.id not in reindex:
                only_reshaped.append(stored.id)
        if derived.schema_id != stored.schema_id or not stored.name or stored.id in reindex:
            reshaped += [name.key for name in evidence[stored.id]]
    sql.upsert(Asset, changed)
    note_namesakes(to_index)
    record_revisions(authors, only_reshaped)
    mark_stale(reshaped)
    index_assets(to_index)
    return {name.key: asset_id for asset_id, names in evidence.items() for name in names}


def details_of(stored: list[str]) -> DatasetDetails:
    """What tools have said of a dataset, under any of its names."""
    details = DETAILS.decode(stored[0])
    for other in stored[1:]:
        details.absorb(DETAILS.decode(other))
    return details


def _derive(
    evidence: list[Evidence], written: Written, rules: Rules, assigner: Assigner, writers: list[str]
) -> Derived:
    if len(evidence) > 1:
        evidence = sorted(evidence, key=lambda name: _clarity(name, rules))
    shown = evidence[0]
    details = details_of([name.details for name in evidence])
    tags = written.tags or value_of(details.tags) or []

    schemas = [(e.schema_is_firm, e.schema_at, e.schema_id) for e in evidence if e.schema_id]
    loaded_at = max((e.loaded_at for e in evidence if e.loaded_at), default=None)
    lifecycle = [(e.lifecycle_at, e.is_drop) for e in evidence if e.lifecycle_at]
    changed_at, is_drop = max(lifecycle, default=(None, False))
    is_dropped = is_drop and changed_at and not (loaded_at and loaded_at > changed_at)
    assigned = NOTHING_ASSIGNED
    if assigner.rules:
        traits = {
            "match": [shown.name],
            "namespace": [shown.namespace],
            "tag": tags,
            "dag": writers,
        }
        traits["schema"] = [shown.name.rpartition(".")[0]]
        assigned = assigner.assign({**traits, "folder": [value_of(details.path) or ""]})
    warn_after, error_after = assigned.freshness or value_of(details.freshness) or (None, None)
    schema_id = max(schemas)[2] if schemas else None
    title = value_of(details.title)
    leaf = leaf_of(title or shown.name)
    description = written.description or value_of(details.description) or ""
    sensitivity = _most_sensitive(written, shown.asset_id, schema_id)
    # Owning a restricted dataset opens it, which is not for a sender to decide.
    reported_owners = None if sensitivity == Sensitivity.RESTRICTED else value_of(details.owners)
    return Derived(
        id=shown.asset_id,
        kind=KINDS.get(value_of(details.type) or "", Kind.DATASET),
        namespace=shown.namespace,
        name=title or shown.name,
        leaf=leaf,
        platform=platform_of(shown.namespace),
        environment=written.environment
        or rules.environment(shown.namespace, shown.name)
        or _tagged_environment(value_of(details.tags) or [])
        or environment_of(shown.namespace, shown.name),
        is_temporary=value_of(details.type) == EPHEMERAL
        or all(rules.is_temporary(name.namespace, name.name) for name in evidence),
        is_view=value_of(details.type) == "view",
        description=description,
        owner=owner_among([written.owner or "", assigned.owner, *(reported_owners or ())]),
        tags=tags,
        sensitivity=sensitivity,
        schema_id=schema_id,
        last_loaded_at=loaded_at,
        dropped_at=changed_at if is_dropped else None,
        emptied_at=_emptied_at(details, evidence, loaded_at),
        is_removed={name.is_removed for name in evidence} - {None} == {True}
        or bool(value_of(details.is_retired)),
        reported_warn_after=warn_after,
        reported_error_after=error_after,
        is_certified=bool(value_of(details.is_certified))
        if written.is_certified is None
        else written.is_certified,
        tier=written.tier or assigned.tier,
        claimed_cadence=written.cadence or warn_after or error_after,
        is_deprecated=bool(written.is_deprecated),
        definition_key=definition_key(description, leaf),
        rule_ids=assigned.rule_ids,
    )


def _emptied_at(
    details: DatasetDetails, evidence: list[Evidence], loaded_at: datetime | None
) -> datetime | None:
    """When it was counted as empty, if that was after a load which was not."""
    totals = details.totals
    if not (totals and totals.value.row_count == 0 and loaded_at and loaded_at < totals.at):
        return None
    had_rows = any(each.loaded_at == loaded_at and each.loaded_rows != 0 for each in evidence)
    return totals.at if had_rows else None


def _clarity(name: Evidence, rules: Rules) -> tuple[object, ...]:
    """A table's name is shown before the path of its files, and a short name before a long one."""
    is_file = platform_of(name.namespace) in FILE_SCHEMES
    return (
        rules.stands_for(name.namespace, name.name) is not None,
        bool(value_of(DETAILS.decode(name.details).is_nickname)),
        name.namespace == NO_NAMESPACE,
        "/" in name.name,
        is_file,
        len(name.name),
        name.name,
        name.namespace,
    )


def _most_sensitive(written: Written, asset_id: int, schema_id: str | None) -> str:
    classes = filter(None, [written.sensitivity, *written.column_sensitivities])
    highest = max(classes, key=Sensitivity.values.index, default="")
    if highest == Sensitivity.PUBLIC and not written.sensitivity:
        # One public column does not make the unclassified ones so.
        [(is_all,)] = sql.query(ALL_COLUMNS_CLASSIFIED, asset=asset_id, schema=schema_id)
        return highest if is_all else ""
    return highest


def _tagged_environment(tags: list[str]) -> str:
    for tag in tags:
        key, _, value = tag.lower().partition(":")
        if key in ("env", "environment") and value in ENVIRONMENTS:
            return ENVIRONMENTS[value]
    return ""
