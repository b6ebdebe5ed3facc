from collections.abc import Mapping
from typing import IO, Any

import msgspec
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

from headwater.limits import MAX_NESTING


class StrictJSONParser(JSONParser):
    """Unlike Python's parser, it refuses half a surrogate pair, which no database can store."""

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        try:
            return msgspec.json.decode(stream.read())
        except ValueError as error:
            raise ParseError(f"The body is not JSON in UTF-8 ({error}).") from None
        except RecursionError:
            raise ParseError(f"The body is nested over {MAX_NESTING} levels deep.") from None
