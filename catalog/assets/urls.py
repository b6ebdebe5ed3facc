"""Curation: editing, rules, the glossary, classes, history and the lists."""

from django.urls import path

from accounts.access import allow
from accounts.roles import EDITORS, READERS
from catalog.assets import curation_api, granting, views
from catalog.assigning import views as assigning
from catalog.classifying import views as classifying
from catalog.glossary import views as glossary
from catalog.history import api as history
from catalog.history.views import restore_revision
from catalog.lists import views as lists

readable, writable = allow(GET=READERS), allow(POST=EDITORS)
editable = allow(GET=READERS, POST=EDITORS)
PAGE, API = "datasets/<int:dataset_id>", "api/v1/datasets/<int:dataset_id>"

urlpatterns = [
    path(f"{PAGE}/edit/", views.edit_dataset, name="dataset-edit"),
    path(f"{PAGE}/access/", granting.access_page, name="dataset-access"),
    path(f"{PAGE}/release/", views.release_dataset, name="dataset-release"),
    path(f"{PAGE}/restore/<int:revision_id>/", restore_revision, name="dataset-restore"),
    path(f"{PAGE}/suggested-classes/", classifying.answer_suggestions, name="suggested-classes"),
    path("catalog/edit/", views.edit_results, name="results-edit"),
    path("jobs/<uuid:job_key>/owner/edit/", assigning.edit_job, name="job-owner"),
    path("glossary/", glossary.glossary, name="glossary"),
    path("glossary/new/", glossary.edit_term, name="term-new"),
    path("glossary/<int:term_id>/", glossary.term_page, name="term"),
    path("glossary/<int:term_id>/edit/", glossary.edit_term, name="term-edit"),
    path("curation/", lists.list_page, name="curation"),
    path("curation/rules/", assigning.rule_list, name="assigning-rules"),
    path("curation/<str:key>/", lists.list_page, name="curation-list"),
    path("curation/<str:key>/export/", lists.export_list, name="curation-export"),
    path("settings/assigning/new/", assigning.edit_rule, name="assigning-rule-new"),
    path("settings/assigning/<int:rule_id>/edit/", assigning.edit_rule, name="assigning-rule-edit"),
    path(f"{API}/curation", editable(curation_api.DatasetCuration.as_view())),
    path(f"{API}/suggested-classes", editable(classifying.SuggestedClasses.as_view())),
    path(f"{API}/history", readable(history.History.as_view())),
    path(f"{API}/history/<int:revision_id>/restore", writable(history.Restore.as_view())),
    path(f"{API}/snapshot", readable(history.AsOf.as_view())),
    path(f"{API}/diff", readable(history.Diff.as_view())),
    path("api/v1/curation", writable(curation_api.BulkCuration.as_view())),
    path("api/v1/curation/lists/<str:key>", readable(lists.CurationList.as_view())),
    path("api/v1/curation/rules", readable(assigning.RuleList.as_view())),
    path("api/v1/jobs/<uuid:job_key>/owner", writable(assigning.JobOwner.as_view())),
    path("api/v1/terms", readable(glossary.TermList.as_view())),
]
