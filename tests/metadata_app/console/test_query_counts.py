from uuid import UUID

from metadata_app.console.heatmaps.views import KINDS
from tests.factories import assertions, dataset, failure, minutes, run_event, schema
from tests.queries import count_queries

EARLIER, WHOLE = (str(UUID(int=number)) for number in (1, 2))


def grow(api, numbers):
    """Each number brings jobs, datasets and faults, and adds to one run's datasets and children."""
    for n in numbers:
        for at, columns in ((-300, "xy"), (-200, "x")):
            said = {"version": {"datasetVersion": f"{at}"}, "outputStatistics": {"rowCount": n}}
            checks = assertions(x=False)
            written = dataset(
                f"t{n}", schema=schema(*columns), dataQualityAssertions=checks, **said
            )
            api.post(run_event(at=minutes(at - n), job=f"build_t{n}", outputs=[written, "shared"]))
        api.post(
            failure(f"t{n}", parent={"run": {"runId": WHOLE}}), run_event("START", job=f"r{n}")
        )
        for at, run_id in ((-250, EARLIER), (-1, WHOLE)):
            written = dataset(
                f"out{n}", schema=schema(f"c{n}"), dataQualityAssertions=assertions(x=True)
            )
            api.post(run_event("COMPLETE", minutes(at), "whole", [f"t{n}"], [written], run_id))
        api.post(
            run_event(
                at=minutes(-400 - n), job="whole", job_facets={"sourceCodeLocation": {"version": n}}
            )
        )
    api.settle()
    api.apply("\n".join(f"- {{dataset: t{n}, freshness: {{error_after: 1h}}}}" for n in numbers))
    api.summarise()


def test_no_page_makes_more_queries_for_more_rows(api, clock):
    grow(api, range(2))
    job, shared = api.get("jobs", q="whole")["results"][0]["key"], api.id_of("shared")
    paths = [
        *("/", "/api/v1/overview", "/runs/", "/api/v1/runs", "/runs/?dataset=shared&version=1"),
        *(f"/heatmaps/?kind={kind}&by=day" for kind in KINDS),
        *(f"/jobs/{job}/", f"/runs/{WHOLE}/", f"/runs/{WHOLE}/compare/", "/jump/?q=build"),
        *(f"/api/v1/runs/{WHOLE}/manifest", f"/datasets/{shared}/versions/"),
    ]
    few = {path: count_queries(api, path) for path in paths}
    grow(api, range(2, 20))
    assert [path for path in paths if not 0 < count_queries(api, path) <= few[path]] == []
