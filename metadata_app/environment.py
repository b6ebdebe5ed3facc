"""The settings that take more than reading one variable. A wrong one stops the start."""

import base64
import os
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from accounts.oidc import Oidc
from accounts.roles import PEOPLES_ROLES
from headwater.errors import CannotDo
from headwater.home import Home

KEY_FILES = {"HEADWATER_SECRET_KEY": "secret.json", "HEADWATER_ENCRYPTION_KEY": "encryption.json"}
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def key(home: Home, variable: str) -> str:
    """From the variable or else the data folder, where it is made once."""

    def generate() -> dict[str, str]:
        return {"key": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()}

    if not (given := os.environ.get(variable, "").strip()):
        return str(home.read_or_create(KEY_FILES[variable], generate)["key"])
    with suppress(ValueError):
        if len(raw := base64.urlsafe_b64decode(given)) == 32:
            return base64.urlsafe_b64encode(raw).decode()
    raise CannotDo(f"{variable} must be 32 bytes in base64, as from `openssl rand -base64 32`.")


def one_of(variable: str, choices: tuple[str, ...]) -> str:
    """The first is the default."""
    if (given := os.environ.get(variable, "").strip().lower() or choices[0]) not in choices:
        raise CannotDo(f"{variable} must be one of {', '.join(choices)}.")
    return given


def oidc() -> Oidc | None:
    def read(name: str, default: str = "") -> str:
        if not (value := os.environ.get(f"HEADWATER_OIDC_{name}", "").strip() or default):
            raise CannotDo(f"Single sign-on also needs HEADWATER_OIDC_{name}.")
        return value

    if not os.environ.get("HEADWATER_OIDC_ISSUER"):
        return None
    address = urlsplit(issuer := read("ISSUER").rstrip("/"))
    if address.scheme != "https" and address.hostname not in LOOPBACK:
        raise CannotDo("HEADWATER_OIDC_ISSUER must begin with https://.")
    roles = tuple((group, role.lower()) for group, role in _pairs("ROLES", read("ROLES")))
    if unknown := [role for _, role in roles if role not in PEOPLES_ROLES]:
        known = ", ".join(PEOPLES_ROLES)
        raise CannotDo(f"HEADWATER_OIDC_ROLES: {unknown[0]} is not one of {known}.")
    return Oidc(
        issuer,
        read("CLIENT_ID"),
        read("CLIENT_SECRET"),
        read("SCOPES", "openid email profile"),
        read("GROUPS_CLAIM", "groups"),
        roles,
        _pairs("TEAMS", os.environ.get("HEADWATER_OIDC_TEAMS", "")),
    )


def _pairs(name: str, text: str) -> tuple[tuple[str, str], ...]:
    """Semicolons part them, since a group's LDAP name holds commas."""
    pairs = [each.rpartition("=") for each in text.split(";") if each.strip()]
    stripped = tuple((group.strip(), value.strip()) for group, _, value in pairs)
    # Commas in place of semicolons would read as one group that nobody is in.
    is_mistyped = any(
        f"={role}," in text.replace(" ", "") for role in PEOPLES_ROLES if name == "ROLES"
    )
    if is_mistyped or not all(group and 0 < len(value) <= 100 for group, value in stripped):
        raise CannotDo(f"HEADWATER_OIDC_{name} must look like GROUP=NAME;GROUP=NAME.")
    return stripped


def check(home: Home) -> None:
    """For a command that starts other processes, so that it can say what is wrong in a sentence."""
    for variable in KEY_FILES:
        key(home, variable)
    oidc()
    logging()


def logging() -> dict[str, object]:
    style = one_of("HEADWATER_LOG_FORMAT", ("plain", "json"))
    level = one_of("HEADWATER_LOG_LEVEL", ("warning", "info", "error")).upper()
    line = "%(asctime)s %(levelname)s %(name)s: %(message)s"
    formatters = {
        "plain": {"format": line},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": "%(levelname)s %(name)s %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": True,
        },
    }
    own = ("accounts", "outbox", "catalog", "incidents", "metadata_app")
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {style: formatters[style]},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": style}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {"django": {"level": "ERROR"}} | {name: {"level": level} for name in own},
    }
