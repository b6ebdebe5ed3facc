from datetime import datetime

from django.db import transaction

from catalog import sql
from catalog.models import Pulse
from incidents.slos.burning import review_objectives
from incidents.status.subscribing import mail_subscribers


@transaction.atomic
def tell_of_reports_and_objectives(now: datetime) -> int:
    """Returns the number of messages added to the outbox."""
    sql.take_lock(sql.Lock.JUDGING)
    return review_objectives(now) + mail_subscribers(now) if Pulse.recent(now).exists() else 0
