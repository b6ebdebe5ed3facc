"""Seeded events of real size: a warehouse of dbt models and Airflow tasks, run again and again."""

import random
import uuid
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import msgspec

NAMESPACE = "postgres://warehouse.example:5432"
PRODUCER = "https://github.com/OpenLineage/OpenLineage/tree/1.54.0/integration/dbt"
WORDS = (  # noqa: SIM905
    "order customer payment refund product stock shipment session campaign invoice account "
    "ledger supplier price discount region channel device visit basket review ticket"
).split()
TYPES = ("bigint", "text", "numeric(18,2)", "timestamp with time zone", "boolean")


def facet(**fields):
    schema = "https://openlineage.io/spec/facets/1-1-1/DatasetFacet.json#/$defs/DatasetFacet"
    return {"_producer": PRODUCER, "_schemaURL": schema, **fields}


@lru_cache(maxsize=20_000)
def table(number):
    chance = random.Random(number)
    words = chance.sample(WORDS, 2)
    fields = [
        {
            "name": f"{word}_{chance.choice(('id', 'name', 'cents', 'at', 'count'))}",
            "type": chance.choice(TYPES),
            "description": f"The {word} of the {words[0]}.",
        }
        for word in chance.sample(WORDS, chance.randint(4, 12))
    ]
    facets = {
        "schema": facet(fields=fields),
        "dataSource": facet(name=NAMESPACE, uri=NAMESPACE),
        "documentation": facet(description=f"One row for each {words[0]} and {words[1]}."),
    }
    name = f"shop.layer{number % 7}.{words[0]}_{words[1]}_{number}"
    return {"namespace": NAMESPACE, "name": name, "facets": facets}


def run_of(number, at, chance):
    """The START and the ending of one run of the job that builds this table."""
    shape = random.Random(-number)
    sources = {int(number * shape.random() ** 2) for _ in range(shape.randint(1, 3))} - {number}
    inputs, output = [table(source) for source in sorted(sources)], table(number)
    columns = [field["name"] for field in output["facets"]["schema"]["fields"]]
    lineage = {
        column: {"inputFields": [{"namespace": NAMESPACE, "name": source["name"], "field": column}]}
        for column in columns
        for source in inputs[:1] or ()
    }
    more = {
        "columnLineage": facet(fields=lineage),
        "ownership": facet(owners=[{"name": f"team:{WORDS[int(shape.random() ** 2 * 22)]}"}]),
        "tags": facet(tags=[{"key": shape.choice(WORDS), "value": "true"}]),
    }
    output = output | {"facets": output["facets"] | more}
    query = f"select {', '.join(columns)} from {' natural join '.join(i['name'] for i in inputs)}"
    job = {
        "namespace": "dbt",
        "name": f"model.{output['name']}",
        "facets": {
            "jobType": facet(processingType="BATCH", integration="DBT", jobType="MODEL"),
            "sql": facet(query=query),
        },
    }
    facets = {
        "nominalTime": facet(nominalStartTime=at.replace(minute=0, second=0, microsecond=0)),
        "parent": facet(run={"runId": uuid.UUID(int=int(at.timestamp()) // 3600)}, job=None),
    }
    if number % 10 == 0:  # Something to redact.
        settings = [{"name": "DB_PASSWORD", "value": "not-a-real-one"}]
        facets["environmentVariables"] = facet(environmentVariables=settings)
    run = {"runId": uuid.UUID(int=chance.getrandbits(128)), "facets": facets}
    start = {"eventType": "START", "eventTime": at, "producer": PRODUCER, "run": run, "job": job}
    start |= {"inputs": inputs, "outputs": [output]}
    end = start | {"eventType": "COMPLETE", "eventTime": at + timedelta(seconds=30)}
    if chance.random() < 0.01:
        error = facet(message="could not connect to server", stackTrace="Traceback\n" * 40)
        return start, end | {"eventType": "FAIL", "run": run | {"facets": {"errorMessage": error}}}
    statistics = {"outputStatistics": facet(rowCount=chance.randint(1, 10**6))}
    return start, end | {"outputs": [output | {"outputFacets": statistics}]}


def encoded_events(count, tables, seed):
    """Every table is built once an hour, up to now, until there are `count` events."""
    chance = random.Random(seed)
    first = datetime.now(UTC) - timedelta(hours=count / 2 / tables + 0.1)
    for run in range(count // 2):
        at = first + timedelta(hours=run / tables)
        yield from map(msgspec.json.encode, run_of(run % tables, at, chance))
