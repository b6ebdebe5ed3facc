"""Which spellings are one dataset, and what a name says about its dataset."""

import re
from functools import lru_cache
from typing import NamedTuple

from catalog.parsing.digests import key_of
from headwater.naming import NO_NAMESPACE

PRODUCTION = "production"
DEVELOPMENT = "development"
MAX_LEAF_LENGTH = 200

SCHEMES = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "sqlserver": "mssql",
    "s3a": "s3",
    "s3n": "s3",
    "gcs": "gs",
}
DEFAULT_PORTS = {
    "postgres": 5432,
    "mysql": 3306,
    "mssql": 1433,
    "oracle": 1521,
    "redshift": 5439,
    "kafka": 9092,
    "hive": 9083,
    "cassandra": 9042,
    "mongodb": 27017,
    "teradata": 1025,
}
# What follows `://` is a path as typed, where case matters.
PATH_SCHEMES = {"duckdb", "sqlite", "dbfs"}
# What stands before `@` is a container, not a user.
CONTAINER_SCHEMES = {"abfs", "abfss", "wasb", "wasbs"}
FILE_SCHEMES = {"s3", "gs", "hdfs", "file", "dbfs", *CONTAINER_SCHEMES}
ENVIRONMENTS = {
    "prod": PRODUCTION,
    "prd": PRODUCTION,
    "live": PRODUCTION,
    "production": PRODUCTION,
    "dev": "development",
    "development": "development",
    "sandbox": "development",
    "staging": "staging",
    "uat": "staging",
    "qa": "staging",
}
_BESIDE_PRODUCTION = {"pre", "non", "not", "test", "stage", "stg", "ci", "local", "copy"}

_ADDRESS = re.compile(r"(?:jdbc:)?([a-z][a-z0-9+.-]*)://([^/?]*)([^?]*)", re.IGNORECASE)
_LOOPBACK = re.compile(r"^(?:127\.0\.0\.1|\[::1\])(?=:\d+$|$)")
_DAY = r"(?:19|20)\d\d{0}(?:0[1-9]|1[0-2]){0}(?:0[1-9]|[12]\d|3[01])"
# These keys say which table it is, not which part of one.
_NAMING_KEYS = "table|dataset|entity|topic|schema|db|database|env|environment|tenant"
_PARTITION_FOLDER = re.compile(
    rf"/(?:(?!(?:{_NAMING_KEYS})(?:_name|_id)?=)[A-Za-z_]\w*=[^/]*"
    rf"|(?:{_DAY.format('-')}|{_DAY.format('/')}|{_DAY.format('')})(?:/\d\d)?)(?=/|$)"
)
# One of the files that a partition is written as, as opposed to a file that someone named.
_PART_FILE = re.compile(
    r"/(?:part[-_.][^/]*|data(?:_\d+)*\.[^/]+|[_*\d][^/]*|[0-9a-f-]{16,}[^/]*|)$"
)
_PARTITION_DECORATOR = re.compile(r"\$\d{4,10}$")
_DATE_SHARD = re.compile(rf"(?<=_){_DAY.format('')}$")
_DEVELOPMENT_SCHEMA = re.compile(
    r"(?:^|\.)(?:dbt_cloud_pr_\d+\w*|(?:ci_)?pr_\d+\w*|(?:dbt_)?(?:dev|ci)(?:_\w+)?|\w+_dev)\.[^./]+$",
    re.IGNORECASE,
)
_TEMPORARY = re.compile(
    r"__dbt_(?:tmp|backup)\w*$|(?:^|\.)pg_temp(?:_\d+)?\.|/_temporary(?:/|$)"
    r"|\._script[0-9a-f]{20,}\.|\._[0-9a-f]{40}\.anon|(?:^|\.)#+\w+$",
    re.IGNORECASE,
)


class Name(NamedTuple):
    key: str
    namespace: str
    name: str
    partition: str = ""


def job_name(namespace: str, name: str) -> Name:
    return Name(key_of(namespace, name), namespace, name)


