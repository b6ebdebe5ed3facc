from django.db import migrations

from accounts.chain.protecting import FUNCTIONS, append_only, protect


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]
    operations = [
        migrations.RunSQL([FUNCTIONS, append_only("accounts_link"), protect("accounts_auditentry")])
    ]
