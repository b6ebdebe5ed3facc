"""The baseline for single POSTs: a Django view that inserts the body, with no middleware."""

import django
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection
from django.http import HttpResponse
from django.urls import path

from headwater.home import Home
from metadata_app.operations.database import connection_parameters


def insert(request):
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO bare_event (body) VALUES (%s)", [request.body.decode()])
    return HttpResponse(status=201)


urlpatterns = [path("api/v1/lineage", insert)]
database = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "CONN_MAX_AGE": None}
settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": database | {"OPTIONS": connection_parameters(Home.configured())}},
)
django.setup()
application = WSGIHandler()
