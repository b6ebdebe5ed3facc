from django.db import models

from catalog.models import Asset


class Binding(models.Model):
    """The dataset that a name in a definition first matched, whatever takes that name later."""

    key = models.UUIDField(primary_key=True, help_text="A digest of the name as written.")
    dataset = models.ForeignKey(Asset, models.CASCADE, related_name="+")
