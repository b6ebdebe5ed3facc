from datetime import timedelta
from functools import cached_property
from typing import Self

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import BrinIndex, GinIndex
from django.db import models
from django.db.models import Q, Value
from django.db.models.functions import Left, Length
from django.urls import reverse

from catalog.models.assets import Content, DatasetName
from catalog.models.base import OWNER_START, SOON_MERGED, UNCHECKED, VisibleQuerySet
from catalog.parsing.facts import ACTIVITY, Activity, JobDetails
from catalog.parsing.names import PRODUCTION

# A whole name may be too long for an index.
NAME_START = Left("name", 200)


class State(models.TextChoices):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    ABORTED = "aborted"
    SKIPPED = "skipped"


class Triples(models.Func):
    function = "headwater_triples"
    output_field = ArrayField(models.IntegerField())


class JobQuerySet(VisibleQuerySet["Job"]):
    def containing(self, *texts: str) -> Self:
        """Each of them in its name, in any case."""
        found = self.alias(triples=Triples("name"))
        for text in filter(None, texts):
            found = found.filter(name__icontains=text)
            if len(text) >= 3:  # Says nothing more, but has an index.
                found = found.filter(triples__contains=Triples(Value(text)))
        return found

    def by_name(self, containing: str) -> Self:
        return (
            self.containing(containing).defer("details").order_by(NAME_START, "name", "namespace")
        )


class Job(models.Model):
    key = models.UUIDField(primary_key=True)
    namespace = models.TextField()
    name = models.TextField()
    details = models.TextField(help_text="JobDetails, as JSON.")
    owner = models.TextField(db_default="")
    tags = ArrayField(models.TextField(), db_default=[])

    objects = JobQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(NAME_START, name="job_by_name"),
            models.Index(Length("name"), NAME_START, name="job_by_length"),
            GinIndex(Triples("name"), name="job_by_triples", **SOON_MERGED),
            models.Index(OWNER_START, name="job_by_owner"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.key])

    @cached_property
    def reported(self) -> JobDetails:
        return msgspec.json.decode(self.details, type=JobDetails)


class RunQuerySet(VisibleQuerySet["Run"]):
    def for_list(self) -> Self:
        return self.select_related("job").defer("facts", "job__details").order_by("-happened_at")

    def without_steps(self) -> Self:
        """Steps fold under their parent, unless one is what tells of a failure."""
        return self.filter(Q(is_step=False) | Q(state=State.FAILED, is_echo=False))


_DRAWN = ("state", "is_lost", "is_step", "is_echo", "environment")
_LEARNED_FROM = ("id", "started_at", "interval_start", "execution", "is_production", "is_stream")


class Run(models.Model):
    """`facts` is all that a run's events add up to; the other fields are derived from it."""

    id = models.UUIDField(primary_key=True)
    job = models.ForeignKey(Job, models.DO_NOTHING, related_name="runs", **UNCHECKED)
    state = models.CharField(max_length=10, choices=State)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    happened_at = models.DateTimeField(help_text="Its end, or else when it began.")
    parent_id = models.UUIDField(null=True)
    execution = models.UUIDField(null=True, help_text="Shared by the attempts at one task.")
    error_summary = models.TextField()
    is_step = models.BooleanField(help_text="A Spark action, a dbt statement or a query.")
    is_query = models.BooleanField(help_text="A step whose state may be only its parent's.")
    is_stream = models.BooleanField()
    is_production = models.BooleanField()
    is_test = models.BooleanField()
    interval_start = models.DateTimeField(null=True)
    part = models.UUIDField(null=True, help_text="Shared by runs that write the same partitions.")
    has_outputs = models.BooleanField()
    has_failing_check = models.BooleanField()
    is_echo = models.BooleanField(
        db_default=False, help_text="Failed, but another run or a check tells of the same fault."
    )
    heard_at = models.DateTimeField(help_text="The time of its latest event.")
    review_at = models.DateTimeField(help_text="When to see whether it has been silent too long.")
    is_lost = models.BooleanField()
    environment = models.TextField(db_default=PRODUCTION)
    host = models.TextField(db_default="")
    revision = models.TextField(db_default="", db_collation="C")
    retry_count = models.IntegerField(db_default=0)
    labels = ArrayField(models.TextField(), null=True, help_text="`tag:...` and `partition:...`.")
    facts = models.TextField(help_text="Activity, as JSON.")

    objects = RunQuerySet.as_manager()

    class Meta:
        indexes = [
            # With what they include, this and `run_not_succeeded` draw a heatmap by themselves;
            # and this one gives the monitors a job's history.
            models.Index(
                fields=["job", "happened_at"], include=[*_DRAWN, *_LEARNED_FROM], name="run_of_job"
            ),
            models.Index(fields=["happened_at", "id"], name="run_by_time"),
            models.Index(
                fields=["review_at"],
                condition=Q(state=State.RUNNING, is_lost=False),
                name="run_watched",
            ),
            models.Index(
                fields=["state", "happened_at"],
                condition=~Q(state=State.SUCCEEDED),
                include=["job", *_DRAWN[1:]],
                name="run_not_succeeded",
            ),
            # Each is partial, so a run that does not report the thing costs nothing more to store.
            *(
                models.Index(fields=[name, "happened_at"], condition=~Q((name, usual)), name=index)
                for index, name, usual in (
                    ("run_by_environment", "environment", PRODUCTION),
                    ("run_by_host", "host", ""),
                    ("run_by_revision", "revision", ""),
                )
            ),
            models.Index(
                fields=["happened_at"], condition=Q(retry_count__gt=0), name="run_retried"
            ),
            GinIndex(fields=["labels"], condition=Q(labels__isnull=False), name="run_by_label"),
            models.Index(
                fields=["parent_id"], condition=Q(parent_id__isnull=False), name="run_children"
            ),
            models.Index(
                fields=["execution"], condition=Q(execution__isnull=False), name="run_attempts"
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.id])

    @cached_property
    def activity(self) -> Activity:
        return ACTIVITY.decode(self.facts)

    @property
    def shown_state(self) -> str:
        return "lost" if self.is_lost else self.state

    @property
    def duration(self) -> timedelta | None:
        return self.ended_at - self.started_at if self.started_at and self.ended_at else None


