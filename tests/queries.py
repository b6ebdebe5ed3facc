from unittest.mock import patch

import psycopg

from accounts import tokens


def count_queries(api, path):
    """Django's own count misses those that `catalog.sql` sends."""
    tokens._find.cache_clear()
    execute = psycopg.Cursor.execute
    with patch.object(psycopg.Cursor, "execute", autospec=True, side_effect=execute) as counted:
        assert api.client.get(path).status_code == 200, path
    return counted.call_count
