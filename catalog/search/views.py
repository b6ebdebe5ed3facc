from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.vary import vary_on_headers

from accounts.access import Request, allow
from accounts.roles import READERS
from catalog.paging import paginate
from catalog.search.searching import Search


@allow(GET=READERS)
@vary_on_headers("HX-Request")
def catalog_page(request: Request) -> HttpResponse:
    search = Search(request.actor, request.GET)
    hits = search.results()
    page = paginate(request, hits, size=25)
    search.explain(page.rows)
    context = {"search": search, "total": len(hits), "facets": search.facets(), "page": page}
    template = "_results.html" if request.htmx else "catalog.html"
    return render(request, f"catalog/search/{template}", context)
