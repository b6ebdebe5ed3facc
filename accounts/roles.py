from django.db import models


class Role(models.TextChoices):
    INGEST = "ingest"
    STAKEHOLDER = "stakeholder"
    VIEWER = "viewer"
    EDITOR = "editor"
    ADMIN = "admin"


Roles = frozenset[str]

ADMINS: Roles = frozenset({Role.ADMIN})
EDITORS: Roles = ADMINS | {Role.EDITOR}
READERS: Roles = EDITORS | {Role.VIEWER}
STATUS_READERS: Roles = READERS | {Role.STAKEHOLDER}
SENDERS: Roles = EDITORS | {Role.INGEST}
ANY_ROLE: Roles = READERS | SENDERS  # Any that works with datasets.
ANONYMOUS = "anonymous"
PUBLIC: Roles = ANY_ROLE | STATUS_READERS | {ANONYMOUS}

# Weakest first.
PEOPLES_ROLES = [(role.value, role.label) for role in Role if role in STATUS_READERS]
