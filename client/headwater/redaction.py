"""Removes passwords and tokens from text and from decoded JSON."""

import re
from functools import lru_cache
from typing import Any

import re2

MASK = "***"

_PASSWORD = r"pass(?:word|wd|phrase)|(?<![a-z])pwd|(?<=[_.-])pass"
_KEY = r"(?:api|access|account|private|secret|signing|encryption|license|session)[_.-]?key"
_WORD = rf"{_PASSWORD}|{_KEY}|secret|token|credentials?|authorization|cookie"
_QUOTED = r"""'(?:[^'\\]|\\.|''){0,4096}+'|"(?:[^"\\]|\\.){0,4096}+"|\\"[^"]{0,4096}?\\\""""
_VALUE = rf"""(?P<secret>{_QUOTED}|\{{[^\s{{}}"']{{1,256}}\}}|["']?[^\s&;"'(){{\[][^\s&;"']*)"""
# `a.token = b.token` is a join, and `token = %s` a placeholder.
_NOT_CODE = r"(?!(?<= )(?:[a-z_]\w*\.[a-z_]\w*(?![\w.-])|%s|\?))"
_NOT_A_TABLES_KEY = r"(?<!PRIMARY)(?<!FOREIGN)(?<!UNIQUE)(?<!PARTITION)(?<!SORT)"
_HOST = r"@(?=[\w\[/])"
_SHAPES = {
    "akia": r"AKIA[0-9A-Z]{16}",
    "aiza": r"AIza[\w-]{35}",
    "ghp_": r"ghp_\w{20,}",
    "gho_": r"gho_\w{20,}",
    "ghs_": r"ghs_\w{20,}",
    "github_pat_": r"github_pat_\w{20,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "xox": r"xox[abprs]-[\w-]{10,}",
    "k_live_": r"[sr]k_live_\w{16,}",
    "dapi": r"dapi[0-9a-f]{32}",
    "hwt_": r"hwt_[\w-]{30,}",
    "eyj": r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
}
_WORD_HINTS = (
    *("pass", "pwd", "secret", "token", "credential", "authorization", "cookie"),
    *("_key", ".key", "-key", "ikey", "skey", "tkey", "ekey", "gkey", "nkey"),
)

# Each pattern runs only on text that holds one of its hints, in any case: searching for a
# word costs a hundredth of running a pattern, and most text holds none.
_RULES: list[tuple[tuple[str, ...], str]] = [
    (("private key",), r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?P<secret>.*?)(?=-----E|\Z)"),
    (("@",), rf"""://[^\s:/"']{{0,256}}:(?P<secret>[^\s/"]{{1,512}}){_HOST}"""),
    # A password with a slash in it, as opposed to a port followed by a path.
    (("@",), rf"""://[^\s:/@"'\[]{{0,256}}:(?!\d+[/?;,])(?P<secret>[^\s"@]{{1,512}}){_HOST}"""),
    (("@",), rf"https?://(?P<secret>[\w.~%-]{{16,512}}){_HOST}"),
    (("@",), r"(?i)oracle:\w+:\w+/(?P<secret>[^\s@]{1,256})@"),
    (("@tcp(",), r"\w:(?P<secret>[^\s:]{1,256})@tcp\("),
    (("hooks.slack.com",), r"hooks\.slack\.com/\w+/(?P<secret>[\w/-]+)"),
    (("bearer ",), r"(?i)\bbearer (?=[a-z]{0,64}[\d._~+/=-]|\w{20})(?P<secret>[\w.~+/=-]{6,})"),
    (("authorization",), r"""(?i)authorization["':= \\]{1,8}[a-z]+ (?P<secret>[\w.~+/=-]+)"""),
    (("sig=", "signature="), r"(?i)(?:[?&;-]sig|signature)=(?P<secret>[^\s&;\"']+)"),
    (("identified ",), rf"(?i)\bidentified (?:with \w+ )?by {_VALUE}"),
    (("curl ",), r"curl [^\n]{0,512}?(?:-u|--user) [\"']?[^\s:]{1,256}:(?P<secret>[^\s\"']+)"),
    (("mysql ", "mysqldump "), rf"\bmysql(?:dump)? (?:[^\n]{{0,512}}? )?-p{_VALUE}"),
    (_WORD_HINTS, rf"(?i)--[\w-]{{0,40}}?(?:{_WORD}) +(?!-){_VALUE}"),
    (_WORD_HINTS, rf"(?i)(?:{_PASSWORD}|{_KEY}|secret|[_-]token|credentials) +(?='){_VALUE}"),
    (
        _WORD_HINTS,
        rf"""(?i)(?:{_WORD})(?:\\?["']\]? *[:=] *| *=>? *{_NOT_CODE}(?!=)|: +){_VALUE}""",
    ),
    (("password:",), rf"(?i)(?<![\w:/])password:(?!:){_VALUE}"),
    (("_key=",), rf"[A-Z0-9]{_NOT_A_TABLES_KEY}_KEY={_VALUE}"),
    (("account.key.",), rf"account\.key\.[\w.-]{{1,256}}[\"']? *[=,:] *{_VALUE}"),
    (tuple(_SHAPES), rf"(?<![\w-])(?P<secret>{'|'.join(_SHAPES.values())})"),
]
_COMPILED = [(frozenset(hints), re.compile(pattern)) for hints, pattern in _RULES]
_HINTS = sorted({hint for hints, _ in _RULES for hint in hints})
_HINT_SEARCH = re2.Set.SearchSet()  # One pass for all of them.
for _hint in _HINTS:
    _HINT_SEARCH.Add(re.escape(_hint))
