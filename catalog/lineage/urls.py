from django.urls import path

from accounts.access import allow
from accounts.roles import EDITORS, READERS
from catalog.lineage import api, edge_views, views

readable = allow(GET=READERS)
DATASET = "api/v1/datasets/<int:dataset_id>"

urlpatterns = [
    path("lineage/", views.graph_page, name="lineage"),
    path("lineage/unread/", views.unread_page, name="unread-sql"),
    path("lineage/edges/<int:upstream_id>/<int:downstream_id>/", edge_views.edge_page, name="edge"),
    path("lineage/corrections/new/", edge_views.new_correction, name="correction-new"),
    path(
        "lineage/corrections/<int:correction_id>/withdraw/",
        edge_views.withdraw_correction,
        name="correction-withdraw",
    ),
    path("datasets/<int:dataset_id>/impact/", views.impact_page, name="impact"),
    path(f"{DATASET}/lineage", readable(api.DatasetLineage.as_view())),
    path(f"{DATASET}/edges", readable(api.DatasetEdges.as_view())),
    path(f"{DATASET}/coverage", readable(api.DatasetCoverage.as_view())),
    path(f"{DATASET}/impact", readable(api.DatasetImpact.as_view())),
    path(
        f"{DATASET}/impact.csv", readable(api.DatasetImpact.as_view(as_csv=True)), name="impact-csv"
    ),
    path("api/v1/unread-sql", readable(api.UnreadSql.as_view())),
    path("api/v1/corrections", allow(GET=READERS, POST=EDITORS)(api.Corrections.as_view())),
    path(
        "api/v1/corrections/<int:correction_id>/withdraw",
        allow(POST=EDITORS)(api.Withdrawal.as_view()),
    ),
]
