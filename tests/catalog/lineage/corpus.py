"""How much of the public corpus's compiled models is resolved."""

import gzip

from catalog.parsing.dbt.artifacts import Catalog, Manifest, read_artifact
from catalog.parsing.dbt.project import NOT_COMPILED
from catalog.parsing.dbt.tracing import trace_manifest
from catalog.parsing.sql.tracing import trace
from tests.needs import CHECKOUT

PROJECTS = CHECKOUT.parent / "shared/corpus/dbt"


def _read(folder, kind, shape):
    for path in folder.glob(f"{kind}.json*"):
        content = path.read_bytes()
        return read_artifact(
            kind, gzip.decompress(content) if path.suffix == ".gz" else content, shape
        )
    return None


def resolved_columns():
    """For each compiled model: its id, its columns, the unresolved ones, and what was traced.

    A column that the catalog or the documentation has, and the SQL does not show, is unresolved,
    unless a star passes it on. So is each column of a model that could not be parsed.
    """
    for folder in sorted(PROJECTS.iterdir()):
        if not (manifest := _read(folder, "manifest", Manifest)):
            continue
        catalog = _read(folder, "catalog", Catalog)
        listed = {
            key: [each.name for each in sorted(table.columns.values(), key=lambda c: c.index)]
            for key, table in (catalog.tables if catalog else {}).items()
        }
        for key, traced in trace_manifest(manifest, listed, trace).items():
            node = manifest.nodes[key]
            if traced.problem == NOT_COMPILED or node.language == "python":
                continue
            columns = {name.casefold() for name in traced.columns}
            unresolved = {name.casefold() for name in traced.unresolved}
            if not traced.is_complete:
                known = catalog.tables[key] if catalog and key in catalog.tables else node
                unseen = {name.casefold() for name in known.columns or ()} - columns
                links = (link for found in traced.links.values() for link in found)
                is_passed_on = any(link.target == "*" and link.is_certain for link in links)
                unseen = unseen if unseen or columns else {"*"}
                columns, unresolved = (
                    columns | unseen,
                    unresolved | (set() if is_passed_on else unseen),
                )
            yield f"{folder.name} {key}", columns, unresolved, traced
