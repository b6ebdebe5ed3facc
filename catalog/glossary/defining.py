from typing import Any

from django import forms
from django.db import transaction

from catalog import sql
from catalog.assets.forms import OwnerField, ProseField, WordsField
from catalog.assets.names import NoSuchDataset, find_dataset, reference_to
from catalog.defining import DefinitionForm
from catalog.models import Asset, Term, TermLink
from catalog.search.indexing import index_assets

MAX_LINKS = 500
COLUMN_MARK = " > "

Links = set[tuple[int, str]]  # An asset, and its column or none.


class TermForm(DefinitionForm):
    noun = "term"

    definition = ProseField(rows=4, help_text="In Markdown.")
    synonyms = WordsField(help_text="Separated by commas. A search for one finds the others.")
    owner = OwnerField()
    links = ProseField(
        200_000, 5, help_text="One a line: a dataset, a metric, or a column as `orders > amount`."
    )

    class Meta:
        model = Term
        fields = ["name", "definition", "synonyms", "owner"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = list(self.instance.links.select_related("asset")) if self.instance.pk else []
        self.before: Links = {(link.asset_id, link.column) for link in stored}
        lines = sorted(line_for(link.asset, link.column) for link in stored)
        self.initial["links"] = "\n".join(lines)

    def clean_links(self) -> Links:
        lines = [line for line in self.cleaned_data["links"].splitlines() if line.strip()]
        if len(lines) > MAX_LINKS:
            raise forms.ValidationError(f"Give at most {MAX_LINKS} links.")
        return set(map(self._link, lines))

    def _link(self, line: str) -> tuple[int, str]:
        reference, _, column = (part.strip() for part in line.partition(COLUMN_MARK))
        try:
            asset = find_dataset(Asset.objects.visible_to(self.actor).datasets(), reference)
        except NoSuchDataset as error:
            raise forms.ValidationError(str(error)) from None
        # Columns are unknown before a first load, and a linked one may since have gone.
        names = {each.name.casefold(): each.name for each in asset.columns}
        if (
            column
            and names
            and column.casefold() not in names
            and (asset.id, column) not in self.before
        ):
            raise forms.ValidationError(f"{asset.name} has no column '{column}'.")
        return asset.id, names.get(column.casefold(), column)

    def has_changed(self) -> bool:
        return bool(set(self.changed_data) - {"links"}) or self.cleaned_data["links"] != self.before

    @transaction.atomic
    def define(self) -> None:
        sql.take_lock(sql.Lock.CATALOG)
        super().define()
        links = self.cleaned_data["links"]
        self.instance.links.all().delete()
        TermLink.objects.bulk_create(
            TermLink(term=self.instance, asset_id=asset_id, column=column)
            for asset_id, column in sorted(links)
        )
        index_assets({asset_id for asset_id, _ in links | self.before})

    @transaction.atomic
    def remove(self) -> None:
        sql.take_lock(sql.Lock.CATALOG)
        super().remove()
        index_assets({asset_id for asset_id, _ in self.before})


def line_for(asset: Asset, column: str) -> str:
    return COLUMN_MARK.join(filter(None, (reference_to(asset), column)))
