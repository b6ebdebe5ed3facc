from collections.abc import Mapping
from typing import IO, Any

import msgspec
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

from catalog.ingest.cleaning import check_limits
from catalog.parsing.errors import BadEvent


class StrictJSONParser(JSONParser):
    """Unlike Python's parser, it refuses half a surrogate pair, which no database can store."""

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        try:
            check_limits(body := stream.read(), "The body")
            return msgspec.json.decode(body)
        except ValueError as error:
            raise ParseError(f"The body is not JSON in UTF-8 ({error}).") from None
        except BadEvent as error:
            raise ParseError(f"{error}.") from None
