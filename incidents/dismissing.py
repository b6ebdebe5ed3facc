from datetime import datetime

from django.db import transaction

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.models import Change
from incidents.judging import judge
from incidents.models import Finding


@transaction.atomic
def dismiss(finding_id: int, actor: Actor, now: datetime) -> None:
    """End a failure whose job or check is gone. If it fails again, that is a new finding."""
    sql.take_lock(sql.Lock.JUDGING)
    finding = Finding.objects.filter(id=finding_id).first()
    if not (finding and finding.can_be_dismissed):
        return
    finding.dismissed_at = now
    finding.save(update_fields=["dismissed_at"])
    asset_id = None if finding.job_id else finding.dataset_id
    Change.objects.create(asset_id=asset_id, job_id=finding.job_id, since=now, received_at=now)
    audit(actor, "finding.dismissed", finding.headline)
    judge(now)
