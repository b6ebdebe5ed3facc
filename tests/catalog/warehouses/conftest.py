import pytest
from django.conf import settings

from catalog.warehouses import scheduling
from tests.warehouses import DuckDB, MariaDB, Postgres, mariadb_running


@pytest.fixture(autouse=True)
def _no_scan_worker(monkeypatch):
    monkeypatch.setattr(scheduling, "wake_scanner", lambda source_id: None)


@pytest.fixture(scope="session")
def mariadb_port(tmp_path_factory):
    with mariadb_running(tmp_path_factory.mktemp("mariadb")) as port:
        yield port


@pytest.fixture
def postgres(api):
    engine = Postgres(settings.DATABASE_PARAMETERS)
    engine.api = api
    return engine


@pytest.fixture
def duck(api, tmp_path):
    engine = DuckDB(tmp_path)
    engine.api = api
    return engine


@pytest.fixture
def mariadb(api, mariadb_port):
    engine = MariaDB(mariadb_port)
    engine.api = api
    return engine


@pytest.fixture(
    params=[
        "postgres",
        *(pytest.param(each, marks=pytest.mark.slow) for each in ("duck", "mariadb")),
    ]
)
def engine(request):
    return request.getfixturevalue(request.param)
