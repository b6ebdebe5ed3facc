import re
import unicodedata

MAX_WORD_LENGTH = 80

_TOKEN = re.compile(r"[^\W_]+")
_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_ACCENT = re.compile("[\u0300-\u036f]")


def tokens(text: str) -> list[str]:
    """Runs of letters and digits, without accents, in their own case."""
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return [token[:MAX_WORD_LENGTH] for token in _TOKEN.findall(text)]


def parts(token: str) -> list[str]:
    """`DeliveryWindow` is `delivery` and `window`."""
    return _CAMEL_BOUNDARY.sub(" ", token).lower().split()


def words(text: str) -> list[str]:
    """Every word by which a text should be found, once."""
    found: dict[str, None] = {}
    for token in dict.fromkeys(tokens(text)):
        found[token.lower()] = None
        if not token.islower():
            found |= dict.fromkeys(parts(token))
    return list(found)
