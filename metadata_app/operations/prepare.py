"""Migrates the database before `headwater up` starts the rest.

It runs as a child so that the supervisor never holds Django in memory, and prints its answer as
JSON. The argument `link` asks for a sign-in link even when an admin has signed in before,
and `apart` for neither a link nor a token.
"""

import json
import sys

from django.db import DatabaseError

from headwater.errors import CannotDo
from metadata_app.operations.manage import set_up_django
from metadata_app.operations.upgrading import upgrade


def main() -> None:
    set_up_django()
    from django.conf import settings

    from accounts.actors import OPERATOR
    from accounts.links import an_admin_has_signed_in, create_admin_link
    from accounts.roles import Role
    from accounts.tokens import actor_for_token, create_token
    from headwater.home import SERVER_FILE

    try:
        upgrade()
    except (CannotDo, DatabaseError) as error:
        print(json.dumps({"error": str(error).partition("\n")[0].rstrip(".")}))
        return
    if "apart" in sys.argv:
        print("{}")
        return
    token = settings.HOME.read(SERVER_FILE).get("token", "")
    if not actor_for_token(token):
        token = create_token(OPERATOR.name, Role.ADMIN, OPERATOR)
    wants_link = "link" in sys.argv or not an_admin_has_signed_in()
    print(json.dumps({"token": token, "link": create_admin_link() if wants_link else None}))


if __name__ == "__main__":
    main()
