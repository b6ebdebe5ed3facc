"""What the run page and the API show of one run."""

from dataclasses import dataclass
from typing import Any

import msgspec

from accounts.actors import Actor
from catalog.models import Asset, Content, DatasetName, Run, State
from catalog.parsing.facts import Usage, value_of
from catalog.parsing.openlineage.airflow import A_TASK_FAILED
from catalog.runs.meaning import Meaning

DATASETS_SHOWN = 200


@dataclass(frozen=True)
class Failure:
    message: str
    trace: str
    run: Run


@dataclass(frozen=True)
class Used:
    dataset: Asset
    key: str
    usage: Usage


def content_of(digest: str | None) -> Any:
    return msgspec.json.decode(Content.objects.get(digest=digest).body) if digest else None


def failure_of(run: Run) -> Failure | None:
    """Its own error or, for a failed run that gave no cause, that of a run inside it."""
    own = value_of(run.activity.details.failure)
    if run.state == State.FAILED and (not own or own.summary == A_TASK_FAILED):
        failed = Run.objects.filter(parent_id=run.id, state=State.FAILED).order_by("happened_at")
        child = failed.exclude(error_summary__in=("", A_TASK_FAILED)).first()
        if child and (inner := failure_of(child)):
            return inner
    if not own:
        return None
    message, trace = content_of(own.content)
    return Failure(message, trace, run)


def datasets_of(meaning: Meaning, actor: Actor) -> tuple[list[Used], list[Used]]:
    """Its inputs and its outputs."""
    inputs, outputs = meaning.activity.inputs, meaning.outputs
    names = DatasetName.objects.filter(key__in=[*inputs, *outputs]).values_list("key", "asset_id")
    asset_ids = {str(key): asset_id for key, asset_id in names}
    assets = Asset.objects.visible_to(actor).filter(id__any=asset_ids.values()).with_health()
    by_id = {asset.id: asset for asset in assets.defer("description")}

    def described(usages: dict[str, Usage]) -> list[Used]:
        used = [Used(by_id[asset_ids[key]], key, usage) for key, usage in usages.items()]
        return sorted(used, key=lambda each: each.dataset.name)

    return described(inputs), described(outputs)
