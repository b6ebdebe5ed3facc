import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("catalog", "0001_initial"),
        ("outbox", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Airflow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("url", models.CharField(max_length=500)),
                ("namespace", models.CharField(default="default", max_length=200, unique=True)),
                ("username", models.CharField(blank=True, max_length=200)),
                ("sealed_secret", models.TextField()),
                ("is_set_by_yaml", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Controls",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_on", models.BooleanField(default=True)),
                ("limit", models.PositiveIntegerField(default=100, help_text="Firings an hour.")),
                (
                    "stopped_up_to",
                    models.BigIntegerField(
                        default=0,
                        help_text="The id of the last action there was, when it was last switched off.",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Digest",
            fields=[
                (
                    "person",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("due_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="DownstreamMute",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "source_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                (
                    "below_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                (
                    "incident_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        default=list,
                        help_text="Muted by it.",
                        size=None,
                    ),
                ),
                ("made_by", models.TextField()),
                ("reason", models.TextField()),
                ("ends_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Hindsight",
            fields=[
                (
                    "asset",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="catalog.asset",
                    ),
                ),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Liveness",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("alive_at", models.DateTimeField()),
                ("pinged_at", models.DateTimeField(null=True)),
                ("ping_error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Outage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(db_index=True)),
                ("is_noticed", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Report",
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
                ("due", models.CharField(blank=True, max_length=200)),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                (
                    "dataset_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        default=list,
                        help_text="That it rests on.",
                        size=None,
                    ),
                ),
                (
                    "traced_at",
                    models.DateTimeField(
                        help_text="Null until its past has been traced.", null=True
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        help_text="The first due time that is not yet met.", null=True
                    ),
                ),
                (
                    "due_since",
                    models.DateTimeField(help_text="When the due time was set.", null=True),
                ),
                ("estimated_at", models.DateTimeField(null=True)),
                (
                    "told",
                    models.TextField(
                        default="", help_text="The trouble that subscribers last heard of."
                    ),
                ),
                ("untold_since", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Routing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="Finding",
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
                            ("late", "Late"),
                            ("run_failed", "Failed run"),
                            ("check_failed", "Failed check"),
                            ("volume", "Volume"),
                            ("run_slow", "Slow run"),
                            ("run_stuck", "Still running"),
                            ("run_fast", "Suspiciously fast run"),
                            ("success_rate", "Success rate"),
                            ("rejected_rows", "Rejected rows"),
                            ("reconciliation", "Reconciliation"),
                            ("lag", "Consumer lag"),
                            ("metric", "Metric"),
                            ("schema_changed", "Breaking schema change"),
                            ("contract_broken", "Broken contract"),
                            ("quarantined", "Quarantine"),
                            ("gone", "Dropped or emptied"),
                            ("skipped_offsets", "Skipped offsets"),
                            ("overdue", "Missed due time"),
                            ("at_risk", "Due time at risk"),
                            ("producer_silent", "Silent producer"),
                            ("source_down", "Failing source"),
                            ("outage", "Headwater outage"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "signature",
                    models.TextField(blank=True, help_text="Which check, measure or producer."),
                ),
                (
                    "severity",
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
                    "summary",
                    models.TextField(
                        help_text="Follows the name of its job or, without one, dataset."
                    ),
                ),
                ("detail", models.TextField()),
                (
                    "is_learned",
                    models.BooleanField(default=False, help_text="No person declared the rule."),
                ),
                (
                    "observed",
                    models.FloatField(
                        help_text="In rows, seconds or the metric's unit.", null=True
                    ),
                ),
                ("expected", models.FloatField(null=True)),
                ("run_id", models.UUIDField(null=True)),
                ("began_at", models.DateTimeField()),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("dismissed_at", models.DateTimeField(null=True)),
                (
                    "is_pinned",
                    models.BooleanField(
                        default=False, help_text="A person chose its cause, or none."
                    ),
                ),
                (
                    "cause",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="incidents.finding",
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="findings",
                        to="catalog.asset",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="findings",
                        to="catalog.job",
                    ),
                ),
                (
                    "stalled_source",
                    models.ForeignKey(
                        help_text="Upstream of this lateness, and not loading, but with no finding of its own.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="catalog.asset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("resolved", "Resolved"),
                            ("merged", "Merged into another"),
                            ("withdrawn", "Withdrawn: later events or rules show no fault"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("title", models.TextField()),
                (
                    "severity",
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
                ("owner", models.TextField(help_text="Of the root.")),
                (
                    "opened_at",
                    models.DateTimeField(
                        help_text="When the fault began, by the events' own times."
                    ),
                ),
                ("detected_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("resolved_at", models.DateTimeField(null=True)),
                ("reopenings", models.IntegerField(default=0)),
                ("acknowledged_at", models.DateTimeField(null=True)),
                (
                    "closed_at",
                    models.DateTimeField(
                        help_text="Resolved by a person, ahead of its data.", null=True
                    ),
                ),
                (
                    "verdict",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("instrumentation", "Instrumentation"),
                            ("data_loss", "Data loss"),
                            ("transformation_bug", "Transformation bug"),
                            ("downstream_logic", "Downstream logic"),
                            ("false_alarm", "False alarm"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "chosen_severity",
                    models.CharField(
                        blank=True,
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
                ("runbook", models.URLField(blank=True, max_length=1000)),
                ("muted_until", models.DateTimeField(null=True)),
                ("public_note", models.CharField(blank=True, max_length=300)),
                ("expected_at", models.DateTimeField(blank=True, null=True)),
                (
                    "level",
                    models.CharField(
                        blank=True,
                        choices=[("page", "Page"), ("ticket", "Ticket"), ("review", "To review")],
                        max_length=10,
                    ),
                ),
                ("level_reason", models.TextField()),
                (
                    "changed_at",
                    models.DateTimeField(
                        help_text="Set until alerts have considered it.", null=True
                    ),
                ),
                (
                    "review_at",
                    models.DateTimeField(
                        help_text="When to consider it even if unchanged.", null=True
                    ),
                ),
                ("paged_at", models.DateTimeField(null=True)),
                ("escalations", models.IntegerField(default=0)),
                (
                    "assignee",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "merged_into",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="incidents.incident",
                    ),
                ),
                (
                    "root",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="incidents.finding",
                    ),
                ),
                (
                    "root_dataset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="catalog.asset",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="finding",
            name="incident",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="findings",
                to="incidents.incident",
            ),
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("happened_at", models.DateTimeField()),
                ("actor", models.TextField(help_text="Empty for Headwater itself.")),
                ("kind", models.CharField(max_length=20)),
                ("text", models.TextField()),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entries",
                        to="incidents.incident",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_page", models.BooleanField()),
                (
                    "thread",
                    models.UUIDField(
                        db_index=True, help_text="Null until a storm's summary.", null=True
                    ),
                ),
                ("is_summarised", models.BooleanField(default=False)),
                ("is_acknowledged", models.BooleanField(default=False)),
                (
                    "is_muted",
                    models.BooleanField(
                        default=False, help_text="The channel was told to hold it."
                    ),
                ),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="outbox.channel",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="incidents.incident",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Lesson",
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
                            ("normal", "This was normal"),
                            ("new_normal", "This is the new normal"),
                            ("excluded", "Excluded period"),
                            ("paused", "Paused"),
                            ("retired", "Retired"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "monitor",
                    models.TextField(
                        blank=True, help_text="A finding's signature, or else its kind."
                    ),
                ),
                (
                    "ratio",
                    models.FloatField(
                        help_text="What was observed, over what was expected.", null=True
                    ),
                ),
                ("starts_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField(null=True)),
                ("note", models.CharField(blank=True, max_length=500)),
                ("taught_by", models.TextField()),
                ("taught_at", models.DateTimeField()),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                (
                    "dataset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.asset",
                    ),
                ),
                (
                    "finding",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="lessons",
                        to="incidents.finding",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MonitorSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "sensitivity",
                    models.CharField(
                        choices=[
                            ("low", "Low: only large departures"),
                            ("normal", "Normal"),
                            ("high", "High: small departures too"),
                        ],
                        default="normal",
                        max_length=6,
                    ),
                ),
                ("by", models.CharField(blank=True, max_length=200)),
                ("cron", models.CharField(blank=True, max_length=200)),
                ("grace", models.DurationField(blank=True, null=True)),
                ("timezone", models.CharField(blank=True, max_length=64)),
                ("holidays", models.CharField(blank=True, max_length=10)),
                ("min_value", models.FloatField(blank=True, null=True)),
                ("max_value", models.FloatField(blank=True, null=True)),
                ("min_duration", models.DurationField(blank=True, null=True)),
                ("max_duration", models.DurationField(blank=True, null=True)),
                ("min_success_rate", models.FloatField(blank=True, null=True)),
                ("max_rejected", models.FloatField(blank=True, null=True)),
                ("max_lag", models.DurationField(blank=True, null=True)),
                ("max_lag_records", models.PositiveBigIntegerField(blank=True, null=True)),
                (
                    "set_by_yaml",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                (
                    "dataset",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.asset",
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Objective",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=150)),
                (
                    "signal",
                    models.CharField(
                        choices=[
                            ("timeliness", "Timeliness"),
                            ("quality", "Quality"),
                            ("job_success", "Job success"),
                        ],
                        default="timeliness",
                        max_length=12,
                    ),
                ),
                ("target_percent", models.DecimalField(decimal_places=3, max_digits=6)),
                (
                    "window_days",
                    models.PositiveSmallIntegerField(help_text="Null for the month.", null=True),
                ),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                (
                    "review_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                ("is_met", models.BooleanField(null=True)),
                (
                    "burn",
                    models.CharField(
                        blank=True, help_text="`fast` or `slow`, once told.", max_length=4
                    ),
                ),
                ("burn_told_at", models.DateTimeField(null=True)),
                (
                    "asset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="objectives",
                        to="catalog.asset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Override",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.CharField(max_length=500)),
                ("made_by", models.TextField()),
                ("expires_at", models.DateTimeField()),
                (
                    "dataset",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.asset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Policy",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("description", models.TextField()),
                (
                    "mode",
                    models.CharField(
                        choices=[("dry_run", "Dry run"), ("live", "Live"), ("paused", "Paused")],
                        default="dry_run",
                        max_length=10,
                    ),
                ),
                ("version", models.IntegerField(default=0)),
                ("definition", models.JSONField(help_text="A Rule.")),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("run_ended", "A run ended"),
                            ("check_failed", "A check failed"),
                            ("schema_changed", "A schema changed"),
                            ("dataset_late", "A dataset is late"),
                            ("incident_opened", "An incident opened"),
                            ("schedule", "On a schedule"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "sees_successes",
                    models.BooleanField(help_text="Its condition can hold for a succeeded run."),
                ),
                ("next_at", models.DateTimeField(help_text="Of its schedule.", null=True)),
                (
                    "stopped_up_to",
                    models.BigIntegerField(
                        default=0,
                        help_text="The id of the last action there was, when it was last switched off.",
                    ),
                ),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                (
                    "team",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="accounts.team",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Occasion",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("run_ended", "A run ended"),
                            ("check_failed", "A check failed"),
                            ("schema_changed", "A schema changed"),
                            ("dataset_late", "A dataset is late"),
                            ("incident_opened", "An incident opened"),
                            ("schedule", "On a schedule"),
                        ],
                        max_length=20,
                    ),
                ),
                ("subject", models.TextField(help_text="See `incidents.policies.situations`.")),
                ("noted_at", models.DateTimeField()),
                (
                    "due_at",
                    models.DateTimeField(help_text="Null once it has been decided.", null=True),
                ),
                (
                    "policy",
                    models.ForeignKey(
                        db_index=False,
                        help_text="Null for all of them.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="incidents.policy",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.IntegerField(null=True)),
                ("key", models.TextField()),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("run_ended", "A run ended"),
                            ("check_failed", "A check failed"),
                            ("schema_changed", "A schema changed"),
                            ("dataset_late", "A dataset is late"),
                            ("incident_opened", "An incident opened"),
                            ("schedule", "On a schedule"),
                        ],
                        max_length=20,
                    ),
                ),
                ("subject", models.TextField()),
                ("headline", models.TextField()),
                ("run_id", models.UUIDField(db_index=True, null=True)),
                ("actor", models.TextField()),
                ("condition", models.TextField()),
                ("inputs", models.JSONField(default=dict)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("acted", "Acted"),
                            ("would_act", "Would act"),
                            ("declined", "Did not act"),
                        ],
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField()),
                (
                    "arose_at",
                    models.DateTimeField(help_text="When it was noticed, or its wait ended."),
                ),
                ("decided_at", models.DateTimeField()),
                (
                    "dataset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="catalog.asset",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="decisions",
                        to="incidents.incident",
                    ),
                ),
                (
                    "policy",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to="incidents.policy",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PolicyVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("definition", models.JSONField(help_text="A Rule.")),
                ("made_by", models.TextField()),
                ("made_at", models.DateTimeField()),
                ("approved_by", models.TextField()),
                ("approved_at", models.DateTimeField(null=True)),
                (
                    "policy",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="incidents.policy",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Quarantine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "partition",
                    models.CharField(blank=True, help_text="Empty for all of it.", max_length=500),
                ),
                ("reason", models.CharField(max_length=500)),
                ("made_by", models.TextField()),
                ("made_at", models.DateTimeField()),
                ("released_at", models.DateTimeField(null=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="quarantines",
                        to="catalog.asset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Maintenance",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=150, unique=True)),
                ("starts_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField()),
                ("note", models.CharField(blank=True, max_length=300)),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                (
                    "reports",
                    models.ManyToManyField(related_name="maintenance", to="incidents.report"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Impairment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "signal",
                    models.CharField(
                        choices=[
                            ("timeliness", "Timeliness"),
                            ("quality", "Quality"),
                            ("job_success", "Job success"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "severity",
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
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "finding",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="impairments",
                        to="incidents.finding",
                    ),
                ),
                (
                    "report",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="impairments",
                        to="incidents.report",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Route",
            fields=[
                (
                    "team",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="accounts.team",
                    ),
                ),
                ("pages_on_learned", models.BooleanField(default=False)),
                ("runbook", models.URLField(blank=True, max_length=1000)),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                (
                    "channels",
                    models.ManyToManyField(blank=True, related_name="+", to="outbox.channel"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Escalation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("after", models.DurationField(help_text="From the first page.")),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="outbox.channel",
                    ),
                ),
                (
                    "route",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="escalations",
                        to="incidents.route",
                    ),
                ),
            ],
            options={
                "ordering": ["after", "id"],
            },
        ),
        migrations.CreateModel(
            name="StatusPage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=150, unique=True)),
                ("description", models.CharField(blank=True, max_length=300)),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                ("reports", models.ManyToManyField(related_name="pages", to="incidents.report")),
            ],
        ),
        migrations.CreateModel(
            name="Share",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("sealed_secret", models.TextField()),
                ("created_by", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "page",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="shares",
                        to="incidents.statuspage",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StatusPeriod",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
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
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "asset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.asset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Subscriber",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asked_at", models.DateTimeField()),
                ("confirmed_at", models.DateTimeField(null=True)),
                (
                    "channel",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, to="outbox.channel"
                    ),
                ),
                (
                    "page",
                    models.ForeignKey(
                        help_text="Null for all reports.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="incidents.statuspage",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "share",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, to="incidents.share"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Unjudged",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.DateTimeField(help_text="From when it is still to be judged.")),
                ("is_replay", models.BooleanField()),
                ("retry_at", models.DateTimeField(db_index=True)),
                ("reason", models.TextField()),
                (
                    "dataset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.asset",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "verb",
                    models.CharField(
                        choices=[
                            ("retry", "Retry"),
                            ("backfill", "Backfill"),
                            ("advise", "Advise the owner"),
                            ("escalate", "Escalate"),
                            ("mute", "Mute downstream"),
                            ("quarantine", "Quarantine"),
                            ("release", "Release"),
                            ("webhook", "Call a webhook"),
                        ],
                        max_length=12,
                    ),
                ),
                ("options", models.JSONField(help_text="An Order.")),
                (
                    "key",
                    models.UUIDField(
                        help_text="Null once it may be asked again.", null=True, unique=True
                    ),
                ),
                (
                    "series",
                    models.UUIDField(
                        db_index=True, help_text="Retries of the same work.", null=True
                    ),
                ),
                ("summary", models.TextField()),
                (
                    "plan",
                    models.JSONField(default=dict, help_text="What its verb needs to remember."),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("awaiting", "Awaits approval"),
                            ("due", "Due"),
                            ("under_way", "Under way"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("declined", "Not done"),
                            ("dry_run", "Dry run"),
                        ],
                        max_length=10,
                    ),
                ),
                ("result", models.TextField()),
                ("due_at", models.DateTimeField(help_text="When to look at it next.", null=True)),
                (
                    "expires_at",
                    models.DateTimeField(help_text="Unless it has begun by then.", null=True),
                ),
                ("approved_by", models.TextField()),
                ("began_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "approver",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "follows",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="incidents.action",
                    ),
                ),
                (
                    "decision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="actions",
                        to="incidents.decision",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["due_at"],
                        name="action_due",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Follow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="follows",
                        to="catalog.asset",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="follows",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("person"), models.F("dataset"), name="one_follow"
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(fields=["state", "opened_at"], name="incident_by_state"),
        ),
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(
                condition=models.Q(("changed_at__isnull", False)),
                fields=["changed_at"],
                name="incident_untold",
            ),
        ),
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(
                condition=models.Q(("review_at__isnull", False)),
                fields=["review_at"],
                name="incident_due",
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(fields=["ended_at"], name="finding_by_end"),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(fields=["started_at"], name="finding_by_start"),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(
                condition=models.Q(("thread", None)), fields=["channel"], name="alert_held"
            ),
        ),
        migrations.AddConstraint(
            model_name="objective",
            constraint=models.UniqueConstraint(
                models.F("name"),
                condition=models.Q(("name", ""), _negated=True),
                name="one_objective_a_name",
            ),
        ),
        migrations.AddConstraint(
            model_name="objective",
            constraint=models.UniqueConstraint(
                models.F("asset"), condition=models.Q(("name", "")), name="one_target_a_report"
            ),
        ),
        migrations.AddConstraint(
            model_name="policy",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"), name="one_policy_a_name"
            ),
        ),
        migrations.AddIndex(
            model_name="occasion",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["due_at"],
                name="occasion_due",
            ),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["policy", "id"], name="decision_of_policy"),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(
                condition=models.Q(("outcome", "declined"), _negated=True),
                fields=["decided_at"],
                name="decision_fired",
            ),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(
                fields=("key", "policy"), name="one_decision_an_occasion", nulls_distinct=False
            ),
        ),
        migrations.AddConstraint(
            model_name="policyversion",
            constraint=models.UniqueConstraint(
                models.F("policy"), models.F("number"), name="one_policy_version"
            ),
        ),
        migrations.AddIndex(
            model_name="impairment",
            index=models.Index(fields=["ended_at"], name="impairment_by_end"),
        ),
    ]
