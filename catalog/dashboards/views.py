from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render

from accounts.access import Request, allow
from accounts.roles import READERS
from catalog.lineage.health import health_beneath
from catalog.models import Asset, Kind
from catalog.models.assets import CONSUMING
from catalog.paging import paginate

TABS = (Kind.DASHBOARD, Kind.METRIC, Kind.ML_MODEL, Kind.API)


@allow(GET=READERS)
def reader_list(request: Request) -> HttpResponse:
    kind = next((each for each in TABS if each == request.GET.get("kind")), TABS[0])
    assets = Asset.objects.visible_to(request.actor).datasets()
    assets = assets.filter(kind__in=CONSUMING, is_removed=False)
    counts = dict(assets.values_list("kind").annotate(Count("id")))
    page = paginate(request, assets.filter(kind=kind).with_health().order_by("leaf", "id"))
    healths = health_beneath({each.id: each.health for each in page.rows}, request.actor)
    context = {
        "kind": kind,
        "noun": kind.label if kind in TABS[2:] else kind.value,
        "tabs": [(each, counts.get(each, 0)) for each in TABS],
        "page": page,
        "rows": [(asset, healths[asset.id]) for asset in page.rows],
    }
    return render(request, "catalog/dashboards/list.html", context)
