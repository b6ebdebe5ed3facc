"""What secrets look like: the names they go by, and how they are written in text."""

import re

# These parts also serve in hints, so they keep to what RE2 can read.
_PASSWORD = r"pass(?:word|wd|phrase)"
_KEY = (
    r"(?:api|access|account|private|secret|signing|encryption|license|session|master|fernet"
    r"|auth|stripe|openai)[_.-]?key"
)
_OTHER = r"secret|token|credentials?|authorization|cookie|auth\.user\.info"
_ANY_WORD = rf"(?:{_PASSWORD}|pass|pwd|{_KEY}|{_OTHER})"
_GAP = r"(?:\s|\\[nrt])"  # White space, as it is or as JSON writes it.
_QUOTE = r"""\\*["']"""
_STAGE = r"(?:[_.-]?\d+|[_.-](?:prod|production|dev|test|live|staging))?"

_PASSWORD_WORD = rf"{_PASSWORD}|(?<![a-z])pwd|(?<=[_.-])pass|(?-i:(?<=[a-z])Pass)"
_WORD = rf"(?:{_PASSWORD_WORD}|{_KEY}|{_OTHER})"
# Keys that find a row, a file or a task rather than unlock anything.
_LOOKUP_KEYS = (
    *("primary", "foreign", "unique", "partition", "surrogate", "natural", "business", "sort"),
    *("dist", "clustering", "merge", "join", "row", "record", "range"),
    *("bucket", "object", "source", "dest", "cache", "task", "asset", "run", "xcom"),
)
_NO_LOOKUP = "".join(f"(?<!{word})" for word in _LOOKUP_KEYS)
_OTHER_KEY = rf"(?=[_.-]key|(?-i:Key))(?<=[a-z0-9]){_NO_LOOKUP}[_.-]?key{_STAGE}"

SECRET_NAME = re.compile(rf"(?i){_WORD}s?(?-i:(?![a-z]))")
PASSWORD_NAME = re.compile(rf"(?i)(?:{_PASSWORD_WORD}|secret)$")
# `acme_key` may as well be a column and `pass` a count, so only text under them is a secret.
DOUBTFUL_NAME = re.compile(rf"(?i)(?:{_OTHER_KEY}|^pass)$")
ANSWERS = ("yes", "no", "true", "false")  # As in the tag `contains_credentials`.
NAME_HINT = rf'{_ANY_WORD}|(?:[_.-]key|(?-i:[a-z0-9]Key)){_STAGE}"'

# A name goes on after its word, as in DB_PASSWORD_PROD, unless that makes it about the secret.
_ABOUT = "".join(
    f"(?<![_-]{word})" for word in ("at", "date", "count", "type", "name", "file", "path", "url")
)
_NAME = rf"{_WORD}(?:(?:[\d_-]|(?-i:[A-Z][a-z]))[\w-]{{0,40}}+{_ABOUT}(?<!token_id))?"
_PREFIX = r"(?:[benrfu]|[bf]r|r[bf]|u&)?"  # Of a string in Python or SQL.
_OPENS = rf"""(?={_PREFIX}\\?["']|\$\w{{0,20}}\$)"""
_QUOTED = (
    rf"""{_PREFIX}(?:(?P<fence>"{{3}}|'{{3}}(?!')|\$\w{{0,20}}\$)(?s:.{{0,4096}}?)(?P=fence)"""
    r"""|'(?:[^'\\]|\\.|''){0,4096}+'|"(?:[^"\\]|\\.){0,4096}+"|\\"[^"]{0,4096}?\\")"""
)
_BRACED = r"""\{(?!["'{%])(?:[^}\n]|\}\}){1,256}+\}"""
_VALUE = rf"""(?P<secret>{_QUOTED}|{_BRACED}|(?:{_PREFIX}["'])?[^\s&;"'(){{\[][^\s&;"']*)"""
QUOTED_VALUE = re.compile(rf"""(?is){_PREFIX}("{{3}}|'{{3}}|\\?["']|\$\w*\$)(?P<inside>.*)\1""")

