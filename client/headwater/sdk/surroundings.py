"""What a run learns from its process: environment, owner, host, retries, code and parent."""

import getpass
import json
import os
import re
import sys
import traceback
from pathlib import Path
from urllib.parse import quote, unquote
from uuid import UUID

from headwater.sdk.facets import Json, facet
from headwater.sdk.git import Checkout, checkout_of

PRODUCTION = "production"
# Each scheduler's variable, and its value on a first try.
ATTEMPT_VARIABLES = {
    "HEADWATER_RETRY_COUNT": 0,
    "AIRFLOW_CTX_TRY_NUMBER": 1,
    "AWS_BATCH_JOB_ATTEMPT": 1,
    "CLOUD_RUN_TASK_ATTEMPT": 0,
    "SLURM_RESTART_COUNT": 0,
    "GITHUB_RUN_ATTEMPT": 1,
}
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-")


def setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def environment() -> str:
    named = setting("HEADWATER_ENVIRONMENT").lower()
    return PRODUCTION if named in ("", "prod", "prd", "live") else named


def default_namespace() -> str:
    """For what has no address. A developer's `orders` must not keep production's fresh."""
    return "default" if environment() == PRODUCTION else f"default-{environment()}"


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return str(os.getuid())


def retry_count() -> int:
    for name, first in ATTEMPT_VARIABLES.items():
        if setting(name).isdecimal():
            return max(int(setting(name)) - first, 0)
    return 0


def trace_id() -> str | None:
    found = _TRACEPARENT.match(setting("TRACEPARENT"))
    return found[1] if found else None


def calling_file() -> Path:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    caller = next(f for f in frames if f.f_globals.get("__package__") != __package__)
    return Path(caller.f_code.co_filename)


def code_facet(source: Path) -> Json:
    checkout = checkout_of(source)
    if revision := setting("HEADWATER_GIT_REVISION"):
        checkout = Checkout(checkout.url if checkout else source.resolve().as_uri(), revision)
    if checkout is None:
        return {}
    return facet(
        "sourceCodeLocation",
        type="git",
        url=checkout.url,
        version=checkout.revision,
        branch=checkout.branch,
        path=checkout.path,
    )


def run_reference(namespace: str, job: str, run_id: str) -> Json:
    return {"run": {"runId": str(UUID(run_id))}, "job": {"namespace": namespace, "name": job}}


def inherited_parent() -> Json:
    """The fields of a parent facet, from the variables that OpenLineage's own tools read."""
    if context := setting("OPENLINEAGE_CONTEXT"):
        sent = json.loads(context)["parent"]
        parent, root = (
            run_reference(each["job"]["namespace"], each["job"]["name"], each["run"]["runId"])
            for each in (sent, sent.get("root") or sent)
        )
    elif parent_id := setting("OPENLINEAGE_PARENT_ID"):
        parent, root = map(
            _from_id, (parent_id, setting("OPENLINEAGE_ROOT_PARENT_ID") or parent_id)
        )
    else:
        return {}
    return {**parent, "root": root}


def parent_variables(parent: Json) -> dict[str, str]:
    return {
        "OPENLINEAGE_CONTEXT": json.dumps({"parent": parent}),
        "OPENLINEAGE_PARENT_ID": _to_id(parent),
        "OPENLINEAGE_ROOT_PARENT_ID": _to_id(parent["root"]),
    }


def _from_id(parent_id: str) -> Json:
    if parent_id.count("/") < 2:
        raise ValueError(f"expected NAMESPACE/JOB/RUN_ID, not '{parent_id}'")
    return run_reference(*map(unquote, parent_id.rsplit("/", 2)))


def _to_id(reference: Json) -> str:
    # Readers split this at every slash.
    parts = (reference["job"]["namespace"], reference["job"]["name"], reference["run"]["runId"])
    return "/".join(re.sub("[/%]", lambda found: quote(found[0], safe=""), p) for p in parts)
