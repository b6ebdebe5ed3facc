from django.contrib.postgres.fields import ArrayField
from django.db import models

from accounts.chain.models import Chained
from catalog.models.assets import Asset, Content, Sensitivity, Tier
from catalog.models.base import UNCHECKED, VisibleQuerySet


class Revision(Chained):
    """A dataset as it stood after a change."""

    asset = models.ForeignKey(Asset, models.DO_NOTHING, related_name="revisions", **UNCHECKED)
    recorded_at = models.DateTimeField()
    actor = models.TextField(help_text="A person, or the token that a tool used.")
    via = models.TextField(help_text="Through what: the browser, YAML, a rule, a tool.")

    name = models.TextField()
    description = models.TextField()
    owner = models.TextField()
    tags = ArrayField(models.TextField())
    sensitivity = models.CharField(max_length=12, choices=Sensitivity)
    tier = models.SmallIntegerField(null=True, choices=Tier)
    is_certified = models.BooleanField()
    schema = models.ForeignKey(Content, models.DO_NOTHING, null=True, related_name="+", **UNCHECKED)
    written = models.JSONField(null=True, help_text="Its whole Curation.")

    objects = VisibleQuerySet["Revision"].as_manager()

    class Meta:
        indexes = [models.Index(fields=["asset", "id"], name="revision_of_asset")]
