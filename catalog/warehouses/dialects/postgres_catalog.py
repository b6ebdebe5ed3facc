"""Lists a PostgreSQL database from its catalog, in four queries however many tables it has."""

from catalog.warehouses.dialects.base import Crawl, Warehouse
from catalog.warehouses.dialects.postgres_loads import Counters
from catalog.warehouses.tables import ForeignKey, Table, TableColumn

# With no search path, a view's SQL names the schema of each table.
TABLES = """
    SELECT
        class.oid, space.nspname, class.relname, class.relkind = 'v', coalesce(description, ''),
        CASE WHEN class.relkind IN ('v', 'm') THEN pg_get_viewdef(class.oid) ELSE '' END,
        has_schema_privilege(space.oid, 'USAGE') AND has_table_privilege(class.oid, 'SELECT'),
        partattrs::int2[]
    FROM (SELECT set_config('search_path', 'pg_catalog', true) OFFSET 0) AS unqualified,
        pg_class AS class
    JOIN pg_namespace AS space ON space.oid = class.relnamespace
    LEFT JOIN pg_description
        ON objoid = class.oid AND classoid = 'pg_class'::regclass AND objsubid = 0
    LEFT JOIN pg_partitioned_table ON partrelid = class.oid
    WHERE class.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT class.relispartition
        AND space.nspname !~ '^(pg_|information_schema$)'
        AND class.oid NOT IN (
            SELECT objid FROM pg_depend WHERE deptype = 'e' AND classid = 'pg_class'::regclass
        )
"""
COLUMNS = """
    SELECT
        attrelid, attnum, attname,
        CASE type.typtype
            WHEN 'e' THEN 'enum ' || type.typname
            WHEN 'd' THEN format_type(type.typbasetype, type.typtypmod)
            ELSE format_type(atttypid, atttypmod)
        END,
        NOT attnotnull, coalesce(description, '')
    FROM pg_attribute
    JOIN pg_type AS type ON type.oid = atttypid
    LEFT JOIN pg_description
        ON objoid = attrelid AND classoid = 'pg_class'::regclass AND objsubid = attnum
    WHERE attrelid = ANY('{{{oids}}}'::oid[]) AND attnum > 0 AND NOT attisdropped
    ORDER BY attrelid, attnum
"""
KEYS = """
    SELECT conrelid, conkey, confrelid, confkey
    FROM pg_constraint
    WHERE contype IN ('p', 'f') AND conparentid = 0
    ORDER BY conname
"""
# Measuring a table waits for a lock that a load may hold, so such a table's last size is used.
COUNTERS = """
    SELECT
        coalesce(pg_partition_root(relid)::oid, relid), relid::text, class.reltuples,
        CASE WHEN is_free THEN pg_total_relation_size(relid) END,
        CASE WHEN is_free AND NOT class.relhassubclass THEN pg_relation_size(relid) = 0 END,
        class.relfilenode::bigint, n_tup_ins, n_tup_upd, n_tup_del, n_live_tup,
        n_mod_since_analyze, analyze_count + autoanalyze_count, vacuum_count + autovacuum_count,
        pg_snapshot_xmax(pg_current_snapshot())::text::bigint,
        array_to_string(ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())), ' ')
    FROM pg_stat_user_tables
    JOIN pg_class AS class ON class.oid = relid AND class.relkind <> 'p',
    LATERAL (
        SELECT relid NOT IN (
            SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation > 0
        )
    ) AS lock (is_free)
    WHERE coalesce(pg_partition_root(relid)::oid, relid) = ANY('{{{oids}}}'::oid[])
"""


def list_tables(warehouse: Warehouse, crawl: Crawl) -> list[Table]:
    tables: dict[int, Table] = {}
    partition_keys = {}
    for oid, schema, name, is_view, comment, view_sql, is_readable, key in warehouse.query(TABLES):
        path = [warehouse.address.path, schema, name]
        if crawl.wants(".".join(path)):
            tables[oid] = Table(path, is_view, comment, is_readable=is_readable)
            tables[oid].view_sql = (view_sql or "").strip(" ;")
            if key is not None:
                partition_keys[oid] = key
    oids = ",".join(map(str, tables))
    statements = [COLUMNS.format(oids=oids), KEYS, COUNTERS.format(oids=oids)]
    columns, keys, counters = warehouse.each(warehouse.query, statements)

    names = {}
    for oid, position, name, *described in columns:
        tables[oid].columns.append(TableColumn(name, *described))
        names[oid, position] = name

    def named(oid: int, positions: list[int]) -> list[str]:
        return [names[oid, position] for position in positions if (oid, position) in names]

    for oid, positions, target, target_positions in keys:
        if oid in tables and not target:
            tables[oid].primary_key = named(oid, positions)
        elif oid in tables and target in tables:
            key = named(oid, positions), tables[target].full_name, named(target, target_positions)
            tables[oid].foreign_keys.append(ForeignKey(*key))

    for oid, part, estimate, size_bytes, has_no_pages, *values in counters:
        table, seen = tables[oid], Counters(*values)
        known = crawl.known.get(table.full_name)
        before = known.signals.get(part) if known else None
        table.signals[part] = list(seen.keeping_horizon_of(Counters(*before)) if before else seen)
        if (rows := 0 if has_no_pages else seen.row_count(estimate)) is not None:
            table.row_count = (table.row_count or 0) + rows
        if size_bytes is not None:
            table.size_bytes = (table.size_bytes or 0) + size_bytes
    for oid, positions in partition_keys.items():
        tables[oid].partitioned_by = named(oid, positions)
        tables[oid].partition_count = len(tables[oid].signals)
    return list(tables.values())
