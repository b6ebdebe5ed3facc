from collections.abc import Iterable

from accounts.actors import Actor
from accounts.models import AuditEntry


def audit(actor: Actor, action: str, subject: str, **details: object) -> None:
    audit_each(actor, action, [(subject, details)])


def audit_each(
    actor: Actor, action: str, subjects: Iterable[tuple[str, dict[str, object]]]
) -> None:
    AuditEntry.objects.bulk_create(
        AuditEntry(actor=actor.name, action=action, subject=subject, details=details)
        for subject, details in subjects
    )
