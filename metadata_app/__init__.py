"""Assembles Headwater: settings, URLs, Celery, and what spans the layers."""
