"""What the end of an Airflow DAG's run says of its tasks, and what one run ties together."""

from itertools import permutations

import pytest
from django.db import transaction

from tests import dbt_artifacts as dbt
from tests.factories import load, minutes, parent, query, run_event, run_id

TASK = {"jobType": {"integration": "AIRFLOW", "jobType": "TASK"}}
DOWN = "connection to server at warehouse.example failed"


@pytest.fixture(autouse=True)
def _an_hour_later(clock):
    clock(60)


def dag_end(kind, minute, reason="task_failure", **states):
    error = {"errorMessage": {"message": reason}} if kind == "FAIL" else {}
    return run_event(kind, minutes(minute), "shop", airflowState={"tasksState": states}, **error)


def task(dag, name, kind, minute, writes=True, error=None, index=None, retries=0, **more):
    airflow = {
        "dag": {"dag_id": "shop"},
        "task": {"task_id": name, "retries": retries},
        "dagRun": {"run_id": run_id(dag)},
        "taskInstance": {"try_number": 1, "map_index": index},
    }
    more |= {"airflow": airflow, "parent": parent(more.pop("in_run", dag)), "job_facets": TASK}
    more |= {"errorMessage": {"message": error}} if error else {}
    outputs = [f"{name}{'' if index is None else index}"] if writes else []
    return run_event(kind, minutes(minute), f"shop.{name}", outputs=outputs, **more)


def mark(start, minute, version="3.4.1", **more):
    more |= {"run_id": run_id(start), "job_facets": TASK, "processing_engine": {"version": version}}
    return run_event("COMPLETE", minutes(minute), start["job"]["name"], **more)


def in_any_order(api, *events):
    for order in permutations(events):
        with transaction.atomic():
            for event in order:
                api.send(event)
            yield
            transaction.set_rollback(True)


def state_of(api, event):
    return api.get(f"runs/{run_id(event)}")["state"]


def titles(api, state="open"):
    return sorted(each["title"] for each in api.incidents(state))


def test_a_skipped_task_is_no_load_and_mends_nothing(api):
    api.send(task(dag_end("COMPLETE", 0), "orders", "COMPLETE", 0))
    api.send(task(dag_end("FAIL", 5), "orders", "FAIL", 5))
    dag = dag_end("COMPLETE", 11, orders="skipped")
    skipped = task(dag, "orders", "COMPLETE", 10)
    for _ in in_any_order(api, skipped, dag):
        assert api.dataset("orders")["last_loaded_at"] == "2026-03-02T12:00:00Z"
        assert (state_of(api, skipped), titles(api)) == ("skipped", ["shop.orders failed"])
        assert "Airflow skipped this task" in api.page(f"/runs/{run_id(skipped)}/")


@pytest.mark.parametrize(
    ("reason", "word", "said"),
    [("task_failure", "failed", "may have been killed"), ("timed_out", "skipped", "timed out")],
)
def test_a_task_that_reported_no_end_fails_with_its_dag(api, reason, word, said):
    dag = dag_end("FAIL", 9, reason, orders=word)
    for _ in in_any_order(api, task(dag, "orders", "START", 5), dag):
        [incident] = api.incidents()
        assert incident["title"] == "shop.orders failed"
        assert incident["datasets"] == [api.id_of("orders")]
        assert said in api.page(f"/incidents/{incident['id']}/")


@pytest.mark.parametrize(
    ("kind", "word", "reason", "more", "state"),
    [
        ("START", "skipped", "task_failure", {}, "skipped"),
        ("COMPLETE", "skipped", "timed_out", {}, "skipped"),
        ("FAIL", "skipped", "task_failure", {}, "failed"),
        ("COMPLETE", "success", "task_failure", {}, "succeeded"),
        ("COMPLETE", None, "task_failure", {}, "succeeded"),
        # In each of these the word may be of another try, or of another instance.
        ("COMPLETE", "failed", "task_failure", {}, "succeeded"),
        ("COMPLETE", "upstream_failed", "task_failure", {}, "succeeded"),
        ("START", "failed", "task_failure", {"retries": 1}, "running"),
        ("START", "failed", "task_failure", {"index": 0}, "running"),
        ("COMPLETE", "skipped", "task_failure", {"index": 0}, "succeeded"),
        ("START", "skipped", "timed_out", {"index": 0, "retries": 1}, "failed"),
    ],
)
def test_a_tasks_state_by_its_own_event_and_its_dags(api, kind, word, reason, more, state):
    dag = dag_end("FAIL", 9, reason, orders=word)
    api.send(own := task(dag, "orders", kind, 5, **more), dag)
    assert state_of(api, own) == state


