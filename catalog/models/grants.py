from django.conf import settings
from django.db import models
from django.utils import timezone

from accounts.models import Team
from catalog.models.assets import Asset


class Grant(models.Model):
    """Lets a person or a team see the details of a restricted dataset."""

    dataset = models.ForeignKey(Asset, models.CASCADE, related_name="grants")
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True)
    team = models.ForeignKey(Team, models.CASCADE, null=True, blank=True)
    made_by = models.TextField()
    made_at = models.DateTimeField(default=timezone.now)

    @property
    def holder(self) -> str:
        return str(self.person or self.team)
