from django.db import models


class Chained(models.Model):
    """An append-only table whose rows are hashed into the chain.

    Its migration calls `protecting.protect`. Null fields are left out of a row's digest, so a
    field that is added later must be nullable.
    """

    class Meta:
        abstract = True


class Unlinked(models.Model):
    """A row that awaits its link. A trigger notes it, since ids do not commit in order."""

    source = models.TextField(help_text="The row's table.")
    row_id = models.BigIntegerField()
    pk = models.CompositePrimaryKey("source", "row_id")


class Link(models.Model):
    position = models.BigIntegerField(primary_key=True)
    source = models.TextField()
    row_id = models.BigIntegerField()
    salt = models.UUIDField(null=True, help_text="A purge erases it, so no guess can be tested.")
    digest = models.BinaryField(help_text="Of the salt and the row.")
    purge_id = models.BigIntegerField(null=True, help_text="The audit entry of a row's rewriting.")
    hash = models.BinaryField(help_text="Of the previous link's hash and this link.")

    class Meta:
        indexes = [models.Index(fields=["source", "row_id"], name="link_of_row")]
