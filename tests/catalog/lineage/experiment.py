"""An answer that owes nothing to the parser: change a source column, and see what changes."""

import random
from collections import Counter
from pathlib import Path

import duckdb

from catalog.parsing.queries import Query
from catalog.parsing.sql.shapes import Question, Table
from catalog.parsing.sql.tracing import trace

TABLES = {
    "orders": "id, customer_id, amount, fee, status, note",
    "customers": "id, name, region, rate",
    "items": "order_id, price, quantity",
}
TEXTS = ("status", "note", "name", "region")
TRIALS = 4
_lines = Path(__file__).with_name("queries.sql").read_text().splitlines()
QUERIES = [line for line in _lines if not line.startswith("--")]


def traced_pairs(sql):
    """Each source column, with each output that Headwater says it bears on."""
    inputs = [Table(name, [name], columns.split(", "), True) for name, columns in TABLES.items()]
    traced = trace(Question([Query(sql, "duckdb")], inputs, Table("out", ["out"])))
    assert not (traced.problem or traced.unresolved), (sql, traced)
    return traced.columns, {
        (f"{table}.{link.source}", target)
        for table, links in traced.links.items()
        for link in links
        for target in ([link.target] if link.target else traced.columns)
    }


def observed_pairs(queries):
    """For each query, its columns, and each source column with the outputs that it changed."""
    chance, database = random.Random(4), duckdb.connect(config={"threads": 1})

    def fill(table, rows):
        values = ", ".join(f"({', '.join(map(repr, row))})" for row in rows)
        database.execute(
            f"create or replace table {table} as from (values {values}) t ({TABLES[table]})"
        )

    def value(column):
        return f"s{chance.randint(1, 4)}" if column in TEXTS else chance.randint(1, 7)

    def run(sql):
        rows = database.execute(sql).fetchall()
        return {d[0]: Counter(row[n] for row in rows) for n, d in enumerate(database.description)}

    found = {sql: set() for sql in queries}
    for _ in range(TRIALS):
        data = {t: [[*map(value, c.split(", "))] for _ in range(14)] for t, c in TABLES.items()}
        for table, rows in data.items():
            fill(table, rows)
        before = {sql: run(sql) for sql in queries}
        for table, rows in data.items():
            for n, column in enumerate(TABLES[table].split(", ")):
                fill(table, [[*row[:n], value(column), *row[n + 1 :]] for row in rows])
                for sql in (each for each in queries if table in each):
                    changed = [
                        name for name, cells in run(sql).items() if cells != before[sql][name]
                    ]
                    found[sql] |= {(f"{table}.{column}", name) for name in changed}
            fill(table, rows)
    return {sql: (list(before[sql]), pairs) for sql, pairs in found.items()}


def compare():
    """The pairs on which both agree, those only Headwater gives, and those that it misses."""
    agreed, extra, missed = [], [], []
    for sql, (names, observed) in observed_pairs(QUERIES).items():
        columns, traced = traced_pairs(sql)
        by_position = dict(zip(columns, names, strict=True))
        traced = {(source, by_position[target]) for source, target in traced}
        agreed += [(sql, *pair) for pair in traced & observed]
        extra += [(sql, *pair) for pair in traced - observed]
        missed += [(sql, *pair) for pair in observed - traced]
    return agreed, extra, missed
