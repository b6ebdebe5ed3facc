from django.db import models

from catalog.models.assets import Tier
from catalog.models.base import VisibleQuerySet
from catalog.models.runs import Job


class NamingRule(models.Model):
    """What a team knows of its dataset names. It wins over `catalog.parsing.names`."""

    name = models.CharField(max_length=100, unique=True)
    match = models.CharField(max_length=500, help_text="A dataset's name; * stands for anything.")
    namespace = models.CharField(max_length=500, blank=True, help_text="Only here; * works too.")
    environment = models.CharField(max_length=50, blank=True)
    temporary = models.BooleanField(null=True)
    fold_into = models.CharField(
        max_length=500, blank=True, help_text="For shards: the name of the one dataset they make."
    )


class NamespaceAlias(models.Model):
    alias = models.CharField(max_length=500, unique=True, help_text="A namespace that tools send.")
    namespace = models.CharField(max_length=500, help_text="The one that it stands for.")


class AssigningRule(models.Model):
    """Gives an owner, a tier or a freshness rule to whatever meets all of its conditions."""

    name = models.CharField(max_length=100, unique=True)
    match = models.CharField(max_length=500, blank=True)
    namespace = models.CharField(max_length=500, blank=True)
    schema = models.CharField(max_length=500, blank=True)
    folder = models.CharField(max_length=500, blank=True)
    tag = models.CharField(max_length=500, blank=True)
    dag = models.CharField(max_length=500, blank=True)

    owner = models.CharField(max_length=200, blank=True)
    tier = models.SmallIntegerField(null=True, blank=True, choices=Tier)
    warn_after = models.DurationField(null=True, blank=True)
    error_after = models.DurationField(null=True, blank=True)
    is_set_by_yaml = models.BooleanField(default=False)

    objects = VisibleQuerySet["AssigningRule"].as_manager()


class JobCuration(models.Model):
    """What people wrote about a job."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="curation")
    owner = models.CharField(max_length=200, blank=True)
    is_set_by_yaml = models.BooleanField(default=False)
