"""Finds what a set of artifacts came without: its manifest, or its namespace."""

import gzip

from catalog.models import Artifact, DatasetName, Release
from catalog.parsing.dbt.artifacts import Manifest, read_artifact
from catalog.parsing.dbt.project import TABLES
from catalog.parsing.errors import BadEvent
from catalog.parsing.names import dataset_name, leaf_of, platform_of

# Where dbt's name for a warehouse is not the scheme of its namespace.
PLATFORMS = {"sqlserver": "mssql", "athena": "awsathena", "fabric": "fabric-warehouse"}


def stored_manifest(invocation: str, node_ids: set[str], namespace: str) -> tuple[Manifest, str]:
    """The invocation's own manifest, or else the latest that knows these nodes; its namespace."""
    releases = Release.objects.filter(files__has_key="manifest")
    if namespace:
        releases = releases.filter(namespace=namespace)
    newest_first = releases.order_by("project", "namespace", "-generated_at")
    found = [
        (manifest, release.namespace)
        for release in newest_first.filter(invocation=invocation).distinct("project", "namespace")
        or newest_first.distinct("project", "namespace")
        if not node_ids.isdisjoint((manifest := manifest_of(release)).enabled_nodes())
    ]
    if not found:
        raise BadEvent("manifest.json: is required, as no earlier one names these nodes")
    if len(found) > 1:
        places = " and ".join(sorted(f"{each.project} in {where}" for each, where in found))
        raise BadEvent(f"manifest.json: is required, or --namespace, to tell apart {places}")
    return found[0]


def manifest_of(release: Release) -> Manifest:
    stored = Artifact.objects.get(digest=release.files["manifest"])
    return read_artifact("manifest", gzip.decompress(stored.gzipped), Manifest)


def known_namespace(manifest: Manifest) -> str:
    """The one namespace of this kind of warehouse that already holds any of these tables."""
    adapter = manifest.metadata.adapter_type or ""
    if adapter == "bigquery":
        return "bigquery"
    tables = {n.table for n in manifest.enabled_nodes().values() if n.resource_type in TABLES}
    namesakes = DatasetName.objects.filter(leaf__in=set(map(leaf_of, tables)))
    keys = [
        dataset_name(namespace, table).key
        for namespace in namesakes.values_list("namespace", flat=True).distinct()
        if platform_of(namespace) == PLATFORMS.get(adapter, adapter)
        for table in tables
    ]
    known = sorted(set(namesakes.filter(key__in=keys).values_list("namespace", flat=True)))
    if len(known) == 1:
        return known[0]
    if known:
        raise BadEvent(f"These tables are known in {' and '.join(known)}. Choose with --namespace.")
    raise BadEvent(
        "A manifest names no host, and none of its tables is known yet. "
        "Give the warehouse's address, as in --namespace postgres://HOST:5432."
    )
