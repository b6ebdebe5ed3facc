from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("incidents", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Doubt",
            fields=[
                ("run_id", models.UUIDField(primary_key=True, serialize=False)),
                ("due_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="airflow",
            name="error",
            field=models.TextField(
                db_default="", help_text="Why it last gave no answer about a skip."
            ),
        ),
        migrations.AddField(
            model_name="airflow",
            name="error_at",
            field=models.DateTimeField(null=True),
        ),
    ]
