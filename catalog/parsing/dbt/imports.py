"""Turns one set of dbt's artifacts into facts."""

from datetime import datetime

import msgspec

from catalog.parsing.dbt.artifacts import Import
from catalog.parsing.dbt.manifest import read_manifest
from catalog.parsing.dbt.project import Project
from catalog.parsing.dbt.runs import declare_tests, read_run_results
from catalog.parsing.dbt.warehouse import read_catalog, read_source_results
from catalog.parsing.facts import Facts, value_of
from catalog.parsing.names import DEVELOPMENT


def read_import(sent: Import, event_digest: str, received_at: datetime) -> Project:
    project = Project(sent, event_digest, received_at)
    read_manifest(project)
    declare_tests(project)
    if not project.is_production:
        _mark_as_development(project)
    if sent.catalog:
        read_catalog(project, sent.catalog)
    if sent.sources:
        read_source_results(project, sent.sources)
    if sent.run_results:
        read_run_results(project, sent.run_results)
    return project


def _mark_as_development(project: Project) -> None:
    project.notes.append("This target is not production, so its models open no incidents.")
    for node_id in project.of_type("model", "seed"):
        details = project.facts.datasets[project.datasets[node_id].key]
        details.tags = project.claim([*(value_of(details.tags) or ()), f"env:{DEVELOPMENT}"])


def parse(body: bytes, event_digest: str, received_at: datetime) -> Facts:
    return read_import(msgspec.json.decode(body, type=Import), event_digest, received_at).facts
