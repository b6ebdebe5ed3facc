"""Headwater installed as users install it, and run outside the checkout."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from metadata_app.operations.postgres_programs import FETCHED_MAJOR_VERSION, fetch
from metadata_app.operations.processes import run_as
from tests.factories import load
from tests.needs import CHECKOUT
from tests.servers import Server

pytestmark = pytest.mark.slow

UV = Path(sys.executable).with_name("uv")
PINS = CHECKOUT / "constraints.txt"


def run(*command, **arguments):
    done = subprocess.run(command, capture_output=True, text=True, **arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree as it stands."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=CHECKOUT).splitlines():
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = ("-c", "user.name=tests", "-c", "user.email=tests@example.com")
    for command in (("init",), ("add", "."), (*author, "commit", "-m", "All")):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture
def open_folder():
    """Unlike pytest's own folders, one that another user may enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def check_it_works(server):
    (server.folder / "catalog.py").write_text(
        "raise SystemExit('A file of the user was imported.')"
    )
    (server.folder / "event.json").write_text(json.dumps(load("orders")))
    with server:
        assert server.run("import", "event.json").returncode == 0
        assert "orders" in server.page("/catalog/")
        assert "--accent" in server.page("/static/css/tokens.css")
        assert server.page("/static/django_htmx/htmx-2.min.js")


def test_a_wheel_runs_the_demo_for_an_ordinary_user(repository, open_folder):
    run(UV, "build", "--wheel", "--out-dir", open_folder, repository)
    is_root = os.geteuid() == 0
    environment = open_folder / "environment"
    run(UV, "venv", "--python", "/usr/bin/python3" if is_root else sys.executable, environment)
    wheel = next(open_folder.glob("*.whl"))
    run(UV, "pip", "install", "--link-mode=copy", "--python", environment, "-c", PINS, wheel)

    folder, account = open_folder / "user", pwd.getpwnam("nobody") if is_root else None
    folder.mkdir()
    if account:
        os.chown(folder, account.pw_uid, account.pw_gid)
    command, settings = str(environment / "bin/headwater"), {"HOME": str(folder)}
    popen = run_as(account) | {"cwd": folder}
    check_it_works(Server(folder, "--demo", command=command, environment=settings, **popen))


def test_pip_installs_it_from_git(repository, tmp_path):
    run(UV, "venv", "--seed", "--python", sys.executable, tmp_path / "environment")
    programs = tmp_path / "environment/bin"
    run(programs / "pip", "install", "--no-compile", "-c", PINS, f"git+file://{repository}")
    check_it_works(Server(tmp_path, command=str(programs / "headwater")))


def test_the_client_installs_alone(repository, server, tmp_path):
    environment = tmp_path / "environment"
    run(UV, "venv", "--python", sys.executable, environment)
    source = f"git+file://{repository}#subdirectory=client"
    run(UV, "pip", "install", "--python", environment, "-c", PINS, source)
    assert "django" not in run(UV, "pip", "list", "--python", environment).lower()
    (tmp_path / "event.json").write_text(json.dumps(load("from_the_client")))
    run(environment / "bin/headwater", "import", tmp_path / "event.json", env=server.environment)
    assert server.id_of("from_the_client")


def test_manage_py_works_with_no_server_running(tmp_path):
    def manage(*arguments):
        return run(
            sys.executable, CHECKOUT / "manage.py", *arguments, env=Server(tmp_path).environment
        )

    assert "no issues" in manage("check")
    manage("migrate")
    manage("createsuperuser", "--noinput", "--username=root", "--email=root@example.com")
    assert manage("shell", "-v0", "-c", "print(User.objects.get().role)") == "admin\n"


def test_postgresql_can_be_fetched(tmp_path):
    """For one fixed platform, so that the test is the same on every machine."""
    programs = fetch(FETCHED_MAJOR_VERSION, tmp_path / "postgresql", platform="linux-64")
    assert (programs / "postgres").exists()
    assert (programs / "initdb").exists()
