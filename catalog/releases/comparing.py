"""What differs between two of dbt's releases, and which is the last that can be trusted."""

import gzip
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from accounts.actors import Actor
from catalog.assets.restricting import may_see_datasets, require, restricted
from catalog.models import Artifact, Release
from catalog.parsing.facts import Column
from catalog.parsing.openlineage.reading import as_text as text_of
from catalog.runs import differences
from catalog.runs.verifying import Standing, marked_standing

RELEASES_SEARCHED = 30
NOT_PASSING = ("error", "fail", "runtime error", "skipped")
T = TypeVar("T")


class _Node(Struct):
    raw_code: str | None = None
    raw_sql: str | None = None  # Before dbt 1.3.
    config: dict[str, Any] | None = None
    depends_on: dict[str, Any] | None = None


class _Macro(Struct):
    macro_sql: str | None = None


class _Manifest(Struct):
    nodes: dict[str, _Node] = {}
    macros: dict[str, _Macro] | None = None


class _Result(Struct):
    unique_id: str
    status: str
    execution_time: float | None = None
    failures: int | None = None
    adapter_response: dict[str, Any] | None = None

    @property
    def is_test(self) -> bool:
        return self.unique_id.startswith(("test.", "unit_test."))


class _Results(Struct):
    results: list[_Result] = []
    args: dict[str, Any] | None = None


class _Column(Struct):
    type: str | None = None


class _Table(Struct):
    columns: dict[str, _Column] = {}


class _Catalog(Struct):
    nodes: dict[str, _Table] | None = None
    sources: dict[str, _Table] | None = None


@dataclass(frozen=True)
class _Contents:
    release: Release
    manifest: _Manifest
    ran: _Results
    catalog: _Catalog


def may_see_releases(actor: Actor, *releases: Release) -> bool:
    """Its files hold the SQL and the errors of every model in its warehouse."""
    namespaces = {release.namespace for release in releases}
    return may_see_datasets(actor, restricted().filter(names__namespace__in=namespaces))


def standing_of(release: Release) -> Standing:
    if marked := marked_standing(release.key):
        return marked
    results = _read(release, "run_results", _Results).results
    if not results or release.command not in ("build", "run", "test", "seed", "snapshot", "retry"):
        return Standing(False, "Nothing was built or tested in it.")
    if any(result.status in NOT_PASSING for result in results):
        return Standing(False, "A model or a test did not pass.")
    return Standing(True, "Its models were built, and no test failed.")


def earlier_than(release: Release) -> list[Release]:
    same = Release.objects.filter(project=release.project, namespace=release.namespace)
    earlier = same.filter(generated_at__lt=release.generated_at).order_by("-generated_at", "-id")
    return list(earlier[:RELEASES_SEARCHED])


def last_verified_before(release: Release) -> Release | None:
    return next((each for each in earlier_than(release) if standing_of(each).is_verified), None)


def compare_releases(before: Release, after: Release, actor: Actor) -> differences.Comparison:
    require(may_see_releases(actor, before, after))
    both = [
        _Contents(
            release,
            _read(release, "manifest", _Manifest),
            _read(release, "run_results", _Results),
            _read(release, "catalog", _Catalog),
        )
        for release in (before, after)
    ]

    def side(
        name: str,
        values: Callable[[_Contents], Mapping[str, Any]],
        tell: Callable[[str, Any, Any], differences.Changed | None] = differences.as_text,
        is_cause: bool = False,
        in_both: bool = True,
    ) -> differences.Side:
        """A file that one release lacks tells nothing, nor a model that only one of them ran."""
        was, now = ({k: v for k, v in values(each).items() if v not in (None, "")} for each in both)
        kept = (
            was.keys() & now.keys() if in_both else was.keys() | now.keys() if was and now else ()
        )
        was, now = ({key: each[key] for key in sorted(kept) if key in each} for each in (was, now))
        return differences.Side(name, is_cause, was, now, tell)

    return differences.compare_sides(
        [
            side("Inputs", _parents, is_cause=True),
            side("Code", _code, is_cause=True),
            side("SQL", _sql, differences.as_diff, is_cause=True, in_both=False),
            side("Config", _config, differences.as_diff, is_cause=True),
            side("Schemas", _columns, differences.as_columns),
            side("Counts", _rows, differences.as_number),
            side("Checks", lambda each: _statuses(each, of_tests=True)),
            side("Outcome", lambda each: _statuses(each, of_tests=False)),
            side("Duration", _durations, differences.as_duration),
        ]
    )


def _read(release: Release, kind: str, shape: type[T]) -> T:
    """A file that is absent or misshapen counts as empty."""
    if kind in release.files:
        stored = Artifact.objects.get(digest=release.files[kind])
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(gzip.decompress(stored.gzipped), type=shape)
    return shape()


def _parents(contents: _Contents) -> dict[str, str]:
    return {
        name: ", ".join(sorted(map(str, (node.depends_on or {}).get("nodes") or ()))) or "nothing"
        for name, node in contents.manifest.nodes.items()
    }


def _code(contents: _Contents) -> dict[str, str]:
    return {"Revision": contents.release.revision, "dbt": contents.release.dbt_version}


def _sql(contents: _Contents) -> dict[str, str | None]:
    manifest = contents.manifest
    return {name: node.raw_code or node.raw_sql for name, node in manifest.nodes.items()} | {
        name: macro.macro_sql for name, macro in (manifest.macros or {}).items()
    }


def _config(contents: _Contents) -> dict[str, str]:
    given = {name: node.config for name, node in contents.manifest.nodes.items()}
    if contents.ran.args:
        given["vars"] = {"vars": contents.ran.args.get("vars")}
    return {
        name: "\n".join(
            f"{key}: {text_of(value)}" for key, value in sorted(config.items()) if value
        )
        or "(none)"
        for name, config in given.items()
        if config
    }


def _columns(contents: _Contents) -> dict[str, list[Column]]:
    tables = (contents.catalog.nodes or {}) | (contents.catalog.sources or {})
    return {
        name: [Column(column, said.type or "") for column, said in table.columns.items()]
        for name, table in tables.items()
    }


def _rows(contents: _Contents) -> dict[str, int]:
    counts = {
        each.unique_id: (each.adapter_response or {}).get("rows_affected")
        for each in contents.ran.results
        if not each.is_test
    }
    return {name: rows for name, rows in counts.items() if isinstance(rows, int) and rows >= 0}


def _statuses(contents: _Contents, of_tests: bool) -> dict[str, str]:
    return {
        each.unique_id: each.status + (f" on {each.failures:,} rows" if each.failures else "")
        for each in contents.ran.results
        if each.is_test == of_tests
    }


def _durations(contents: _Contents) -> dict[str, float]:
    timed = (each for each in contents.ran.results if each.execution_time is not None)
    return {each.unique_id: min(each.execution_time or 0, 1e9) for each in timed}
