from collections.abc import Collection, Iterable

from catalog import sql
from catalog.search.texts import Text, texts_of
from catalog.search.words import stem

# PostgreSQL refuses a search document over 1 MB.
MAX_DOCUMENT_BYTES = 800_000

WRITE = """
    INSERT INTO catalog_searchentry (asset_id, document)
    SELECT id, document::tsvector
    FROM json_to_recordset(%(rows)s::json) AS entry (id bigint, document text)
    ON CONFLICT (asset_id) DO UPDATE SET document = excluded.document
"""
LEARN = """
    INSERT INTO catalog_searchword (word, stem)
    SELECT * FROM json_each_text(%(stems)s::json)
    ON CONFLICT DO NOTHING
"""


def index_assets(ids: Collection[int]) -> None:
    """Call it under the catalog's lock."""
    if not ids:
        return
    rows, vocabulary = [], set[str]()
    for asset_id, texts in texts_of(ids):
        rows.append({"id": asset_id, "document": _document(texts, vocabulary)})
    sql.execute(WRITE, rows=sql.as_json(rows))
    sql.execute(LEARN, stems=sql.as_json({w: stem(w) for w in vocabulary if w.isalpha()}))


def _document(texts: Iterable[Text], vocabulary: set[str]) -> str:
    """Each word once, at its greatest weight. Words need no quoting, and no parser of a locale."""
    by_weight: dict[str, set[str]] = {weight: set() for weight in "ABCD"}
    for text in texts:
        by_weight[text.weight].update(text.words)
    seen, document = set[str](), ""
    for weight, found in by_weight.items():
        document += f":1{weight} ".join([*(found - seen), ""])
        seen |= found
    vocabulary |= seen
    return document.encode()[:MAX_DOCUMENT_BYTES].rpartition(b" ")[0].decode()