_SPACE = r"[ \t]{0,64}+"
_BREAK = r"\s{0,256}+"
_COLUMN = r"[a-z_]\w{0,64}\.[a-z_]\w{0,64}(?![\w.-])"
# `a.token = b.token` is a join, and `token = %s` a placeholder.
_NOT_CODE = rf"(?!(?<=[ \t])(?:{_COLUMN}|%s|\?))"
_TYPE = r"(?:(?:Optional|Final)\[\w{1,20}\]|(?:Secret)?(?:str|bytes)|string)(?: ?\| ?None)?"
_IS = (
    rf"(?:(?:: ?{_TYPE})?{_BREAK}:?={_BREAK}{_OPENS}"
    rf"""|\\?["']\]?{_SPACE}[:=](?:{_BREAK}{_OPENS}|>?{_SPACE})"""
    rf"|{_SPACE}=>?{_SPACE}{_NOT_CODE}(?!=)|:[ \t]{_SPACE})"
)
_IS_HINT = rf"(?:{_QUOTE}\]?)?{_GAP}*[:=]"
# In `unexpected token: foo` a sentence goes on with a plain word. `access token: foo` is a label.
_LABELS = "".join(
    f"(?<!{word} )" for word in ("access", "api", "auth", "bearer", "client", "refresh", "session")
)
_NOT_PROSE = (
    rf"(?!(?<=[a-z] ){_LABELS}(?:token|secret|credentials?|pass): [\"']?"
    r"(?:(?-i:[A-Z]?[a-z]{1,12}|[A-Z]{1,8})(?:[_/-](?:[a-z]{1,12}|\d\d?)){0,2}|[^\w\s])"
    r"""["']?[.,:)]?(?!\S))"""
)
_LOOKS_RANDOM = r"""(?=["']?(?=[\w+/-]{0,64}\d)(?=[\w+/-]{0,64}[a-z])[\w+/-]{20})"""
# Matches without a secret, which takes the search past the start of a list of columns.
_COLUMN_LIST = (
    r"""\b(?:(?:into|table|view|exists|references|on|copy)\s{1,64}[\w."`\\]{1,256}+"""
    rf"|select|drop|(?:group|order|partition)_?by|in|key|unique|conflict|using|insert){_BREAK}\("
)
_QUOTED_NAME = rf"""\\?["'][\w. -]{{0,100}}?(?:{_NAME}|account\.key\.[\w.-]{{1,256}})\\?["']"""
_HOST = r"@(?=[\w\[/])"
_URL_HINT = r"://[^\s:/]*:[^\s\"]*@"
_ORACLE_TOOLS = r"(?:sqlplus|sqlldr|expdp|impdp|rman) "
_PASSWORD_FLAGS = {
    "mysql(?:dump)?": "-p",
    "(?:sqlcmd|bcp|osql)": "-P ?",
    "(?:docker|az) login": "-p ",
    "redis-cli": "-a ",
}
_SHAPES = {
    "AKIA": r"[0-9A-Z]{16}",
    "AIza": r"[\w-]{35}",
    "(?:gh[pos]|github_pat)_": r"\w{20,}",
    "glpat-": r"[\w-]{20,}",
    "xox[abprs]-": r"[\w-]{10,}",
    "[sr]k_(?:live|test)_": r"\w{16,}",
    "sk-(?:proj|ant|svcacct|admin)-": r"[\w-]{6,}",
    "sk-[A-Za-z0-9]{16}": r"[A-Za-z0-9]{16,}",  # Less would make `task-` a hint.
    "dapi": r"[0-9a-f]{32}",
    "hwt_": r"[\w-]{30,}",
    "eyJ": r"[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
}

