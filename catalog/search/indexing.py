import msgspec

from catalog import sql
from catalog.parsing.facts import Column
from catalog.parsing.names import leaf_of
from catalog.search.words import words

# PostgreSQL refuses a search document over 1 MB.
MAX_CHARACTERS_A_WEIGHT = 60_000
COLUMNS = msgspec.json.Decoder(list[Column])

TEXTS = """
    SELECT
        id,
        ARRAY(SELECT name FROM catalog_datasetname WHERE asset_id = asset.id
            UNION SELECT asset.name),
        concat_ws(' ', owner, array_to_string(tags, ' '), description, (
            SELECT jsonb_path_query_array(columns, '$.*.description')
            FROM catalog_curation WHERE asset_id = asset.id
        )),
        namespace,
        (SELECT body FROM catalog_content WHERE digest = asset.schema_id)
    FROM catalog_asset AS asset
    WHERE id = ANY(%(ids)s::bigint[])
"""
# Words as typed match a prefix, and stems let `orders` find `order`.
WRITE = """
    INSERT INTO catalog_searchentry (asset_id, document)
    SELECT
        id,
        setweight(to_tsvector('simple', leaf) || to_tsvector('english', leaf), 'A')
            || setweight(to_tsvector('simple', meaning) || to_tsvector('english', meaning), 'B')
            || setweight(to_tsvector('simple', columns) || to_tsvector('english', columns), 'C')
            || to_tsvector('simple', place)
    FROM json_to_recordset(%(rows)s::json)
        AS entry (id bigint, leaf text, meaning text, columns text, place text)
    ON CONFLICT (asset_id) DO UPDATE SET document = excluded.document
"""


def index_assets(ids: list[int]) -> None:
    if not ids:
        return
    rows = []
    for asset_id, names, meaning, namespace, schema in sql.query(TEXTS, ids=ids):
        columns = COLUMNS.decode(schema) if schema else []
        rows.append(
            {
                "id": asset_id,
                "leaf": _text(*(name[-len(leaf_of(name)) :] for name in names)),
                "meaning": _text(meaning),
                "columns": _text(*(c.name for c in columns), *(c.description for c in columns)),
                "place": _text(*names, namespace),
            }
        )
    sql.execute(WRITE, rows=sql.as_json(rows))


def _text(*texts: str) -> str:
    return " ".join(words(" ".join(texts)))[:MAX_CHARACTERS_A_WEIGHT]
