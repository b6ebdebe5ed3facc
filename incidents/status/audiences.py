"""Which status page a request is for: all reports, a named page, or one behind a share link."""

from dataclasses import dataclass

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import reverse

from accounts.access import Request
from accounts.tokens import digest_of
from incidents.models import Report, Share, StatusPage
from incidents.status.reports import visible_reports


@dataclass(frozen=True)
class Audience:
    reports: QuerySet[Report]
    path: str
    page: StatusPage | None = None
    share: Share | None = None

    @property
    def title(self) -> str:
        return self.page.name if self.page else "Data status"


def audience_of(request: Request, page_id: int | None = None, secret: str = "") -> Audience:
    if secret:
        share = get_object_or_404(Share.objects.select_related("page"), digest=digest_of(secret))
        return Audience(
            share.page.reports.all(), reverse("shared", args=[secret]), share.page, share
        )
    reports = visible_reports(request.actor)
    if page_id is None:
        return Audience(reports, reverse("status"))
    page = get_object_or_404(StatusPage.objects.visible_to(request.actor), id=page_id)
    return Audience(reports.filter(pages=page), page.get_absolute_url(), page)
