from typing import Any

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.roles import EDITORS, READERS
from catalog.api import actor_of
from catalog.defining import edit_definition
from catalog.glossary.defining import TermForm
from catalog.models import Asset, Term, TermLink
from catalog.paging import paginate


def find_terms(actor: Actor, text: str) -> QuerySet[Term]:
    terms = Term.objects.visible_to(actor).order_by(Lower("name"))
    for word in text.split()[:12]:
        has_it = Q(name__icontains=word) | Q(synonyms__icontains=word)
        terms = terms.filter(has_it | Q(definition__icontains=word))
    return terms


@allow(GET=READERS)
def glossary(request: Request) -> HttpResponse:
    terms = find_terms(request.actor, request.GET.get("q", "")).annotate(link_count=Count("links"))
    return render(request, "catalog/glossary/list.html", {"page": paginate(request, terms)})


@allow(GET=READERS)
def term_page(request: Request, term_id: int) -> HttpResponse:
    term = get_object_or_404(Term.objects.visible_to(request.actor), id=term_id)
    linked = sorted(set(term.links.values_list("asset", "column")))
    assets = Asset.objects.visible_to(request.actor).with_health().in_bulk(dict(linked))
    links = [(assets[asset_id], column) for asset_id, column in linked]
    return render(request, "catalog/glossary/term.html", {"term": term, "links": links})


@allow(GET=EDITORS, POST=EDITORS)
def edit_term(request: Request, term_id: int | None = None) -> HttpResponse:
    term = Term() if term_id is None else get_object_or_404(Term, id=term_id)
    return edit_definition(request, TermForm, term, "glossary")


class TermLinkSerializer(serializers.ModelSerializer[TermLink]):
    name = serializers.CharField(source="asset.name")

    class Meta:
        model = TermLink
        fields = ["asset", "name", "column"]


class TermSerializer(serializers.ModelSerializer[Term]):
    links = TermLinkSerializer(many=True)

    class Meta:
        model = Term
        fields = ["id", "name", "definition", "synonyms", "owner", "links", "is_set_by_yaml"]


@extend_schema(parameters=[OpenApiParameter("q")])
class TermList(generics.ListAPIView[Term]):
    """The glossary."""

    serializer_class = TermSerializer
    queryset = Term.objects.none()

    def get_queryset(self) -> Any:
        terms = find_terms(actor_of(self.request), self.request.query_params.get("q", ""))
        return terms.prefetch_related("links__asset")
