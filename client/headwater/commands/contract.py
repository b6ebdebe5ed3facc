import gzip
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from headwater.connection import Connection
from headwater.errors import CannotDo
from headwater.files import read_text
from headwater.markdown import as_markdown

EXIT_STATUSES = {"pass": 0, "fail": 1, "unknown": 2}
VERDICTS = {
    "pass": "No consumer or compatibility rule is broken.",
    "fail": "This would break a consumer or a compatibility rule.",
    "unknown": "It cannot be told whether this breaks anyone.",
}
RISKS = {"low": "low risk", "review": "needs a person", "high": "high risk"}
Answer = dict[str, Any]


@click.group()
def contract() -> None:
    """Work with data contracts. `headwater apply` stores them."""


@contract.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--format", "style", type=click.Choice(["text", "json", "markdown"]), default="text")
@click.option("--notify", is_flag=True, help="Tell the consumers of each change, once.")
def check(file: Path, style: str, notify: bool) -> None:
    """List what a contract or a dbt manifest would change, and for whom.

    Exit status: 1 if it breaks the compatibility mode or a consumer; 2 if that cannot be told.
    """
    file = file / "manifest.json" if file.is_dir() else file
    text = read_text(file)
    asked: Answer = {"path": str(file), "notify": notify}
    if '"dbt_schema_version"' in text and text.lstrip().startswith("{"):
        try:
            asked["manifest"] = msgspec.json.decode(text, type=msgspec.Raw)
        except msgspec.DecodeError as error:
            raise CannotDo(f"{file}: {error}") from None
    else:
        asked["contract"] = text
    answer = Connection.from_environment().call(
        "POST",
        "/contracts/check",
        content=gzip.compress(msgspec.json.encode(asked), compresslevel=1),
        headers={"Content-Type": "application/json", "Content-Encoding": "gzip"},
        timeout=1_800,
    )
    lines = {"text": _text, "markdown": _markdown, "json": _json}
    click.echo("\n".join(lines[style](answer)))
    sys.exit(EXIT_STATUSES[answer["result"]])


def _risk(change: Answer) -> str:
    broken = f", breaks {change['breaks_mode']}" if change["breaks_mode"] else ""
    return RISKS[change["risk"]] + broken


def _users(change: Answer) -> dict[str, str]:
    consumers = [f"{each['name']} ({each['contact']})" for each in change["consumers"]]
    listed = {
        "Consumers": consumers,
        "Models": change["models"],
        "Dashboards": change["dashboards"],
    }
    return {label: ", ".join(names) for label, names in listed.items()}


def _remarks(answer: Answer) -> list[str]:
    told = [f"Told: {', '.join(answer['notified'])}."] if answer["notified"] else []
    return [*(f"Cannot tell: {each}" for each in answer["undetermined"]), *answer["notes"], *told]


def _json(answer: Answer) -> Iterator[str]:
    yield json.dumps(answer, indent=2)


def _text(answer: Answer) -> Iterator[str]:
    for change in answer["changes"]:
        mark = "FAIL" if change["is_blocking"] else "ok"
        yield f"{mark:<5} {change['dataset']}: {change['change']} ({_risk(change)})"
        yield from (f"      {label}: {names}" for label, names in _users(change).items() if names)
    yield from _remarks(answer)
    is_same = not (answer["changes"] or answer["undetermined"] or answer["notes"])
    yield "No change." if is_same else VERDICTS[answer["result"]]


def _markdown(answer: Answer) -> Iterator[str]:
    yield from (f"**{VERDICTS[answer['result']]}**", "")
    if answer["changes"]:
        yield "| | Dataset | Change | Risk | Consumers | Models | Dashboards |"
        yield "| --- " * 7 + "|"
    for change in answer["changes"]:
        mark = "Fails" if change["is_blocking"] else "Passes"
        cells = (mark, change["dataset"], change["change"], _risk(change), *_users(change).values())
        yield f"| {' | '.join(map(as_markdown, cells))} |"
    yield from ("", *(f"- {as_markdown(remark)}" for remark in _remarks(answer)))
