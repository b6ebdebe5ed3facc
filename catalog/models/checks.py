from django.db import models

from catalog.models.assets import DatasetName


class Result(models.TextChoices):
    """Worst first."""

    FAIL = "fail"
    WARN = "warn"
    ERROR = "error"
    PASS = "pass"


class Check(models.Model):
    key = models.UUIDField(primary_key=True)
    name = models.ForeignKey(DatasetName, models.DO_NOTHING, related_name="+", db_constraint=False)
    signature = models.UUIDField(help_text="The same under each of a dataset's names.")
    kind = models.TextField()
    column_name = models.TextField()
    title = models.TextField()


class CheckResult(models.Model):
    activity_id = models.UUIDField()
    check_key = models.UUIDField()
    pk = models.CompositePrimaryKey("activity_id", "check_key")

    run_id = models.UUIDField(null=True)
    checked_at = models.DateTimeField()
    result = models.CharField(max_length=5, choices=Result)
    failure_count = models.BigIntegerField(null=True)
    evidence = models.JSONField(null=True, help_text="Evidence, of a check that Headwater ran.")

    class Meta:
        indexes = [
            models.Index(
                fields=["check_key", "checked_at"], include=["result"], name="results_of_check"
            ),
            models.Index(
                fields=["checked_at"],
                condition=~models.Q(result=Result.PASS),
                include=["check_key", "result"],
                name="results_not_passed",
            ),
        ]
