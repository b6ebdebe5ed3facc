"""Reads run_results.json: a run for each node that ran, inside one for the whole command."""

from collections import defaultdict
from datetime import datetime

from catalog.parsing.dbt.artifacts import BUILT, Node, Result, RunResults, TestArguments
from catalog.parsing.dbt.project import Project
from catalog.parsing.digests import key_of
from catalog.parsing.facts import (
    Activity,
    ActivityDetails,
    CheckOutcome,
    Code,
    Ending,
    JobType,
    Lifecycle,
    Statistics,
    Usage,
)
from catalog.parsing.openlineage.reading import count

# Other commands, such as `docs generate` and `compile`, call each node a success and run none.
COMMANDS_THAT_RUN = ("build", "run", "test", "seed", "snapshot", "retry")
NOT_RUN = ("skipped", "no-op", "reused")
BUILD_ENDINGS = {
    "success": Ending.SUCCEEDED,
    "error": Ending.FAILED,
    "partial success": Ending.FAILED,
}
TEST_ENDINGS = {
    "pass": Ending.SUCCEEDED,
    "warn": Ending.SUCCEEDED,
    "fail": Ending.FAILED,
    "error": Ending.FAILED,
}


def read_run_results(project: Project, ran: RunResults) -> None:
    if ran.args.which not in COMMANDS_THAT_RUN:
        command = ran.args.which or "unnamed"
        project.notes.append(f"run_results.json: no runs, as the command `{command}` runs nothing.")
        return
    runs = []
    left_out = defaultdict(list)
    for result in ran.results:
        node = project.nodes.get(result.unique_id)
        if result.status in NOT_RUN or (node and node.is_ephemeral):
            continue
        if node is None or _is_of_another_target(result, node):
            left_out["not a node of this manifest"].append(result.unique_id)
        elif result.status not in _endings(node):
            left_out[f"the status '{result.status[:50]}' is unknown"].append(result.unique_id)
        else:
            runs.append(_read_result(project, ran, result, node))
    for why, node_ids in left_out.items():
        project.leave_out("run_results.json", node_ids, why)

    if runs:
        started_at, ended_at = min(r.first_at for r in runs), max(r.last_at for r in runs)
        ending = max(run.ending[0] for run in runs if run.ending)
        job = f"dbt-run-{project.name}"
        whole = _run(project, ran, job, "job", ending, [started_at, ended_at])
        if project.sent.parent_run:
            whole.details.parent = project.claim(project.sent.parent_run, ended_at)
        for run in runs:
            run.details.parent = project.claim(whole.id, run.last_at)


def declare_tests(project: Project) -> None:
    """List each table's tests, so that one that has never run is seen not to have."""
    declared = defaultdict(list)
    for test in project.of_type("test").values():
        if tested := _tested_node(project, test):
            declared[project.datasets[tested].key].append(_check(test))
    for name in project.datasets.values():
        project.facts.datasets[name.key].declared_checks = project.claim(declared[name.key])


def _endings(node: Node) -> dict[str, Ending]:
    return TEST_ENDINGS if node.resource_type in ("test", "unit_test") else BUILD_ENDINGS


def _is_of_another_target(result: Result, node: Node) -> bool:
    names = {result.relation_name, node.relation_name}
    return node.resource_type in BUILT and None not in names and len(names) > 1


def _is_described(project: Project, ran: RunResults) -> bool:
    """Results stay in target/ while `dbt parse` and others write manifests of newer code."""
    return ran.metadata.invocation == project.sent.manifest.metadata.invocation


def _run(
    project: Project, ran: RunResults, name: str, kind: str, ending: Ending, times: list[datetime]
) -> Activity:
    job, at = project.job(name), max(times)
    details = ActivityDetails(
        job=project.claim(job.key, at),
        reporter=project.claim(project.reporter, at),
        type=project.claim(JobType("dbt", kind), at),
        is_production=project.claim(project.is_production, at),
    )
    project.facts.jobs[job.key].type = details.type
    if project.sent.revision and _is_described(project, ran):
        path = project.nodes[name].original_file_path if name in project.nodes else ""
        details.code = project.claim(Code("", path or "", project.sent.revision), at)
    run_id = key_of(ran.metadata.invocation, job.key)
    run = Activity(run_id, True, min(times), at, details, min(times), ending=(ending, at))
    project.facts.activities[run.id] = run
    return run


def _read_result(project: Project, ran: RunResults, result: Result, node: Node) -> Activity:
    sent = [text for step in result.timing or () for text in (step.started_at, step.completed_at)]
    times = list(filter(None, map(project.moment, sent))) or [project.time_of(ran.metadata)]
    ending = _endings(node)[result.status]
    run = _run(project, ran, result.unique_id, node.resource_type, ending, times)
    at = run.last_at
    if result.compiled_code:
        run.details.sql = project.claim(project.facts.add_content(result.compiled_code), at)
    if ending == Ending.FAILED and (message := str(result.message or "").strip()):
        run.details.failure = project.claim(project.facts.add_failure(message), at)
    if _is_described(project, ran):
        run.inputs = {key: Usage() for key in project.sources_of(result.unique_id)}

    if node.resource_type in BUILT:
        usage = run.outputs[project.datasets[result.unique_id].key] = Usage()
        if _is_described(project, ran) and (
            queries := project.queries_of(node, result.compiled_code)
        ):
            usage.queries = project.claim(queries, at)
        if ran.args.empty:  # `--empty` builds each table without rows, which is no load.
            usage.lifecycle = project.claim(Lifecycle("truncate"), at)
        elif (rows := _rows_written(result, node)) is not None:
            usage.statistics = project.claim(Statistics(rows), at)
            if node.config.materialized in ("table", "seed"):
                usage.lifecycle = project.claim(Lifecycle("overwrite"), at)
    elif node.resource_type == "test" and (tested := _tested_node(project, node)):
        checks = project.claim([_check(node, result.status, count(result.failures))], at)
        run.inputs[project.datasets[tested].key] = Usage(checks=checks)
    return run


def _rows_written(result: Result, node: Node) -> int | None:
    response, materialized = result.adapter_response, node.config.materialized
    if not response or materialized == "view":
        return None
    # Snowflake answers CREATE TABLE with one row, which holds its message.
    is_message = response.code == "SUCCESS" and response.rows_affected == 1
    return None if is_message else count(response.rows_affected)


def _arguments(test: Node) -> TestArguments:
    return (test.test_metadata and test.test_metadata.kwargs) or TestArguments()


def _tested_node(project: Project, test: Node) -> str | None:
    """One table, so that one failure is one finding. Without one, the test's run tells of it."""
    parents = [parent for parent in test.parents if parent in project.datasets]
    # Tests of sources, and all tests before dbt 1.5, name their subject only in Jinja.
    subject = str(_arguments(test).model)
    named = [
        parent
        for parent in parents
        if f"'{project.nodes[parent].name}')" in subject
        and parent.startswith("source.") == ("source(" in subject)
    ]
    candidates = [test.attached_node] if test.attached_node in parents else named or parents
    tables = [each for each in candidates if each and not project.nodes[each].is_ephemeral]
    return tables[-1] if tables else None


def _check(test: Node, status: str = "", failure_count: int | None = None) -> CheckOutcome:
    """Named as dbt-ol names it, so that the two report one check."""
    return CheckOutcome(
        kind=test.test_metadata.name if test.test_metadata else test.name,
        result=status,
        column=str(_arguments(test).column_name or ""),
        title=test.name,
        failure_count=failure_count,
    )
