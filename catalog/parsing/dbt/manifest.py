"""Reads what a manifest declares: datasets, their documentation, their rules and their lineage."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from catalog.parsing.dbt.artifacts import BUILT, Allowance, Config, DocumentedColumn, Node
from catalog.parsing.dbt.project import READERS, Project
from catalog.parsing.dbt.readers import read_reader
from catalog.parsing.digests import key_of
from catalog.parsing.facts import EPHEMERAL, Code, Column, JobType, Listing, Usage
from catalog.parsing.names import dataset_name
from catalog.parsing.openlineage import facets
from catalog.parsing.openlineage.events import DECLARED_LINEAGE
from catalog.parsing.openlineage.reading import MAX_LABEL_LENGTH, labels

# A `meta` key makes tags only where it sorts the project into a few classes.
MAX_META_VALUES = 8
MAX_META_LENGTH = 24


def read_manifest(project: Project) -> None:
    for name in project.datasets.values():
        project.facts.add_dataset(name)
    # `--defer` puts in nodes of another target, for which this manifest does not speak.
    defined = {key: n for key, n in project.of_type(*BUILT, *READERS).items() if not n.deferred}
    sources = project.of_type("source")
    # Sources come last, to add to what is said of a seed or model that is the same table.
    classes = _classifying_keys((defined | sources).values())
    for node_id, node in (defined | sources).items():
        _describe(project, node_id, node, classes)
    for node_id, node in defined.items():
        _declare_lineage(project, node_id, node)
    models = project.of_type("model").values()
    if bare := sum(not (n.compiled_code or n.compiled_sql or n.deferred) for n in models):
        project.notes.append(
            f"manifest.json: no compiled SQL for {bare:,} of {len(models):,} models. "
            "For their column lineage, import after `dbt compile` or `dbt docs generate`."
        )
    _document_columns(project, defined | sources)
    _declare_freshness(project, sources)
    _join_nicknames(project, sources)
    _list(project, defined | sources)


def _describe(project: Project, node_id: str, node: Node, classes: set[str]) -> None:
    details = project.facts.datasets[project.datasets[node_id].key]
    is_source = node.resource_type == "source"
    # What is undocumented here must not erase what another tool says.
    if node.description:
        details.description = details.description or project.claim(node.description.strip())
    if node.original_file_path:
        details.path = details.path or project.claim(node.original_file_path.replace("\\", "/"))
    if owners := _owners(project, node):
        details.owners = details.owners or project.claim(owners)
    group = node.group or node.config.group
    tags = {*_tags(node, classes), *labels([facets.Tag("group", group)] if group else [])}
    if tags or not is_source:
        details.tags = project.claim(sorted({*tags, *(details.tags.value if details.tags else ())}))
    column_tags = {c.name: found for c in (node.columns or {}).values() if (found := _tags(c))}
    if column_tags or not is_source:
        details.column_tags = project.claim(column_tags)
    # An ephemeral model has a name like a table's, which a real table may also have.
    if node.resource_type in READERS:
        return
    if not node.is_ephemeral:
        stored_as = "view" if node.config.materialized == "view" else "table"
        details.type = project.claim(stored_as)
    elif not details.type:
        details.type = project.claim(EPHEMERAL)


def _meta(described: Node | DocumentedColumn) -> dict[str, object]:
    return (described.meta or {}) | ((described.config or Config()).meta or {})


def _texts(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [each for each in values if each and isinstance(each, str)]


def _classifying_keys(nodes: Iterable[Node]) -> set[str]:
    values = defaultdict(set)
    for node in nodes:
        for key, value in node.all_meta.items():
            values[key].add(str(value))
    return {
        key
        for key, found in values.items()
        if len(found) <= MAX_META_VALUES and max(map(len, found)) <= MAX_META_LENGTH
    }


def _tags(described: Node | DocumentedColumn, keys: set[str] | None = None) -> list[str]:
    """Its tags, and the plain values of its `meta`, or of these keys, as `key:value`."""
    bare = _texts(described.tags) + _texts((described.config or Config()).tags)
    valued = [
        facets.Tag(key, "false" if value is False else value)
        for key, value in _meta(described).items()
        if key not in ("owner", "certified") and (keys is None or key in keys)
        if isinstance(value, str | int | float) and value != ""
    ]
    return labels([*map(facets.Tag, bare), *valued])


def _owners(project: Project, node: Node) -> list[str]:
    groups = (project.sent.manifest.groups or {}).values()
    group = next((each for each in groups if each.name == (node.group or node.config.group)), None)
    declared = [
        _texts(node.owner and (node.owner.name or node.owner.email)),
        _texts(_meta(node).get("owner")),
        _texts(group and group.owner and (group.owner.name or group.owner.email)),
    ]
    return [owner[:MAX_LABEL_LENGTH] for owner in next(filter(None, declared), [])]


def _declare_lineage(project: Project, node_id: str, node: Node) -> None:
    if node.resource_type in READERS:
        job = DECLARED_LINEAGE
        project.facts.add_job(job)
        usage = read_reader(project, node_id, node)
    else:
        job = project.job(node_id)
        details = project.facts.jobs[job.key]
        details.type = project.claim(JobType("dbt", node.resource_type))
        details.code = project.claim(Code("", node.original_file_path or "", project.sent.revision))
        usage = Usage(stated_sources=project.claim(project.sources_of(node_id)))
        if queries := project.queries_of(node):
            usage.queries = project.claim(queries)
    statement = project.statement(node_id, project.defined_at)
    statement.is_definition = True
    statement.details.job = project.claim(job.key)
    statement.outputs[project.datasets[node_id].key] = usage


def _document_columns(project: Project, nodes: dict[str, Node]) -> None:
    """Often only some columns are documented, so these count as a reader's do: for want of any."""
    statement = project.statement("documented columns", project.defined_at)
    for node_id, node in nodes.items():
        if node.columns:
            columns = [
                Column(column.name, column.data_type or "", column.description or "")
                for column in node.columns.values()
            ]
            usage = Usage(schema=project.claim(project.facts.add_content(columns)))
            statement.inputs.setdefault(project.datasets[node_id].key, usage)