def test_skips_lower_no_success_rate_and_colour_no_cell(api):
    for minute, word in ((-90, "skipped"), (5, "success"), (10, "skipped")):
        dag = dag_end("COMPLETE", minute + 1, orders=word)
        api.send(task(dag, "orders", "COMPLETE", minute), dag)
    [job] = api.get("jobs", q="shop.orders")["results"]
    assert api.get(f"jobs/{job['key']}")["success_rate"] == 1
    [row] = [each for each in api.get("heatmap")["rows"] if each["name"] == "shop.orders"]
    cells = [(cell["health"], cell["label"]) for cell in row["cells"] if cell["label"] != "no run"]
    assert cells == [("none", "1 skipped"), ("green", "1 succeeded")]
    assert api.get("runs", state="skipped")["count"] == 2


def test_a_later_word_replaces_the_earlier(api):
    first = dag_end("COMPLETE", 6, orders="skipped")
    second = dag_end("COMPLETE", 7, orders="success")
    second["run"]["runId"] = run_id(first)
    own = task(first, "orders", "COMPLETE", 5)
    for _ in in_any_order(api, own, first, second):
        assert state_of(api, own) == "succeeded"


def test_marking_a_killed_task_a_success_loads_nothing_and_alerts_no_more(api):
    dag, cleared = dag_end("FAIL", 9, orders="failed"), dag_end("START", 21)
    start = task(dag, "orders", "START", 5)
    marked = mark(start, 20, parent=parent(cleared))
    for _ in in_any_order(api, start, dag, marked):
        assert api.dataset("orders")["last_loaded_at"] is None
        assert titles(api) == ["shop.orders failed"]


def test_marking_a_running_task_a_success_is_no_load_until_it_ends_itself(api):
    start = task(dag := dag_end("COMPLETE", 9, orders="success"), "orders", "START", 5)
    for _ in in_any_order(api, start, mark(start, 8), dag):
        assert (state_of(api, start), api.dataset("orders")["last_loaded_at"]) == ("aborted", None)
        assert "A person marked this task" in api.page(f"/runs/{run_id(start)}/")
        api.send(task(dag, "orders", "COMPLETE", 10, run_id=run_id(start)))
        assert api.dataset("orders")["last_loaded_at"] == "2026-03-02T12:10:00Z"
        assert "A person marked this task" not in api.page(f"/runs/{run_id(start)}/")


def test_an_older_airflows_bare_ending_is_no_mark(api):
    start = task(dag_end("COMPLETE", 9), "orders", "START", 5)
    api.send(start, mark(start, 8, version="2.7.3"))
    assert state_of(api, start) == "succeeded"


def test_a_task_that_outlives_its_dags_timeout_still_loads(api):
    dag = dag_end("FAIL", 9, "timed_out", orders="skipped")
    for _ in in_any_order(api, task(dag, "orders", "COMPLETE", 10), dag):
        assert api.dataset("orders")["last_loaded_at"] == "2026-03-02T12:10:00Z"
        assert "shop.orders failed" not in titles(api)


