from django.db import models

from catalog.models import Asset, Health


class StatusPeriod(models.Model):
    """A dataset's two signals as they were judged, from one change to the next."""

    asset = models.ForeignKey(Asset, models.CASCADE, related_name="+")
    timeliness = models.CharField(max_length=12, choices=Health)
    quality = models.CharField(max_length=12, choices=Health)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)


class Report(models.Model):
    """A business name over datasets, which are the sources of its edges."""

    asset = models.OneToOneField(Asset, models.CASCADE, primary_key=True)
    target_percent = models.DecimalField(max_digits=6, decimal_places=3, null=True, blank=True)
    is_set_by_yaml = models.BooleanField(default=False)
