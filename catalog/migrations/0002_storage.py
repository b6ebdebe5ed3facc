from django.db import migrations

# lz4 compresses several times faster than the default, where the server was built with it.
COMPRESS_QUICKLY = """
    DO $$ BEGIN
        ALTER TABLE catalog_event ALTER body SET COMPRESSION lz4;
        ALTER TABLE catalog_content ALTER body SET COMPRESSION lz4;
        ALTER TABLE catalog_run ALTER facts SET COMPRESSION lz4;
    EXCEPTION WHEN feature_not_supported THEN NULL;
    END $$
"""
# Each load rewrites these rows. With room on their page, that touches no index.
LEAVE_ROOM = [
    f"ALTER TABLE catalog_{table} SET (fillfactor = 80)"
    for table in ("asset", "datasetname", "edge", "job")
]


class Migration(migrations.Migration):
    dependencies = [("catalog", "0001_initial")]
    operations = [migrations.RunSQL([COMPRESS_QUICKLY, *LEAVE_ROOM], migrations.RunSQL.noop)]
