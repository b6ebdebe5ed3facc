"""Reads a connection URL as people paste it. No message here repeats any part of it."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

SCHEMES = {
    "postgres": "postgres",
    "postgresql": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
    "duckdb": "duckdb",
    "file": "files",
    "snowflake": "snowflake",
    "bigquery": "bigquery",
}
_URL = re.compile(r"(?:jdbc:)?([a-z]+)(?:\+\w+)?://(.*?)(?:\?(\w+=.*))?", re.IGNORECASE | re.DOTALL)
_LOCATION = re.compile(r"(\[[\da-fA-F:]+\]|[\w.%-]*)(?::(\d{1,5}))?(?:/(.*))?")


@dataclass(frozen=True)
class Address:
    kind: str
    path: str
    host: str = ""
    port: int | None = None
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    options: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def shown(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}{f':{self.port}' if self.port else ''}/{self.path.lstrip('/')}".rstrip("/")


def read_address(url: str) -> Address:
    """Raises ValueError."""
    url = url.strip().strip("\"'")
    found = _URL.fullmatch(f"file://{url}" if url.startswith("/") else url)
    if not found or found[1].lower() not in SCHEMES or "\0" in unquote(url):
        raise ValueError(
            "Give a URL that begins with postgresql://, mysql://, duckdb://, file://, "
            "snowflake:// or bigquery://."
        )
    kind, rest = SCHEMES[found[1].lower()], found[2]
    if kind in ("duckdb", "files"):
        return _local(unquote(rest))
    options = dict(parse_qsl((found[3] or "").replace("+", "%2B")))
    # The last @ ends the password, so one that holds @, / or # needs no escaping.
    credentials, _, rest = rest.rpartition("@")
    user, _, password = credentials.partition(":")
    location = _LOCATION.fullmatch(rest)
    if not location or int(location[2] or 0) > 65_535:
        raise ValueError("Its host or port cannot be read. Write USER:PASSWORD@HOST:PORT/NAME.")
    port = location[2] or options.pop("port", "")
    return Address(
        kind,
        path=unquote(location[3] or "").strip("/"),
        host=unquote(location[1]).strip("[]") or options.pop("host", ""),
        port=int(port) if port.isdecimal() else None,
        user=options.pop("user", unquote(user)),
        password=options.pop("password", unquote(password)),
        options=options,
    )


def _local(path: str) -> Address:
    if not path.startswith("/") or not path.strip("/"):
        raise ValueError("Give the whole path on Headwater's machine, as in file:///data/exports.")
    path = "/" + path.strip("/")
    return Address("duckdb" if path.lower().endswith((".duckdb", ".ddb", ".db")) else "files", path)