class Heartbeat(models.Model):
    """A sign of progress. For a streaming run, each is a load of its outputs."""

    run_id = models.UUIDField()
    happened_at = models.DateTimeField()
    pk = models.CompositePrimaryKey("run_id", "happened_at")


class Access(models.Model):
    """One activity's reading or writing of one dataset: the history that the catalog rests on."""

    activity_id = models.UUIDField(help_text="A run's id, or the digest of an event with no run.")
    name = models.ForeignKey(DatasetName, models.DO_NOTHING, related_name="accesses", **UNCHECKED)
    is_output = models.BooleanField()
    pk = models.CompositePrimaryKey("activity_id", "name_id", "is_output")

    job = models.ForeignKey(Job, models.DO_NOTHING, null=True, related_name="+", **UNCHECKED)
    happened_at = models.DateTimeField()
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()

    schema = models.ForeignKey(Content, models.DO_NOTHING, null=True, related_name="+", **UNCHECKED)
    schema_at = models.DateTimeField(null=True)
    schema_is_firm = models.BooleanField(help_text="False for a reader's and a failed run's.")

    sources = models.JSONField(null=True, help_text="The inputs that feed this output.")
    sources_are_firm = models.BooleanField(help_text="From a succeeded or streaming run.")
    queries_id = models.UUIDField(null=True, help_text="The content of the SQL that wrote it.")
    partition = models.TextField(null=True)  # noqa: DJ001
    version = models.TextField(null=True)  # noqa: DJ001
    schema_version = models.TextField(null=True, help_text="Declared by a writer.")  # noqa: DJ001

    loaded_at = models.DateTimeField(null=True)
    is_stream = models.BooleanField()
    interval_start = models.DateTimeField(null=True)
    interval_end = models.DateTimeField(null=True)
    row_count = models.BigIntegerField(null=True)
    offsets = models.JSONField(null=True, help_text="The first and last read, by partition.")
    renews = models.BooleanField(
        db_default=True, help_text="False for a backfill, and for no rows where rows are usual."
    )
    replaces = models.BooleanField(db_default=False, help_text="It said that no old row is left.")
    is_drop = models.BooleanField(null=True, help_text="False for a creation; else null.")

    class Meta:
        indexes = [
            models.Index(fields=["name", "happened_at"], name="access_of_name"),
            BrinIndex(fields=["happened_at"], autosummarize=True, name="access_by_time"),
            models.Index(
                fields=["name", "schema_is_firm", "schema_at", "schema"],
                condition=Q(schema__isnull=False),
                name="access_schemas",
            ),
            models.Index(
                fields=["job", "name", "sources_are_firm", "happened_at", "activity_id"],
                condition=Q(sources__isnull=False),
                name="access_sources",
            ),
            models.Index(
                fields=["name", "loaded_at"],
                condition=Q(loaded_at__isnull=False),
                include=[
                    *("row_count", "interval_start", "renews", "replaces"),
                    *("job", "activity_id", "is_stream"),
                ],
                name="access_loads",
            ),
            models.Index(
                fields=["name", "interval_start"],
                condition=Q(interval_start__isnull=False),
                name="access_intervals",
            ),
            models.Index(
                fields=["name", "happened_at", "is_drop"],
                condition=Q(is_drop__isnull=False),
                name="access_lifecycle",
            ),
            models.Index(
                fields=["job", "happened_at"],
                condition=Q(offsets__isnull=False),
                name="access_offsets",
            ),
            models.Index(
                fields=["name", "version"],
                condition=Q(version__isnull=False),
                name="access_versions",
            ),
            models.Index(
                fields=["name", "schema_version"],
                condition=Q(schema_version__isnull=False),
                name="access_schema_versions",
            ),
        ]