def _declare_freshness(project: Project, sources: dict[str, Node]) -> None:
    statement = project.statement("freshness rules", project.defined_at)
    for node_id, node in sources.items():
        key = project.datasets[node_id].key
        details, rule = project.facts.datasets[key], node.freshness or node.config.freshness
        allowances = (rule.warn_after, rule.error_after) if rule else (None, None)
        warn_after, error_after = ((each or Allowance()).span for each in allowances)
        if warn_after or error_after or not details.freshness:
            details.freshness = project.claim((warn_after, error_after))
        statement.outputs[key] = Usage()  # So that it is judged by the new rule.


def _join_nicknames(project: Project, sources: dict[str, Node]) -> None:
    """dbt-ol calls a source by its `name`, though the table is called by its `identifier`."""
    namespace = project.sent.namespace
    nicknames = {
        (dataset_name(namespace, node.beside(node.name)), project.datasets[node_id])
        for node_id, node in sources.items()
    }
    uses = Counter(nickname.key for nickname, _ in nicknames)
    tables = {name.key for name in project.datasets.values()}
    for nickname, table in nicknames:
        if nickname.key not in tables and uses[nickname.key] == 1:
            project.facts.add_dataset(nickname).is_nickname = project.claim(True)
            project.facts.same_datasets.add((table.key, nickname.key))


def _list(project: Project, defined: dict[str, Node]) -> None:
    """A manifest speaks only for the schemas that it names: another target has others."""
    by_place: dict[str, set[str]] = defaultdict(set, {"": set()})
    for node_id, node in defined.items():
        place = "" if node.resource_type in READERS else node.beside("")
        # A developer's target may read as sources the tables that production's builds.
        place += " sources" if node.resource_type == "source" else ""
        by_place[place].add(project.datasets[node_id].key)
    for place, names in by_place.items():
        scope = key_of(project.name, dataset_name(project.sent.namespace, place).key)
        project.facts.listings.add(Listing(scope, project.defined_at, frozenset(names)))
