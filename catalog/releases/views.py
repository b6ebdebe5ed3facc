import gzip

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render

from accounts.access import Request, allow
from accounts.roles import READERS
from catalog.assets.restricting import require
from catalog.models import Artifact, Release
from catalog.paging import paginate
from catalog.releases.comparing import may_see_releases


@allow(GET=READERS)
def release_list(request: Request) -> HttpResponse:
    releases = Release.objects.visible_to(request.actor).order_by("-generated_at", "-id")
    return render(request, "catalog/releases/list.html", {"page": paginate(request, releases)})


@allow(GET=READERS)
def download(request: Request, release_id: int, kind: str) -> HttpResponse:
    release = get_object_or_404(Release.objects.visible_to(request.actor), id=release_id)
    if kind not in release.files:
        raise Http404
    require(may_see_releases(request.actor, release))
    artifact = Artifact.objects.get(digest=release.files[kind])
    return HttpResponse(
        gzip.decompress(artifact.gzipped),
        content_type="application/json",
        headers={"Content-Disposition": f'attachment; filename="{kind}.json"'},
    )
