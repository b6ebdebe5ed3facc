import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.datetime
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import catalog.models.dashboards
import catalog.models.runs


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("catalog", "0000_functions"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Advisory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField()),
                ("text", models.TextField()),
                ("is_proposed", models.BooleanField()),
                ("raised_at", models.DateTimeField()),
                (
                    "outcome",
                    models.TextField(default="", help_text="Where it went. Empty until it has."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Artifact",
            fields=[
                ("digest", models.UUIDField(primary_key=True, serialize=False)),
                ("gzipped", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Asset",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("dataset", "Dataset"),
                            ("metric", "Metric"),
                            ("dashboard", "Dashboard"),
                            ("ml_model", "ML model"),
                            ("api", "API"),
                            ("report", "Report"),
                            ("consumer", "Consumer"),
                        ],
                        db_default="dataset",
                        max_length=12,
                    ),
                ),
                ("namespace", models.TextField(db_default="")),
                ("name", models.TextField()),
                ("leaf", models.CharField(db_collation="C", db_default="", max_length=200)),
                ("platform", models.CharField(db_default="", max_length=50)),
                ("environment", models.CharField(db_default="production", max_length=50)),
                ("is_temporary", models.BooleanField(db_default=False)),
                ("is_view", models.BooleanField(db_default=False)),
                ("is_certified", models.BooleanField(db_default=False)),
                ("is_deprecated", models.BooleanField(db_default=False)),
                (
                    "tier",
                    models.SmallIntegerField(
                        choices=[(1, "1, critical"), (2, "2, important"), (3, "3, minor")],
                        null=True,
                    ),
                ),
                (
                    "sensitivity",
                    models.CharField(
                        choices=[
                            ("public", "Public"),
                            ("internal", "Internal"),
                            ("confidential", "Confidential"),
                            ("restricted", "Restricted"),
                        ],
                        db_default="",
                        max_length=12,
                    ),
                ),
                ("description", models.TextField(db_default="")),
                ("owner", models.TextField(db_default="")),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), db_default=[], size=None
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("last_loaded_at", models.DateTimeField(null=True)),
                ("dropped_at", models.DateTimeField(null=True)),
                ("emptied_at", models.DateTimeField(null=True)),
                (
                    "is_removed",
                    models.BooleanField(
                        db_default=False, help_text="From its project or its tool."
                    ),
                ),
                (
                    "claimed_cadence",
                    models.DurationField(help_text="Stated, or its freshness rule's.", null=True),
                ),
                ("reported_warn_after", models.DurationField(null=True)),
                ("reported_error_after", models.DurationField(null=True)),
                (
                    "merged_into",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="catalog.asset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AssigningRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("match", models.CharField(blank=True, max_length=500)),
                ("namespace", models.CharField(blank=True, max_length=500)),
                ("schema", models.CharField(blank=True, max_length=500)),
                ("folder", models.CharField(blank=True, max_length=500)),
                ("tag", models.CharField(blank=True, max_length=500)),
                ("dag", models.CharField(blank=True, max_length=500)),
                ("owner", models.CharField(blank=True, max_length=200)),
                (
                    "tier",
                    models.SmallIntegerField(
                        blank=True,
                        choices=[(1, "1, critical"), (2, "2, important"), (3, "3, minor")],
                        null=True,
                    ),
                ),
                ("warn_after", models.DurationField(blank=True, null=True)),
                ("error_after", models.DurationField(blank=True, null=True)),
                ("is_set_by_yaml", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asset_id", models.BigIntegerField(null=True)),
                ("job_id", models.UUIDField(null=True)),
                ("since", models.DateTimeField()),
                ("received_at", models.DateTimeField()),
                ("is_replay", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="CompiledSql",
            fields=[
                (
                    "key",
                    models.UUIDField(
                        help_text="The digest of the uncompiled queries.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("queries_id", models.UUIDField()),
                ("compiled_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Content",
            fields=[
                ("digest", models.UUIDField(primary_key=True, serialize=False)),
                ("body", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Contract",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(help_text="Its `id`.", max_length=200, unique=True)),
                ("name", models.TextField()),
                ("version", models.TextField()),
                ("status", models.TextField()),
                ("purpose", models.TextField()),
                ("owner", models.TextField()),
                ("mode", models.CharField(max_length=20)),
                (
                    "is_drafted",
                    models.BooleanField(default=False, help_text="By Headwater, for a consumer."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DashboardTool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "product",
                    models.CharField(
                        choices=[("metabase", "Metabase"), ("superset", "Superset")], max_length=10
                    ),
                ),
                ("url", models.CharField(max_length=500)),
                ("username", models.CharField(blank=True, max_length=200)),
                ("sealed_secret", models.TextField()),
                (
                    "databases",
                    catalog.models.dashboards.OrderedMappingField(
                        default=dict, help_text="Each one's place, by its name there."
                    ),
                ),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                ("due_at", models.DateTimeField()),
                ("synced_at", models.DateTimeField(null=True)),
                ("dashboard_count", models.IntegerField(default=0)),
                ("error", models.TextField(default="")),
                (
                    "notes",
                    models.JSONField(default=list, help_text="What the last sync could not read."),
                ),
                (
                    "logged",
                    models.TextField(default="", help_text="The day and digest of its last event."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DatasetName",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("leaf", models.CharField(db_collation="C", max_length=200)),
                ("details", models.TextField(help_text="DatasetDetails, as JSON.")),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.UUIDField(unique=True)),
                ("format", models.CharField(max_length=20)),
                ("received_at", models.DateTimeField()),
                ("sender", models.TextField()),
                ("reporter", models.TextField()),
                ("run_id", models.UUIDField(null=True)),
                ("happened_at", models.DateTimeField()),
                ("body", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("made_by", models.TextField()),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("run_id", models.UUIDField()),
                ("happened_at", models.DateTimeField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id",
                        "happened_at",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("details", models.TextField(help_text="JobDetails, as JSON.")),
                ("owner", models.TextField(db_default="")),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), db_default=[], size=None
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Listed",
            fields=[
                ("scope_id", models.UUIDField()),
                ("name_id", models.UUIDField(db_index=True)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "scope_id",
                        "name_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("listed_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Mark",
            fields=[
                (
                    "subject",
                    models.UUIDField(
                        help_text="A run's id, or a release's key.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("is_good", models.BooleanField()),
                ("marked_by", models.TextField()),
                ("marked_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Measurement",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                ("run_id", models.UUIDField()),
                ("measured_at", models.DateTimeField()),
                ("kind", models.CharField(max_length=20)),
                ("label", models.TextField()),
                ("name_id", models.UUIDField(null=True)),
                ("value", models.FloatField()),
                ("basis", models.FloatField(null=True)),
                ("unit", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="MetricSample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("period_start", models.DateTimeField()),
                (
                    "value",
                    models.FloatField(
                        help_text="Null where undefined, as a mean of no rows is.", null=True
                    ),
                ),
                ("parts", models.JSONField(default=dict, help_text="By name, a number or null.")),
            ],
        ),
        migrations.CreateModel(
            name="NamespaceAlias",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "alias",
                    models.CharField(
                        help_text="A namespace that tools send.", max_length=500, unique=True
                    ),
                ),
                (
                    "namespace",
                    models.CharField(help_text="The one that it stands for.", max_length=500),
                ),
            ],
        ),
        migrations.CreateModel(
            name="NamingRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "match",
                    models.CharField(
                        help_text="A dataset's name; * stands for anything.", max_length=500
                    ),
                ),
                (
                    "namespace",
                    models.CharField(
                        blank=True, help_text="Only here; * works too.", max_length=500
                    ),
                ),
                ("environment", models.CharField(blank=True, max_length=50)),
                ("temporary", models.BooleanField(null=True)),
                (
                    "fold_into",
                    models.CharField(
                        blank=True,
                        help_text="For shards: the name of the one dataset they make.",
                        max_length=500,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Producer",
            fields=[
                ("reporter", models.TextField()),
                ("sender", models.TextField()),
                ("last_received_at", models.DateTimeField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "reporter",
                        "sender",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Profile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("profiled_at", models.DateTimeField()),
                ("row_count", models.BigIntegerField(null=True)),
                ("columns", models.JSONField(default=list, help_text="A ColumnProfile for each.")),
                ("error", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Promise",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("problem", models.TextField(help_text="Why it has no dataset.")),
                ("description", models.TextField()),
                ("schema", models.JSONField(help_text="A list of Field.")),
                ("max_age", models.DurationField(null=True)),
                ("min_rows", models.BigIntegerField(null=True)),
                (
                    "rules",
                    models.JSONField(
                        default=list, help_text="Each in words, and why it cannot run, if so."
                    ),
                ),
                (
                    "unchecked",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="They hold the gate.",
                        size=None,
                    ),
                ),
                (
                    "check_keys",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), default=list, size=None
                    ),
                ),
                (
                    "is_settled",
                    models.BooleanField(
                        default=False, help_text="No dataset or source is awaited."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pulse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("beat_at", models.DateTimeField()),
                (
                    "judged_until",
                    models.DateTimeField(help_text="Every earlier event and deadline is judged."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="QueryVersion",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                ("query_key", models.TextField(help_text="The same through edits and renames.")),
                ("title", models.TextField()),
                ("text", models.TextField()),
                ("edited_at", models.DateTimeField()),
                ("edited_by", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Registration",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("contact", models.CharField(max_length=200)),
                ("use_case", models.TextField(blank=True, max_length=2000)),
                (
                    "fields",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                (
                    "max_age",
                    models.DurationField(help_text="The freshness that it needs.", null=True),
                ),
                ("min_rows", models.BigIntegerField(null=True)),
                (
                    "expected_version",
                    models.TextField(default="", help_text="Of the contract. Empty for any."),
                ),
                (
                    "expected_fields",
                    models.JSONField(help_text="That version's, as a list of Field.", null=True),
                ),
                ("registered_by", models.TextField()),
                ("registered_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("approved_at", models.DateTimeField(default=django.utils.timezone.now, null=True)),
                ("is_owner_told", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Release",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField(help_text="Of its files and namespaces.", unique=True)),
                ("project", models.TextField()),
                ("namespace", models.TextField()),
                ("revision", models.TextField()),
                ("invocation", models.TextField()),
                ("command", models.TextField()),
                ("dbt_version", models.TextField()),
                ("generated_at", models.DateTimeField(db_index=True)),
                ("sender", models.TextField()),
                ("files", models.JSONField(help_text="The digest of each kind of artifact.")),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("recorded_at", models.DateTimeField()),
                ("actor", models.TextField(help_text="A person, or the token that a tool used.")),
                (
                    "via",
                    models.TextField(help_text="Through what: the browser, YAML, a rule, a tool."),
                ),
                ("name", models.TextField()),
                ("description", models.TextField()),
                ("owner", models.TextField()),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                (
                    "sensitivity",
                    models.CharField(
                        choices=[
                            ("public", "Public"),
                            ("internal", "Internal"),
                            ("confidential", "Confidential"),
                            ("restricted", "Restricted"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "tier",
                    models.SmallIntegerField(
                        choices=[(1, "1, critical"), (2, "2, important"), (3, "3, minor")],
                        null=True,
                    ),
                ),
                ("is_certified", models.BooleanField()),
                ("written", models.JSONField(help_text="Its whole Curation.", null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("aborted", "Aborted"),
                            ("skipped", "Skipped"),
                        ],
                        max_length=10,
                    ),
                ),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("happened_at", models.DateTimeField(help_text="Its end, or else when it began.")),
                ("parent_id", models.UUIDField(null=True)),
                (
                    "execution",
                    models.UUIDField(help_text="Shared by the attempts at one task.", null=True),
                ),
                ("error_summary", models.TextField()),
                (
                    "is_step",
                    models.BooleanField(help_text="A Spark action, a dbt statement or a query."),
                ),
                (
                    "is_query",
                    models.BooleanField(help_text="A step whose state may be only its parent's."),
                ),
                ("is_stream", models.BooleanField()),
                ("is_production", models.BooleanField()),
                ("is_test", models.BooleanField()),
                ("interval_start", models.DateTimeField(null=True)),
                (
                    "part",
                    models.UUIDField(
                        help_text="Shared by runs that write the same partitions.", null=True
                    ),
                ),
                ("has_outputs", models.BooleanField()),
                ("has_failing_check", models.BooleanField()),
                (
                    "is_echo",
                    models.BooleanField(
                        db_default=False,
                        help_text="Failed, but another run or a check tells of the same fault.",
                    ),
                ),
                ("heard_at", models.DateTimeField(help_text="The time of its latest event.")),
                (
                    "review_at",
                    models.DateTimeField(
                        help_text="When to see whether it has been silent too long."
                    ),
                ),
                ("is_lost", models.BooleanField()),
                ("environment", models.TextField(db_default="production")),
                ("host", models.TextField(db_default="")),
                ("revision", models.TextField(db_collation="C", db_default="")),
                ("retry_count", models.IntegerField(db_default=0)),
                (
                    "labels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        help_text="`tag:...` and `partition:...`.",
                        null=True,
                        size=None,
                    ),
                ),
                ("facts", models.TextField(help_text="Activity, as JSON.")),
            ],
        ),
        migrations.CreateModel(
            name="Scan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "requested_by",
                    models.TextField(default="", help_text="If someone asked, every check runs."),
                ),
                ("requested_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("error", models.TextField(default="")),
                ("problems", models.JSONField(default=list)),
                ("table_count", models.IntegerField(default=0)),
                ("load_count", models.IntegerField(default=0)),
                (
                    "tally",
                    models.JSONField(default=dict, help_text="How many checks had each result."),
                ),
                (
                    "faults",
                    models.JSONField(default=list, help_text="The checks that did not pass."),
                ),
                ("query_count", models.IntegerField(default=0)),
                ("query_seconds", models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="SchemaChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("changed_at", models.DateTimeField(db_index=True)),
                (
                    "activity_id",
                    models.UUIDField(
                        help_text="The run that made it, or the event that told of it."
                    ),
                ),
                ("diff", models.JSONField(help_text="A list of Difference.")),
                ("is_breaking", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="Scope",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                ("listed_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "word",
                        "block",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("word", models.TextField(db_collation="C")),
                ("block", models.BigIntegerField()),
                ("entries", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="SearchWord",
            fields=[
                ("word", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("stem", models.TextField(db_collation="C")),
            ],
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("kind", models.CharField(max_length=20)),
                ("sealed_url", models.TextField()),
                ("sealed_key", models.TextField(blank=True)),
                ("address", models.TextField(help_text="The URL without its account and options.")),
                ("namespace", models.TextField()),
                ("is_namespace_given", models.BooleanField(default=False)),
                ("prefix", models.TextField(help_text="How the names of its tables begin.")),
                (
                    "include",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                (
                    "exclude",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("every", models.DurationField()),
                ("timeout", models.DurationField()),
                ("daily_limit", models.DurationField()),
                ("parallel_queries", models.SmallIntegerField()),
                ("scan_rows", models.BooleanField()),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                ("due_at", models.DateTimeField()),
                (
                    "crawled_at",
                    models.DateTimeField(help_text="When a crawl last succeeded.", null=True),
                ),
                ("error", models.TextField(default="", help_text="Why the latest crawl failed.")),
                ("failing_since", models.DateTimeField(null=True)),
                (
                    "problems",
                    models.JSONField(
                        default=list, help_text="What the latest crawl could not read."
                    ),
                ),
                ("can_write", models.BooleanField(null=True)),
                (
                    "differs_from",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="Namespaces that only share its tables' names.",
                    ),
                ),
                ("usage_asked_at", models.DateTimeField(null=True)),
                ("knows_usage", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="SourceTable",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("facts", models.TextField(help_text="Table, as JSON.")),
                ("is_gone", models.BooleanField(default=False)),
                (
                    "is_unreadable",
                    models.BooleanField(default=False, help_text="The latest crawl missed it."),
                ),
                ("newest_row_at", models.DateTimeField(null=True)),
                ("profiled_at", models.DateTimeField(null=True)),
                ("read_count", models.BigIntegerField(default=0)),
                (
                    "readers",
                    models.JSONField(
                        default=list, help_text="Pairs of name and count, most first."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StaleSummary",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Term",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("definition", models.TextField(blank=True, max_length=20000)),
                (
                    "synonyms",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=100),
                        blank=True,
                        default=list,
                        size=None,
                    ),
                ),
                ("owner", models.CharField(blank=True, max_length=200)),
                ("is_set_by_yaml", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="TermLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("column", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Curation",
            fields=[
                (
                    "asset",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="catalog.asset",
                    ),
                ),
                ("description", models.TextField(blank=True, max_length=20000)),
                ("owner", models.CharField(blank=True, max_length=200)),
                ("units", models.TextField(blank=True, db_default="", default="", max_length=2000)),
                (
                    "allowed_use",
                    models.TextField(blank=True, db_default="", default="", max_length=2000),
                ),
                (
                    "sample_queries",
                    models.TextField(blank=True, db_default="", default="", max_length=20000),
                ),
                (
                    "key",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        blank=True,
                        db_default=[],
                        default=list,
                        size=None,
                    ),
                ),
                ("cadence", models.DurationField(blank=True, null=True)),
                ("retention", models.DurationField(blank=True, null=True)),
                ("is_deprecated", models.BooleanField(db_default=False, default=False)),
                ("environment", models.CharField(blank=True, max_length=50)),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                (
                    "sensitivity",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("public", "Public"),
                            ("internal", "Internal"),
                            ("confidential", "Confidential"),
                            ("restricted", "Restricted"),
                        ],
                        max_length=12,
                    ),
                ),
                ("is_certified", models.BooleanField(blank=True, null=True)),
                (
                    "tier",
                    models.SmallIntegerField(
                        blank=True,
                        choices=[(1, "1, critical"), (2, "2, important"), (3, "3, minor")],
                        null=True,
                    ),
                ),
                ("runbook", models.URLField(blank=True, max_length=1000)),
                (
                    "columns",
                    models.JSONField(default=dict, help_text="By name: see `assets.columns`."),
                ),
                ("warn_after", models.DurationField(blank=True, null=True)),
                ("error_after", models.DurationField(blank=True, null=True)),
                (
                    "set_by_yaml",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Metric",
            fields=[
                (
                    "asset",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="catalog.asset",
                    ),
                ),
                ("expression", models.TextField()),
                ("time_column", models.TextField(blank=True)),
                ("filter", models.TextField(blank=True)),
                (
                    "parts",
                    catalog.models.dashboards.OrderedMappingField(
                        default=dict, help_text="The expression of each part, by name."
                    ),
                ),
                (
                    "is_approved",
                    models.BooleanField(default=False, help_text="An admin saved this SQL."),
                ),
                ("is_set_by_yaml", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="MetricScan",
            fields=[
                (
                    "metric",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="catalog.asset",
                    ),
                ),
                ("definition", models.UUIDField(help_text="A digest of what was sampled.")),
                ("sampled_at", models.DateTimeField()),
                ("error", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Reader",
            fields=[
                (
                    "asset",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="catalog.asset",
                    ),
                ),
                (
                    "written",
                    catalog.models.dashboards.OrderedMappingField(
                        default=dict, help_text="What it reads, as its form took it."
                    ),
                ),
                (
                    "versions",
                    models.JSONField(default=dict, help_text="By the key of a dataset's name."),
                ),
                ("is_set_by_yaml", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="SearchEntry",
            fields=[
                (
                    "asset",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="catalog.asset",
                    ),
                ),
                ("document", models.TextField(help_text="JSON: each word's weight.")),
            ],
        ),
        migrations.CreateModel(
            name="Status",
            fields=[
                (
                    "asset",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="catalog.asset",
                    ),
                ),
                (
                    "timeliness",
                    models.CharField(
                        choices=[
                            ("red", "Red"),
                            ("yellow", "Yellow"),
                            ("unknown", "Unknown"),
                            ("green", "Green"),
                            ("unmonitored", "Unmonitored"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "quality",
                    models.CharField(
                        choices=[
                            ("red", "Red"),
                            ("yellow", "Yellow"),
                            ("unknown", "Unknown"),
                            ("green", "Green"),
                            ("unmonitored", "Unmonitored"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "health",
                    models.CharField(
                        choices=[
                            ("red", "Red"),
                            ("yellow", "Yellow"),
                            ("unknown", "Unknown"),
                            ("green", "Green"),
                            ("unmonitored", "Unmonitored"),
                        ],
                        max_length=12,
                    ),
                ),
                ("timeliness_reason", models.TextField()),
                ("quality_reason", models.TextField()),
                (
                    "valid_until",
                    models.DateTimeField(help_text="When it must be judged again.", null=True),
                ),
                (
                    "cadence",
                    models.DurationField(help_text="How often it loads, as learned.", null=True),
                ),
                ("schedule", models.TextField(db_default="", help_text="When it loads, in words.")),
                (
                    "due_at",
                    models.DateTimeField(help_text="When its next load will be late.", null=True),
                ),
                (
                    "watched_since",
                    models.DateTimeField(
                        help_text="When its schedule was first learned.", null=True
                    ),
                ),
                ("quarantined_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="CheckResult",
            fields=[
                ("activity_id", models.UUIDField()),
                ("check_key", models.UUIDField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "activity_id",
                        "check_key",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("run_id", models.UUIDField(null=True)),
                ("checked_at", models.DateTimeField()),
                (
                    "result",
                    models.CharField(
                        choices=[
                            ("fail", "Fail"),
                            ("warn", "Warn"),
                            ("error", "Error"),
                            ("pass", "Pass"),
                        ],
                        max_length=5,
                    ),
                ),
                ("failure_count", models.BigIntegerField(null=True)),
                (
                    "evidence",
                    models.JSONField(
                        help_text="Evidence, of a check that Headwater ran.", null=True
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["check_key", "checked_at"],
                        include=("result",),
                        name="results_of_check",
                    ),
                    models.Index(
                        condition=models.Q(("result", "pass"), _negated=True),
                        fields=["checked_at"],
                        include=("check_key", "result"),
                        name="results_not_passed",
                    ),
                ],
            },
        ),
        migrations.AddField(
            model_name="asset",
            name="schema",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.content",
            ),
        ),
        migrations.CreateModel(
            name="ContractVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.TextField()),
                ("text", models.TextField(help_text="As it was given.")),
                ("fields", models.JSONField(help_text="By object's name, a list of Field.")),
                (
                    "changes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("applied_at", models.DateTimeField()),
                ("applied_by", models.TextField()),
                (
                    "contract",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="catalog.contract",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Correction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source_column", models.TextField(blank=True)),
                ("target_column", models.TextField(blank=True)),
                ("is_wrong", models.BooleanField()),
                ("note", models.TextField(blank=True)),
                ("made_by", models.TextField()),
                ("made_at", models.DateTimeField()),
                ("withdrawn_at", models.DateTimeField(null=True)),
                (
                    "downstream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="corrections",
                        to="catalog.asset",
                    ),
                ),
                (
                    "upstream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.asset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ScanPlan",
            fields=[
                (
                    "name",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="catalog.datasetname",
                    ),
                ),
                ("time_column", models.TextField(blank=True)),
                (
                    "timed_since",
                    models.DateTimeField(help_text="From here on it overrules runs.", null=True),
                ),
                (
                    "profile",
                    models.BooleanField(
                        help_text="Null: if it is a table, and not large.", null=True
                    ),
                ),
                ("reference_from", models.DateTimeField(null=True)),
                ("reference_to", models.DateTimeField(null=True)),
                (
                    "set_by_yaml",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="datasetname",
            name="asset",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="names",
                to="catalog.asset",
            ),
        ),
        migrations.CreateModel(
            name="CheckRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("check_key", models.UUIDField(help_text="The key of its results.", unique=True)),
                ("kind", models.CharField(max_length=20)),
                ("title", models.TextField()),
                (
                    "columns",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                (
                    "terms",
                    models.JSONField(default=dict, help_text="The rest of it: see `checks.terms`."),
                ),
                ("every", models.DurationField(help_text="Null: after each load.", null=True)),
                ("is_approved", models.BooleanField(default=False)),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                ("defined_by", models.TextField()),
                ("defined_at", models.DateTimeField()),
                ("retired_at", models.DateTimeField(null=True)),
                ("ran_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField()),
                ("has_erred", models.BooleanField(default=False)),
                (
                    "name",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="catalog.datasetname",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Check",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "signature",
                    models.UUIDField(help_text="The same under each of a dataset's names."),
                ),
                ("kind", models.TextField()),
                ("column_name", models.TextField()),
                ("title", models.TextField()),
                (
                    "name",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="catalog.datasetname",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Access",
            fields=[
                (
                    "activity_id",
                    models.UUIDField(
                        help_text="A run's id, or the digest of an event with no run."
                    ),
                ),
                ("is_output", models.BooleanField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "activity_id",
                        "name_id",
                        "is_output",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("happened_at", models.DateTimeField()),
                ("first_at", models.DateTimeField()),
                ("last_at", models.DateTimeField()),
                ("schema_at", models.DateTimeField(null=True)),
                (
                    "schema_is_firm",
                    models.BooleanField(help_text="False for a reader's and a failed run's."),
                ),
                (
                    "sources",
                    models.JSONField(help_text="The inputs that feed this output.", null=True),
                ),
                (
                    "sources_are_firm",
                    models.BooleanField(help_text="From a succeeded or streaming run."),
                ),
                (
                    "queries_id",
                    models.UUIDField(help_text="The content of the SQL that wrote it.", null=True),
                ),
                ("partition", models.TextField(null=True)),
                ("version", models.TextField(null=True)),
                ("schema_version", models.TextField(help_text="Declared by a writer.", null=True)),
                ("loaded_at", models.DateTimeField(null=True)),
                ("is_stream", models.BooleanField()),
                ("interval_start", models.DateTimeField(null=True)),
                ("interval_end", models.DateTimeField(null=True)),
                ("row_count", models.BigIntegerField(null=True)),
                (
                    "offsets",
                    models.JSONField(help_text="The first and last read, by partition.", null=True),
                ),
                (
                    "renews",
                    models.BooleanField(
                        db_default=True,
                        help_text="False for a backfill, and for no rows where rows are usual.",
                    ),
                ),
                (
                    "replaces",
                    models.BooleanField(
                        db_default=False, help_text="It said that no old row is left."
                    ),
                ),
                (
                    "is_drop",
                    models.BooleanField(help_text="False for a creation; else null.", null=True),
                ),
                (
                    "schema",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="catalog.content",
                    ),
                ),
                (
                    "name",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="accesses",
                        to="catalog.datasetname",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Derivation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("stated_at", models.DateTimeField()),
                (
                    "staleness",
                    models.IntegerField(db_default=1, help_text="Changes since it was last read."),
                ),
                (
                    "fingerprint",
                    models.UUIDField(help_text="Of the SQL and its inputs' columns.", null=True),
                ),
                ("parsed_at", models.DateTimeField(null=True)),
                (
                    "reads",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(),
                        db_default=[],
                        help_text="Names, known yet or not.",
                        size=None,
                    ),
                ),
                (
                    "columns",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), db_default=[], size=None
                    ),
                ),
                (
                    "is_complete",
                    models.BooleanField(db_default=False, help_text="It has no other columns."),
                ),
                (
                    "unresolved",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), db_default=[], size=None
                    ),
                ),
                ("problem", models.TextField(db_default="")),
                (
                    "asset",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="derivations",
                        to="catalog.asset",
                    ),
                ),
                (
                    "queries",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="catalog.content",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DriftMeasure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("column", models.TextField()),
                (
                    "basis",
                    models.TextField(help_text="Only measures with the same one can be compared."),
                ),
                ("measured_at", models.DateTimeField()),
                ("newest_row_at", models.DateTimeField(null=True)),
                (
                    "distribution",
                    models.JSONField(default=dict, help_text="Empty while new rows are too few."),
                ),
                ("is_growing", models.BooleanField(default=False)),
                ("psi", models.FloatField(null=True)),
                ("ks", models.FloatField(null=True)),
                ("level", models.CharField(blank=True, max_length=10)),
                ("note", models.TextField(blank=True)),
                (
                    "reference",
                    models.TextField(
                        blank=True, help_text="Which rows it was compared with, in words."
                    ),
                ),
                (
                    "bins",
                    models.JSONField(
                        default=list, help_text="Label, reference count and current count."
                    ),
                ),
                (
                    "name",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="catalog.datasetname",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Edge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("upstream_key", models.UUIDField(null=True)),
                ("downstream_key", models.UUIDField(null=True)),
                ("is_current", models.BooleanField(db_default=True)),
                (
                    "inferred_history",
                    models.JSONField(help_text="[Since when, inferred links], each.", null=True),
                ),
                (
                    "is_whole",
                    models.BooleanField(
                        db_default=False,
                        help_text="Its SQL defines the whole dataset, whoever else reports it.",
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("observed", "observed in a run"),
                            ("declared", "declared by a tool"),
                            ("renamed", "a rename"),
                            ("inferred", "inferred from SQL"),
                            ("defined", "declared in a definition"),
                            ("added", "added by a person"),
                        ],
                        max_length=10,
                    ),
                ),
                ("reporter", models.TextField()),
                ("first_seen_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField()),
                (
                    "closed_at",
                    models.DateTimeField(help_text="Only for an edge without names.", null=True),
                ),
                (
                    "column_links",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="catalog.content",
                    ),
                ),
                (
                    "downstream",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="into",
                        to="catalog.asset",
                    ),
                ),
                (
                    "inferred_links",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="catalog.content",
                    ),
                ),
                (
                    "upstream",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="out",
                        to="catalog.asset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="QueuedEvent",
            fields=[
                (
                    "event",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        serialize=False,
                        to="catalog.event",
                    ),
                ),
                ("received_at", models.DateTimeField()),
                ("size_bytes", models.IntegerField()),
                ("reason", models.TextField(db_default="")),
            ],
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["run_id", "happened_at"], name="event_of_run"),
        ),
        migrations.AddField(
            model_name="grant",
            name="dataset",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="grants",
                to="catalog.asset",
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="person",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="team",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                to="accounts.team",
            ),
        ),
        migrations.CreateModel(
            name="JobCuration",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="curation",
                        serialize=False,
                        to="catalog.job",
                    ),
                ),
                ("owner", models.CharField(blank=True, max_length=200)),
                ("is_set_by_yaml", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="JobSummary",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="summary",
                        serialize=False,
                        to="catalog.job",
                    ),
                ),
                ("p50", models.FloatField(help_text="In seconds.", null=True)),
                ("p95", models.FloatField(help_text="In seconds.", null=True)),
                (
                    "slow_at",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.DateTimeField(),
                        help_text="When each slow run ended.",
                        size=None,
                    ),
                ),
                (
                    "slow_seconds",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.FloatField(),
                        help_text="How long each of those took.",
                        size=None,
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                django.db.models.functions.text.Left("name", 200), name="job_by_name"
            ),
        ),
        migrations.AddField(
            model_name="edge",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="edges",
                to="catalog.job",
            ),
        ),
        migrations.AddField(
            model_name="derivation",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.job",
            ),
        ),
        migrations.AddField(
            model_name="access",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.job",
            ),
        ),
        migrations.AddField(
            model_name="measurement",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.job",
            ),
        ),
        migrations.AddField(
            model_name="metricsample",
            name="metric",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="samples",
                to="catalog.asset",
            ),
        ),
        migrations.AddField(
            model_name="producer",
            name="last_event",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.event",
            ),
        ),
        migrations.AddField(
            model_name="profile",
            name="name",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.datasetname",
            ),
        ),
        migrations.AddField(
            model_name="promise",
            name="contract",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="promises",
                to="catalog.contract",
            ),
        ),
        migrations.AddField(
            model_name="promise",
            name="dataset",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="promise",
                to="catalog.asset",
            ),
        ),
        migrations.AddField(
            model_name="queryversion",
            name="name",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.datasetname",
            ),
        ),
        migrations.AddField(
            model_name="registration",
            name="consumer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="reads",
                to="catalog.asset",
            ),
        ),
        migrations.AddField(
            model_name="registration",
            name="dataset",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="registrations",
                to="catalog.asset",
            ),
        ),
        migrations.AddField(
            model_name="advisory",
            name="registration",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="advisories",
                to="catalog.registration",
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="asset",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="revisions",
                to="catalog.asset",
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="schema",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.content",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="runs",
                to="catalog.job",
            ),
        ),
        migrations.AddField(
            model_name="schemachange",
            name="dataset",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="schema_changes",
                to="catalog.asset",
            ),
        ),
        migrations.AddField(
            model_name="schemachange",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.job",
            ),
        ),
        migrations.AddField(
            model_name="schemachange",
            name="schema",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.content",
            ),
        ),
        migrations.AddIndex(
            model_name="searchword",
            index=models.Index(fields=["stem"], name="word_by_stem"),
        ),
        migrations.AddField(
            model_name="scan",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="scans",
                to="catalog.source",
            ),
        ),
        migrations.AddField(
            model_name="sourcetable",
            name="name",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.datasetname",
            ),
        ),
        migrations.AddField(
            model_name="sourcetable",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="tables",
                to="catalog.source",
            ),
        ),
        migrations.AddField(
            model_name="stalesummary",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="catalog.job",
            ),
        ),
        migrations.AddConstraint(
            model_name="term",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"), name="one_term_a_name"
            ),
        ),
        migrations.AddField(
            model_name="termlink",
            name="asset",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="term_links",
                to="catalog.asset",
            ),
        ),
        migrations.AddField(
            model_name="termlink",
            name="term",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="links", to="catalog.term"
            ),
        ),
        migrations.AddField(
            model_name="curation",
            name="successor",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="catalog.asset",
            ),
        ),
        migrations.AddField(
            model_name="metric",
            name="dataset",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="metrics",
                to="catalog.asset",
            ),
        ),
        migrations.AddIndex(
            model_name="status",
            index=models.Index(fields=["valid_until"], name="status_due"),
        ),
        migrations.AddIndex(
            model_name="status",
            index=models.Index(
                condition=models.Q(("health__in", ["red", "yellow"])),
                fields=["health"],
                name="status_at_fault",
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(fields=["leaf", "id"], name="asset_by_leaf"),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                condition=models.Q(("owner", "")), fields=["leaf", "id"], name="asset_unowned"
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                condition=models.Q(("sensitivity__in", ("confidential", "restricted"))),
                fields=["leaf", "id"],
                name="asset_sensitive",
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                condition=models.Q(("tier", 1)), fields=["id"], name="asset_critical"
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                condition=models.Q(("sensitivity", "restricted")),
                fields=["id"],
                name="asset_restricted",
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                condition=models.Q(("is_temporary", True), ("is_removed", True), _connector="OR"),
                fields=["id"],
                name="asset_passed_over",
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                condition=models.Q(("kind__in", ("report", "consumer"))),
                fields=["kind"],
                name="asset_audiences",
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                condition=models.Q(("kind__in", ("metric", "dashboard", "ml_model", "api"))),
                fields=["kind", "leaf"],
                name="asset_consuming",
            ),
        ),
        migrations.AddConstraint(
            model_name="asset",
            constraint=models.UniqueConstraint(
                models.F("kind"),
                models.F("leaf"),
                condition=models.Q(("kind__in", ("report", "consumer"))),
                name="one_audience_a_name",
            ),
        ),
        migrations.AddIndex(
            model_name="datasetname",
            index=models.Index(fields=["leaf"], name="dataset_name_by_leaf"),
        ),
        migrations.AddIndex(
            model_name="driftmeasure",
            index=models.Index(fields=["name", "column", "measured_at"], name="drift_of_column"),
        ),
        migrations.AddIndex(
            model_name="queuedevent",
            index=models.Index(
                condition=models.Q(("reason", ""), _negated=True),
                fields=["event"],
                name="event_set_aside",
            ),
        ),
        migrations.AddConstraint(
            model_name="edge",
            constraint=models.UniqueConstraint(
                fields=("job", "downstream_key", "upstream_key"), name="one_edge_a_job"
            ),
        ),
        migrations.AddIndex(
            model_name="derivation",
            index=models.Index(
                condition=models.Q(("staleness__gt", 0)), fields=["id"], name="derivation_stale"
            ),
        ),
        migrations.AddIndex(
            model_name="derivation",
            index=models.Index(
                condition=models.Q(("problem", ""), _negated=True),
                fields=["id"],
                name="derivation_problems",
            ),
        ),
        migrations.AddIndex(
            model_name="derivation",
            index=django.contrib.postgres.indexes.GinIndex(
                fastupdate=False, fields=["reads"], name="derivation_reads"
            ),
        ),
        migrations.AddConstraint(
            model_name="derivation",
            constraint=models.UniqueConstraint(
                fields=("asset", "job"), name="one_derivation_a_job", nulls_distinct=False
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(fields=["name", "happened_at"], name="access_of_name"),
        ),
        migrations.AddIndex(
            model_name="access",
            index=django.contrib.postgres.indexes.BrinIndex(
                autosummarize=True, fields=["happened_at"], name="access_by_time"
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(
                condition=models.Q(("schema__isnull", False)),
                fields=["name", "schema_is_firm", "schema_at", "schema"],
                name="access_schemas",
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(
                condition=models.Q(("sources__isnull", False)),
                fields=["job", "name", "sources_are_firm", "happened_at", "activity_id"],
                name="access_sources",
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(
                condition=models.Q(("loaded_at__isnull", False)),
                fields=["name", "loaded_at"],
                include=(
                    "row_count",
                    "interval_start",
                    "renews",
                    "replaces",
                    "job",
                    "activity_id",
                    "is_stream",
                ),
                name="access_loads",
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(
                condition=models.Q(("interval_start__isnull", False)),
                fields=["name", "interval_start"],
                name="access_intervals",
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(
                condition=models.Q(("is_drop__isnull", False)),
                fields=["name", "happened_at", "is_drop"],
                name="access_lifecycle",
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(
                condition=models.Q(("offsets__isnull", False)),
                fields=["job", "happened_at"],
                name="access_offsets",
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(
                condition=models.Q(("version__isnull", False)),
                fields=["name", "version"],
                name="access_versions",
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(
                condition=models.Q(("schema_version__isnull", False)),
                fields=["name", "schema_version"],
                name="access_schema_versions",
            ),
        ),
        migrations.AddIndex(
            model_name="measurement",
            index=models.Index(fields=["job", "measured_at"], name="measurement_of_job"),
        ),
        migrations.AddConstraint(
            model_name="metricsample",
            constraint=models.UniqueConstraint(
                models.F("metric"), models.F("period_start"), name="one_sample_an_hour"
            ),
        ),
        migrations.AddIndex(
            model_name="registration",
            index=models.Index(
                condition=models.Q(("is_owner_told", False)),
                fields=["id"],
                name="registration_untold",
            ),
        ),
        migrations.AddIndex(
            model_name="advisory",
            index=models.Index(
                condition=models.Q(("outcome", "")), fields=["id"], name="advisory_untold"
            ),
        ),
        migrations.AddConstraint(
            model_name="advisory",
            constraint=models.UniqueConstraint(
                models.F("registration"), models.F("key"), name="one_advisory"
            ),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(fields=["asset", "id"], name="revision_of_asset"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["job", "happened_at"],
                include=(
                    "state",
                    "is_lost",
                    "is_step",
                    "is_echo",
                    "environment",
                    "id",
                    "started_at",
                    "interval_start",
                    "execution",
                    "is_production",
                    "is_stream",
                ),
                name="run_of_job",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["happened_at", "id"], name="run_by_time"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("is_lost", False), ("state", "running")),
                fields=["review_at"],
                name="run_watched",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("state", "succeeded"), _negated=True),
                fields=["state", "happened_at"],
                include=("job", "is_lost", "is_step", "is_echo", "environment"),
                name="run_not_succeeded",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("environment", "production"), _negated=True),
                fields=["environment", "happened_at"],
                name="run_by_environment",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("host", ""), _negated=True),
                fields=["host", "happened_at"],
                name="run_by_host",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("revision", ""), _negated=True),
                fields=["revision", "happened_at"],
                name="run_by_revision",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("retry_count__gt", 0)),
                fields=["happened_at"],
                name="run_retried",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("labels__isnull", False)),
                fields=["labels"],
                name="run_by_label",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("parent_id__isnull", False)),
                fields=["parent_id"],
                name="run_children",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("execution__isnull", False)),
                fields=["execution"],
                name="run_attempts",
            ),
        ),
        migrations.AddIndex(
            model_name="scan",
            index=models.Index(fields=["source", "requested_at"], name="scan_of_source"),
        ),
        migrations.AddIndex(
            model_name="scan",
            index=models.Index(
                condition=models.Q(("ended_at", None)), fields=["source"], name="scan_unfinished"
            ),
        ),
        migrations.AddConstraint(
            model_name="sourcetable",
            constraint=models.UniqueConstraint(
                models.F("source"), models.F("name"), name="one_table_a_source"
            ),
        ),
        migrations.CreateModel(
            name="JobTarget",
            fields=[
                ("asset_id", models.BigIntegerField()),
                ("job_id", models.UUIDField(db_index=True)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "asset_id",
                        "job_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Namesake",
            fields=[
                (
                    "asset",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="catalog.asset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Touch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("xid", models.BigIntegerField(db_index=True, help_text="Its transaction.")),
                ("asset_ids", models.BinaryField(help_text="Eight bytes each.")),
                (
                    "made_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
        ),
        migrations.AddField(
            model_name="asset",
            name="definition_key",
            field=models.UUIDField(help_text="Of a description that says something.", null=True),
        ),
        migrations.AddField(
            model_name="asset",
            name="rule_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), help_text="Assigning rules met.", null=True
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                condition=models.Q(("rule_ids__isnull", False)), fields=["id"], name="asset_ruled"
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                django.db.models.functions.text.Lower(
                    django.db.models.functions.text.Left("owner", 200)
                ),
                name="asset_by_owner",
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                condition=models.Q(("description", "")),
                fields=["leaf", "id"],
                name="asset_undescribed",
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(
                condition=models.Q(("definition_key__isnull", False)),
                fields=["definition_key", "leaf"],
                name="asset_by_definition",
            ),
        ),
        migrations.AddIndex(
            model_name="edge",
            index=models.Index(
                fields=["upstream"], include=("downstream", "is_current"), name="edge_from"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                django.db.models.functions.text.Length("name"),
                django.db.models.functions.text.Left("name", 200),
                name="job_by_length",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=django.contrib.postgres.indexes.GinIndex(
                catalog.models.runs.Triples("name"),
                gin_pending_list_limit=512,
                name="job_by_triples",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                django.db.models.functions.text.Lower(
                    django.db.models.functions.text.Left("owner", 200)
                ),
                name="job_by_owner",
            ),
        ),
        migrations.AddIndex(
            model_name="jobsummary",
            index=models.Index(
                condition=models.Q(("slow_at", []), _negated=True),
                fields=["job"],
                name="summary_with_slow",
            ),
        ),
        migrations.AddIndex(
            model_name="asset",
            index=models.Index(fields=["created_at"], name="asset_by_age"),
        ),
    ]
