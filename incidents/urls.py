from django.urls import path

from accounts.access import allow
from accounts.roles import EDITORS, READERS
from incidents import api, views
from incidents.status import views as status
from incidents.status.promoting import report_on

readable = allow(GET=READERS)

urlpatterns = [
    path("incidents/", views.incident_list, name="incidents"),
    path("incidents/<int:incident_id>/", views.incident_page, name="incident"),
    path("incidents/<int:incident_id>/postmortem.md", views.download_postmortem, name="postmortem"),
    path("incidents/<int:incident_id>/<str:action>/", views.act, name="incident-act"),
    path("findings/<int:finding_id>/dismiss/", views.dismiss_finding, name="finding-dismiss"),
    path("status/", status.status_page, name="status"),
    path("reports/", status.reports, name="reports"),
    path("dashboards/<int:asset_id>/report/", report_on, name="report-on"),
    path("reports/new/", status.edit_report, name="report-new"),
    path("reports/<int:report_id>/", status.edit_report, name="report-edit"),
    path("reports/<int:report_id>/release/", status.release_report, name="report-release"),
    path("reports/<int:report_id>/delete/", status.delete_report, name="report-delete"),
    path("api/v1/incidents", readable(api.IncidentList.as_view())),
    path("api/v1/incidents/<int:incident_id>", readable(api.IncidentDetail.as_view())),
    path(
        "api/v1/incidents/<int:incident_id>/<str:action>",
        allow(POST=EDITORS)(api.IncidentAction.as_view()),
    ),
    path("api/v1/reports", readable(api.ReportList.as_view())),
]
