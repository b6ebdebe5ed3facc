"""Two web processes, three workers and two beats, on Redis and behind nginx, with Prometheus."""

import base64
import json
import os
import re
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx
import psutil
import pytest

from headwater.home import Home
from metadata_app.operations.database import connect, free_port
from metadata_app.operations.postgres import database_running
from tests import needs
from tests.factories import failure, load
from tests.faults import Producer, one_sentence, wait_for_the_sweep
from tests.receivers import SECRET, Hook
from tests.servers import Server, eventually
from tests.warehouses import listening

pytestmark = pytest.mark.slow

DEPLOY = needs.CHECKOUT / "deploy"


class Installation(Server):
    def start(self):
        self.stack, self.parts, self.redis_port = ExitStack(), [], free_port()
        self.data, self.web_ports = self.folder / "database", [free_port(), free_port()]
        self.url = f"https://localhost:{self.port}"
        self.stack.enter_context(database_running(Home(self.data)))
        self.start_redis()
        self.stack.callback(lambda: self.redis.close())
        database = "postgresql://{user}:{password}@{host}:{port}/{dbname}".format(**self.database)
        self.environment |= {
            "DATABASE_URL": database,
            "CELERY_BROKER_URL": os.environ.get("SCALE_OUT_BROKER_URL")
            or f"redis://127.0.0.1:{self.redis_port}/0",
            "HEADWATER_PUBLIC_URL": self.url,
            "HEADWATER_SECRET_KEY": base64.b64encode(os.urandom(32)).decode(),
            "HEADWATER_ENCRYPTION_KEY": base64.b64encode(os.urandom(32)).decode(),
        }
        webs = [["web", "--port", str(port)] for port in self.web_ports]
        for number, part in enumerate([*webs, *[["worker"]] * 3, *[["beat"]] * 2]):
            self.serve(number, part)  # All at once, so that they race to migrate.
        self.start_nginx()
        for port in self.web_ports:
            healthz = f"http://127.0.0.1:{port}/healthz"
            eventually(lambda url=healthz: httpx.get(url, trust_env=False).is_success, 240)
        self.token = self.run("token", "tests", "--role", "admin").stdout.strip()
        self.http = self.browser(headers={"Authorization": f"Bearer {self.token}"})
        return self

    def stop(self):
        for part in self.parts:
            part.terminate()
        self.stack.close()

    def browser(self, **options):
        trusted = ssl.create_default_context(cafile=self.folder / "certificate.pem")
        return httpx.Client(
            base_url=self.url, verify=trusted, trust_env=False, timeout=60, **options
        )

    def serve(self, number, arguments):
        environment = self.environment | {"HEADWATER_HOME": str(self.folder / f"home{number}")}
        log = self.stack.enter_context((self.folder / f"part{number}.log").open("w"))
        command = [self.command, "serve", *arguments]
        self.parts.append(subprocess.Popen(command, env=environment, stdout=log, stderr=log))
        self.stack.callback(self.parts[-1].wait, 60)

    def start_redis(self):
        self.redis = ExitStack()
        options = ["--port", str(self.redis_port), "--bind", "127.0.0.1", "--save", ""]
        command = [needs.program("redis-server"), *options]
        self.redis.enter_context(listening(command, self.redis_port, self.folder / "redis.log"))

    def start_nginx(self):
        certificate = (
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem "
            "-out certificate.pem -addext subjectAltName=DNS:localhost"
        )
        subprocess.run(certificate.split(), cwd=self.folder, check=True, capture_output=True)
        servers = " ".join(f"server 127.0.0.1:{port};" for port in self.web_ports)
        site = (DEPLOY / "nginx.conf").read_text().replace("server web:8000;", servers)
        site = site.replace("443", f"127.0.0.1:{self.port}").replace("/etc/tls", str(self.folder))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = " ".join(f"{kind}_temp_path {self.folder}/{kind};" for kind in kinds)
        (config := self.folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {self.folder}/nginx.pid; error_log stderr;"
            f"events {{}} http {{ {temporary} {site} }}"
        )
        command = [needs.program("nginx"), "-e", "stderr", "-c", config]
        self.stack.enter_context(listening(command, self.port, self.folder / "nginx.log"))


