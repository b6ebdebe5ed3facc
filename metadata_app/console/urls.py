from django.urls import path

from accounts.access import allow
from accounts.roles import EDITORS, READERS
from metadata_app.console import api, compare, dataset_history, run
from metadata_app.console.heatmaps.views import Heatmaps, heatmap_page
from metadata_app.console.job import job_page
from metadata_app.console.jump import jump
from metadata_app.console.overview import overview
from metadata_app.console.run_list import run_list

readable, editable = allow(GET=READERS), allow(POST=EDITORS)

urlpatterns = [
    path("", overview, name="console"),
    path("heatmaps/", heatmap_page, name="heatmaps"),
    path("jump/", jump, name="jump"),
    path("runs/", run_list, name="runs"),
    path("runs/<uuid:run_id>/", run.run_page, name="run"),
    path("runs/<uuid:run_id>/compare/", compare.compare_runs_page, name="run-compare"),
    path("runs/<uuid:run_id>/mark/", run.mark_run, name="run-mark"),
    path("jobs/<uuid:job_key>/", job_page, name="job"),
    path(
        "releases/<int:release_id>/compare/", compare.compare_releases_page, name="release-compare"
    ),
    path("releases/<int:release_id>/mark/", compare.mark_release, name="release-mark"),
    path(
        "datasets/<int:dataset_id>/versions/",
        dataset_history.versions_page,
        name="dataset-versions",
    ),
    path(
        "datasets/<int:dataset_id>/results/", dataset_history.results_page, name="dataset-results"
    ),
    path("api/v1/overview", readable(api.Overview.as_view())),
    path("api/v1/heatmap", readable(Heatmaps.as_view())),
    path("api/v1/jump", readable(api.Jump.as_view())),
    path("api/v1/runs", readable(api.RunList.as_view())),
    path(
        "api/v1/runs/<uuid:run_id>/manifest", readable(api.Manifest.as_view()), name="run-manifest"
    ),
    path("api/v1/runs/<uuid:run_id>/comparison", readable(api.CompareRuns.as_view())),
    path("api/v1/runs/<uuid:run_id>/mark", editable(api.Marks.as_view())),
    path("api/v1/releases/<int:release_id>/comparison", readable(api.CompareReleases.as_view())),
    path("api/v1/releases/<int:release_id>/mark", editable(api.Marks.as_view())),
    path("api/v1/jobs", readable(api.JobList.as_view())),
    path("api/v1/jobs/<uuid:job_key>", readable(api.JobDetail.as_view())),
    path("api/v1/datasets/<int:dataset_id>/versions", readable(api.Versions.as_view())),
    path("api/v1/datasets/<int:dataset_id>/results", readable(api.Results.as_view())),
]