@pytest.mark.parametrize(
    ("word", "told"),
    [("skipped", []), ("success", ["incident.resolved"]), (None, ["incident.resolved"])],
)
def test_an_all_clear_waits_a_little_for_the_dags_word(api, on_call, at, word, told):
    api.apply("{report: Money, datasets: [revenue]}")
    api.send(task(dag_end("FAIL", 60), "revenue", "FAIL", 60))
    at(61)
    begun, ended = dag_end("START", 62), dag_end("COMPLETE", 63, revenue=word)
    ended["run"]["runId"] = run_id(begun)
    api.send(begun, task(begun, "revenue", "COMPLETE", 62))
    at(63)
    assert on_call.types == ["incident.opened"]
    if word:
        api.send(ended)
    at(63.5 if word else 64.5)
    assert on_call.types == ["incident.opened", *told]
    at(70)
    assert on_call.types == ["incident.opened", *told]


def test_tasks_of_one_run_that_fail_alike_are_one_incident(api):
    dag = dag_end("FAIL", 9)
    failures = [task(dag, name, "FAIL", 5 + n, error=DOWN) for n, name in enumerate("abc")]
    for _ in in_any_order(api, *failures):
        [incident] = api.incidents()
        assert (incident["title"], len(incident["datasets"])) == ("shop.a failed", 3)


@pytest.mark.parametrize(
    ("said", "count"),
    [
        (
            'column "amount" does not exist\n LINE {n}: select {name}\n compiled code at {name}',
            1,
        ),
        ("000904 (42000): error line {n} at position {n}\n invalid identifier 'AMOUNT'", 1),
        ("Unrecognized name: amount at [{n}:3]\n compiled Code at target/{name}.sql", 1),
        ("connection refused. " * 40, 1),
        ('column "{name}" does not exist', 2),
    ],
)
def test_models_of_one_build_that_fail_alike_are_one_incident(api, said, count):
    names = ("fees", "revenue_by_day")
    errors = [
        f"Database Error in model {name} (models/{name}.sql)\n  {said.format(n=n, name=name)}"
        for n, name in enumerate(names)
    ]
    ran = [dbt.result(f"model.{n}", "error", message=e) for n, e in zip(names, errors, strict=True)]
    models = dbt.manifest(*(dbt.node(f"model.{name}") for name in names))
    dbt.send(api, models, run_results=dbt.run_results(*ran))
    assert len(api.incidents()) == count


@pytest.mark.parametrize(
    ("reason", "task_error", "shown"),
    [
        ("task_failure", DOWN, DOWN),
        ("task_failure", None, "One of its tasks failed."),
        ("timed_out", DOWN, "It ran past its dagrun_timeout."),
        ("all_tasks_deadlocked", None, "None of its remaining tasks could run."),
        ("Set by hand", DOWN, "Set by hand"),
    ],
)
def test_a_failed_dag_gives_its_cause_in_words(api, reason, task_error, shown):
    dag = dag_end("FAIL", 9, reason, a="failed")
    api.send(task(dag, "a", "FAIL", 5, error=task_error), dag)
    assert api.get(f"runs/{run_id(dag)}")["error"] == shown


def cleared(minute, reason="task_failure", name="daily", **states):
    ended = dag_end("FAIL", minute, reason, **states)
    ended["run"]["facets"]["airflowDagRun"] = {"dagRun": {"run_id": name}}
    return ended


def test_clearing_one_of_two_failed_tasks_opens_nothing_new(api):
    first, second = cleared(9, a="failed", b="failed"), cleared(20, a="success", b="failed")
    api.send(task(first, "a", "FAIL", 5), task(first, "a", "COMPLETE", 19, in_run=second))
    for _ in in_any_order(api, task(first, "b", "FAIL", 6), first, second):
        assert titles(api) == ["shop.b failed"]


@pytest.mark.parametrize("why", ["b has been mended", "timed out", "another run"])
def test_a_dag_that_fails_again_for_its_own_reason_is_told_of(api, why):
    first, second = cleared(9, b="failed", c="failed"), cleared(20, c="failed")
    reason = "timed_out" if why == "timed out" else "task_failure"
    third = cleared(30, reason, "manual" if why == "another run" else "daily")
    api.send(task(first, "b", "FAIL", 6), first, third)
    if why == "b has been mended":
        assert "shop failed" not in titles(api)
        api.send(task(first, "b", "COMPLETE", 19, in_run=second), second)
    assert "shop failed" in titles(api)


