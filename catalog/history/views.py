from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from accounts.access import Request, allow
from accounts.roles import EDITORS
from catalog.assets.editing import restore
from catalog.assets.lookup import get_dataset
from catalog.assets.restricting import may_see_dataset
from catalog.fields import MomentField
from catalog.history.reading import Snapshot, as_of, changes_between, entries_for, revisions_of
from catalog.models import Asset
from catalog.paging import paginate


class Dates(forms.Form):
    as_of = MomentField(ends_day=True)
    since = MomentField(ends_day=True)

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("as_of")
        if since and until and since > until:
            self.add_error("since", "It must not be after the other date.")


def history_panel(request: Request, dataset: Asset) -> dict[str, Any]:
    """Every change; with `as_of`, the dataset as it stood; with `since` too, what differs."""
    actor, dates = request.actor, Dates(request.GET)
    shows_queries = may_see_dataset(actor, dataset)
    if not (dates.is_valid() and any(dates.cleaned_data.values())):
        page = paginate(request, revisions_of(dataset, actor), size=20)
        return {"dates": dates, "page": page, "entries": entries_for(page.rows, shows_queries)}
    revision = as_of(dataset, dates.cleaned_data["as_of"], actor)
    if since := dates.cleaned_data["since"]:
        changes = changes_between(as_of(dataset, since, actor), revision, shows_queries)
        return {"dates": dates, "view": "difference", "changes": changes}
    snapshot = revision and Snapshot(revision, shows_queries)
    page = paginate(request, snapshot.columns if snapshot else [], size=200)
    return {"dates": dates, "view": "snapshot", "snapshot": snapshot, "page": page}


@allow(POST=EDITORS)
def restore_revision(request: Request, dataset_id: int, revision_id: int) -> HttpResponse:
    dataset = get_dataset(request.actor, dataset_id)
    revision = get_object_or_404(revisions_of(dataset, request.actor), id=revision_id)
    kept = restore(dataset, revision, request.actor)
    but = f" YAML keeps these as they are: {', '.join(kept[:10])}." if kept else ""
    messages.success(request, f"Restored what people had written then.{but}")
    return redirect(f"{dataset.get_absolute_url()}?tab=history")
