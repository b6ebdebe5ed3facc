"""What the forms for metrics, dashboards, ML models and APIs share."""

from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.assets.curating import ONLY_ITS_OWNER, may_change
from catalog.assets.names import NoSuchDataset, find_dataset, write_names
from catalog.assets.refreshing import details_of, refresh_assets
from catalog.history.recording import Author
from catalog.lineage.derivations import define_queries
from catalog.lineage.writing import define_sources
from catalog.models import Asset, Change, Curation, Kind, Metric, Reader
from catalog.parsing.digests import key_of
from catalog.parsing.facts import Claim, DatasetDetails, value_of
from catalog.parsing.names import Name

NAMESPACE = "headwater"
CURATED = {"description": "description", "owner": "owner", "certified": "is_certified"}


class MappingField(forms.Field):
    """`name: value`, one a line. An indented line continues the value above it."""

    widget = forms.Textarea(attrs={"rows": 3, "spellcheck": "false"})

    def to_python(self, value: Any) -> dict[str, str]:
        mapping = value if isinstance(value, dict) else self._read(value or "")
        for name, text in mapping.items():
            if not (0 < len(name) <= 200 and 0 < len(text) <= 100_000) or "\0" in name + text:
                raise forms.ValidationError(f"Give '{name[:50]}' as a name, a colon and a value.")
        return mapping

    def _read(self, text: str) -> dict[str, str]:
        mapping: dict[str, str] = {}
        name = ""
        for line in filter(str.strip, text.splitlines()):
            if name and line[0].isspace():
                mapping[name] += "\n" + line.removeprefix("  ")
                continue
            name, _, value = map(str.strip, line.partition(":"))
            if name in mapping:
                raise forms.ValidationError(f"'{name[:50]}' is given twice.")
            mapping[name] = value
        return {name: value.strip() for name, value in mapping.items()}

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return "\n".join(f"{name}: {text}".replace("\n", "\n  ") for name, text in value.items())


def stored_name(kind: Kind, title: str) -> Name:
    """Whatever its case, a title names one asset of each kind."""
    name = f"{kind.value}:{key_of(title.casefold())[:13]}"
    return Name(key_of(NAMESPACE, name), NAMESPACE, name)


class AssetForm(forms.Form):
    kind: Kind
    asset: Asset

    name = forms.CharField(max_length=150)
    description = forms.CharField(
        required=False,
        max_length=20_000,
        label="What it means",
        widget=forms.Textarea(attrs={"rows": 2}),
    )
    owner = forms.CharField(required=False, max_length=200, help_text="A team or a person.")
    certified = forms.BooleanField(required=False)

    def __init__(self, data: Any, actor: Actor, **arguments: Any) -> None:
        super().__init__(data, **arguments)
        self.actor, self.now = actor, timezone.now()

    def find(self, reference: str, *kinds: Kind) -> Asset:
        assets = Asset.objects.visible_to(self.actor).datasets()
        try:
            return find_dataset(assets.filter(kind__in=kinds) if kinds else assets, reference)
        except NoSuchDataset as error:
            raise forms.ValidationError(str(error)) from None

    def is_taken(self) -> bool:
        key = stored_name(self.kind, self.cleaned_data["name"]).key
        return Asset.objects.filter(names__key=key, is_removed=False).exists()

    def save(self, by_yaml: bool = False) -> bool:
        raise NotImplementedError

    def save_asset(self, definition: str = "", url: str = "") -> bool:
        """Sets `asset`, and returns whether it changed."""
        sql.take_lock(sql.Lock.CATALOG)
        given = self.cleaned_data
        name = stored_name(self.kind, given["name"])
        said = {
            "type": self.kind.value,
            "title": given["name"],
            "definition": definition,
            "url": url,
            "is_retired": False,
        }
        written = {field: given[key] for key, field in CURATED.items()}
        if stored := Curation.objects.filter(asset__names__key=name.key, **written).first():
            known = details_of([each.details for each in stored.asset.names.all()])
            if all(value_of(getattr(known, key)) == value for key, value in said.items()):
                self.asset = stored.asset
                return False
        owned_otherwise = Asset.objects.filter(names__key=name.key).exclude(owner=written["owner"])
        if not all(may_change(self.actor, each, ["owner"]) for each in owned_otherwise):
            raise PermissionDenied(ONLY_ITS_OWNER)
        claims: dict[str, Any] = {key: Claim(self.now, "", value) for key, value in said.items()}
        asset_id = write_names({name.key: name}, {name.key: DatasetDetails(**claims)})[name.key]
        Curation.objects.update_or_create(asset_id=asset_id, defaults=written)
        refresh_assets(assets=[asset_id], reindex=[asset_id], cause=Author.of(self.actor))
        self.asset = Asset.objects.get(id=asset_id)
        return True

    def record(self, **details: object) -> None:
        Change.objects.create(asset_id=self.asset.id, since=self.now, received_at=self.now)
        given = {key: self.cleaned_data[key] for key in CURATED}
        audit(self.actor, f"{self.kind.value}.defined", self.asset.name, **given, **details)


def retire(asset: Asset, actor: Actor) -> None:
    """Its edges close, and its history stays. Call it inside a transaction."""
    sql.take_lock(sql.Lock.CATALOG)
    now, name = timezone.now(), stored_name(Kind(asset.kind), asset.name)
    write_names({name.key: name}, {name.key: DatasetDetails(is_retired=Claim(now, "", True))})
    refresh_assets(assets=[asset.id])
    define_sources(asset, set(), actor, now)
    define_queries(asset, [], actor, now)
    Metric.objects.filter(asset=asset).delete()
    Reader.objects.filter(asset=asset).delete()
    Change.objects.create(asset_id=asset.id, since=now, received_at=now)
    audit(actor, f"{asset.kind}.retired", asset.name)
