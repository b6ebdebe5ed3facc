"""Sends one folder's artifacts, with the namespace and the revision that they do not hold."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from headwater.connection import Connection
from headwater.dbt.profiles import NoProfile, namespace_in_profile
from headwater.dbt.targets import Target
from headwater.errors import CannotDo, Refused
from headwater.limits import MAX_REQUEST_BYTES, MEGABYTE


class _Node(msgspec.Struct):
    database: str | None = None


class _Artifact(msgspec.Struct):
    metadata: dict[str, Any] = {}
    args: dict[str, Any] = {}
    nodes: dict[str, _Node] = {}


class Upload(NamedTuple):
    body: bytes
    kinds: str
    origin: str  # Of the namespace.
    hint: str

    def send(self, server: Connection) -> str:
        """Returns what to tell the user. Raises CannotDo, and then nothing was stored."""
        try:
            answer = server.send_dbt_artifacts(self.body)
        except Refused as error:
            if self.hint and "--namespace" in error.message:
                raise Refused(f"{error.message} {self.hint}") from None
            raise
        verb = "Imported" if answer["is_new"] else "Already imported"
        lines = [
            f"{verb} {self.kinds} of {answer['project']} as release {answer['release']}.",
            f"Namespace: {answer['namespace']}, from {self.origin}. {self.hint}".strip(),
        ]
        return "\n".join([*lines, *answer["notes"]])


def read_upload(
    target: Target, namespace: str, revision: str, parent_run: str | None = None
) -> Upload:
    artifacts = target.read()
    origin, hint, target_name = "--namespace", "", ""
    try:
        in_profile, target_name, place = _from_profile(target.folder, artifacts)
        namespace, origin = (namespace, origin) if namespace else (in_profile, place)
    except NoProfile as why:
        if not namespace:
            origin, hint = "what the server knows", f"The profile was not used: {why}."
    settings = {
        "namespace": namespace,
        "job_namespace": os.environ.get("OPENLINEAGE_NAMESPACE", "dbt"),  # As dbt-ol does.
        "target": target_name,
        "parent_run": parent_run,
        "revision": revision or _git_revision(target.folder),
    }
    body = msgspec.json.encode({**settings, **artifacts})
    if len(body) > MAX_REQUEST_BYTES:
        raise CannotDo(f"the artifacts are over {MAX_REQUEST_BYTES // MEGABYTE} MB together")
    return Upload(body, ", ".join(artifacts), origin, hint)


def _from_profile(folder: Path, artifacts: dict[str, msgspec.Raw]) -> tuple[str, str, str]:
    try:
        manifest, ran = (
            msgspec.json.decode(artifacts.get(kind, b"{}"), type=_Artifact)
            for kind in ("manifest", "run_results")
        )
    except msgspec.ValidationError:
        raise NoProfile("the artifacts are not as dbt writes them") from None
    databases = {node.database for node in manifest.nodes.values() if node.database}
    return namespace_in_profile(folder, ran.args, manifest.metadata.get("adapter_type"), databases)


def _git_revision(folder: Path) -> str:
    """Empty where there is no git, no repository or no commit."""
    with suppress(FileNotFoundError):
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.strip()
    return ""
