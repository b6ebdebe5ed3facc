from django.urls import path

from catalog.dashboards import editing, views
from catalog.dashboards.tools.connecting import act_on_tool, edit_tool, tool_list

TOOL = "settings/dashboards/<int:tool_id>"

urlpatterns = [
    path("settings/dashboards/", tool_list, name="dashboard-tools"),
    path("settings/dashboards/new/", edit_tool, name="dashboard-tool-new"),
    path(f"{TOOL}/edit/", edit_tool, name="dashboard-tool-edit"),
    path(f"{TOOL}/sync/", act_on_tool, {"action": "synced"}, "dashboard-tool-sync"),
    path(f"{TOOL}/release/", act_on_tool, {"action": "released"}, "dashboard-tool-release"),
    path(f"{TOOL}/remove/", act_on_tool, {"action": "removed"}, "dashboard-tool-remove"),
    path("dashboards/", views.reader_list, name="dashboards"),
    path("dashboards/new/", editing.new_asset, {"kind": "dashboard"}, "dashboard-new"),
    path("dashboards/metrics/new/", editing.new_asset, {"kind": "metric"}, "metric-new"),
    path("dashboards/models/new/", editing.new_asset, {"kind": "ml_model"}, "ml_model-new"),
    path("dashboards/apis/new/", editing.new_asset, {"kind": "api"}, "api-new"),
    path("dashboards/<int:asset_id>/edit/", editing.edit_asset, name="asset-edit"),
    path("dashboards/<int:asset_id>/release/", editing.release_asset, name="asset-release"),
    path("dashboards/<int:asset_id>/retire/", editing.retire_asset, name="asset-retire"),
]
