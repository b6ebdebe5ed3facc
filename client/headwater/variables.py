"""`${NAME}` in definitions: the client finds each one's value, and the server fills it in."""

import re

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
