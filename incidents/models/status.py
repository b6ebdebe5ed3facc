from django.db import models

from catalog.models import Asset, Health


class StatusPeriod(models.Model):
    """A dataset's two signals as they were judged, from one change to the next."""

    asset = models.ForeignKey(Asset, models.CASCADE, related_name="+")
    timeliness = models.CharField(max_length=12, choices=Health)
    quality = models.CharField(max_length=12, choices=Health)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)


class Hindsight(models.Model):
    """The time over which a dataset's imported loads were judged, with no status recorded."""

    asset = models.OneToOneField(Asset, models.CASCADE, primary_key=True, related_name="+")
    since = models.DateTimeField()
    until = models.DateTimeField()
