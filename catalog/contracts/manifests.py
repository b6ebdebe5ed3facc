"""Compares a dbt manifest's models, by the columns of their compiled SQL, with production's."""

from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from catalog import sql
from catalog.assets.names import NoSuchDataset, find_dataset
from catalog.contracts.checking import Proposed, Report, assess, fields_of, mode_of
from catalog.models import Asset, Derivation, Release
from catalog.parsing.dbt.artifacts import Manifest, Node, read_artifact
from catalog.parsing.dbt.tracing import trace_manifest
from catalog.parsing.sql.bounded import trace_in_time
from catalog.parsing.sql.shapes import Traced
from catalog.releases.completing import manifest_of
from catalog.schemas.compatibility import Change, Field, changes_between, structural

RELEASES_READ = 10

# A model's job is named by its `unique_id`, whichever schema a branch would build it in.
IN_PRODUCTION = """
    SELECT DISTINCT ON (job.name) job.name, asset.id
    FROM catalog_job AS job,
    LATERAL (
        SELECT name_id, happened_at FROM catalog_access
        WHERE job_id = job.key AND sources IS NOT NULL
        OFFSET 0
    ) AS write
    JOIN catalog_datasetname AS name ON name.key = write.name_id
    JOIN catalog_asset AS asset ON asset.id = name.asset_id
    WHERE job.name = ANY(%(names)s::text[]) AND asset.environment = 'production'
        AND NOT (asset.is_temporary OR asset.is_removed)
    ORDER BY job.name, write.happened_at DESC
"""


def check_manifest(content: bytes) -> tuple[Report, Proposed]:
    """Raises BadEvent."""
    manifest, report = read_artifact("manifest", content, Manifest), Report()
    nodes, released = manifest.enabled_nodes(), _released(manifest.project)
    ids = dict(sql.query(IN_PRODUCTION, names=[*nodes, *released]))
    if not ids:
        reason = (
            f"No model of {manifest.project} is known in production. Import its manifest first."
        )
        return Report(undetermined=[reason]), []
    assets = Asset.objects.select_related("schema", "promise__contract").in_bulk(ids.values())
    datasets = {key: assets[asset_id] for key, asset_id in ids.items()}
    today = _columns_today(datasets.values())
    known = {
        key: [each.name for each in today[d.id]] for key, d in datasets.items() if d.id in today
    }
    traced = trace_manifest(manifest, known=known | _source_columns(nodes), trace=trace_in_time)

    proposed: Proposed = []
    unsettled: set[str] = set()  # Those whose columns differ, or may.
    for key in [*traced, *(key for key in released if key not in nodes)]:
        dataset, node = datasets.get(key), nodes.get(key)
        is_as_released = (
            node and key in released and node.checksum and node.checksum == released[key].checksum
        )
        is_untouched = node and is_as_released and unsettled.isdisjoint(node.parents)
        changes = _changes(dataset, node, traced.get(key), today) if dataset else None
        if dataset and node and key in released and _table_of(node) != _table_of(released[key]):
            report.notes.append(f"{key} moves from {released[key].table}, which stops loading.")
            changes = changes_between(today.get(dataset.id) or [Field("*")], [])
        if changes or (changes is None and not is_untouched):
            unsettled.add(key)
        if dataset and changes:
            report.changes += assess(dataset, key, changes, mode_of(dataset))
            proposed.append((dataset, changes))
        elif dataset and changes is None and not is_untouched:
            report.undetermined.append(f"{key}: {_why_unknown(traced.get(key))}")
    return report, proposed


def _released(project: str) -> dict[str, Node]:
    """The models of the project's latest release that was production's."""
    releases = Release.objects.filter(project=project, files__has_key="manifest")
    for release in releases.order_by("-generated_at")[:RELEASES_READ]:
        nodes = manifest_of(release).enabled_nodes()
        models = {
            key: node for key, node in nodes.items() if node.resource_type in ("model", "snapshot")
        }
        tables = Asset.objects.filter(
            name__in=[node.table for node in models.values()], environment="production"
        )
        if tables.exists():
            return models
    return {}


def _columns_today(datasets: Collection[Asset]) -> dict[int, list[Field]]:
    """Only where they are all known: a manifest alone lists just the documented ones."""
    written = Asset.objects.filter(
        id__any=[each.id for each in datasets],
        names__accesses__schema_is_firm=True,
        names__accesses__schema__isnull=False,
    )
    with_schema = set(written.values_list("id", flat=True).distinct())
    today = {
        each.id: [f for f in fields_of(each) if "." not in f.name]
        for each in datasets
        if each.id in with_schema
    }
    derived = Derivation.objects.filter(
        asset__id__any=[each.id for each in datasets], is_complete=True
    )
    for asset_id, names in derived.order_by("stated_at").values_list("asset_id", "columns"):
        types = {each.name.casefold(): each.type for each in today.get(asset_id, ())}
        today[asset_id] = [Field(name, types.get(name.casefold(), "")) for name in names]
    return today


def _source_columns(nodes: dict[str, Node]) -> dict[str, list[str]]:
    found = {}
    for key, node in nodes.items():
        if node.resource_type == "source":
            with suppress(NoSuchDataset):
                found[key] = find_dataset(Asset.objects.datasets(), node.table, suggest=False)
    today = _columns_today(found.values())
    return {key: [each.name for each in today[d.id]] for key, d in found.items() if d.id in today}


def _changes(
    dataset: Asset, node: Node | None, traced: Traced | None, today: dict[int, list[Field]]
) -> list[Change] | None:
    """None where they cannot be told."""
    if node is None:
        return structural(changes_between(today.get(dataset.id) or [Field("*")], []))
    if not (traced and traced.is_complete and dataset.id in today):
        return None
    declared = {
        each.name.casefold(): each.data_type or "" for each in (node.columns or {}).values()
    }
    fields = [Field(name, declared.get(name.casefold(), "")) for name in traced.columns]
    promise = getattr(dataset, "promise", None)
    required = (
        {each.name.casefold() for each in promise.fields if each.is_required} if promise else set()
    )
    return [
        replace(
            change, is_required=change.kind == "removed" and change.field.casefold() in required
        )
        for change in structural(changes_between(today[dataset.id], fields, dataset.platform))
    ]


def _table_of(node: Node) -> str:
    """Without its schema, which a branch's build has its own of."""
    return (node.alias or node.name).casefold()


def _why_unknown(traced: Traced | None) -> str:
    if traced and traced.is_complete:
        return (
            "Its columns in production are not known. Import a compiled manifest or catalog.json."
        )
    return (traced and traced.problem) or "It selects * from a table whose columns are not known."
