from django.urls import include, path

from accounts.access import allow
from accounts.roles import EDITORS, READERS, STATUS_READERS
from incidents import api, views
from incidents.slos import views as slos

readable = allow(GET=READERS)

urlpatterns = [
    path("", include("incidents.status.urls")),
    path("slos/", slos.objective_list, name="slos"),
    path("slos/new/", slos.edit_objective, name="slo-new"),
    path("slos/<int:objective_id>/", slos.objective_page, name="slo"),
    path("slos/<int:objective_id>/edit/", slos.edit_objective, name="slo-edit"),
    path("api/v1/slos", readable(slos.ObjectiveList.as_view())),
    path("incidents/", views.incident_list, name="incidents"),
    path("incidents/<int:incident_id>/", views.incident_page, name="incident"),
    path("incidents/<int:incident_id>/postmortem.md", views.download_postmortem, name="postmortem"),
    path("incidents/<int:incident_id>/<str:action>/", views.act, name="incident-act"),
    path("findings/<int:finding_id>/dismiss/", views.dismiss_finding, name="finding-dismiss"),
    path("api/v1/incidents", readable(api.IncidentList.as_view())),
    path("api/v1/incidents/<int:incident_id>", readable(api.IncidentDetail.as_view())),
    path(
        "api/v1/incidents/<int:incident_id>/<str:action>",
        allow(POST=EDITORS)(api.IncidentAction.as_view()),
    ),
    path("api/v1/reports", allow(GET=STATUS_READERS)(api.ReportList.as_view())),
]
