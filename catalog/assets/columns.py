from dataclasses import dataclass

from catalog.models import Curation
from catalog.parsing.facts import Column, DatasetDetails, value_of


@dataclass(frozen=True, slots=True)
class DescribedColumn:
    name: str
    type: str
    depth: int
    description: str
    tags: list[str]
    owner: str
    sensitivity: str


def described_columns(
    columns: list[Column], details: DatasetDetails, curation: Curation
) -> list[DescribedColumn]:
    """What tools report of each column, under what people wrote."""
    reported_tags = value_of(details.column_tags) or {}
    described = []
    for column in columns:
        written = curation.columns.get(column.name, {})
        described.append(
            DescribedColumn(
                column.name,
                column.type,
                column.depth,
                written.get("description", column.description),
                written.get("tags", reported_tags.get(column.name, [])),
                written.get("owner", ""),
                written.get("sensitivity", ""),
            )
        )
    return described
