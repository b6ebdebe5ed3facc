from functools import partial

from django.urls import URLPattern, path

from accounts.access import allow
from accounts.roles import PUBLIC, STATUS_READERS, Roles
from incidents.status import page, subscribing, views
from incidents.status.promoting import report_on


def for_audience(prefix: str, name: str, roles: Roles) -> list[URLPattern]:
    """`partial` gives each route a view of its own to carry its rule."""
    readable = allow(GET=roles)
    return [
        path(prefix, readable(partial(page.status_page)), name=name),
        path(f"{prefix}feed.atom", readable(partial(page.feed))),
        path(f"{prefix}badge.svg", readable(partial(page.badge))),
        path(f"{prefix}reports/<int:report_id>/badge.svg", readable(partial(page.badge))),
        path(f"{prefix}subscribe/", allow(POST=roles)(partial(subscribing.subscribe))),
    ]


urlpatterns = [
    *for_audience("status/", "status", STATUS_READERS),
    *for_audience("status/<int:page_id>/", "status-page", STATUS_READERS),
    *for_audience("shared/<str:secret>/", "shared", PUBLIC),
    path("subscription/<str:token>/", subscribing.confirm, name="subscription-confirm"),
    path("reports/", views.reports, name="reports"),
    path("dashboards/<int:asset_id>/report/", report_on, name="report-on"),
    path("reports/new/", views.edit_report, name="report-new"),
    path("reports/<int:report_id>/", views.edit_report, name="report-edit"),
    path("reports/<int:report_id>/release/", views.release_report, name="report-release"),
    path("reports/<int:report_id>/delete/", views.delete_report, name="report-delete"),
    path("reports/pages/new/", views.edit_page, name="page-new"),
    path("reports/pages/<int:page_id>/edit/", views.edit_page, name="page-edit"),
    path("reports/maintenance/new/", views.edit_maintenance, name="maintenance-new"),
    path(
        "reports/maintenance/<int:maintenance_id>/edit/",
        views.edit_maintenance,
        name="maintenance-edit",
    ),
    path("settings/shares/<int:page_id>/", views.shares, name="shares"),
]
