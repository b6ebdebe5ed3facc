from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from accounts.access import Request, allow
from accounts.roles import EDITORS
from catalog.assets.audiences import MAX_NAME_LENGTH, audience_exists
from catalog.assets.lookup import get_dataset
from catalog.models import Kind
from incidents.status.defining import define_report


@allow(POST=EDITORS)
def report_on(request: Request, asset_id: int) -> HttpResponse:
    """A dashboard or a metric becomes a report, which follows whatever it reads from then on."""
    asset = get_dataset(request.actor, asset_id)
    if not asset.out.filter(is_current=True, downstream__kind=Kind.REPORT).exists():
        name, number = asset.name[:MAX_NAME_LENGTH], 1
        while audience_exists(Kind.REPORT, name, but=None):
            number += 1
            name = f"{asset.name[: MAX_NAME_LENGTH - 8]} ({number})"
        define_report(name, [asset], request.actor, by_yaml=False, owner=asset.owner)
        messages.success(request, f"{name} is now on the status page.")
    return redirect(asset)
