import os

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "metadata_app.settings")

application = get_wsgi_application()
reverse("healthz")  # Imports every view now, not during someone's first request.
