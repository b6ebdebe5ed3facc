"""Talks to a Headwater server over HTTP."""

import gzip
import os
import time
from collections.abc import Sequence
from typing import Any

import httpx

from headwater.errors import CannotDo, Refused
from headwater.home import SERVER_FILE, Home
from headwater.redaction import redact_text

RETRY_PAUSES_SECONDS = (0.5, 1, 2, 4, 8)
ADVICE = {
    401: "Send a valid token: this one is wrong or revoked. See HEADWATER_TOKEN.",
    404: "HEADWATER_URL should be the server's base address, with no path.",
}
REFUSALS = (400, 403, 413)
STALLED_AFTER_SECONDS = 90


class Connection:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        is_local = httpx.URL(url).host in ("127.0.0.1", "localhost", "::1")
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(120, connect=5),
            trust_env=not is_local,  # A proxy cannot reach this machine's loopback.
            verify=url.startswith("https"),  # Loading certificates takes longer than most calls.
        )

    @classmethod
    def from_environment(cls) -> "Connection":
        url = os.environ.get("HEADWATER_URL", "").strip()
        return cls.from_settings(url, os.environ.get("HEADWATER_TOKEN", "").strip())

    @classmethod
    def from_settings(cls, url: str, token: str, home: Home | None = None) -> "Connection":
        """Without a URL, the server of the data folder."""
        if url and not token:
            # The token in the data folder is an admin's, and goes to no other address.
            raise CannotDo("HEADWATER_URL is set, so set HEADWATER_TOKEN too.")
        if not (token.isascii() and token.isprintable()):
            raise CannotDo("HEADWATER_TOKEN holds characters that no token has.")
        if not url:
            home = home or Home.active()
            server = home.read(SERVER_FILE)
            if not home.is_serving() or "token" not in server:
                raise CannotDo(
                    f"No Headwater is running on {home.path}. Start one with `headwater up`, "
                    "or set HEADWATER_URL and HEADWATER_TOKEN."
                )
            url, token = server["url"], token or server["token"]
        try:
            return cls(url, token)
        except httpx.InvalidURL as error:
            raise CannotDo(f"HEADWATER_URL is not an address: {error}.") from error

    def call(self, method: str, path: str, **arguments: Any) -> dict[str, Any]:
        """Make a call that is safe to repeat, trying again while the server is overloaded."""
        try:
            response = self._http.request(method, path, **arguments)
            for pause in RETRY_PAUSES_SECONDS:
                if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                    break
                time.sleep(pause)
                response = self._http.request(method, path, **arguments)
        except httpx.HTTPError as error:
            raise CannotDo(f"Cannot reach {redact_text(self.url)}: {error}") from error
        is_json = response.headers.get("content-type") == "application/json"
        answer: dict[str, Any] = response.json() if is_json else {}
        if advice := ADVICE.get(response.status_code):
            raise CannotDo(f"{redact_text(self.url)} answered {response.status_code}. {advice}")
        if not (response.is_success and is_json):
            unexpected = f"{redact_text(self.url)} answered {response.status_code}."
            kind = Refused if is_json and response.status_code in REFUSALS else CannotDo
            raise kind(answer.get("detail", f"{unexpected} Is it Headwater's base address?"))
        return answer

    def send_events(self, events: Sequence[bytes]) -> dict[int, str]:
        """Send OpenLineage events, and return the reason for each refused one, by position."""
        answer = self._post("/lineage/batch", b"[" + b",".join(events) + b"]")
        return {failed["index"]: failed["reason"] for failed in answer["failed_events"]}

    def send_dbt_artifacts(self, body: bytes) -> dict[str, Any]:
        return self._post("/dbt", body)

    def _post(self, path: str, body: bytes) -> dict[str, Any]:
        headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        return self.call("POST", path, content=gzip.compress(body, 1), headers=headers)

    def backlog(self, **parameters: str) -> dict[str, Any]:
        return self.call("GET", "/ingestion", params=parameters)

    def wait_until_applied(self) -> None:
        """Wait for what has been received so far; events that arrive later do not delay this."""
        backlog = self.backlog()
        cutoff, moved_at = backlog["now"], time.monotonic()
        while pending := backlog["pending"]:
            time.sleep(0.1)
            backlog = self.backlog(received_before=cutoff)
            if backlog["pending"] != pending:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > STALLED_AFTER_SECONDS:
                raise CannotDo("Everything is stored, but the server's worker is not applying it.")
