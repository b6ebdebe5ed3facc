from django.urls import path

from accounts.access import allow
from accounts.roles import EDITORS, READERS
from catalog.lineage import api

readable = allow(GET=READERS)
DATASET = "api/v1/datasets/<int:dataset_id>"

urlpatterns = [
    path(f"{DATASET}/lineage", readable(api.DatasetLineage.as_view())),
    path(f"{DATASET}/edges", readable(api.DatasetEdges.as_view())),
    path(f"{DATASET}/coverage", readable(api.DatasetCoverage.as_view())),
    path(f"{DATASET}/impact", readable(api.DatasetImpact.as_view())),
    path(f"{DATASET}/impact.csv", readable(api.DatasetImpact.as_view(as_csv=True))),
    path("api/v1/unread-sql", readable(api.UnreadSql.as_view())),
    path("api/v1/corrections", allow(GET=READERS, POST=EDITORS)(api.Corrections.as_view())),
    path(
        "api/v1/corrections/<int:correction_id>/withdraw",
        allow(POST=EDITORS)(api.Withdrawal.as_view()),
    ),
]
