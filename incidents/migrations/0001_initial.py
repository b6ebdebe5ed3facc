import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalog", "0001_initial"),
    ]

    operations = [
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
                (
                    "target_percent",
                    models.DecimalField(blank=True, decimal_places=3, max_digits=6, null=True),
                ),
                ("is_set_by_yaml", models.BooleanField(default=False)),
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
                (
                    "opened_at",
                    models.DateTimeField(
                        help_text="When the fault began, by the events' own times."
                    ),
                ),
                ("resolved_at", models.DateTimeField(null=True)),
                (
                    "changed_at",
                    models.DateTimeField(
                        help_text="Set until alerts have considered it.", null=True
                    ),
                ),
                ("alerted_at", models.DateTimeField(null=True)),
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
                            ("producer_silent", "Silent producer"),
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
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="findings",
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
            model_name="finding",
            index=models.Index(fields=["ended_at"], name="finding_by_end"),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(fields=["started_at"], name="finding_by_start"),
        ),
    ]
