"""A dbt project with column lineage, against DataHub's dbt source. Goals: 5 times faster, 500 MB.

DBT_MODELS sets the number of models.
"""

import json
import os
import random
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import psutil

from benchmarks.events import NAMESPACE
from metadata_app.operations import database
from tests.dbt_artifacts import metadata
from tests.needs import CHECKOUT
from tests.servers import Server

MODELS = int(os.environ.get("DBT_MODELS", "3000"))
COLUMNS = ["id", *(f"c{number}" for number in range(1, 20))]
SOURCES = 50
DATAHUB = CHECKOUT / ".peers/datahub/bin/python"
# Its library, since its command would also ask the internet for a newer version.
INGEST = (
    "import json, sys; from datahub.ingestion.run.pipeline import Pipeline; "
    "p = Pipeline.create(json.loads(sys.argv[1]), no_progress=True); p.run(); p.raise_from_status()"
)


def model_sql(first, second, chance, is_changed):
    shapes = (
        "a.{0}",
        "a.{0} + b.{1}",
        "coalesce(a.{0}, b.{1})",
        "sum(b.{0}) over (partition by a.{1})",
    )
    terms = [
        f"{chance.choice(shapes).format(*chance.sample(COLUMNS, 2))} as {c}" for c in COLUMNS[1:]
    ]
    terms += ["a.c1 * 2 as added"] if is_changed else []
    return (
        f'with a as (select * from "shop"."public"."{first}" where c1 > 0),\n'
        f'b as (select * from "shop"."public"."{second}"),\n'
        f"final as (select a.id, {', '.join(terms)} from a left join b on a.id = b.id)\n"
        "select * from final"
    )


def write_project(folder, changed=()):
    """Returns how many models are changed, or read one that is."""
    chance, nodes, tables, concerned = random.Random(1), {}, {}, set(changed)
    ids = [f"source.shop.raw.s{n}" for n in range(SOURCES)] + [
        f"model.shop.m{n}" for n in range(MODELS)
    ]
    for position, node_id in enumerate(ids):
        kind, name = node_id.partition(".")[0], node_id.rpartition(".")[2]
        node = nodes[node_id] = {
            **{"unique_id": node_id, "resource_type": kind, "name": name, "package_name": "shop"},
            **{"database": "shop", "schema": "public", "description": f"The table {name}."},
            **{"original_file_path": f"models/{name}.sql", "tags": [], "meta": {}, "columns": {}},
            "config": {"enabled": True, "materialized": "table"} if kind == "model" else {},
        }
        if kind == "model":
            parents = chance.sample(ids[max(0, position - 300) : position], 2)
            names = [parent.rpartition(".")[2] for parent in parents]
            sql = model_sql(*names, chance, name in changed)
            node |= {"depends_on": {"nodes": parents}, "language": "sql", "alias": name}
            node |= {"raw_code": sql, "compiled_code": sql}
            concerned |= {name} if set(names) & set(changed) else set()
        columns = {c: {"name": c, "type": "integer", "index": n} for n, c in enumerate(COLUMNS)}
        relation = {"database": "shop", "schema": "public", "name": name, "type": "BASE TABLE"}
        tables[node_id] = {
            "metadata": relation | {"comment": None},
            "columns": columns,
            "stats": {},
        }
    folder.mkdir()
    for kind, entries in (("manifest", nodes), ("catalog", tables)):
        about = metadata(kind, len(changed)) | {"dbt_version": "1.10.0"}
        sections = {
            section: {key: each for key, each in entries.items() if key.startswith(prefix)}
            for section, prefix in (("nodes", "model"), ("sources", "source"))
        }
        (folder / f"{kind}.json").write_text(json.dumps({"metadata": about, **sections}))
    return len(concerned)


@contextmanager
def measured(root):
    """Seconds, and the peak memory of a process with its children, shared pages counted once."""
    figures, done = {"MB": 0}, threading.Event()

    def watch():
        while not done.wait(0.25):
            with suppress(psutil.Error):
                sizes = (process.memory_full_info().pss for process in root())
                figures["MB"] = max(figures["MB"], sum(sizes) / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    began = time.perf_counter()
    yield figures
    figures["s"] = time.perf_counter() - began
    done.set()


def datahub(folder):
    source = {
        kind + "_path": str(folder / f"first/{kind}.json") for kind in ("manifest", "catalog")
    }
    source |= {
        "target_platform": "postgres",
        "write_semantics": "OVERRIDE",
        "include_column_lineage": True,
    }
    sink = {"type": "file", "config": {"filename": str(folder / "datahub.json")}}
    recipe = json.dumps({"source": {"type": "dbt", "config": source}, "sink": sink})
    quiet = {"DATAHUB_TELEMETRY_ENABLED": "false", "DO_NOT_TRACK": "1", "HOME": str(folder)}
    command = [DATAHUB, "-c", INGEST, recipe]
    with (folder / "datahub.log").open("w") as log:
        process = psutil.Popen(
            command, env=os.environ | quiet, stdout=log, stderr=subprocess.STDOUT
        )
        with measured(lambda: [process, *process.children(recursive=True)]) as figures:
            status = process.wait()
    assert status == 0, (folder / "datahub.log").read_text()[-3000:]
    return figures, (folder / "datahub.json").read_text().count('"downstreamType"')


def run(folder):
    write_project(folder / "first")
    concerned = write_project(folder / "second", [f"m{n}" for n in range(0, MODELS, MODELS // 10)])
    with Server(folder) as server, database.connect(server.database) as connection:

        def importing():
            """The command, the web server and the worker with its parser."""
            ours = psutil.Process().children(recursive=True)
            return [process for process in ours if "postgres" not in process.name()]

        def imported(name):
            [(before,)] = connection.execute("SELECT clock_timestamp()")
            with measured(importing) as figures:
                done = server.run("import", name, "--namespace", NAMESPACE)
            assert done.returncode == 0, done.stderr
            [counts] = connection.execute(
                "SELECT count(*), sum(cardinality(columns) - cardinality(unresolved)) "
                "FROM catalog_derivation WHERE parsed_at > %s",
                [before],
            )
            return figures, *counts

        at_rest = sum(process.memory_full_info().pss for process in importing()) / 1e6
        ours, parsed, columns = imported("first")
        assert (parsed, columns) == (MODELS, MODELS * len(COLUMNS))
        yield f"Headwater, {MODELS:,} models, {columns:,} columns traced", f"{ours['s']:.1f} s"
        yield (
            "  memory of all its processes but PostgreSQL",
            f"{ours['MB']:.0f} MB, from {at_rest:.0f} at rest",
        )
        again, parsed, _ = imported("second")
        figure = f"{again['s']:.1f} s; {parsed} parsed, of {concerned} changed or reading one"
        yield "Again, with a column added to 10 models", figure
    if not DATAHUB.exists():
        yield "DataHub", "not measured: run `make peers` first"
        return
    theirs, columns = datahub(folder)
    yield (
        f"DataHub to a file, {columns:,} column mappings",
        f"{theirs['s']:.1f} s, {theirs['MB']:.0f} MB",
    )
    yield "Headwater is faster by (goal 5)", f"{theirs['s'] / ours['s']:.1f} times"
