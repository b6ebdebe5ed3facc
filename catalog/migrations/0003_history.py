from django.db import migrations

from accounts.chain.protecting import protect


class Migration(migrations.Migration):
    dependencies = [("catalog", "0002_storage"), ("accounts", "0002_chain")]
    operations = [migrations.RunSQL([protect("catalog_revision")])]
