"""Has the worker judge what changed with no event, such as by a person's edit."""

from collections.abc import Iterable
from datetime import datetime

from django.db import transaction

from catalog import sql
from catalog.ingest.waking import wake_worker
from catalog.models import Change


def judge_assets_again(ids: Iterable[int], now: datetime, since: datetime | None = None) -> None:
    row = {"since": since or now, "received_at": now, "is_replay": False}
    if rows := [row | {"asset_id": asset_id} for asset_id in ids]:
        sql.insert(Change, rows)
        transaction.on_commit(wake_worker)
