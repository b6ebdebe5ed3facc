"""The model-labelled queries, over the corpus's dbt projects."""

from pathlib import Path

import pytest
import yaml

from tests.catalog.test_dbt_corpus import SETS, import_set


@pytest.mark.slow
def test_the_right_dataset_is_in_the_top_three(api):
    for name in SETS:
        import_set(api, name)
    labelled = yaml.safe_load(Path(__file__).with_name("search_queries.yml").read_text())
    queries = [pair for kind in labelled.values() for pair in kind.items()]
    missed, first = {}, 0
    for words, meant in queries:
        ending = f".{meant.removeprefix('.')}"
        hits = api.get("datasets", q=words, limit=3)["results"]
        right = [hit["name"].lower().endswith(ending) for hit in hits]
        first += right[:1] == [True]
        if not any(right):
            missed[words] = [hit["name"] for hit in hits]
        assert all(hit["matched"] for hit in hits), words
    print(
        f"Of {len(queries)}: {first} first, {len(queries) - len(missed)} in the top three.", missed
    )
    assert len(queries) >= 60
    assert len(missed) <= len(queries) * 0.05
