from django.db import models

from catalog.models.assets import Asset, Content
from catalog.models.base import UNCHECKED
from catalog.models.runs import Job


class Origin(models.TextChoices):
    OBSERVED = "observed", "seen in a run"
    DECLARED = "declared", "declared by a tool"
    RENAMED = "renamed", "a rename"
    DEFINED = "defined", "defined by a person"


class Edge(models.Model):
    """Data flows from one asset to another. An edge that stops holding is closed, not deleted."""

    upstream = models.ForeignKey(Asset, models.CASCADE, related_name="out", db_constraint=False)
    downstream = models.ForeignKey(Asset, models.CASCADE, related_name="into", db_constraint=False)
    # An edge that a person defined has no job, and no names.
    job = models.ForeignKey(Job, models.DO_NOTHING, null=True, related_name="edges", **UNCHECKED)
    upstream_key = models.UUIDField(null=True)
    downstream_key = models.UUIDField(null=True)
    is_current = models.BooleanField(db_default=True)
    column_links = models.ForeignKey(
        Content, models.DO_NOTHING, null=True, related_name="+", **UNCHECKED
    )
    origin = models.CharField(max_length=10, choices=Origin)
    reporter = models.TextField()
    first_seen_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["job", "downstream_key", "upstream_key"], name="one_edge_a_job"
            ),
        ]
