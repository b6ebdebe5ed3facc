from django.apps import apps

from accounts.encryption import WrongKey, unseal


def count_unreadable() -> int:
    """How many stored credentials were sealed with another key."""
    unreadable = 0
    for model in apps.get_models():
        for name in (f.name for f in model._meta.fields if f.name.startswith("sealed_")):
            for sealed in filter(None, model._default_manager.values_list(name, flat=True)):
                try:
                    unseal(sealed)
                except WrongKey:
                    unreadable += 1
    return unreadable
