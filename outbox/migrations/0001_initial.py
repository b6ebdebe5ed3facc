import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Site",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_url", models.URLField(blank=True)),
                ("time_zone", models.CharField(blank=True, max_length=64)),
                ("mail_host", models.CharField(blank=True, max_length=253)),
                ("mail_port", models.PositiveIntegerField(default=587)),
                (
                    "mail_security",
                    models.CharField(
                        choices=[
                            ("starttls", "STARTTLS (usually port 587)"),
                            ("tls", "TLS (usually port 465)"),
                            ("none", "None (a relay on a trusted network)"),
                        ],
                        default="starttls",
                        max_length=10,
                    ),
                ),
                ("mail_username", models.CharField(blank=True, max_length=200)),
                ("sealed_mail_password", models.TextField()),
                ("mail_sender", models.EmailField(blank=True, max_length=254)),
            ],
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=150)),
                (
                    "medium",
                    models.CharField(
                        choices=[
                            ("email", "Email"),
                            ("slack", "Slack"),
                            ("teams", "Microsoft Teams"),
                            ("pagerduty", "PagerDuty"),
                            ("webhook", "Webhook"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "is_personal",
                    models.BooleanField(default=False, help_text="A follower's or a subscriber's."),
                ),
                ("sealed_address", models.TextField()),
                (
                    "sealed_secret",
                    models.TextField(help_text="Signing secrets, or PagerDuty's routing key."),
                ),
                ("shown_address", models.TextField(help_text="The part that is no secret.")),
                ("is_default", models.BooleanField(default=False)),
                ("takes_pages_only", models.BooleanField(default=False)),
                ("is_set_by_yaml", models.BooleanField(default=False)),
                (
                    "is_gone",
                    models.BooleanField(
                        default=False, help_text="It answered 410, or unsubscribed."
                    ),
                ),
                (
                    "paused_until",
                    models.DateTimeField(help_text="By Retry-After, or a rate limit.", null=True),
                ),
                ("failure", models.TextField(help_text="Why the latest try failed, if it did.")),
                (
                    "person",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FormerPager",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("thread", models.UUIDField(db_index=True)),
                ("sealed_address", models.TextField()),
                ("sealed_secret", models.TextField()),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="outbox.channel",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "public_id",
                    models.UUIDField(default=uuid.uuid4, help_text="The same on every try."),
                ),
                (
                    "thread",
                    models.UUIDField(
                        help_text="The public id of the first message about the same thing."
                    ),
                ),
                ("payload", models.JSONField()),
                ("is_page", models.BooleanField()),
                ("created_at", models.DateTimeField()),
                (
                    "due_at",
                    models.DateTimeField(help_text="Null once delivered or given up.", null=True),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("tried_at", models.DateTimeField(null=True)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "channel",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="outbox.channel",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="channel",
            constraint=models.UniqueConstraint(
                models.F("name"),
                condition=models.Q(("is_personal", False)),
                name="one_channel_a_name",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["channel", "created_at"], name="message_of_channel"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["channel", "tried_at"], name="message_by_try"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["thread", "id"],
                name="message_waiting",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("delivered_at", None), ("due_at", None)),
                fields=["channel"],
                name="message_given_up",
            ),
        ),
    ]
