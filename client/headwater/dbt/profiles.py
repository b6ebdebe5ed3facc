"""Reads a warehouse's namespace from a dbt profile, spelt as dbt-ol spells it."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

ADDRESSES = {
    "athena": "awsathena://athena.{region_name}.amazonaws.com",
    "bigquery": "bigquery",
    "clickhouse": "clickhouse://{host}:{port}",
    "databricks": "databricks://{host}",
    "duckdb": "duckdb://{path}",
    "postgres": "postgres://{host}:{port}",
    "redshift": "redshift://{host}:{port}",
    "sqlserver": "mssql://{server}:{port}",
    "trino": "trino://{host}:{port}",
}
_ENV_VAR = re.compile(
    r"""\{\{\s*env_var\(\s*['"](?P<name>[^'"]+)['"]\s*"""
    r"""(?:,\s*(?P<quote>['"]?)(?P<default>[^'"()]*)(?P=quote)\s*)?\)"""
    r"(?:\s*\|\s*(?:int|as_number|as_text|string))*\s*\}\}"
)


class NoProfile(Exception):
    """Why the profile does not tell the namespace."""


class _Settings:
    """A mapping of a profile. Only what is asked for is rendered, and never a password."""

    def __init__(self, values: Any, what: str) -> None:
        if not isinstance(values, dict):
            raise NoProfile(f"{what} is missing, or not a mapping")
        self.values, self.what = values, what

    def within(self, key: str) -> "_Settings":
        return _Settings(self.values.get(key), f"{self.what}: {key}")

    def __getitem__(self, key: str) -> str:
        if self.values.get(key) is None:
            raise NoProfile(f"{self.what} has no {key}")
        text = _ENV_VAR.sub(_variable, str(self.values[key]))
        if "{{" in text or "{%" in text:
            raise NoProfile(f"{self.what}: {key} uses more Jinja than env_var")
        return text


def namespace_in_profile(
    folder: Path, arguments: dict[str, Any], adapter: str | None, databases: Collection[str]
) -> tuple[str, str, str]:
    """The namespace and target of the artifacts in a folder, and their source. Raises NoProfile.

    `arguments` are those of the command that wrote them, as far as they are known.
    """
    projects = (place / "dbt_project.yml" for place in folder.resolve().parents)
    if not (project := next(filter(Path.is_file, projects), None)):
        raise NoProfile("no dbt_project.yml is above the folder")

    def option(name: str) -> str:
        return str(arguments.get(name) or os.environ.get(f"DBT_{name.upper()}", ""))

    places = (project.parent / option("profiles_dir"), project.parent, Path.home() / ".dbt")
    if not (file := next(filter(Path.is_file, (each / "profiles.yml" for each in places)), None)):
        raise NoProfile("no profiles.yml was found")
    profile = _read(file).within(option("profile") or _read(project)["profile"])
    target = option("target") or (profile["target"] if "target" in profile.values else "default")
    output = profile.within("outputs").within(target)

    # A manifest does not name its target, so make sure that this one could have written it.
    named = [output[key].lower() for key in ("dbname", "database") if key in output.values]
    is_elsewhere = named and databases and named[0] not in {name.lower() for name in databases}
    if is_elsewhere or adapter not in (None, output["type"]):
        raise NoProfile(f"the target {target} in {file} is not the manifest's database")
    return _address(output), target, f"the target {target} in {file}"


def _read(file: Path) -> _Settings:
    try:
        return _Settings(yaml.safe_load(file.read_bytes()), str(file))
    except (OSError, yaml.YAMLError):  # The parser's message could quote a password.
        raise NoProfile(f"{file} cannot be read as YAML") from None


def _variable(found: re.Match[str]) -> str:
    value: str | None = os.environ.get(found["name"], found["default"])
    if value is None:
        raise NoProfile(f"{found['name']} is not set")
    return value


def _address(output: _Settings) -> str:
    if output["type"] == "snowflake":
        return f"snowflake://{_snowflake_account(output['account'])}"
    if output["type"] not in ADDRESSES:
        raise NoProfile(f"the address of a {output['type']} target is not known")
    return ADDRESSES[output["type"]].format_map(output)


def _snowflake_account(account: str) -> str:
    """`org-account` stands alone; a locator gains the region and cloud that it leaves out."""
    parts = account.split(".")
    if "-" in parts[0]:
        return parts[0]
    return ".".join(parts + ["us-west-1", "aws"][len(parts) - 1 :])
