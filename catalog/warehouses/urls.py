from django.urls import path

from accounts.access import allow
from accounts.roles import EDITORS, READERS
from catalog.checks import views as checks
from catalog.warehouses import api, views

readable = allow(GET=READERS)

urlpatterns = [
    path("api/v1/sources", readable(api.SourceList.as_view())),
    path("api/v1/scans", allow(POST=EDITORS)(api.Scans.as_view())),
    path("api/v1/scans/<int:scan_id>", readable(api.ScanDetail.as_view())),
    path("api/v1/datasets/<int:dataset_id>/drift", readable(api.DatasetDrift.as_view())),
    path("api/v1/datasets/<int:dataset_id>/profiles", readable(api.DatasetProfiles.as_view())),
    path("api/v1/datasets/<int:dataset_id>/samples", readable(api.MetricSamples.as_view())),
    path("sources/", views.source_list, name="sources"),
    path("sources/<int:source_id>/", views.source_page, name="source"),
    path("sources/<int:source_id>/scan/", views.scan_now, name="source-scan"),
    path("settings/sources/new/", views.edit_source, name="source-new"),
    path("settings/sources/<int:source_id>/", views.edit_source, name="source-edit"),
    path("settings/sources/<int:source_id>/remove/", views.remove, name="source-remove"),
    path("settings/approvals/checks/<int:rule_id>/", checks.approve_check, name="check-approve"),
    path(
        "settings/approvals/metrics/<int:dataset_id>/", views.approve_metric, name="metric-approve"
    ),
    path("datasets/<int:dataset_id>/checks/new/", checks.add_check, name="check-new"),
    path("datasets/<int:dataset_id>/checks/accept/", checks.accept_suggestion, name="check-accept"),
    path("datasets/<int:dataset_id>/scan/", checks.run_now, name="dataset-scan"),
    path("datasets/<int:dataset_id>/scan/edit/", checks.edit_plan, name="scan-plan"),
    path("checks/<int:rule_id>/", checks.check_page, name="check"),
    path("checks/<int:rule_id>/edit/", checks.edit_check, name="check-edit"),
    path("checks/<int:rule_id>/remove/", checks.remove_check, name="check-remove"),
    path("checks/<int:rule_id>/release/", checks.release_check, name="check-release"),
]
