"""The command line, against a running server."""

import gzip
import json

import pytest

from tests.factories import dataset, run_event

FORMS = {
    "one.json": lambda events: json.dumps(events[0], indent=2).encode(),
    "array.json": lambda events: b"\xef\xbb\xbf" + json.dumps(events, indent=2).encode(),
    "lines.jsonl": lambda events: "\r\n\r\n".join(map(json.dumps, events)).encode(),
    "lines.json": lambda events: "\n".join(map(json.dumps, events)).encode(),
    "lines.jsonl.gz": lambda events: gzip.compress("\n".join(map(json.dumps, events)).encode()),
    "marquez.json": lambda events: json.dumps({"events": events, "totalCount": 9}).encode(),
}


def events_for(namespace):
    return [run_event(outputs=[dataset(name, namespace)]) for name in ("a", "b")]


def test_import_reads_each_form_in_a_folder_and_waits(server, tmp_path):
    for name, encode in FORMS.items():
        (tmp_path / name).write_bytes(encode(events_for(name)))
    (tmp_path / "README.md").write_text("Not events.")
    done = server.run("import", tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (
        0,
        "Imported 11 events from 6 files.\n",
        "",
    )
    counts = [server.get("datasets", namespace=name)["count"] for name in FORMS]
    assert counts == [1, 2, 2, 2, 2, 2]


def test_import_names_each_bad_line_and_keeps_the_good_ones(server, tmp_path):
    good, bad = events_for("partly")
    path = tmp_path / "events.jsonl"
    path.write_text("\n".join(["{cut", json.dumps(good), json.dumps(bad | {"eventTime": "noon"})]))
    done = server.run("import", path)
    assert done.returncode == 2
    assert f"{path}, line 1: not JSON" in done.stderr
    assert f"{path}, line 3: eventTime:" in done.stderr
    assert server.get("datasets", namespace="partly")["count"] == 1


def test_apply_fills_in_variables_and_exits_2_on_an_error(server, tmp_path):
    path = tmp_path / "defs.yml"
    path.write_text("dataset: t\nnamespace: applied\nowner: ${OWNER}\n")
    failed = server.run("apply", path)
    assert failed.returncode == 2
    assert f"{path}, line 3: owner: The environment variable OWNER is not set." in failed.stderr
    assert server.run("apply", path, environment={"OWNER": 'a: "b" #c'}).returncode == 0
    assert server.dataset("t", "applied")["owner"] == 'a: "b" #c'


def test_token_prints_only_a_token_which_has_its_role(server, tmp_path):
    made = server.run("token", "pipeline", "--role", "ingest")
    [token] = made.stdout.splitlines()
    remote = {
        "HEADWATER_URL": server.url,
        "HEADWATER_TOKEN": token,
        "HEADWATER_HOME": str(tmp_path),
    }
    (tmp_path / "e.json").write_text(json.dumps(events_for("remote")))
    (tmp_path / "d.yml").write_text("{dataset: a, namespace: remote}")
    assert server.run("import", tmp_path / "e.json", environment=remote).returncode == 0
    assert (
        "ingest role may not" in server.run("apply", tmp_path / "d.yml", environment=remote).stderr
    )


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"HEADWATER_HOME": "nowhere"}, "No Headwater is running"),
        ({"HEADWATER_URL": "http://127.0.0.1:1"}, "set HEADWATER_TOKEN too"),
        ({"HEADWATER_TOKEN": "wrong"}, "Send a valid token"),
    ],
)
def test_no_server_or_no_token_is_one_line(server, tmp_path, environment, message):
    (tmp_path / "e.json").write_text("[]")
    done = server.run("import", tmp_path, environment=environment)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


def test_replay_keeps_ids(server):
    server.send(*events_for("replayed"))
    before = server.dataset("a", "replayed")
    done = server.run("replay")
    assert (done.returncode, server.dataset("a", "replayed")) == (0, before)


@pytest.mark.parametrize("is_gzipped", [False, True])
def test_a_chunked_body_arrives_whole(server, is_gzipped):
    namespace = f"chunked-{is_gzipped}"
    body = json.dumps(events_for(namespace)[0] | {"padding": "x" * 300_000}).encode()
    body = gzip.compress(body) if is_gzipped else body
    chunks = (body[start : start + 100] for start in range(0, len(body), 100))
    headers = {"Content-Encoding": "gzip"} if is_gzipped else {}
    assert server.http.post("/api/v1/lineage", content=chunks, headers=headers).status_code == 201
    server.settle()
    assert server.id_of("a", namespace)
