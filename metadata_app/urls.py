from django.urls import include, path

from accounts.access import allow
from accounts.roles import EDITORS
from metadata_app.console.dataset import dataset_page
from metadata_app.console.plotly_script import plotly_script
from metadata_app.definitions.api import Definitions
from metadata_app.leadership.views import leadership, rows_page

urlpatterns = [
    path("", include("catalog.urls")),
    path("", include("catalog.contracts.urls")),
    path("", include("incidents.policies.urls")),
    path("", include("incidents.urls")),
    path("", include("incidents.gate.urls")),
    path("", include("incidents.monitors.urls")),
    path("", include("incidents.alerts.urls")),
    path("", include("outbox.urls")),
    path("", include("accounts.urls")),
    path("", include("metadata_app.console.urls")),
    path("", include("metadata_app.operations.urls")),
    path("datasets/<int:dataset_id>/", dataset_page, name="dataset"),
    path("api/v1/definitions", allow(POST=EDITORS)(Definitions.as_view())),
    path("charts/plotly.js", plotly_script, name="plotly"),
    path("leadership/", leadership, name="leadership"),
    path("leadership/<str:key>/", rows_page, name="leadership-rows"),
]

handler400 = "metadata_app.errors.bad_request"
handler403 = "metadata_app.errors.forbidden"
handler404 = "metadata_app.errors.not_found"
handler500 = "metadata_app.errors.server_error"
