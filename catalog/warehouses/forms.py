"""Defines a source, for the browser and for YAML alike."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from accounts.encryption import WrongKey, seal, unseal
from catalog.fields import DurationField, LinesField, SecretField
from catalog.ingest.rejudging import judge_assets_again
from catalog.models import CheckRule, DatasetName, ScanPlan, Source
from catalog.parsing.names import dataset_name
from catalog.warehouses.addresses import read_address
from catalog.warehouses.connecting import within
from catalog.warehouses.dialects import DIALECTS
from headwater.redaction import redact_text

DEFAULTS = {
    "every": timedelta(minutes=5),
    "timeout": timedelta(minutes=5),
    "daily_limit": timedelta(hours=4),
    "parallel_queries": 4,
    "scan_rows": True,
}
BILLED_DEFAULTS = DEFAULTS | {
    "every": timedelta(hours=1),
    "daily_limit": timedelta(minutes=30),
    "scan_rows": False,
}
SCAN_ROWS = (("", "Unless the warehouse bills for it"), ("true", "Yes"), ("false", "No"))
COMPARED = ("name", "namespace", "is_namespace_given", "include", "exclude", *DEFAULTS)


class SecretText(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


class SourceForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="A short one, such as warehouse.")
    url = SecretField(
        label="Connection URL",
        max_length=5_000,
        help_text="It is stored encrypted, and never shown again.",
    )
    key = forms.CharField(
        required=False,
        max_length=20_000,
        widget=SecretText(attrs={"rows": 3, "autocomplete": "off"}),
        help_text="Snowflake's private key in PEM, or the JSON key of a BigQuery service account.",
    )
    include = LinesField(
        required=False, help_text="One pattern a line, such as marts.*. Empty: all."
    )
    exclude = LinesField(required=False, help_text="Such as *_backup.")
    every = DurationField(required=False, label="Crawl every", help_text="5 min; 1 h if billed.")
    timeout = DurationField(required=False, help_text="For one query: 5 min.")
    daily_limit = DurationField(required=False, help_text="Of query time: 4 h; 30 min if billed.")
    parallel_queries = forms.IntegerField(required=False, min_value=1, max_value=16, help_text="4.")
    scan_rows = forms.ChoiceField(
        required=False, choices=SCAN_ROWS, help_text="Checks, profiles, drift and metrics need it."
    )
    namespace = forms.CharField(
        required=False,
        max_length=500,
        help_text="Only if your pipelines know this warehouse by another address.",
    )

    def __init__(self, data: Any, stored: Source | None) -> None:
        initial = {name: getattr(stored, name) for name in COMPARED} if stored else {}
        if stored:
            initial["scan_rows"] = str(stored.scan_rows).lower()
            initial["namespace"] = stored.namespace if stored.is_namespace_given else ""
        super().__init__(data, initial=initial)
        self.stored = stored
        self.source = Source.objects.get(id=stored.id) if stored else Source()
        self.fields["url"].widget.attrs["required"] = not stored
        if stored:
            self.fields["url"].help_text = f"Left empty, it stays as it is: {stored.address}"

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if Source.objects.filter(name__iexact=name).exclude(id=self.source.id).exists():
            raise forms.ValidationError("Another source has this name.")
        if "://" in name:
            raise forms.ValidationError("Give a name here, and the URL below.")
        return name

    def clean(self) -> None:
        """Fills in `source`, which is not saved yet."""
        super().clean()
        given, source = self.cleaned_data, self.source
        try:
            url, key = self._credentials()
            address = read_address(url)
            dialect = DIALECTS[address.kind]
            namespace, source.prefix = dialect.identify(address, key)
        except (ValueError, WrongKey) as error:
            self.add_error("url", str(error))
        if self.errors:
            return
        given["scan_rows"] = {"true": True, "false": False}.get(given["scan_rows"])
        for name, default in (BILLED_DEFAULTS if dialect.is_billed else DEFAULTS).items():
            setattr(source, name, default if given[name] in (None, "") else given[name])
        if source.every < timedelta(minutes=1):
            self.add_error("every", "Give a minute or more.")
        if source.timeout > timedelta(hours=12):
            self.add_error("timeout", "Give 12 hours at most.")
        source.name, source.include, source.exclude = (
            given["name"],
            given["include"],
            given["exclude"],
        )
        source.namespace = dataset_name(redact_text(given["namespace"]) or namespace, "").namespace
        source.is_namespace_given = bool(given["namespace"])
        source.kind, source.address = address.kind, address.shown
        self.has_new_credentials = (url, key) != _unsealed(self.stored)
        source.sealed_url, source.sealed_key = seal(url), key and seal(key)

    def _credentials(self) -> tuple[str, str]:
        """A new URL does not inherit the key, which would then be sent to another address."""
        url, key = self.cleaned_data.get("url", ""), self.cleaned_data.get("key", "")
        if url or not self.stored:
            return url, key
        sealed = self.stored.sealed_key
        return unseal(self.stored.sealed_url), key or (sealed and unseal(sealed))

    @transaction.atomic
    def save(self, actor: Actor, by_yaml: bool = False) -> bool:
        """Returns whether anything changed."""
        source, stored = self.source, self.stored
        source.is_set_by_yaml = by_yaml
        compared = (*COMPARED, "is_set_by_yaml")
        changed = [n for n in compared if not stored or getattr(stored, n) != getattr(source, n)]
        changed += ["credentials"] if self.has_new_credentials else []
        if not changed:
            return False
        if stored and (stored.namespace, stored.address) != (source.namespace, source.address):
            source.tables.all().delete()  # The old database's tables were not dropped.
            source.crawled_at, source.differs_from = None, []
        source.due_at, source.usage_asked_at = timezone.now(), None
        source.save()
        audit(actor, "source.defined", source.name, changed=changed, address=source.address)
        return True


def _unsealed(source: Source | None) -> tuple[str, str] | None:
    with suppress(WrongKey):
        if source:
            return unseal(source.sealed_url), source.sealed_key and unseal(source.sealed_key)
    return None


@transaction.atomic
def remove_source(source: Source, actor: Actor) -> None:
    """Its datasets, their checks and their history stay. Unchecked, they cease to be green."""
    now = timezone.now()
    names = DatasetName.objects.filter(key__in=source.tables.values("name_id"))
    asset_ids = set(names.values_list("asset_id", flat=True))
    CheckRule.objects.filter(within(source)).update(defined_at=now, due_at=now)
    ScanPlan.objects.filter(within(source)).update(timed_since=None)
    audit(actor, "source.removed", source.name)
    source.delete()
    judge_assets_again(asset_ids, now)
