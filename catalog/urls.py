from django.urls import include, path

from accounts.access import allow
from accounts.roles import ANY_ROLE, EDITORS, READERS
from catalog.assets import api as assets_api
from catalog.consumers import views as consumers
from catalog.identity import views as identity
from catalog.ingest import api as ingest_api
from catalog.ingest import views as ingest
from catalog.ingest.loads import receive_loads
from catalog.releases import views as releases
from catalog.releases.api import receive_artifacts
from catalog.runs import views as runs
from catalog.runs.api import RunDetail
from catalog.search.api import DatasetList, FacetList
from catalog.search.views import catalog_page
from catalog.sheets import views as sheets

readable = allow(GET=READERS)

urlpatterns = [
    # First, since URLs are tried in order and this one is called the most.
    path("api/v1/lineage", ingest_api.receive_event),
    path("api/v1/lineage/batch", ingest_api.receive_batch),
    path("api/v1/loads", receive_loads),
    path("api/v1/sheets", allow(POST=EDITORS)(sheets.Sheets.as_view())),
    path("api/v1/dbt", receive_artifacts),
    path("api/v1/ingestion", allow(GET=ANY_ROLE)(ingest_api.Ingestion.as_view())),
    path("api/v1/datasets", readable(DatasetList.as_view())),
    path("api/v1/events/<int:event_id>", readable(ingest.RawEvent.as_view())),
    path("api/v1/facets", readable(FacetList.as_view())),
    path("api/v1/datasets/<int:dataset_id>", readable(assets_api.DatasetDetail.as_view())),
    path("api/v1/datasets/<int:dataset_id>/checks", readable(assets_api.DatasetChecks.as_view())),
    path("", include("catalog.lineage.urls")),
    path("api/v1/runs/<uuid:run_id>", readable(RunDetail.as_view())),
    path("", include("catalog.dashboards.urls")),
    path("", include("catalog.warehouses.urls")),
    path("catalog/", catalog_page, name="catalog"),
    path("", include("catalog.assets.urls")),
    path("datasets/<int:dataset_id>/consumers/new/", consumers.register, name="consumer-new"),
    path("consumers/", consumers.consumer_list, name="consumers"),
    path("consumers/<int:registration_id>/", consumers.edit_registration, name="consumer-edit"),
    path(
        "consumers/<int:registration_id>/retire/",
        consumers.retire_registration,
        name="consumer-retire",
    ),
    path("catalog/export/", sheets.export_sheet, name="sheet-export"),
    path("catalog/sheets/new/", sheets.import_page, name="sheet-import"),
    path("settings/naming/", identity.naming_page, name="naming"),
    path("settings/naming/merge/", identity.merge, name="merge"),
    path("settings/naming/rules/new/", identity.add_rule, name="rule-new"),
    path("settings/naming/rules/<int:rule_id>/remove/", identity.remove_rule, name="rule-remove"),
    path("settings/naming/aliases/new/", identity.add_alias, name="alias-new"),
    path(
        "settings/naming/aliases/<int:alias_id>/remove/", identity.remove_alias, name="alias-remove"
    ),
    path("jobs/", runs.job_list, name="jobs"),
    path("releases/", releases.release_list, name="releases"),
    path("releases/<int:release_id>/<str:kind>.json", releases.download, name="release-file"),
    path("connect/", ingest.connect_page, name="connect"),
    path("ingestion/", ingest.ingestion_page, name="ingestion"),
    path("ingestion/retry/", ingest.retry, name="retry-all"),
    path("events/<int:event_id>/", ingest.raw_event, name="event"),
    path("events/<int:event_id>/retry/", ingest.retry, name="retry"),
]
