from collections.abc import Collection
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.assets.audiences import audience_named
from catalog.ingest.rejudging import judge_assets_again
from catalog.lineage.writing import define_sources
from catalog.models import Asset, Kind
from incidents.grouping.incidents import group
from incidents.models import Incident, Objective, Report
from incidents.monitors.findings import Differences


@transaction.atomic
def define_report(
    name: str,
    datasets: Collection[Asset],
    actor: Actor,
    *,
    by_yaml: bool,
    target: Decimal | None = None,
    due: str = "",
    owner: str = "",
) -> bool:
    """Create or replace the report of this name. Returns whether anything changed."""
    asset, now = audience_named(Kind.REPORT, name), timezone.now()
    sql.take_lock(sql.Lock.JUDGING)  # Or a round under way could mark it as traced.
    report, is_new = Report.objects.get_or_create(asset=asset)
    rewired = define_sources(asset, {dataset.id for dataset in datasets}, actor, now)
    stored = (target_of(report), report.due, asset.owner, report.is_set_by_yaml)
    if not (is_new or rewired) and stored == (target, due, owner, by_yaml):
        return False
    Asset.objects.filter(id=asset.id).update(owner=owner)
    if target:
        Objective.objects.update_or_create(
            asset=asset, name="", defaults={"target_percent": target, "review_at": now}
        )
    else:
        asset.objectives.filter(name="").delete()
    if rewired:
        report.impairments.all().delete()
        report.traced_at = None
    if due != report.due:
        report.due_since = now if due else None
    report.due, report.is_set_by_yaml = due, by_yaml
    report.save()
    judge_assets_again([asset.id], now)
    audit(actor, "report.defined", name, datasets=[dataset.name for dataset in datasets])
    return True


def target_of(report: Report) -> Decimal | None:
    targets = Objective.objects.filter(asset=report.asset_id, name="")
    return targets.values_list("target_percent", flat=True).first()


@transaction.atomic
def remove_report(report: Report, actor: Actor) -> None:
    sql.take_lock(sql.Lock.CATALOG)
    sql.take_lock(sql.Lock.JUDGING)
    findings = list(report.asset.findings.all())
    report.asset.findings.all().delete()
    Incident.objects.filter(root_dataset=report.asset).update(root_dataset=None)
    group(Differences(withdrawn=findings), timezone.now())
    audit(actor, "report.deleted", report.asset.name)
    report.asset.delete()
