"""The SDK's functions, which `headwater` exports. See docs/sdk.md."""

from typing import Any, Unpack, overload

from headwater.sdk.checks import CheckOptions, assertion
from headwater.sdk.datasets import Reference, name_of
from headwater.sdk.decorating import F
from headwater.sdk.guard import never_raises, warn
from headwater.sdk.runs import Options, Run, emit_check, innermost_run


@overload
def run(job: str, **options: Unpack[Options]) -> Run: ...
@overload
def run(job: F) -> F: ...
def run(job: Any, **options: Unpack[Options]) -> Any:
    """Report a `with` block, or each call of a decorated function, as a run of a job."""
    if callable(job):
        return Run(job.__name__, **options)(job)
    return Run(job, **options)


def current_run() -> Run:
    """The run that this code is inside. Outside any, one that sends only its checks."""
    if found := innermost_run():
        return found
    warn("current_run() was called outside a run, so only its checks are sent.")
    outside = Run("no run")
    outside.has_ended = True
    return outside


def emit_run_start(job: str, **options: Unpack[Options]) -> Run:
    """For a run that no one block of code spans. End it with `emit_run_end`."""
    started = Run(job, **options)
    started.start()
    return started


@never_raises
def emit_run_end(
    run: Run, error: BaseException | str | None = None, *, aborted: bool = False
) -> None:
    """End a run: as failed, if there is an error."""
    run.end(error, aborted=aborted)


@never_raises
def emit_quality_check(
    dataset: Reference,
    kind: str,
    passed: bool,
    *,
    namespace: str | None = None,
    **options: Unpack[CheckOptions],
) -> None:
    """Report a check's result, as part of the current run if there is one."""
    if current := innermost_run():
        current.check(dataset, kind, passed, namespace=namespace, **options)
    else:
        emit_check(name_of(dataset, namespace), assertion(kind, passed, **options))
