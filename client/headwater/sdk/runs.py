"""One run of a job: what it records, and the events that say so."""

import os
import socket
import time
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, SupportsFloat, TypedDict, Unpack
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

from headwater.sdk import surroundings
from headwater.sdk.checks import CheckOptions, assertion, reconciliation
from headwater.sdk.datasets import Details, Name, Reference, Side, describe, name_of, read_details
from headwater.sdk.decorating import F, wrapped_in
from headwater.sdk.delivery import emit
from headwater.sdk.facets import Json, Moment, count, event, facet, moment, number, present, text
from headwater.sdk.guard import guarded, never_raises, warn
from headwater.sdk.masking import mask_output
from headwater.sdk.surroundings import setting

HEARTBEAT_EVERY = timedelta(seconds=30)
MAX_ERROR_CHARACTERS = 50_000

_entered: ContextVar[tuple["Run", ...]] = ContextVar("headwater_runs", default=())


class Options(TypedDict, total=False):
    reads: Reference | Iterable[Reference]
    writes: Reference | Iterable[Reference]
    namespace: str | None
    job_namespace: str | None
    interval: tuple[Moment, Moment | None] | None
    owner: str | None
    retry_count: int | None
    max_retries: int | None
    config: Mapping[str, object] | None
    config_release: str | None
    run_id: UUID | str | None
    parent: "Run | None"
    source: Path
    streaming: bool
    heartbeat_every: timedelta


def innermost_run() -> "Run | None":
    return next((run for run in reversed(_entered.get()) if not run.has_ended), None)


