"""JSON as real producers write it: Python sends NaN, and Java cuts strings inside an emoji."""

import codecs
import re
from typing import TypeVar

import msgspec

T = TypeVar("T")

STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_STRING_OR_NOT_A_NUMBER = re.compile(rb"(" + STRING + rb")|NaN|-?Infinity", re.DOTALL)
_ESCAPE = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)


def mend(text: bytes) -> bytes:
    """Turn NaN and Infinity into null, and half of a surrogate pair into U+FFFD."""
    text = _ESCAPE.sub(lambda found: found[1] or rb"\ufffd", text.removeprefix(codecs.BOM_UTF8))
    if b"NaN" in text or b"Infinity" in text:
        text = _STRING_OR_NOT_A_NUMBER.sub(lambda found: found[1] or b"null", text)
    return text


def decode(text: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode, mending the text only if it does not decode as it is."""
    try:
        return decoder.decode(text)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return decoder.decode(mend(text))
