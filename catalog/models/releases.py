from django.db import models

from catalog.models.base import VisibleQuerySet


class Artifact(models.Model):
    """One of dbt's files without its secrets, stored once however many releases hold it."""

    digest = models.UUIDField(primary_key=True)
    gzipped = models.BinaryField()


class Release(models.Model):
    """The artifacts that one import brought."""

    key = models.UUIDField(unique=True, help_text="Of its files and namespaces.")
    project = models.TextField()
    namespace = models.TextField()
    revision = models.TextField()
    invocation = models.TextField()
    command = models.TextField()
    dbt_version = models.TextField()
    generated_at = models.DateTimeField(db_index=True)
    sender = models.TextField()
    files = models.JSONField(help_text="The digest of each kind of artifact.")

    objects = VisibleQuerySet["Release"].as_manager()


class Scope(models.Model):
    """A part of a project whose datasets are listed in full, and when they last were."""

    key = models.UUIDField(primary_key=True)
    listed_at = models.DateTimeField()


class Listed(models.Model):
    """When a scope last listed a dataset. If it has been listed since, the dataset has left it."""

    scope_id = models.UUIDField()
    name_id = models.UUIDField(db_index=True)
    pk = models.CompositePrimaryKey("scope_id", "name_id")
    listed_at = models.DateTimeField()