class Run:
    """A context manager and a decorator. None of its methods raises or waits for the server."""

    def __init__(self, job: str, **options: Unpack[Options]) -> None:
        for unknown in options.keys() - Options.__annotations__.keys():
            warn(f"A run has no option `{unknown}`.")
        self.job = str(job)
        self.job_namespace = str(
            options.get("job_namespace")
            or setting("OPENLINEAGE_NAMESPACE")
            or surroundings.default_namespace()
        )
        self.id = str(uuid4())
        self.is_streaming = bool(options.get("streaming"))
        self.has_ended = False
        self._options = options
        self._options.setdefault("source", surroundings.calling_file())
        self._process_id = os.getpid()
        self._run_facets: Json = {}
        self._job_facets: Json = {}
        self._parent: Json = {}
        self._datasets: dict[Side, dict[Name, Json]] = {"input": {}, "output": {}}
        self._checks: list[tuple[Name, Json]] = []
        self._stage_seconds: dict[str, float] = {}
        self._metrics: dict[str, Json] = {}
        self._links = present(traceId=surroundings.trace_id())
        self._has_progressed = False
        self._heartbeat_at: float | None = None
        self._read_options(options)

    def __enter__(self) -> Self:
        self.start()
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        _entered.set(tuple(run for run in _entered.get() if run is not self))
        if os.getpid() == self._process_id:  # A forked child's exit is not the run's end.
            self.end(error)

    def __call__(self, function: F) -> F:
        return wrapped_in(lambda: Run(self.job, **self._options), function)

    @never_raises
    def start(self) -> None:
        self._emit("START")

    @never_raises
    def end(self, error: BaseException | str | None = None, *, aborted: bool = False) -> None:
        """Only the first call counts."""
        if self.has_ended:
            return
        self.has_ended = True
        if isinstance(error, SystemExit):
            error = None if error.code in (0, None) else f"Exited with {error.code!r}."
        if error is not None:
            with guarded("The error"):
                self._run_facets |= _error_facet(error)
        # What is no Exception, such as Ctrl-C or a cancelled task, stopped the job from outside.
        aborted = aborted or (isinstance(error, BaseException) and not isinstance(error, Exception))
        if self.is_streaming and self._has_progressed:
            self._emit("RUNNING")
        if error is not None and not aborted:
            self._emit("FAIL")
        else:
            # COMPLETE would count as a load, even of a stream that stops having written nothing.
            self._emit("ABORT" if aborted or self.is_streaming else "COMPLETE")

    @never_raises
    def reads(
        self, dataset: Reference, *, namespace: str | None = None, **details: Unpack[Details]
    ) -> None:
        self._record("input", self._name(dataset, namespace), details)

    @never_raises
    def writes(
        self, dataset: Reference, *, namespace: str | None = None, **details: Unpack[Details]
    ) -> None:
        self._record("output", self._name(dataset, namespace), details)

    @never_raises
    def check(
        self,
        dataset: Reference,
        kind: str,
        passed: bool,
        *,
        namespace: str | None = None,
        **options: Unpack[CheckOptions],
    ) -> None:
        self._add_check(self._name(dataset, namespace), assertion(kind, passed, **options))

    @never_raises
    def reconcile(
        self,
        dataset: Reference,
        *,
        expected: SupportsFloat,
        actual: SupportsFloat,
        tolerance: SupportsFloat = 0,
        name: str | None = None,
        namespace: str | None = None,
    ) -> None:
        """A check that two counts or sums differ by no more than `tolerance`."""
        outcome = reconciliation(expected, actual, tolerance, name)
        self._add_check(self._name(dataset, namespace), outcome)

    @never_raises
    def metric(self, name: str, value: SupportsFloat, unit: str | None = None) -> None:
        self._metrics[name] = present(name=str(name), value=number(value), unit=text(unit))

    @never_raises
    def link(
        self, *, logs: str | None = None, trace: str | None = None, trace_id: str | None = None
    ) -> None:
        self._links |= present(logsUrl=text(logs), traceUrl=text(trace), traceId=text(trace_id))

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a block. Blocks of one name add up."""
        began = time.perf_counter()
        try:
            yield
        finally:
            earlier = self._stage_seconds.get(str(name), 0)
            self._stage_seconds[str(name)] = earlier + time.perf_counter() - began

    @never_raises
    def progress(self) -> None:
        """Data was written. For a stream, that is a load of each of its outputs."""
        self._has_progressed = True
        self.heartbeat()

    @never_raises
    def heartbeat(self) -> None:
        """The job is alive, though it may have had nothing to write."""
        every = self._options.get("heartbeat_every", HEARTBEAT_EVERY).total_seconds()
        is_due = self._heartbeat_at is None or time.monotonic() - self._heartbeat_at >= every
        if is_due and not self.has_ended:
            event_type = "RUNNING" if self._has_progressed else "OTHER"
            self._heartbeat_at, self._has_progressed = time.monotonic(), False
            self._emit(event_type)

    def child_environment(self) -> dict[str, str]:
        """This process's variables, plus those that make a child's runs part of this one."""
        return os.environ | surroundings.parent_variables(self._as_parent())

    def add_facets(self, facets: Json) -> None:
        self._run_facets |= facets

    def _read_options(self, options: Options) -> None:
        """Each under its own guard, so that one bad value costs nothing else."""
        given_id = str(options.get("run_id") or self.id)
        try:
            self.id = str(UUID(given_id))
        except ValueError:  # A scheduler's own id gives the same UUID in every process.
            self.id = str(uuid5(NAMESPACE_URL, f"{self.job_namespace}/{self.job}/{given_id}"))
        with guarded("The parent run"):
            parent = options.get("parent") or innermost_run()
            self._parent = parent._as_parent() if parent else surroundings.inherited_parent()
        with guarded("`interval`"):
            start, end = map(moment, options.get("interval") or (None, None))
            self._run_facets |= facet(
                "nominalTime", nominalStartTime=start, nominalEndTime=start and end
            )
        with guarded("The git revision"):
            self._job_facets |= surroundings.code_facet(Path(options["source"]))
        retry_count = surroundings.retry_count()
        with guarded("`retry_count`"):
            given = count(options.get("retry_count"))
            retry_count = retry_count if given is None else given
        max_retries = None
        with guarded("`max_retries`"):
            stated = setting("HEADWATER_MAX_RETRIES")
            max_retries = count(options.get("max_retries", int(stated) if stated else None))
        config = {}
        with guarded("`config`"):
            config = {
                str(name): str(value) for name, value in (options.get("config") or {}).items()
            }
        release = options.get("config_release") or setting("HEADWATER_CONFIG_RELEASE")
        self._run_facets |= facet("parent", **self._parent) | facet(
            "headwater_context",
            environment=surroundings.environment(),
            host=socket.gethostname(),
            user=surroundings.user(),
            retryCount=retry_count,
            maxRetries=max_retries,
            config=config,
            configRelease=str(release) if release else None,
        )
        owner = options.get("owner") or setting("HEADWATER_OWNER") or f"user:{surroundings.user()}"
        self._job_facets |= facet("ownership", owners=[{"name": str(owner)}]) | facet(
            "jobType",
            processingType="STREAMING" if self.is_streaming else "BATCH",
            integration="HEADWATER",
            jobType="JOB",
        )
        for record, named in (
            (self.reads, options.get("reads")),
            (self.writes, options.get("writes")),
        ):
            with guarded(f"`{record.__name__}`"):
                for dataset in [named] if isinstance(named, str | os.PathLike) else named or ():
                    record(dataset)

    def _name(self, dataset: Reference, namespace: str | None) -> Name:
        return name_of(dataset, namespace or self._options.get("namespace"))

    def _record(self, side: Side, name: Name, details: Details) -> None:
        self._datasets[side][name] = read_details(details, self._datasets[side].get(name, {}))

    def _add_check(self, name: Name, outcome: Json) -> None:
        if self.is_streaming or self.has_ended:
            # Repeated in every heartbeat, an old pass would always look recent.
            emit_check(name, outcome)
        else:
            self._checks.append((name, outcome))

    def _as_parent(self) -> Json:
        reference = surroundings.run_reference(self.job_namespace, self.job, self.id)
        return {**reference, "root": self._parent.get("root", reference)}

    def _emit(self, event_type: str) -> None:
        # These are copies, since the job's other threads may be recording.
        inputs, outputs = dict(self._datasets["input"]), dict(self._datasets["output"])
        stages = [{"name": n, "seconds": s} for n, s in dict(self._stage_seconds).items()]
        checks: dict[Name, list[Any]] = {}
        for name, outcome in self._checks:
            checks.setdefault(name, []).append(outcome)
            if name not in outputs:
                inputs.setdefault(name, {})
        run_facets = (
            self._run_facets
            | facet("headwater_measures", stages=stages, metrics=list(self._metrics.values()))
            | facet("headwater_links", **self._links)
        )
        emit(
            event(
                "RunEvent",
                eventType=event_type,
                run={"runId": self.id, "facets": run_facets},
                job={"namespace": self.job_namespace, "name": self.job, "facets": self._job_facets},
                outputs=[describe(n, "output", s, checks.pop(n, ())) for n, s in outputs.items()],
                inputs=[describe(n, "input", s, checks.pop(n, ())) for n, s in inputs.items()],
            )
        )


def emit_check(name: Name, outcome: Json) -> None:
    """A result that belongs to no run."""
    dataset = describe(name, "input", {}, [outcome])
    dataset["facets"] = dataset.get("facets", {}) | dataset.pop("inputFacets")
    emit(event("DatasetEvent", dataset=dataset))


def _error_facet(error: BaseException | str) -> Json:
    if isinstance(error, BaseException):
        message, language = "".join(traceback.format_exception_only(error)).strip(), "python"
        trace = "".join(traceback.format_exception(error))
    else:
        message, trace, language = str(error), "", "unknown"
    return facet(
        "errorMessage",
        message=mask_output(message)[:MAX_ERROR_CHARACTERS],
        stackTrace=mask_output(trace)[-MAX_ERROR_CHARACTERS:] or None,
        programmingLanguage=language,
    )
