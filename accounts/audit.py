from accounts.actors import Actor
from accounts.models import AuditEntry


def audit(actor: Actor, action: str, subject: str, **details: object) -> None:
    AuditEntry.objects.create(actor=actor.name, action=action, subject=subject, details=details)
