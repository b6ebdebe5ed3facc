from django.db import models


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
