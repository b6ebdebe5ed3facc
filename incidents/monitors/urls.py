from django.urls import path

from accounts.access import allow
from accounts.roles import EDITORS, READERS
from incidents.monitors import api, views

readable, editable = allow(GET=READERS), allow(POST=EDITORS)
both = allow(GET=READERS, POST=EDITORS)

urlpatterns = [
    path("monitors/", views.monitors_page, name="monitors"),
    path("jobs/<uuid:job_key>/monitors/", views.job_monitors, name="job-monitors"),
    path("lessons/<int:lesson_id>/remove/", views.remove_lesson, name="lesson-remove"),
    path("findings/<int:finding_id>/", views.finding_page, name="finding"),
    path("findings/<int:finding_id>/normal/", views.teach, {"is_new": False}),
    path("findings/<int:finding_id>/new-normal/", views.teach, {"is_new": True}),
    path("api/v1/findings", readable(api.FindingList.as_view())),
    path("api/v1/findings/<int:finding_id>/normal", editable(api.Teach.as_view())),
    path("api/v1/findings/<int:finding_id>/new-normal", editable(api.Teach.as_view(is_new=True))),
    path("api/v1/lessons/<int:lesson_id>/remove", editable(api.RemoveLesson.as_view())),
    path("api/v1/datasets/<int:dataset_id>/schemas", readable(api.SchemaVersions.as_view())),
]
for watched in ("datasets/<int:dataset_id>/monitors", "jobs/<uuid:job_key>/monitors"):
    urlpatterns += [
        path(f"{watched}/edit/", views.edit_settings),
        path(f"{watched}/periods/new/", views.add_period),
        path(f"api/v1/{watched}", both(api.Monitors.as_view())),
        path(f"api/v1/{watched}/preview", editable(api.PreviewSettings.as_view())),
        path(f"api/v1/{watched}/periods", editable(api.Periods.as_view())),
    ]
