from django.db import models


class Role(models.TextChoices):
    INGEST = "ingest"
    VIEWER = "viewer"
    EDITOR = "editor"
    ADMIN = "admin"


Roles = frozenset[str]

ADMINS: Roles = frozenset({Role.ADMIN})
EDITORS: Roles = ADMINS | {Role.EDITOR}
READERS: Roles = EDITORS | {Role.VIEWER}
SENDERS: Roles = EDITORS | {Role.INGEST}
ANY_ROLE: Roles = READERS | SENDERS
ANONYMOUS = "anonymous"
PUBLIC: Roles = ANY_ROLE | {ANONYMOUS}

PEOPLES_ROLES = [(role.value, role.label) for role in Role if role in READERS]
