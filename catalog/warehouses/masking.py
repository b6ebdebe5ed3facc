"""Keeps credentials and values out of what a warehouse says went wrong."""

import re
from collections.abc import Iterable

from headwater.redaction import redact_text

MASK = "***"
MAX_MESSAGE_LENGTH = 400
_QUOTED = re.compile(r"""(?<![A-Za-z])(?:"([^"]*)"|'([^']*)'|`([^`]*)`)""")
_OPENING_QUOTE = re.compile(r"""(?<![A-Za-z])["'`]""")
_UNQUOTED_VALUE = re.compile(r"(?i)\b(value|input|string|literal|token|line)(:\s).*")


def without_credentials(message: str, credentials: Iterable[str]) -> str:
    for secret in sorted(filter(None, credentials), key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, message)
    return redact_text(message.strip().partition("\n")[0])[:MAX_MESSAGE_LENGTH]


def without_values(message: str, query: str) -> str:
    """What the query itself holds is no secret; any other quotation or number may be a value."""
    message = message.strip().partition("\n")[0]
    words = set(re.findall(r"\w+", query.casefold()))

    def is_known(text: str) -> bool:
        return set(re.findall(r"\w+", text.casefold())) <= words

    for quote in _OPENING_QUOTE.finditer(message):
        rest = message[quote.start() :]
        quoted = _QUOTED.match(rest)
        is_closing = any(m.end() == quote.end() for m in _QUOTED.finditer(message))
        if not is_closing and not (quoted and is_known(quoted[0])):
            # A value may hold quotes of its own, so nothing after it can be trusted.
            message = f"{message[: quote.start()]}{MASK}"
            break
    message = _UNQUOTED_VALUE.sub(rf"\1\2{MASK}", message)
    return re.sub(r"\b\d[\d.:-]+\b", lambda n: n[0] if is_known(n[0]) else MASK, message)