@lru_cache(maxsize=20_000)
def dataset_name(namespace: str, name: str) -> Name:
    """The one spelling under which a dataset is stored, whatever spelling came."""
    namespace = _one_namespace(namespace)
    if namespace.startswith("snowflake://"):
        name = name.replace('"', "").upper()
    name, partition = _without_partition(name)
    return Name(key_of(namespace, name), namespace, name, partition)


def _one_namespace(namespace: str) -> str:
    address = _ADDRESS.match(namespace)
    if not address:
        return namespace
    scheme = SCHEMES.get(address[1].lower(), address[1].lower())
    if scheme in PATH_SCHEMES:
        return f"{scheme}://{address[2]}{address[3]}"
    user, _, host = address[2].rpartition("@")
    host = _LOOPBACK.sub("localhost", host.partition(";")[0].lower())
    if scheme == "snowflake":
        host = host.removesuffix(":443").removesuffix(".snowflakecomputing.com")
    elif scheme in DEFAULT_PORTS and host and not re.search(r":\d+$|,", host):
        host = f"{host}:{DEFAULT_PORTS[scheme]}"
    elif scheme in CONTAINER_SCHEMES and user:
        host = f"{user}@{host}"
    elif scheme in ("http", "https"):
        host = host.removesuffix(":80" if scheme == "http" else ":443")
    return f"{scheme}://{host}{address[3].rstrip('/')}"


def _without_partition(name: str) -> tuple[str, str]:
    if found := _PARTITION_FOLDER.search(name, 1):
        table, rest = name[: found.start()], name[found.start() :]
        named = _PART_FILE.sub("", _PARTITION_FOLDER.sub("", rest))
        return table + named, "".join(_PARTITION_FOLDER.findall(rest))[1:]
    if found := _PARTITION_DECORATOR.search(name, 1):
        return name[: found.start()], found[0][1:]
    if found := _DATE_SHARD.search(name):
        # The star keeps a dated copy, `orders_20260120`, from counting as a load of `orders`.
        return f"{name[: found.start()]}*", found[0]
    return name.rstrip("/") or name, ""


def leaf_of(name: str) -> str:
    """The last part of a name, folded: `orders` for `shop.public.ORDERS`."""
    return re.split(r"[./]", name.strip('"`/'))[-1].strip('"`').lower()[:MAX_LEAF_LENGTH]


def address_of(namespace: str, name: str) -> str:
    return f"{namespace}/{name.lstrip('/')}"


def platform_of(namespace: str) -> str:
    return namespace.partition(":")[0].lower()[:50]


def environment_of(namespace: str, name: str) -> str:
    """Production, unless a database's host says otherwise, or a schema is a developer's or CI's.

    A schema or bucket called `staging` is left alone: that is a common layer in production.
    """
    if namespace.startswith(f"{NO_NAMESPACE}-"):  # The SDK's, for a named environment.
        stated = namespace.partition("-")[2]
        return PRODUCTION if means_production(stated) else ENVIRONMENTS.get(stated, DEVELOPMENT)
    if _DEVELOPMENT_SCHEMA.search(name):
        return DEVELOPMENT
    scheme, _, host = namespace.partition("://")
    if scheme in FILE_SCHEMES or scheme in PATH_SCHEMES:
        return PRODUCTION
    words = re.split(r"[\W_]+", host.rpartition(".")[0] or host)
    # `dev2` is one, but not the account `qa12345`.
    named = {ENVIRONMENTS.get(re.sub(r"\d{1,2}$", "", word), "") for word in words}
    return PRODUCTION if PRODUCTION in named else max(named) or PRODUCTION


def means_production(environment: str) -> bool:
    """As `prod-eu` and `Production_2` do, and `pre-prod` does not."""
    words = re.findall(r"[a-z]+", environment.lower())
    named = {ENVIRONMENTS[word] for word in words if word in ENVIRONMENTS}
    return named == {PRODUCTION} and _BESIDE_PRODUCTION.isdisjoint(words)


def is_temporary(name: str) -> bool:
    return _TEMPORARY.search(name) is not None