# A hint and a pattern, both in any case. RE2 looks for all hints in one quick pass, and a pattern
# runs only where its hint is. A hint must match all that its pattern does, also once in JSON.
_RULES = [
    ("private key", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?P<secret>(?:[^-]++|-(?!----E))*+)"),
    # Addresses
    (_URL_HINT, rf"""://[^\s:/"']{{0,256}}:(?P<secret>[^\s/"]{{1,512}}){_HOST}"""),
    # A password with a slash in it, as opposed to a port followed by a path.
    (_URL_HINT, rf"""://[^\s:/@"'\[]{{0,256}}:(?!\d+[/?;,])(?P<secret>[^\s"@]{{1,512}}){_HOST}"""),
    (r"https?://[\w.~%-]+@", rf"https?://(?P<secret>[\w.~%-]{{16,512}}){_HOST}"),
    ("%40", r"(?:%3A|:)(?:%2F%2F|//)[\w.~%+-]{0,128}?%3A(?P<secret>[\w.~%+!*-]{1,256})%40"),
    ("%3D", rf"{_NAME}%3D(?P<secret>(?:(?!%26|%3B)[\w.~%+-])++)"),
    (r"oracle:\w+:\w+/", r"oracle:\w+:\w+/(?P<secret>[^\s@]{1,256})@"),
    (r"@tcp\(", r"\w:(?P<secret>[^\s:]{1,256})@tcp\("),
    (r"hooks\.slack\.com", r"hooks\.slack\.com/\w+/(?P<secret>[\w/-]+)"),
    (r"(?:sig|signature|[?&]key)=", r"""(?:[?&;-]sig|signature|[?&]key)=(?P<secret>[^\s&;"']+)"""),
    # Headers
    ("bearer ", r"\bbearer (?=[a-z]{0,64}[\d._~+/=-]|\w{20})(?P<secret>[\w.~+/=-]{6,})"),
    ("authorization", r"""authorization["':= \\]{1,8}[a-z]+ (?P<secret>[\w.~+/=-]+)"""),
    ("cookie:", r"""cookie: ?(?P<secret>[\w.-]{1,256}=(?:(?<==)"[^\s"]*"|[^\r\n"'])*+)"""),
    (
        rf"(?:{_PASSWORD}|key|token|secret):",
        rf"(?<![\w:/@-])(?<![\w-]\.)(?:[\w.-]{{0,40}}?(?:{_PASSWORD}|{_KEY})"
        rf"|(?:x|private)-[\w-]{{0,40}}?(?:key|token|secret)):(?![:/]){_VALUE}",
    ),
    # Commands
    ("curl ", r"curl [^\n]{0,512}?(?:-u|--user) [\"']?[^\s:]{1,256}:(?P<secret>[^\s\"']+)"),
    *(
        (f"{tool} ", rf"\b{tool} (?:[^\n]{{0,512}}? )?(?-i:{flag}){_VALUE}")
        for tool, flag in _PASSWORD_FLAGS.items()
    ),
    ("sshpass ", rf"sshpass (?:-\w ){{0,3}}-p ?{_VALUE}"),
    (
        _ORACLE_TOOLS,
        rf"""{_ORACLE_TOOLS}(?:[\w-]{{1,20}} ){{0,3}}["']?[\w#$=]{{1,64}}/"""
        r"""(?P<secret>"[^"]{1,256}"|[^\s@"']+)""",
    ),
    (
        rf"(?:--|config(?:ure)? set )[\w.-]*{_ANY_WORD}",
        rf"(?:--|config(?:ure)? set )[\w.-]{{0,40}}?{_WORD} +(?!-){_VALUE}",
    ),
    # SQL
    (
        rf"identified{_GAP}",
        rf"\bidentified\s{_BREAK}(?:with\s{_BREAK}\w+{_BREAK})?by\s{_BREAK}{_VALUE}",
    ),
    (
        rf"{_ANY_WORD}{_GAP}+(?:to{_GAP}+)?{_PREFIX}(?:{_QUOTE}|\$)",
        # In `secret "db" not found` double quotes hold a name.
        rf"""(?:{_PASSWORD_WORD}|{_KEY}|(?:secret|[_-]token|credentials)(?! \\?"))"""
        rf"\s{_BREAK}(?:to\s{_BREAK})?{_OPENS}{_VALUE}",
    ),
    # A name and its value
    (rf"{_ANY_WORD}[\w-]*{_IS_HINT}", rf"(?={_WORD}){_NOT_PROSE}{_NAME}{_IS}{_VALUE}"),
    (rf"pass{_IS_HINT}", rf"\b{_NOT_PROSE}pass{_IS}(?!\d{{1,5}}\b){_VALUE}"),
    # In a connection string a value runs to the semicolon, spaces and all.
    (
        r"; ?(?:password|pwd)=",
        r"""; ?(?:password|pwd)=(?P<secret>[^\s;"'{][^\r\n;"']{0,256}+)(?!(?<==)["'])""",
    ),
    (r"(?:password|pwd)=", r"""\b(?:password|pwd)=(?P<secret>[^\s;"'{][^\r\n;"'&=]{0,256}+);"""),
    # Any other key is a column unless it is in JSON, looks random, or is set as a variable.
    (
        rf"(?:[_.-]key|(?-i:Key)){_STAGE}{_IS_HINT}",
        rf"""{_OTHER_KEY}(?:\\?["']: ?{_OPENS}|{_IS}{_LOOKS_RANDOM}){_VALUE}""",
    ),
    (
        rf"_key{_STAGE}=",
        r"\b(?<!\b\w\.)(?<!where )(?<!\band )(?<!\bor )(?<!\bon )\w{1,64}?(?=(?-i:_KEY))"
        rf"{_OTHER_KEY}=(?!{_COLUMN}(?<=key)|\d{{1,10}}(?![\w-])){_VALUE}",
    ),
    (r"account\.key\.", rf"account\.key\.[\w.-]{{1,256}}[\"']? *[=,:] *{_VALUE}"),
    # A pair: `option("password", "...")`, or one of a list of pairs.
    (
        rf"{_ANY_WORD}[\w-]*{_QUOTE}{_GAP}*,",
        rf"{_COLUMN_LIST}|(?:\(|(?:\[|\],){_BREAK}\[){_BREAK}{_QUOTED_NAME}{_BREAK},{_BREAK}"
        rf"(?P<secret>{_QUOTED})(?=,?{_BREAK}[)\]])",
    ),
    (
        rf"{_ANY_WORD}[\w-]*(?:{_QUOTE}|</name>)(?:{_GAP}|,)*(?:{_QUOTE}|<)?value",
        rf"""{_NAME}\\?["'],?{_BREAK}(?:\\?["'])?value(?:\\?["'])?{_SPACE}[:=]{_SPACE}"""
        rf"""(?!\\?["'](?:{"|".join(ANSWERS)})\\?["']){_VALUE}""",
    ),
    (
        rf"<[\w:.-]*{_ANY_WORD}|</name>",
        rf"(?:<[\w:.-]{{0,40}}?{_NAME}(?: [^<>]{{0,256}})?|{_NAME}</name>{_BREAK}<value)>"
        r"(?:<!\[CDATA\[)?(?P<secret>(?<=\[).{1,4096}?(?=\]\]>)|[^<]{1,4096}+(?=</))",
    ),
    # Values from rows, as warehouses quote them in errors
    *(
        (label, rf"{label}{rest}(?P<secret>{_QUOTED})")
        for label, rest in {
            "invalid input (?:syntax|value) for ": r"[\w .\"]{1,80}?: ",
            "value out of range: ": "",
            "duplicate entry ": "",
            r"incorrect \w+ value: ": "",
            r"could not (?:convert|parse) string ": "",
        }.items()
    ),
    ("is not recognized", rf"\b(?:value|timestamp|date|time) (?P<secret>{_QUOTED}) is not recog"),
    (r"\)=\(", r"\bkey \([^\n]{1,256}?\)=\((?P<secret>[^\n]{1,4096}?)\) (?:already|is )"),
    ("failing row contains ", r"failing row contains \((?P<secret>[^\n]{1,4096})\)"),
    (r"bad \w+ value: ", r"\bbad (?:int64|double|bool) value: (?P<secret>[^\n;]{1,4096})"),
    # Tokens that are known by their shape
    *(
        (f"(?-i:{start})", rf"(?<![\w-])(?P<secret>(?-i:{start}{rest}))")
        for start, rest in _SHAPES.items()
    ),
]
RULES = [(hint, re.compile(pattern, re.IGNORECASE)) for hint, pattern in _RULES]
