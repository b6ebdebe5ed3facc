"""Bytes on disk for each event, indexes included: what the second half of a stream adds."""

import statistics

from benchmarks.applying import CORPUS, EVENTS, corpus_events, send
from benchmarks.events import encoded_events
from metadata_app.operations import database
from tests.servers import Server

SIZES = """
    SELECT
        pg_total_relation_size('catalog_event'),
        sum(pg_total_relation_size(relid)) FILTER (
            WHERE relname !~ '^(catalog_(event|queuedevent|change)|accounts_unlinked)$'
        )::bigint
    FROM pg_stat_user_tables
    WHERE schemaname = 'public'
"""


def measure(folder, label, events):
    folder.mkdir()
    half, sizes = len(events) // 2, []
    with Server(folder) as server, database.connect(server.database) as connection:
        for part in (events[:half], events[half:]):
            send(server, part)
            server.settle()
            connection.execute("VACUUM")
            sizes.append(connection.execute(SIZES).fetchone())
        server.run("backup", "all.dump").check_returncode()
    raw, derived = ((after - before) / half for before, after in zip(*sizes, strict=True))
    backup = (folder / "all.dump").stat().st_size / len(events)
    sent = f"{label}, {statistics.mean(map(len, events)):,.0f} bytes as sent"
    yield sent, f"raw {raw:,.0f}, derived {derived:,.0f}, in a backup {backup:,.0f}"


def run(folder):
    if CORPUS.exists():
        yield from measure(folder / "corpus", "The corpus, repeated", list(corpus_events()))
    events = list(encoded_events(EVENTS, 1_000, seed=2))
    yield from measure(folder / "made-up", "1,000 tables", events)
