import django_filters
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import render

from accounts.access import Request, allow
from accounts.roles import READERS
from catalog.models import Job, Run, State
from catalog.paging import paginate


class RunFilter(django_filters.FilterSet):  # type: ignore[misc]
    state = django_filters.ChoiceFilter(choices=State.choices)
    job = django_filters.UUIDFilter(field_name="job_id")
    parent = django_filters.UUIDFilter(field_name="parent_id")


@allow(GET=READERS)
def run_list(request: Request) -> HttpResponse:
    runs = Run.objects.visible_to(request.actor).for_list()
    filters = RunFilter(request.GET, runs)
    is_inside = filters.is_valid() and any(map(filters.form.cleaned_data.get, ("job", "parent")))
    listed = filters.qs if is_inside else filters.qs.without_steps()
    context = {"page": paginate(request, listed), "states": State.choices}
    return render(request, "catalog/runs/list.html", context)


@allow(GET=READERS)
def job_list(request: Request) -> HttpResponse:
    jobs = Job.objects.visible_to(request.actor).defer("details").order_by("name", "namespace")
    if words := request.GET.get("q", "").replace("\0", "").strip():
        jobs = jobs.filter(name__icontains=words)
    page = paginate(request, jobs)
    latest = Run.objects.filter(job=OuterRef("pk")).order_by("-happened_at").values("id")[:1]
    run_ids = Job.objects.filter(pk__in=[job.key for job in page.rows]).values(
        run_id=Subquery(latest)
    )
    runs = {run.job_id: run for run in Run.objects.filter(id__in=run_ids).defer("facts")}
    context = {"page": page, "jobs": [(job, runs.get(job.key)) for job in page.rows]}
    return render(request, "catalog/runs/jobs.html", context)