_HINT_SEARCH.Compile()

_SECRET_NAME = re.compile(
    rf"(?i:(?:{_WORD})s?)(?![a-z])"
    rf"|[A-Z0-9]{_NOT_A_TABLES_KEY}_KEY$"
)
_PASSWORD_NAME = re.compile(rf"(?i)(?:{_PASSWORD}|secret)$")
# Under these keys the names are a table's columns or a DAG's tasks, not settings.
_KEYED_BY_USER_NAMES = {"fields", "columnMetrics", "tasks", "tasksState", "taskTree"}


def hints_in(encoded_json: bytes) -> list[str]:
    """The hints in JSON that has no needless escapes. With none, it holds no secret we know."""
    return [_HINTS[index] for index in _HINT_SEARCH.Match(encoded_json.lower()) or ()]


def redact_text(text: str, hints: list[str] = _HINTS) -> str:
    lowered = text.lower()
    if found := [hint for hint in hints if hint in lowered]:
        for rule_hints, pattern in _COMPILED:
            if not rule_hints.isdisjoint(found):
                text = pattern.sub(_mask, text)
    return text


def redact(value: Any, hints: list[str] = _HINTS) -> Any:
    """A copy of decoded JSON without its secrets. `hints` narrows the search; see `hints_in`."""
    if isinstance(value, str):
        return redact_text(value, hints)
    if isinstance(value, list):
        after_flag = {index + 1 for index, item in enumerate(value) if _is_secret_flag(item)}
        return [
            _mask_whole(item) if index in after_flag else redact(item, hints)
            for index, item in enumerate(value)
        ]
    return _redact_object(value, hints) if isinstance(value, dict) else value


def _redact_object(value: dict[str, Any], hints: list[str], by_user: bool = False) -> Any:
    redacted = {}
    for key, item in value.items():
        # Settings also come as a list of {"name": "DB_PASSWORD", "value": "..."}.
        names = (f"{value.get('key')}", f"{value.get('name')}") if key == "value" else (key,)
        if isinstance(item, dict) and (by_user or key in _KEYED_BY_USER_NAMES):
            item = _redact_object(item, hints, by_user=not by_user)
        elif _is_secret_name(names[0][-200:]) or _is_secret_name(names[-1][-200:]):
            is_count = isinstance(item, int | float) and not any(map(_PASSWORD_NAME.search, names))
            item = item if is_count else _mask_whole(item)
        else:
            item = redact(item, hints)
        redacted[key if key.isidentifier() and len(key) < 20 else redact_text(key, hints)] = item
    return redacted


@lru_cache(maxsize=10_000)
def _is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def _is_secret_flag(item: Any) -> bool:
    is_flag = isinstance(item, str) and item.startswith("--") and "=" not in item
    return is_flag and _is_secret_name(item[-200:])


def _mask_whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _mask_whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_mask_whole(item) for item in value]
    return value if value is None or isinstance(value, bool) or value == "" else MASK


def _mask(found: re.Match[str]) -> str:
    secret = found["secret"]
    quote = next((q for q in ("'", '"', '\\"') if secret.startswith(q)), "")
    # Punctuation that ends an unquoted value belongs to the sentence around it.
    ending = quote or secret[len(secret.rstrip(",)]")) :]
    before = found.string[found.start() : found.start("secret")]
    return before + quote + MASK + ending + found.string[found.end("secret") : found.end()]
