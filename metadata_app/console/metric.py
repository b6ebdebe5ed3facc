from django.http import HttpResponse
from django.shortcuts import render

from accounts.access import Request
from catalog.dashboards.describing import describe
from catalog.models import Asset, Metric


def metric_page(request: Request, asset: Asset) -> HttpResponse:
    """`metric` is None for one that a tool reports."""
    metric = Metric.objects.filter(asset=asset).select_related("dataset").first()
    context = describe(asset, request.actor) | {"metric": metric}
    return render(request, "metadata_app/console/metric.html", context)
