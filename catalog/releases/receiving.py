"""Checks a set of dbt's artifacts, keeps it as a release, and appends it to the event log."""

import gzip
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.db import transaction
from msgspec import Raw

from accounts.actors import Actor
from catalog.identity.suggesting import twin_namespaces, warn_of_twins
from catalog.ingest.cleaning import clean_event
from catalog.ingest.receiving import DBT, Accepted, append
from catalog.ingest.scoping import check_scope
from catalog.models import Artifact, Release
from catalog.parsing.dbt import artifacts
from catalog.parsing.dbt.imports import parse, read_import
from catalog.parsing.digests import digest, key_of
from catalog.parsing.errors import BadEvent, TooLarge
from catalog.parsing.names import dataset_name
from catalog.parsing.openlineage.envelope import Text, describe
from catalog.releases.completing import known_namespace, stored_manifest
from headwater.limits import MAX_EVENT_BYTES, MAX_REQUEST_BYTES, MEGABYTE


class Upload(msgspec.Struct, forbid_unknown_fields=True):
    namespace: Text = ""
    job_namespace: Text = "dbt"
    revision: Text = ""
    target: Text = ""
    parent_run: UUID | None = None
    manifest: Raw = Raw()
    run_results: Raw = Raw()
    catalog: Raw = Raw()
    sources: Raw = Raw()

    @property
    def files(self) -> dict[str, bytes]:
        sent = {kind: bytes(getattr(self, kind)) for kind in artifacts.SCHEMA_NAMES}
        return {kind: content for kind, content in sent.items() if content}

    def read(self, kind: str, shape: type[artifacts.A]) -> artifacts.A | None:
        content = bytes(getattr(self, kind))
        return artifacts.read_artifact(kind, content, shape) if content else None


class Receipt(NamedTuple):
    release: Release
    is_new: bool
    notes: list[str]


def receive(body: bytes, actor: Actor, now: datetime) -> Receipt:
    """Raises BadEvent, having stored nothing."""
    try:
        cleaned = clean_event(body, MAX_REQUEST_BYTES)
        upload = msgspec.json.decode(cleaned, type=Upload)
    except msgspec.ValidationError as error:
        raise BadEvent(describe(error)) from None
    sent, metadata = _read(upload)
    event = msgspec.json.encode(sent)
    if len(event) > MAX_EVENT_BYTES:
        raise TooLarge(f"What Headwater reads of them is over {MAX_EVENT_BYTES // MEGABYTE} MB.")
    project, sender = read_import(sent, digest(event), now), actor.name
    if actor.namespaces:
        check_scope(actor, parse(event, digest(event), now))

    files = upload.files
    digests = {kind: digest(content) for kind, content in files.items()}
    ran = sent.run_results
    is_its_run = ran and ran.metadata.invocation == metadata.invocation
    with transaction.atomic():
        release, is_new = Release.objects.get_or_create(
            key=key_of(sent.namespace, sent.job_namespace, *digests.values()),
            defaults={
                "project": project.name,
                "namespace": sent.namespace,
                "revision": sent.revision,
                "invocation": metadata.invocation,
                "command": (ran.args.which or "") if ran and is_its_run else "",
                "dbt_version": metadata.dbt_version or "",
                "generated_at": project.time_of(metadata),
                "sender": sender,
                "files": digests,
            },
        )
        if is_new:
            stored = [Artifact(digests[kind], gzip.compress(files[kind], 6)) for kind in files]
            Artifact.objects.bulk_create(stored, ignore_conflicts=True)
            append(
                [Accepted(event, project.reporter, None, release.generated_at, DBT)], sender, now
            )
    if project.is_production and not actor.namespaces:
        twins = twin_namespaces(sent.namespace, project.datasets.values())
        project.notes += [warn_of_twins(twins)] if twins else []
    return Receipt(release, is_new, project.notes)


def _read(upload: Upload) -> tuple[artifacts.Import, artifacts.Metadata]:
    """Also returns the metadata of the file that the release is named by."""
    manifest = upload.read("manifest", artifacts.Manifest)
    ran = upload.read("run_results", artifacts.RunResults)
    catalog = upload.read("catalog", artifacts.Catalog)
    measured = upload.read("sources", artifacts.SourceResults)
    if not (first := manifest or ran or catalog or measured):
        raise BadEvent(f"body: expected at least one of {', '.join(artifacts.SCHEMA_NAMES)}")

    namespace = dataset_name(upload.namespace.strip(), "").namespace
    if not manifest:
        node_ids = set(catalog.tables if catalog else ())
        node_ids.update(result.unique_id for result in (ran.results if ran else ()))
        node_ids.update(result.unique_id for result in (measured.results if measured else ()))
        manifest, namespace = stored_manifest(first.metadata.invocation, node_ids, namespace)
    sent = artifacts.Import(
        namespace=namespace or known_namespace(manifest),
        job_namespace=upload.job_namespace,
        revision=upload.revision,
        manifest=manifest,
        run_results=ran,
        catalog=catalog,
        sources=measured,
        target=upload.target,
        parent_run=str(upload.parent_run or ""),
    )
    return sent, first.metadata
