"""The graph, the impact, and the list of SQL that was not read."""

import re
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from accounts.access import Request, allow
from accounts.roles import READERS
from catalog.assets.lookup import get_dataset
from catalog.assets.names import NoSuchDataset, find_dataset
from catalog.lineage.affected import impact_of
from catalog.lineage.asking import ImpactQuestion, LineageQuestion
from catalog.lineage.coverage import unread_sql
from catalog.lineage.drawing import draw
from catalog.lineage.graphs import MAX_CARDS, View, graph_of
from catalog.models import Asset, Correction, Health
from catalog.models.assets import CONSUMING
from catalog.paging import paginate
from catalog.search.searching import Search

HOPS = (1, 2, 3, 4, 5, 10)
GROUPS = ("schema", "layer")
SUGGESTED = 12
ROWS_SHOWN = 50


@allow(GET=READERS)
def graph_page(request: Request) -> HttpResponse:
    asked = request.GET
    if not re.fullmatch(r"[0-9]{1,18}", asked.get("focus", "")):
        return _start_page(request)
    asset = get_dataset(request.actor, int(asked["focus"]))
    question = LineageQuestion(asked, asset)
    question.is_valid()
    given = question.cleaned_data
    view = View(
        focus=asset.id,
        hops=next((hops for hops in HOPS if str(hops) == asked.get("hops")), 2),
        column=given.get("column"),
        as_of=given.get("as_of"),
        group=asked["group"] if asked.get("group") in GROUPS else "",
        **{name: tuple(asked.getlist(name)) for name in ("open", "more", "cols", "apart")},
    )
    graph = graph_of(view, request.actor)
    context = {
        "asset": asset,
        "view": view,
        "question": question,
        "is_list": asked.get("view") == "list",
        "column_options": question.column_options(view.as_of),
        "hop_choices": HOPS,
        "groups": GROUPS,
        "limit": graph.is_cut_short and MAX_CARDS,
        "has_no_path": view.column and not graph.steps,
        **draw(graph, view, asked),
    }
    context["listed"] = [(card, context["feeders"].get(card.node.key)) for card in context["cards"]]
    return render(request, "catalog/lineage/graph.html", context)


def _start_page(request: Request) -> HttpResponse:
    assets = Asset.objects.visible_to(request.actor).datasets().defer("description")
    context: dict[str, Any] = {"unread_count": unread_sql(request.actor).count()}
    if words := request.GET.get("q", "").strip():
        try:
            return redirect(f"{reverse('lineage')}?focus={find_dataset(assets, words, False).id}")
        except NoSuchDataset:
            context["matches"] = Search(request.actor, request.GET).results()[:SUGGESTED]
    at_fault = assets.filter(status__health__in=(Health.RED, Health.YELLOW))
    readers = assets.filter(kind__in=CONSUMING, is_removed=False)
    corrections = Correction.objects.visible_to(request.actor).filter(withdrawn_at=None)
    context |= {
        "words": words,
        "at_fault": at_fault.with_health().order_by("status__health", "leaf")[:SUGGESTED],
        "readers": readers.order_by("-is_certified", "leaf")[:SUGGESTED],
        "corrections": corrections.select_related("upstream", "downstream").order_by("-id")[
            :SUGGESTED
        ],
    }
    return render(request, "catalog/lineage/start.html", context)


@allow(GET=READERS)
def impact_page(request: Request, dataset_id: int) -> HttpResponse:
    asset = get_dataset(request.actor, dataset_id)
    question = ImpactQuestion(request.GET, asset)
    context: dict[str, Any] = {
        "asset": asset,
        "question": question,
        "column_options": question.column_options(),
    }
    if question.is_valid():
        impact = impact_of(asset.id, request.actor, **question.arguments)
        lists: list[Any] = [
            impact.datasets,
            impact.dashboards,
            impact.plan.steps if impact.plan else [],
        ]
        datasets, dashboards, steps = (paginate(request, each, ROWS_SHOWN) for each in lists)
        context |= {
            "impact": impact,
            "unread_count": unread_sql(request.actor).filter(asset__kind__in=CONSUMING).count(),
            "confirmed": [each for each in datasets.rows if each.confirmed_by],
            "possible": [each for each in datasets.rows if not each.confirmed_by],
            "readers": dashboards.rows + (impact.reports if dashboards.number == 1 else []),
            "reader_count": len(impact.dashboards) + len(impact.reports),
            "steps": steps.rows,
            "page": max(datasets, dashboards, steps, key=lambda page: page.has_next),
        }
    return render(request, "catalog/lineage/impact.html", context)


@allow(GET=READERS)
def unread_page(request: Request) -> HttpResponse:
    page = paginate(request, unread_sql(request.actor))
    return render(request, "catalog/lineage/unread.html", {"page": page})
