from django.urls import path

from catalog.dashboards import editing

urlpatterns = [
    path("dashboards/new/", editing.new_asset, {"kind": "dashboard"}, "dashboard-new"),
    path("dashboards/metrics/new/", editing.new_asset, {"kind": "metric"}, "metric-new"),
    path("dashboards/models/new/", editing.new_asset, {"kind": "ml_model"}, "ml_model-new"),
    path("dashboards/apis/new/", editing.new_asset, {"kind": "api"}, "api-new"),
    path("dashboards/<int:asset_id>/edit/", editing.edit_asset, name="asset-edit"),
    path("dashboards/<int:asset_id>/release/", editing.release_asset, name="asset-release"),
    path("dashboards/<int:asset_id>/retire/", editing.retire_asset, name="asset-retire"),
]
