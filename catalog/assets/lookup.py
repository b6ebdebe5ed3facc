from django.shortcuts import get_object_or_404

from accounts.actors import Actor
from catalog.models import Asset
from catalog.models.assets import AUDIENCES


def get_dataset(actor: Actor, dataset_id: int) -> Asset:
    """With its health. The id of a merged dataset gives the one it became. Raises Http404."""
    assets = Asset.objects.visible_to(actor).exclude(kind__in=AUDIENCES).with_health()
    dataset = get_object_or_404(assets.select_related("schema", "status"), id=dataset_id)
    return get_dataset(actor, dataset.merged_into_id) if dataset.merged_into_id else dataset
