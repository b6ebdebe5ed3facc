"""Finds the forms on a page, and what a browser would send for each of their buttons."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit


@dataclass
class Form:
    path: str
    values: dict = field(default_factory=dict)
    blanks: list = field(default_factory=list)  # Required, and left for a person to fill in.


class _Reader(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.path, self.found, self.form, self.open = path, [], None, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, value = given.get("name"), given.get("value") or ""
        if tag == "form" and given.get("method", "").lower() == "post":
            self.form = Form(self._resolved(given.get("action")))
        elif not self.form or "disabled" in given:
            return
        elif tag == "button" and given.get("type", "submit") == "submit":
            path = self._resolved(given.get("formaction") or self.form.path)
            self.found.append((self.form, path, {name: value} if name else {}))
        elif tag == "option" and ("selected" in given or self._lacks_a_choice()):
            self.form.values[self.open] = value
        elif tag in ("select", "textarea", "input") and name:
            self.open = name if tag != "input" else None
            if given.get("type") not in ("checkbox", "radio") or "checked" in given:
                self.form.values[name] = value or ("on" if "checked" in given else "")
            if "required" in given:
                self.form.blanks.append(name)
            if tag == "select":
                del self.form.values[name]

    def handle_data(self, data):
        if self.form and self.lasttag == "textarea" and self.open:
            self.form.values[self.open] += data.strip()

    def handle_endtag(self, tag):
        self.form = None if tag == "form" else self.form
        self.open = None if tag in ("select", "textarea") else self.open

    def _lacks_a_choice(self):
        is_required = self.open in self.form.blanks
        return self.open not in self.form.values or (
            is_required and not self.form.values[self.open]
        )

    def _resolved(self, action):
        parts = urlsplit(urljoin(self.path, action or ""))
        return f"{parts.path}?{parts.query}"


def forms_on(path, page):
    reader = _Reader(path)
    reader.feed(page)
    for form, target, pressed in reader.found:
        blanks = [name for name in form.blanks if not form.values.get(name)]
        yield Form(target, form.values | pressed, blanks)
