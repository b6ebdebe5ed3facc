"""Form fields that several features share. Each takes a browser's text or YAML's value."""

import re
from datetime import timedelta
from typing import Any

from django import forms
from django.core.validators import URLValidator

from catalog.parsing.openlineage.envelope import MAX_NAME_LENGTH
from catalog.parsing.times import parse_time
from catalog.wording import duration_in_words, parse_duration


class DurationField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value  # A disabled field's stored value.
        try:
            return parse_duration(value) if value.strip() else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def prepare_value(self, value: Any) -> Any:
        return duration_in_words(value, units=4) if value and not isinstance(value, str) else value


class SecretField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        kept = "It is stored encrypted, and never shown. Left empty, the saved one is kept."
        widget = forms.PasswordInput(attrs={"autocomplete": "new-password"})
        super().__init__(required=False, widget=widget, **{"help_text": kept, **options})


class RunbookField(forms.URLField):
    def __init__(self, **options: Any) -> None:
        web_only = [URLValidator(["http", "https"])]
        super().__init__(
            required=False, max_length=1_000, assume_scheme="https", validators=web_only, **options
        )


class LinesField(forms.CharField):
    """A list: one entry a line in the browser."""

    def __init__(
        self, max_lines: int = 100, longest_line: int = 1_000, rows: int = 3, **options: Any
    ) -> None:
        super().__init__(widget=forms.Textarea({"rows": rows}), **options)
        self.max_lines, self.longest_line = max_lines, longest_line

    def to_python(self, value: Any) -> Any:
        if not isinstance(value, list):
            value = [line.strip() for line in (value or "").splitlines() if line.strip()]
        is_odd = any(len(line) > self.longest_line or "\0" in line for line in value)
        if is_odd or len(value) > self.max_lines:
            raise forms.ValidationError(f"Give at most {self.max_lines:,}, each of plain text.")
        return value

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value


class NamesField(LinesField):
    """Of datasets, teams or tags. It may be empty, and a repeated name counts once."""

    def __init__(self, max_lines: int, **options: Any) -> None:
        longest_address = 2 * MAX_NAME_LENGTH + 1
        super().__init__(max_lines, longest_address, required=False, **options)

    def to_python(self, value: Any) -> Any:
        return list(dict.fromkeys(filter(None, super().to_python(value))))


class MomentField(forms.CharField):
    """In UTC unless it gives a zone. With `ends_day`, a date alone takes in that whole day."""

    widget = forms.TextInput({"placeholder": "2026-01-20"})

    def __init__(self, ends_day: bool = False, last_year: int = 2999, **options: Any) -> None:
        super().__init__(required=False, **options)
        self.ends_day, self.last_year = ends_day, last_year

    def to_python(self, value: Any) -> Any:
        # In an address, the plus of a zone arrives as a space.
        if not (text := re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", str(value or "").strip())):
            return None
        try:
            moment = parse_time(text)
        except ValueError:
            raise forms.ValidationError("Give a date or time, as in 2026-01-20T14:00.") from None
        if not 1970 < moment.year <= self.last_year:
            raise forms.ValidationError(f"Give a date in the years 1971 to {self.last_year}.")
        return moment + timedelta(days=self.ends_day and len(text) <= len("2026-01-20"))
