"""The triggers that make a table append-only, for migrations."""

# A session says `SET headwater.allow` to purge, or to empty a test database. Whoever can say
# that can also drop a trigger: these stop mistakes, and the chain shows the rest.
FUNCTIONS = """
    CREATE FUNCTION headwater_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF TG_OP <> 'DELETE' AND TG_OP = current_setting('headwater.allow', true) THEN
            RETURN NEW;
        END IF;
        RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || ' is append-only';
    END $$;

    CREATE FUNCTION headwater_await_link() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        INSERT INTO accounts_unlinked (source, row_id) SELECT TG_TABLE_NAME, id FROM added;
        RETURN NULL;
    END $$
"""


def append_only(table: str) -> str:
    return f"""
        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON {table}
        FOR EACH ROW EXECUTE FUNCTION headwater_refuse();

        CREATE TRIGGER never_emptied BEFORE TRUNCATE ON {table}
        FOR EACH STATEMENT EXECUTE FUNCTION headwater_refuse()
    """


def protect(table: str) -> str:
    """For the table of a `Chained` model."""
    return f"""
        {append_only(table)};

        CREATE TRIGGER await_link AFTER INSERT ON {table} REFERENCING NEW TABLE AS added
        FOR EACH STATEMENT EXECUTE FUNCTION headwater_await_link()
    """
