"""What a sheet shows of a dataset or a column, which is also what an import compares with."""

from catalog.assets.columns import described_columns
from catalog.assets.curating import curation_of
from catalog.assets.refreshing import details_of
from catalog.models import Asset
from catalog.models.assets import AssetQuerySet

Cells = dict[str, str]


def with_what_cells_need(datasets: AssetQuerySet) -> AssetQuerySet:
    return datasets.select_related("schema", "curation").prefetch_related("names")


def own_cells(dataset: Asset) -> Cells:
    return {
        "owner": dataset.owner,
        "description": dataset.description,
        "tags": ", ".join(dataset.tags),
        "sensitivity": curation_of(dataset).sensitivity,
    }


def cells_of(dataset: Asset) -> dict[str, Cells]:
    """By column name; the dataset's own are under the empty name."""
    curation = curation_of(dataset)
    details = details_of([name.details for name in dataset.names.all()])
    return {
        column.name: {
            "owner": column.owner,
            "description": column.description,
            "tags": ", ".join(column.tags),
            "sensitivity": column.sensitivity,
        }
        for column in described_columns(dataset.columns, details, curation)
    } | {"": own_cells(dataset)}
