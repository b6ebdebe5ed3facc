"""People's corrections: an edge or a column's link that is missing, or one that is wrong."""

from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.assets.names import NoSuchDataset, find_dataset
from catalog.ingest.waking import wake_worker
from catalog.lineage.coverage import columns_of, knows_columns
from catalog.lineage.derivations import note_rewired
from catalog.lineage.writing import define_sources, mark_current_edges
from catalog.models import Asset, Correction, Edge, Origin

NAMED = "A dataset's name or a unique ending, or a metric's or a dashboard's name."


class CorrectionForm(forms.Form):
    upstream = forms.CharField(label="Data flows from", help_text=NAMED)
    downstream = forms.CharField(label="To")
    source_column = forms.CharField(
        required=False, max_length=500, label="From column", help_text="Optional."
    )
    target_column = forms.CharField(
        required=False,
        max_length=500,
        label="To column",
        help_text="Leave it empty if the source column only filters or joins.",
    )
    wrong = forms.BooleanField(required=False, label="This is reported, but is wrong")
    note = forms.CharField(required=False, max_length=500, help_text="Why, for the next person.")

    def __init__(self, data: Any, actor: Actor, **arguments: Any) -> None:
        super().__init__(data, **arguments)
        self.actor = actor

    def _asset(self, key: str) -> Asset:
        assets, text = Asset.objects.visible_to(self.actor).datasets(), self.cleaned_data[key]
        by_id = text.removeprefix("#")
        if by_id.isdecimal() and len(by_id) < 18 and (found := assets.filter(id=by_id).first()):
            return found
        try:
            return find_dataset(assets, text)
        except NoSuchDataset as error:
            raise forms.ValidationError(str(error)) from None

    def clean_upstream(self) -> Asset:
        return self._asset("upstream")

    def clean_downstream(self) -> Asset:
        return self._asset("downstream")

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        if self.errors:
            return
        if given["target_column"] and not given["source_column"]:
            self.add_error("source_column", "Give the column that it comes from.")
        for end, key in (("upstream", "source_column"), ("downstream", "target_column")):
            if given.get(key) and knows_columns(given[end]):
                spellings = {name.casefold(): name for name in columns_of(given[end])}
                if given[key].casefold() in spellings:
                    given[key] = spellings[given[key].casefold()]
                else:
                    self.add_error(key, f"{given[end].name} has no column {given[key]}.")
        pair = {"upstream": given["upstream"], "downstream": given["downstream"]}
        if given["wrong"] and not Edge.objects.filter(**pair).exists():
            self.add_error("wrong", "There is no edge from the one to the other.")

    @transaction.atomic
    def save(self) -> tuple[Correction, bool]:
        """It replaces an earlier word on the same thing. Also returns whether it is new."""
        sql.take_lock(sql.Lock.CATALOG)
        given, now = self.cleaned_data, timezone.now()
        keys = ("upstream", "downstream", "source_column", "target_column")
        subject = {key: given[key] for key in keys}
        said = {"is_wrong": given["wrong"], "note": given["note"]}
        standing = Correction.objects.filter(**subject, withdrawn_at=None)
        if same := standing.filter(**said).first():
            return same, False
        standing.update(withdrawn_at=now)
        made = Correction.objects.create(**subject, **said, made_by=self.actor.name, made_at=now)
        _apply(made, "edge.rejected" if made.is_wrong else "edge.added", self.actor)
        return made, True


@transaction.atomic
def withdraw(correction: Correction, actor: Actor) -> None:
    sql.take_lock(sql.Lock.CATALOG)
    standing = Correction.objects.filter(id=correction.id, withdrawn_at=None)
    if standing.update(withdrawn_at=timezone.now()):
        _apply(correction, "edge.correction_withdrawn", actor)


def _apply(correction: Correction, action: str, actor: Actor) -> None:
    reader = correction.downstream
    added = reader.corrections.filter(withdrawn_at=None, is_wrong=False)
    sources = set(added.values_list("upstream_id", flat=True))
    define_sources(reader, sources, actor, timezone.now(), origin=Origin.ADDED)
    mark_current_edges(set(), [reader.id])
    note_rewired([reader.id])
    audit(
        actor,
        action,
        f"{correction.upstream.address} to {reader.address}",
        columns=[correction.source_column, correction.target_column],
        note=correction.note,
    )
    transaction.on_commit(wake_worker)
