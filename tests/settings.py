"""The product's settings, on a data folder that ends with the test run."""

import atexit
import os
import shutil
import tempfile

os.environ["HEADWATER_HOME"] = tempfile.mkdtemp(prefix="headwater-tests-")
atexit.register(shutil.rmtree, os.environ["HEADWATER_HOME"], ignore_errors=True)
for name in ("DATABASE_URL", "CELERY_BROKER_URL", "HEADWATER_URL", "HEADWATER_TOKEN"):
    os.environ.pop(name, None)

from metadata_app.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Django empties a test database by TRUNCATE, which the append-only tables otherwise refuse.
DATABASES["default"]["OPTIONS"]["options"] = "-c headwater.allow=TRUNCATE"  # noqa: F405
# Or each test's client would list every static file before its first request.
WHITENOISE_AUTOREFRESH = True
