"""Serves plotly.js from its Python package, which is never imported."""

import gzip
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from django.http import HttpResponse
from django.views.decorators.cache import cache_control

from accounts.access import Request, allow
from accounts.roles import READERS


@cache
def plotly_version() -> str:
    return distribution("plotly").version


@allow(GET=READERS)
@cache_control(private=True, max_age=365 * 24 * 3600, immutable=True)
def plotly_script(request: Request) -> HttpResponse:
    return HttpResponse(_compressed(), "text/javascript", headers={"Content-Encoding": "gzip"})


@cache
def _compressed() -> bytes:
    script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return gzip.compress(Path(str(script)).read_bytes(), compresslevel=5)
