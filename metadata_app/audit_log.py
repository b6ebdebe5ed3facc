"""The audit log as admins search and export it."""

import django_filters
import msgspec
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.http import HttpResponseBase
from django.shortcuts import render
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework import generics, serializers

from accounts.access import Request, allow, refuse
from accounts.models import AuditEntry
from accounts.roles import ADMINS
from catalog.paging import paginate
from catalog.sheets.writing import csv_download

FIELDS = ("id", "happened_at", "actor", "action", "subject", "details")
MOST_EXPORTED = 200_000


class AuditFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(method="with_text", help_text="Text in any field.")
    actor = django_filters.CharFilter(lookup_expr="iexact")
    action = django_filters.CharFilter(lookup_expr="istartswith", help_text="Or its beginning.")
    since = django_filters.DateFilter("happened_at", "date__gte")
    until = django_filters.DateFilter("happened_at", "date__lte")

    def with_text(self, entries: QuerySet[AuditEntry], _: str, text: str) -> QuerySet[AuditEntry]:
        anywhere = Q()
        for field in ("actor", "action", "subject", "detail_text"):
            anywhere |= Q((f"{field}__icontains", text))
        return entries.alias(detail_text=Cast("details", TextField())).filter(anywhere)


@allow(GET=ADMINS)
def audit_page(request: Request) -> HttpResponseBase:
    filters = AuditFilter(request.GET, AuditEntry.objects.order_by("-id"))
    entries = filters.qs if filters.is_valid() else AuditEntry.objects.none()
    if request.GET.get("format") != "csv" or filters.errors:
        context = {"page": paginate(request, entries), "form": filters.form}
        return render(request, "metadata_app/audit.html", context)
    if entries[MOST_EXPORTED:].exists():
        return refuse(request, 400, f"That is over {MOST_EXPORTED:,} entries. Choose fewer days.")
    rows = (
        (id_, at.isoformat(), *who_and_what, msgspec.json.encode(details).decode())
        for id_, at, *who_and_what, details in entries.values_list(*FIELDS).iterator()
    )
    return csv_download("audit", FIELDS, rows)


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    class Meta:
        model = AuditEntry
        fields = FIELDS


class AuditList(generics.ListAPIView[AuditEntry]):
    """The audit log, newest first."""

    queryset = AuditEntry.objects.order_by("-id")
    serializer_class = AuditEntrySerializer
    filter_backends = [DjangoFilterBackend]
    filterset_class = AuditFilter
