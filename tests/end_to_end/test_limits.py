"""Each stated limit, tried on web processes whose memory and processor time are capped."""

import gzip
import io
import json
import zipfile

import psutil
import pytest

from headwater.limits import MEGABYTE
from tests.factories import load
from tests.servers import Server, is_alive

pytestmark = pytest.mark.slow

MOST_MEMORY, MORE_SECONDS = 900 * MEGABYTE, 30


def padded(megabytes):
    return json.dumps(load("orders", padding={"text": "x" * megabytes * MEGABYTE})).encode()


def definitions(text):
    return json.dumps({"files": [{"path": "a.yml", "text": text}]}).encode()


def laughs():
    levels = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12))
    return "\n".join(["a0: &a0 [x]", *levels])


def zip_bomb():
    with zipfile.ZipFile(
        packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as file:
        file.writestr("xl/sharedStrings.xml", bytes(210 * MEGABYTE))
    return packed.getvalue()


CONTRACT = "apiVersion: v3.1.0\nkind: DataContract\nid: a\nversion: '1'\nstatus: active\n"
CASES = {
    "an event just within 32 MB": ("lineage", lambda: padded(31), 201),
    "an event over 32 MB": ("lineage", lambda: padded(33), 413),
    "a request over 128 MB": ("lineage/batch", lambda: b" " * 129 * MEGABYTE, 413),
    "a gigabyte in gzip": ("lineage/batch", lambda: gzip.compress(bytes(MEGABYTE)) * 1024, 413),
    "nesting": ("lineage", lambda: b"[" * 4_000_000, 400),
    "ten million values": ("lineage", lambda: b"[" + b"[]," * 10_000_000 + b"0]", 413),
    "over 100,000 events": ("lineage/batch", lambda: b"[" + b"{}," * 100_000 + b"{}]", 413),
    "a long name": ("lineage", lambda: json.dumps(load("x" * 10_001)).encode(), 400),
    "dbt's nesting": ("dbt", lambda: b'{"manifest":' + b"[" * 1_000_000, 400),
    "definitions over 16 MB": ("definitions", lambda: definitions("#" * 17 * MEGABYTE), 400),
    "definitions' nesting": ("definitions", lambda: definitions("dataset: " + "[" * 100_000), 400),
    "definitions' JSON nesting": ("definitions", lambda: b"[" * 1_000_000, 400),
    "definitions' aliases": ("definitions", lambda: definitions(f"report: r\n{laughs()}"), 400),
    "a contract's aliases": ("definitions", lambda: definitions(CONTRACT + laughs()), 400),
    "a contract's nesting": (
        "definitions",
        lambda: definitions(f"{CONTRACT}a: {'[' * 10**5}"),
        400,
    ),
    "a sheet over 10 MB": ("sheets", lambda: b"dataset,owner\n" + b"a,b\n" * 3_000_000, 400),
    "a sheet over 200,000 rows": ("sheets", lambda: b"dataset,owner\n" + b"a,b\n" * 200_001, 400),
    "a sheet that unpacks to 210 MB": ("sheets", zip_bomb, 400),
}


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("limits")) as server:
        yield server


@pytest.mark.parametrize(("path", "make", "status"), CASES.values(), ids=CASES)
def test_a_limit_holds_under_a_cap(own_server, path, make, status):
    workers, body = own_server.part("granian").children(), make()
    for worker in workers:
        seconds = int(sum(worker.cpu_times()[:2])) + MORE_SECONDS
        worker.rlimit(psutil.RLIMIT_CPU, (seconds, psutil.RLIM_INFINITY))
        worker.rlimit(psutil.RLIMIT_DATA, (MOST_MEMORY, psutil.RLIM_INFINITY))
    if path == "sheets":
        sent = {"files": {"file": ("a.xlsx" if body.startswith(b"PK") else "a.csv", body)}}
    else:
        encoding = {"Content-Encoding": "gzip"} if body.startswith(b"\x1f\x8b") else {}
        sent = {"content": body, "headers": {"Content-Type": "application/json", **encoding}}
    response = own_server.http.post(f"/api/v1/{path}", **sent)
    assert response.status_code == status, response.text[:500]
    assert all(map(is_alive, workers))
