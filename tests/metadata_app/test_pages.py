import json
import re
from datetime import timedelta
from importlib.resources import files

import msgspec
import pytest
import yaml
from django.utils import timezone

from catalog.models import Registration
from metadata_app.demo.events import events_between
from tests.factories import assertions, dataset, failure, load, run_event, schema
from tests.queries import count_queries

HOSTILE = "<script>alert(1)</script>\"'{{7*7}}"


def crawl(api):
    """Every page that links lead to from the console, by path."""
    pages, waiting = {}, ["/"]
    while waiting:
        path = waiting.pop()
        if path not in pages:
            response = api.client.get(path, follow=True)
            assert response.status_code == 200, path
            if response.has_header("Content-Disposition"):
                continue  # A download is no page.
            pages[path] = response.content.decode()
            # A graph's links to its own variations, which are endless, say `nofollow`.
            for link in re.findall(r'<a (?![^>]*nofollow)[^>]*href="([/?][^"#]*)', pages[path]):
                link = link.replace("&amp;", "&")
                if not link.startswith(("/events/", "/catalog/export/", "/settings/password/")):
                    waiting.append(link if link[0] == "/" else path.partition("?")[0] + link)
    return pages


def test_an_empty_install_shows_how_to_connect(api):
    pages = crawl(api)
    assert "Connect your first pipeline" in pages["/"]
    assert "OPENLINEAGE_URL=http://testserver" in pages["/"]
    assert len(pages) > 12


def test_text_from_events_stays_text_on_every_page(api):
    output = dataset(
        HOSTILE,
        HOSTILE,
        schema={"fields": [dict.fromkeys(("name", "type", "description"), HOSTILE)]},
        documentation={"description": HOSTILE},
        ownership={"owners": [{"name": HOSTILE}]},
        tags={"tags": [{"key": HOSTILE}]},
        dataQualityAssertions=assertions(**{HOSTILE: False}),
    )
    job = {"sql": {"query": HOSTILE}, "sourceCodeLocation": {"url": "javascript:alert(1)"}}
    error = {"message": HOSTILE, "stackTrace": HOSTILE}
    event = run_event(
        "FAIL", timezone.now(), HOSTILE, ["a"], [output], None, job, errorMessage=error
    )
    api.send(event | {"producer": HOSTILE})
    api.apply(
        json.dumps(
            [
                {"report": HOSTILE, "datasets": "a"},
                {"consumer": HOSTILE, "reads": "a", "contact": HOSTILE},
            ]
        )
    )
    pages = crawl(api)
    assert sum("&lt;script&gt;" in page for page in pages.values()) > 20
    for path, page in pages.items():
        assert "<script>" not in page, path
        assert 'href="javascript' not in page, path


@pytest.mark.parametrize(
    "path",
    [
        "/",
        "/catalog/",
        "/runs/",
        "/jobs/",
        "/incidents/",
        "/status/",
        "/api/v1/incidents",
        "/api/v1/datasets",
    ],
)
def test_queries_do_not_grow_with_rows(api, path):
    def count_queries_with(numbers):
        for number in numbers:
            api.post(load(f"t{number}"), failure(f"t{number}", timezone.now()))
        api.settle()
        api.apply("\n".join(f"- {{report: R{number}, datasets: t{number}}}" for number in numbers))
        return count_queries(api, path)

    few = count_queries_with(range(2))
    assert 0 < count_queries_with(range(2, 30)) <= few


@pytest.mark.parametrize(
    "path",
    [
        "/catalog/?page=0&owner=%00&q=%00",
        "/catalog/?page=99999999999999999999999",
        "/runs/?state=odd&job=7",
        "/jobs/?q=%00",
        "/consumers/?dataset=%00x",
        "/datasets/99999999999999999999999/",
        "/api/v1/datasets?name=%00&limit=-1",
        "/api/v1/datasets?offset=99999999999999999999999",
        "/api/v1/incidents?state=odd",
        "/api/v1/runs/7",
    ],
)
def test_odd_parameters_are_no_server_error(api, path):
    assert api.client.get(path).status_code in (200, 400, 404)


def test_a_consumer_is_registered_edited_and_retired(api, signed_in):
    api.send(
        load("raw"),
        run_event(inputs=["raw"], outputs=[dataset("orders", schema=schema("id", "total"))]),
    )
    browser, raw = signed_in("editor"), f"/datasets/{api.id_of('raw')}/"
    form = browser.get("/consumers/?dataset=orders").url
    assert b"required" in browser.post(form, {"name": "Finance"}).content
    browser.post(form, {"name": "Finance", "contact": "fin@example.com", "columns": ["total"]})
    assert "fin@example.com" in api.page(raw)
    assert b"already registered" in browser.post(form, {"name": "finance", "contact": "x"}).content
    path = f"/consumers/{Registration.objects.get().id}/"
    browser.post(path, {"contact": "#finance", "columns": ["id"]})
    assert list(Registration.objects.values_list("contact", "fields")) == [("#finance", ["id"])]
    browser.post(f"{path}retire/")
    assert "Finance" not in api.page(raw)


def test_the_api_describes_itself(api):
    paths = api.request("GET", "/api/schema", format="json").json()["paths"]
    assert {
        "/api/v1/lineage",
        "/api/v1/reports",
        "/api/v1/datasets/{dataset_id}/lineage",
    } <= paths.keys()


HOURS = [pytest.param(hour + hour % 4 / 4, marks=pytest.mark.slow) for hour in range(0, 24, 3)]


@pytest.mark.parametrize("hour", [*HOURS, 14.02])
def test_the_demos_faults_are_found_whenever_it_starts(api, clock, hour):
    clock(hour * 60)
    now = timezone.now()
    documents = yaml.safe_load(files("metadata_app.demo").joinpath("definitions.yml").read_text())
    # What needs the shop's real tables is tried on the running demo.
    scanned = ("checks", "drift")
    unscanned = [{k: v for k, v in d.items() if k not in scanned} for d in documents]
    api.apply(json.dumps([each for each in unscanned if "reference" not in each]))
    api.apply(files("metadata_app.demo").joinpath("revenue.odcs.yaml").read_text())
    api.send(*msgspec.to_builtins(events_between(now - timedelta(days=4), now, began_at=now)))
    assert sorted(re.sub(r"[\d,]+ ", "", each["title"]) for each in api.incidents()) == [
        "ingest.load_orders skipped records of checkout-orders",
        "ingest.load_payments failed",
        "shop.raw.stock_raw is late",
        "shop.staging.stg_customers: not_null on country warned",
    ]
    statuses = [report["status"] for report in api.get("reports")["results"]]
    assert sorted(statuses[:3]) in (["red", "red", "yellow"], ["red", "yellow", "yellow"])
    assert statuses[3:] == ["green"] * 3