@pytest.fixture(scope="module")
def apart(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("apart"))
    try:
        yield installation.start()
    finally:
        installation.stop()


def test_all_parts_make_one_catalog_and_one_alert(apart):
    now = datetime.now(UTC)
    events = [load(f"t{n}", now, [f"t{n - 1}"]) for n in range(1, 151)] + [failure("t0", now)]
    with Hook() as hook, ThreadPoolExecutor(6) as senders:
        apart.apply(f"{{channel: a, webhook: '{hook.url}', secret: '{SECRET}', default: true}}")
        sent = senders.map(
            lambda event: apart.request("POST", "/api/v1/lineage", json.dumps(event)), events * 2
        )
        assert {response.status_code for response in sent} == {201}
        eventually(lambda: hook.received)
        apart.settle()
        for _ in range(3):
            wait_for_the_sweep(apart)
        assert (hook.types, len(hook.tries)) == (["incident.opened"], 1)
    assert apart.lineage("t0", "downstream", depth=200) == sorted(f"t{n}" for n in range(1, 151))
    assert len(apart.incidents()) == 1
    with connect(apart.database) as connection:
        assert connection.execute("SELECT count(*) FROM catalog_event").fetchone() == (151,)
    assert [part.poll() for part in apart.parts] == [None] * 7


def test_a_person_signs_in_through_the_proxy_to_either_web_process(apart):
    link, browser = apart.run("login-link").stdout.strip(), apart.browser()
    browser.get(link)
    form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    answer = browser.post(link, data=form, headers={"Origin": apart.url})
    assert re.search(r"sessionid=[^,]*,[^,]*Secure", answer.headers["Set-Cookie"])
    assert "max-age" in answer.headers["Strict-Transport-Security"]
    assert [browser.get("/catalog/").status_code for _ in range(4)] == [200] * 4


def test_the_deployment_check_is_clean(apart):
    command = [sys.executable, "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    done = subprocess.run(
        command, cwd=needs.CHECKOUT, env=apart.environment, capture_output=True, text=True
    )
    assert "no issues (0 silenced)" in done.stdout, done.stderr


def test_a_part_needs_the_shared_keys(apart):
    done = apart.run("serve", "worker", environment={"HEADWATER_ENCRYPTION_KEY": ""})
    assert "HEADWATER_ENCRYPTION_KEY" in one_sentence(done)


def test_a_broker_outage_loses_nothing(apart):
    with Producer(apart) as producer:
        apart.redis.close()
        for _ in range(5):
            producer.wait_for_more()
        apart.start_redis()
        producer.check_nothing_is_lost(refusals=())
    wait_for_the_sweep(apart)


def test_killing_one_of_each_part_loses_nothing(apart):
    with Producer(apart) as producer:
        for part in apart.parts[0], apart.parts[2], apart.parts[5]:
            for process in psutil.Process(part.pid).children(recursive=True):
                process.kill()
        producer.check_nothing_is_lost(refusals=(502, 503))


def test_prometheus_scrapes_it_and_notices_when_it_is_down(apart):
    def ask(path, **query):
        answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/{path}", params=query, trust_env=False)
        return answer.json()["data"] if answer.is_success else {}

    def alerts():
        return {each["labels"]["alertname"] for each in ask("alerts").get("alerts", ())}

    port, config = free_port(), apart.folder / "prometheus.yml"
    job = {
        "job_name": "headwater",
        "scheme": "https",
        "tls_config": {"ca_file": "certificate.pem"},
        "authorization": {"credentials": apart.token},
        "static_configs": [{"targets": [f"localhost:{apart.port}"]}],
    }
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    rules = [str(DEPLOY / "alerts.yml")]
    config.write_text(json.dumps({"global": every, "rule_files": rules, "scrape_configs": [job]}))
    command = [
        needs.program("prometheus"),
        f"--config.file={config}",
        f"--storage.tsdb.path={apart.folder}/series",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with listening(command, port, apart.folder / "prometheus.log"):
        for name in set(re.findall(r"headwater_\w+", (DEPLOY / "alerts.yml").read_text())):
            eventually(lambda name=name: ask("query", query=name).get("result"))
        eventually(lambda: "HeadwaterDown" not in alerts())
        for part in apart.parts[:2]:
            part.terminate()
        eventually(lambda: "HeadwaterDown" in alerts())
