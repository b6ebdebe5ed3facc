from typing import Any

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.access import Request, allow
from accounts.roles import READERS
from catalog.assets.columns import described_columns
from catalog.assets.curating import curation_of
from catalog.assets.lookup import get_dataset
from catalog.assets.overview import overview_of
from catalog.assets.refreshing import details_of
from catalog.assets.restricting import may_see_dataset, withhold_errors
from catalog.checks.panels import checks_panel
from catalog.classifying.suggesting import suggestions_for
from catalog.consumers.panels import consumers_panel
from catalog.dashboards.describing import describe
from catalog.history.views import history_panel
from catalog.lineage.coverage import coverage_of
from catalog.lineage.impact import reach
from catalog.models import Access, Asset, DatasetName, Edge, Kind, Run, TermLink
from catalog.paging import paginate
from catalog.parsing.facts import DatasetDetails, value_of
from catalog.schemas.history import versions_of
from catalog.warehouses.connecting import tables_of
from catalog.warehouses.panels import drift_panel, profile_panel
from incidents.models import Incident, IncidentState
from incidents.monitors.freshness import promise_of
from incidents.monitors.views import monitors_context
from metadata_app.console.metric import metric_page

TABS = (
    "columns",
    "lineage",
    "checks",
    "profile",
    "drift",
    "monitors",
    "schema",
    "runs",
    "consumers",
    "sensitivity",
    "history",
)
SCANNED_TABS = ("profile", "drift")
ROWS_SHOWN = 50
COLUMNS_SHOWN = 100


@allow(GET=READERS)
def dataset_page(request: Request, dataset_id: int) -> HttpResponse:
    actor = request.actor
    dataset = get_dataset(actor, dataset_id)
    if dataset.id != dataset_id:
        return redirect(dataset)
    if dataset.kind == Kind.METRIC and request.GET.get("tab") != "monitors":
        return metric_page(request, dataset)
    crawled = next(iter(tables_of(dataset)), None)
    is_measured = crawled and may_see_dataset(actor, dataset)
    tabs = [each for each in TABS if is_measured or each not in SCANNED_TABS]
    if dataset.kind not in (Kind.DATASET, Kind.METRIC) and "tab" not in request.GET:
        return render(request, "catalog/dashboards/page.html", describe(dataset, actor))
    tab = asked if (asked := request.GET.get("tab", "")) in tabs else TABS[0]
    names = list(dataset.names.order_by("namespace", "name"))
    details = details_of([name.details for name in names])
    declared = value_of(details.declared_checks) or ()
    incidents = Incident.objects.visible_to(actor).filter(state=IncidentState.OPEN)
    overview = overview_of(dataset, details, crawled, actor)
    links = list(dataset.term_links.select_related("term").order_by("term__name"))
    context: dict[str, Any] = {
        "dataset": dataset,
        "tab": tab,
        "tabs": tabs,
        "crawled": crawled,
        "quality_word": "Not run yet" if declared and dataset.quality == "unmonitored" else "",
        "other_names": [
            n for n in names if (n.namespace, n.name) != (dataset.namespace, dataset.name)
        ],
        "overview": overview,
        "successor": get_dataset(actor, overview.successor_id) if overview.successor_id else None,
        "terms": [link.term for link in links if not link.column],
        "last_load": Access.objects.filter(name__in=names, loaded_at=dataset.last_loaded_at).first()
        if dataset.last_loaded_at
        else None,
        "freshness_rules": promise_of(dataset.id),
        "is_followed": dataset.follows.filter(person=actor.person_id or 0).exists(),
        "upstream": reach([dataset.id], "upstream", actor),
        "downstream": reach([dataset.id], "downstream", actor),
        "incidents": incidents.filter(
            Q(findings__dataset=dataset, findings__ended_at=None) | Q(root_dataset=dataset)
        ).distinct(),
    }
    if tab == "columns":
        context |= _columns_panel(request, dataset, details, links)
    elif tab == "sensitivity":
        columns = described_columns(dataset.columns, details, curation_of(dataset))
        context["classified"] = [each for each in columns if each.sensitivity]
        context["suggestions"] = suggestions_for(dataset)
    elif tab == "history":
        context |= history_panel(request, dataset)
    elif tab == "lineage":
        context["coverage"] = coverage_of(dataset)
        edges = Edge.objects.filter(downstream=dataset).select_related("upstream", "job")
        context["edges"] = edges.order_by("-is_current", "-last_seen_at")[:ROWS_SHOWN]
    elif tab == "checks":
        context |= checks_panel(dataset, declared, actor)
    elif tab == "profile":
        context |= profile_panel(dataset, request.GET.get("column", ""))
    elif tab == "drift":
        context |= drift_panel(dataset)
    elif tab == "monitors":
        context |= monitors_context(dataset, actor)
    elif tab == "schema":
        context["versions"] = versions_of(dataset, actor)
    elif tab == "runs":
        context["accesses"] = _recent_accesses(request, names)
    else:
        context |= consumers_panel(dataset, actor)
    return render(request, "metadata_app/console/dataset.html", context)


def _columns_panel(
    request: Request, dataset: Asset, details: DatasetDetails, links: list[TermLink]
) -> dict[str, Any]:
    reported, find = dataset.columns, request.GET.get("find", "").strip().casefold()
    columns = described_columns(reported, details, curation_of(dataset))
    found = [each for each in columns if find in f"{each.name} {each.description}".casefold()]
    return {
        "column_count": len(columns),
        "required": {each.name for each in reported if each.is_nullable is False},
        "column_links": [link for link in links if link.column],
        "page": paginate(request, found, size=COLUMNS_SHOWN),
    }


def _recent_accesses(request: Request, names: list[DatasetName]) -> list[tuple[Access, Run]]:
    # One index scan a name: asked together, PostgreSQL would sort the whole history.
    recent = [a for name in names for a in name.accesses.order_by("-happened_at")[:ROWS_SHOWN]]
    recent.sort(key=lambda access: access.happened_at, reverse=True)
    runs = Run.objects.visible_to(request.actor).for_list().in_bulk([a.activity_id for a in recent])
    withhold_errors(request.actor, runs.values())
    return [(a, runs[a.activity_id]) for a in recent[:ROWS_SHOWN] if a.activity_id in runs]
