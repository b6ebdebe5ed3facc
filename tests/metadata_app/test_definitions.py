from datetime import timedelta

import pytest

from accounts.actors import OPERATOR
from accounts.tokens import create_token
from catalog.models import Curation
from tests.api import InProcessApi
from tests.factories import WAREHOUSE, dataset, load, run_event, schema

GOOD = "dataset: orders\nowner: Sales\n---\n"


@pytest.fixture(autouse=True)
def _datasets(api):
    in_dev = dataset("shop.public.orders", "postgres://dev.example.com")
    orders = dataset("shop.public.orders", schema=schema("id"))
    api.send(
        run_event(
            outputs=[orders, in_dev, "shop.eu.users", "shop.us.users", "shop.public.big_orders"]
        )
    )


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (
            "dataset: big_orders\nfreshnes: {}",
            "line 5: freshnes: Unknown key. Did you mean freshness?",
        ),
        (
            "dataset: big_orders\nfreshness:\n  warn_after: 2",
            "line 6: warn_after: '2' is not a duration",
        ),
        (
            "dataset: big_orders\nfreshness: {warn_after: 2d, error_after: 1h}",
            "line 5: warn_after: It must not",
        ),
        ("dataset: big_orders\nfreshness: 2h", "line 5: freshness: Expected lines of"),
        ("dataset: big_orders\nowner: [a, b]", "line 5: owner: Give one value"),
        ("dataset: big_orders\nenvironment: prodution", "line 5: environment: Give production"),
        ("dataset: big_orders\ndataset: users", "line 5: dataset: It is given twice"),
        ("dataset: public.orders", "line 4: dataset: It is already defined in defs.yml, line 1"),
        (
            "dataset: ordres",
            "line 4: dataset: No dataset is named 'ordres'. Did you mean shop.public.orders?",
        ),
        ("dataset: users", f"line 4: dataset: 'users' could be {WAREHOUSE}/shop.eu.users or"),
        ("dataset: big_orders\nowner: #data-team", "line 5: owner: It has no value"),
        ("report: R", "line 4: report: A report needs `datasets`"),
        ("report: R\ndatasets:\n- orders\n- nothing", "line 7: datasets: No dataset"),
        (
            "report: R\ndatasets: orders\ntarget: 0.99",
            "line 6: target: Write the target as a percentage",
        ),
        ("report: R\ndatasets: orders\ntarget: 101%", "line 6: target: Ensure"),
        (
            "consumer: C\nreads: orders\ncontact: c\nfields: [no]",
            "line 7: fields: The dataset has no column no",
        ),
        ("consumer: C\nreads: orders", "line 4: consumer: contact: This field is required"),
        ("channel: c\nwebhook: ftp://x", "line 5: webhook: Give an http"),
        ("datasett: orders", "line 4: datasett: Unknown kind of document. Did you mean dataset?"),
        ("dataset: orders\nfreshness:\n\twarn_after: 2h", "line 6: Not valid YAML"),
        ("dataset: " + "[" * 5000, "line 4: Not valid YAML: exceeded maximum nesting"),
        ("just words", "line 4: Expected lines of"),
    ],
)
def test_an_error_names_file_line_and_key_and_applies_nothing(api, text, error):
    response = api.try_apply(GOOD + text)
    assert response.status_code == 400
    assert f"defs.yml, {error}" in response.json()["detail"]
    assert not Curation.objects.exists()


@pytest.mark.parametrize(
    "text",
    [
        "dataset: orders\nfreshness: {warn_after: 2h}\nowner: no",
        "# A title\r\n\r\n---\r\nDataset: orders\r\nFreshness:\r\n  Warn-After: 2 Hours\r\nOWNER: no \r\n---\r\n",
        '{"owner": "no", "dataset": "shop.public.orders", "freshness": {"warn_after": "PT2H"}}',
        "- &base {dataset: big_orders, owner: no}\n- {<<: *base, dataset: orders, freshness: {warn_after: 120m}}",
    ],
)
def test_yaml_as_people_type_it(api, text):
    api.apply(text)
    curation = Curation.objects.get(asset_id=api.id_of("shop.public.orders"))
    assert (curation.owner, curation.warn_after) == ("no", timedelta(hours=2))


def test_a_dry_run_changes_nothing_and_a_second_apply_nothing_more(api):
    text = "dataset: orders\nfreshness: {warn_after: 2h}\n---\nreport: R\ndatasets: orders\ntarget: 99.5%"
    for options, outcome in [
        ({"dry_run": True}, "would change"),
        ({}, "applied"),
        ({}, "unchanged"),
    ]:
        assert [line.split(": ")[1] for line in api.apply(text, **options)] == [outcome] * 2


def test_a_definition_stays_bound_to_the_dataset_it_first_matched(api):
    api.apply(GOOD)
    api.send(load("other.public.orders"))
    api.apply("dataset: orders\nowner: Finance")
    assert [api.dataset(f"{db}.public.orders")["owner"] for db in ("shop", "other")] == [
        "Finance",
        "",
    ]


def test_yaml_owns_its_fields_until_released_and_leaves_the_rest(api, signed_in):
    browser, path = signed_in("editor"), f"/datasets/{api.id_of('shop.public.orders')}/"

    def shown():
        found = api.dataset("shop.public.orders")
        return found["owner"], found["description"]

    api.apply("{dataset: orders, owner: Sales, freshness: {warn_after: 2h}}")
    browser.post(f"{path}edit/", {"owner": "Me", "description": "Typed"})
    assert shown() == ("Sales", "Typed")
    assert Curation.objects.get().warn_after == timedelta(hours=2)
    api.apply(GOOD)
    assert (shown(), Curation.objects.get().warn_after) == (("Sales", "Typed"), None)
    browser.post(f"{path}release/")
    browser.post(f"{path}edit/", {"owner": "Me", "description": "Typed"})
    assert shown() == ("Me", "Typed")


def test_only_an_admin_defines_a_channel(api):
    editor = InProcessApi(create_token("e", "editor", OPERATOR))
    assert (
        b"Only an admin" in editor.try_apply("{channel: c, webhook: 'https://a.example'}").content
    )