def test_they_page_once_however_they_then_fail_and_recover(api, on_call, at):
    api.apply("{report: Both, datasets: [revenue, unread]}")
    first, second = dag_end("FAIL", 62), dag_end("FAIL", 72)
    for minute, name in ((60, "revenue"), (61, "unread")):
        api.send(task(first, name, "FAIL", minute, error=DOWN))
        at(minute + 1)
    api.send(task(second, "unread", "FAIL", 62, error="disk full"))
    api.send(task(second, "revenue", "COMPLETE", 62))
    at(64)
    assert (on_call.types, len(api.incidents())) == (["incident.opened"], 1)


@pytest.mark.parametrize("differs", ["error", "no error", "run", "owner", "hour", "recovered"])
def test_other_failures_stay_apart(api, clock, differs):
    clock(90)
    dag, error = dag_end("FAIL", 80), None if differs == "no error" else DOWN
    api.send(task(dag, "a", "FAIL", 5, error=error), load("b"))
    if differs == "owner":
        api.apply("{dataset: b, owner: Sales}")
    if differs == "recovered":
        api.send(task(dag, "a", "COMPLETE", 6))
    dag = dag_end("FAIL", 80) if differs == "run" else dag
    error = "disk full" if differs == "error" else error
    api.send(task(dag, "b", "FAIL", 70 if differs == "hour" else 7, error=error))
    assert sorted(titles(api) + titles(api, "resolved")) == ["shop.a failed", "shop.b failed"]


@pytest.mark.parametrize("by_query", [False, True])
def test_a_failed_sensor_explains_the_lateness_of_what_it_blocked(api, hook, at, by_query):
    sales = hook("sales")
    good = task(dag_end("COMPLETE", 31), "orders", "COMPLETE", 30, writes=not by_query)
    queries = [query(good, 1, "COMPLETE", "orders")] if by_query else []
    api.send(good, *queries, load("other", minutes(30)))
    api.apply(
        """
        - {dataset: orders, owner: Sales, tier: 1, freshness: {error_after: 1h}}
        - {dataset: other, freshness: {error_after: 1h}}
        - {owner: Sales, channels: sales}
        """
    )
    dag = dag_end("FAIL", 60, wait="failed", orders="upstream_failed")
    api.send(task(dag, "wait", "FAIL", 59, writes=False, error="Sensor has timed out"), dag)
    at(91)
    at(92)
    assert titles(api) == ["other is late", "shop.wait failed"]
    [incident] = [each for each in api.incidents() if each["level"] == "page"]
    assert incident["datasets"] == [api.id_of("orders")]
    assert (incident["owner"], sales.types) == ("Sales", ["incident.opened"])
    assert "Sensor has timed out" in api.page(f"/incidents/{incident['id']}/")


@pytest.mark.parametrize(
    ("skips", "suspect", "said"),
    [
        ("orders", "shop.orders", "It skipped itself, and so loaded nothing."),
        ("wait", "shop.wait", "It skipped itself, in the run that skipped shop.orders."),
        (None, "shop", "It skipped shop.orders, as a branch or a short circuit does."),
    ],
)
def test_a_skip_is_the_first_suspect_of_the_lateness_after_it(api, at, skips, suspect, said):
    api.send(good := dag_end("COMPLETE", 31), task(good, "orders", "COMPLETE", 30))
    api.apply("{dataset: orders, freshness: {error_after: 1h}}")
    api.send(dag := dag_end("COMPLETE", 60, wait="skipped", orders="skipped"))
    if skips:
        api.send(task(dag, skips, "COMPLETE", 59, writes=skips == "orders"))
    at(92)
    [incident] = api.incidents()
    first = api.get(f"incidents/{incident['id']}")["investigation"]["suspects"][0]
    assert (first["title"], first["evidence"]) == (suspect, {"skip": said})
