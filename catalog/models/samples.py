from django.db import models

from catalog.models.assets import Asset


class MetricSample(models.Model):
    """A business metric over one whole hour. Written by `catalog.warehouses.samples`."""

    metric = models.ForeignKey(Asset, models.CASCADE, related_name="samples", db_index=False)
    period_start = models.DateTimeField()
    value = models.FloatField(null=True, help_text="Null where undefined, as a mean of no rows is.")
    parts = models.JSONField(default=dict, help_text="By name, a number or null.")

    class Meta:
        constraints = [models.UniqueConstraint("metric", "period_start", name="one_sample_an_hour")]
