"""Airflow 3's REST API, as far as reading a task and running it again need it."""

from functools import lru_cache
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from accounts.encryption import WrongKey, unseal
from catalog.parsing.facts import AirflowTask
from incidents.models import Airflow
from outbox.channels.failures import TIMEOUT_SECONDS, NotDelivered, check_host
from outbox.web import web_client

NOT_SIGNED_IN = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
IN_PROGRESS = ("running", "deferred", "up_for_reschedule")


class Unaddressable(NotDelivered):
    pass


class TaskInstance(msgspec.Struct):
    state: str | None  # None once it has been cleared.
    try_number: int


class _DagRun(msgspec.Struct):
    state: str


class _Token(msgspec.Struct):
    access_token: str


def read_task(airflow: Airflow, task: AirflowTask, try_number: int | None = None) -> TaskInstance:
    """Its latest try, unless one is named. Raises NotDelivered, as does each call."""
    mapped = f"/{task.map_index}" if task.is_mapped else ""
    tried = f"/tries/{try_number}" if try_number else ""
    path = f"{_dag_run_path(task)}/taskInstances/{_segment(task.task_id)}{mapped}{tried}"
    found: TaskInstance = _read(_call(airflow, "GET", path), TaskInstance)
    return found


def is_dag_running(airflow: Airflow, task: AirflowTask) -> bool:
    found: _DagRun = _read(_call(airflow, "GET", _dag_run_path(task)), _DagRun)
    return found.state == "running"


def clear_task(airflow: Airflow, task: AirflowTask, has_failed: bool) -> None:
    """One that has failed is cleared with the tasks that its failure stopped."""
    body = {
        "dry_run": False,
        "dag_run_id": task.run_id,
        "task_ids": [[task.task_id, task.map_index] if task.is_mapped else task.task_id],
        "only_failed": has_failed,
        "include_downstream": has_failed,
    }
    _call(airflow, "POST", f"/dags/{_segment(task.dag_id)}/clearTaskInstances", body)


def _dag_run_path(task: AirflowTask) -> str:
    return f"/dags/{_segment(task.dag_id)}/dagRuns/{_segment(task.run_id)}"


def _segment(name: str) -> str:
    """Names come from events, and must not lead to another path."""
    if "/" in name or not name.strip("."):
        raise Unaddressable("Airflow's API cannot address a task of this name.", is_permanent=True)
    return quote(name, safe="")


def _call(airflow: Airflow, method: str, path: str, body: object = None) -> bytes:
    def send() -> bytes:
        token = _token(airflow.url, airflow.username, airflow.sealed_secret)
        return _send(method, f"{airflow.url}/api/v2{path}", body, token)

    try:
        return send()
    except NotDelivered as failure:
        if failure.status not in NOT_SIGNED_IN:
            raise
    _token.cache_clear()  # It may have expired.
    return send()


@lru_cache(maxsize=32)
def _token(url: str, username: str, sealed_secret: str) -> str:
    try:
        secret = unseal(sealed_secret)
    except WrongKey as error:
        raise NotDelivered(f"Airflow's password cannot be read. {error}", True) from None
    if not username:
        return secret
    answer = _send("POST", f"{url}/auth/token", {"username": username, "password": secret})
    return str(_read(answer, _Token).access_token)


def _send(method: str, url: str, body: object, token: str = "") -> bytes:
    """One try, since only a fresh look at the task shows whether another is safe."""
    check_host(httpx.URL(url).host)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        answer = web_client().request(
            method, url, json=body, headers=headers, timeout=TIMEOUT_SECONDS
        )
    except (OSError, UnicodeError, httpx.HTTPError) as error:
        raise NotDelivered(f"Airflow did not answer ({type(error).__name__}).") from None
    if not answer.is_success:
        status = answer.status_code
        raise NotDelivered(
            f"Airflow answered {status} {answer.reason_phrase}.",
            is_permanent=status < 500 and status not in (408, 409, 429),
            status=status,
        )
    return answer.content


def _read(content: bytes, shape: type) -> Any:
    try:
        return msgspec.json.decode(content, type=shape)
    except msgspec.DecodeError:
        raise NotDelivered("That address does not answer as Airflow 3 does.", True) from None
