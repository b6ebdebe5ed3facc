from typing import Any

from django.db import migrations
from pgmq.install import get_embedded_install_sql


def install_queue(apps: Any, schema_editor: Any) -> None:
    """Celery's broker, as plain SQL: it needs no extension."""
    with schema_editor.connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('pgmq.meta')")
        if cursor.fetchone()[0] is None:
            cursor.execute(get_embedded_install_sql())
        # Made here, since the processes that start together would race to make it.
        cursor.execute("SELECT pgmq.create('celery'), pgmq.create('scans')")


class Migration(migrations.Migration):
    dependencies = [("metadata_app", "0001_initial")]
    operations = [migrations.RunPython(install_queue, migrations.RunPython.noop)]
