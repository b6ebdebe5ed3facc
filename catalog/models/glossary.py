from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from catalog.models.assets import Asset
from catalog.models.base import VisibleQuerySet


class Term(models.Model):
    name = models.CharField(max_length=100)
    definition = models.TextField(blank=True, max_length=20_000)
    synonyms = ArrayField(models.CharField(max_length=100), default=list, blank=True)
    owner = models.CharField(blank=True, max_length=200)
    is_set_by_yaml = models.BooleanField(default=False)

    objects = VisibleQuerySet["Term"].as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(Lower("name"), name="one_term_a_name")]

    def get_absolute_url(self) -> str:
        return reverse("term", args=[self.id])


class TermLink(models.Model):
    term = models.ForeignKey(Term, models.CASCADE, related_name="links")
    asset = models.ForeignKey(Asset, models.CASCADE, related_name="term_links")
    column = models.TextField(blank=True)
