from django.db import models

from catalog.models import Asset


class Quarantine(models.Model):
    dataset = models.ForeignKey(Asset, models.CASCADE, related_name="quarantines")
    partition = models.CharField(max_length=500, blank=True, help_text="Empty for all of it.")
    reason = models.CharField(max_length=500)
    made_by = models.TextField()
    made_at = models.DateTimeField()
    released_at = models.DateTimeField(null=True)


class Override(models.Model):
    """Opens the gate, for a time, whatever a dataset's faults. It does not lift a quarantine."""

    dataset = models.OneToOneField(Asset, models.CASCADE, related_name="+")
    reason = models.CharField(max_length=500)
    made_by = models.TextField()
    expires_at = models.DateTimeField()
