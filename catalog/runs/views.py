from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import render

from accounts.access import Request, allow
from accounts.roles import READERS
from catalog.models import Job, Run
from catalog.paging import paginate


@allow(GET=READERS)
def job_list(request: Request) -> HttpResponse:
    jobs = Job.objects.visible_to(request.actor).by_name(request.GET.get("q", "").strip())
    page = paginate(request, jobs)
    latest = Run.objects.filter(job=OuterRef("pk")).order_by("-happened_at").values("id")[:1]
    run_ids = Job.objects.filter(pk__in=[job.key for job in page.rows]).values(
        run_id=Subquery(latest)
    )
    runs = {run.job_id: run for run in Run.objects.filter(id__in=run_ids).defer("facts")}
    context = {"page": page, "jobs": [(job, runs.get(job.key)) for job in page.rows]}
    return render(request, "catalog/runs/jobs.html", context)
