"""What a sheet shows of a dataset or a column, which is also what an import compares with."""

from catalog.assets.columns import described_columns
from catalog.assets.curating import curation_of
from catalog.assets.refreshing import details_of
from catalog.models import Asset
from catalog.models.assets import AssetQuerySet

Cells = dict[str, str]
OWN_FIELDS = ("owner", "description", "tags", "curation__sensitivity")


def with_what_cells_need(datasets: AssetQuerySet) -> AssetQuerySet:
    return datasets.select_related("schema", "curation").prefetch_related("names")


def cells_from(owner: str, description: str, tags: list[str], sensitivity: str | None) -> Cells:
    return {
        "owner": owner,
        "description": description,
        "tags": ", ".join(tags),
        "sensitivity": sensitivity or "",
    }


def cells_of(dataset: Asset) -> dict[str, Cells]:
    """By column name; the dataset's own are under the empty name."""
    curation = curation_of(dataset)
    details = details_of([name.details for name in dataset.names.all()])
    columns = described_columns(dataset.columns, details, curation)
    return {
        each.name: cells_from(each.owner, each.description, each.tags, each.sensitivity)
        for each in columns
    } | {"": cells_from(dataset.owner, dataset.description, dataset.tags, curation.sensitivity)}
