from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from accounts.access import Request, allow
from accounts.roles import ADMINS
from metadata_app.models import Retention
from metadata_app.retention.expiring import (
    KINDS,
    PREVIEW_COUNTS_TO,
    SHORTEST_DAYS,
    preview,
    set_periods,
)


class RetentionForm(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, kind in KINDS.items():
            self.fields[name] = forms.IntegerField(
                label=f"{kind.title}, in days",
                help_text=kind.effect,
                required=False,
                min_value=SHORTEST_DAYS,
                max_value=36_500,
                widget=forms.NumberInput({"placeholder": "For ever"}),
            )


@allow(GET=ADMINS, POST=ADMINS)
def retention_page(request: Request) -> HttpResponse:
    """Saving takes two steps, and only what was previewed can be confirmed."""
    stored = dict(Retention.objects.values_list("kind", "days"))
    form = RetentionForm(request.POST or None, initial=stored)
    context: dict[str, Any] = {"form": form, "most": PREVIEW_COUNTS_TO}
    if form.is_valid():
        periods, now = form.cleaned_data, timezone.now()
        if request.POST.get("confirm") == str(periods):
            set_periods(periods, request.actor)
            messages.success(request, "Saved. Old records are deleted within a few minutes.")
            return redirect("retention")
        context["previewed"] = str(periods)
        context["rows"] = [
            (KINDS[kind].title, days, preview(kind, days, now) if days else 0)
            for kind, days in periods.items()
        ]
    return render(request, "metadata_app/retention.html", context)
