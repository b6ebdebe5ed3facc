from django.http import HttpResponse
from django.shortcuts import render

from accounts.access import Request
from catalog.dashboards.describing import describe
from catalog.models import Asset, Metric
from catalog.warehouses.panels import metric_panel


def metric_page(request: Request, asset: Asset) -> HttpResponse:
    """`metric` is None for one that a tool reports."""
    metric = Metric.objects.filter(asset=asset).select_related("dataset").first()
    context = describe(asset, request.actor) | {"metric": metric}
    if metric:
        context |= metric_panel(metric, request.GET.get("days", ""))
    return render(request, "metadata_app/console/metric.html", context)
