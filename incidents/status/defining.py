from collections.abc import Collection
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog.assets.audiences import audience_named
from catalog.lineage.writing import define_sources
from catalog.models import Asset, Kind
from incidents.models import Report


@transaction.atomic
def define_report(
    name: str,
    datasets: Collection[Asset],
    target_percent: Decimal | None,
    actor: Actor,
    *,
    by_yaml: bool,
) -> bool:
    """Create or replace the report of this name. Returns whether anything changed."""
    asset = audience_named(Kind.REPORT, name)
    report, is_new = Report.objects.get_or_create(asset=asset)
    rewired = define_sources(asset, {dataset.id for dataset in datasets}, actor, timezone.now())
    if not (is_new or rewired) and (report.target_percent, report.is_set_by_yaml) == (
        target_percent,
        by_yaml,
    ):
        return False
    report.target_percent, report.is_set_by_yaml = target_percent, by_yaml
    report.save()
    audit(actor, "report.defined", name, datasets=[dataset.name for dataset in datasets])
    return True
