from pathlib import Path
from typing import Any

import click
import msgspec

from headwater.connection import Connection
from headwater.errors import CannotDo
from headwater.event_files import SUFFIXES, Problem, read_events
from headwater.files import find_files

FAULTS = ("late-load", "failed-run", "schema-change")
MOST_EVENTS = 5_000


@click.command()
@click.argument("policies", nargs=-1)
@click.option(
    "--events",
    "paths",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder of OpenLineage events, in place of the last 30 days.",
)
def simulate(policies: tuple[str, ...], paths: tuple[Path, ...]) -> None:
    """Show what the named policies, or all, would have done. Nothing is kept or done."""
    events = []
    for file in find_files(paths, SUFFIXES) if paths else ():
        for found in read_events(file, lambda _: None):
            if isinstance(found, Problem):
                raise CannotDo(f"{found.place}: {found.reason}")
            events.append(msgspec.Raw(found.event))
            if len(events) > MOST_EVENTS:
                raise CannotDo(f"Give at most {MOST_EVENTS:,} events.")
    if paths and not events:
        raise CannotDo("There is no event in it.")
    answer = Connection.from_environment().call(
        "POST",
        "/simulations",
        content=msgspec.json.encode({"policies": policies, "events": events}),
        headers={"Content-Type": "application/json"},
    )
    for trial in answer["trials"]:
        click.echo(f"{trial['at'][:16].replace('T', ' ')}  {trial['headline']}")
        click.echo(f"  {trial['policy']}: {trial['text']}")
    click.echo(f"Would have acted on {answer['firings']:,} of {len(answer['trials']):,} occasions.")
    if answer["is_cut_short"]:
        click.echo("There were more than one simulation takes. Name fewer policies.")


@click.command()
@click.argument("fault", type=click.Choice(FAULTS))
@click.argument("dataset")
@click.option("--quiet", is_flag=True, help="Only say who would be alerted, and send nothing.")
def drill(fault: str, dataset: str, quiet: bool) -> None:
    """Try a made-up fault: see who is alerted, and what policies would do.

    Its alerts are really sent, marked as a drill. No history, SLO or status page changes.
    Exit status: 1 if nobody was alerted, or an alert did not arrive.
    """
    asked = {"fault": fault, "dataset": dataset, "send": not quiet}
    answer = Connection.from_environment().call("POST", "/drills", json=asked)
    click.echo(f"Drill: {answer['incident'] or 'it opens no incident'}")
    if answer["level"]:
        click.echo(f"Level: {answer['level']}. {answer['reason']}")
    _section("Alerted", [_alert(each) for each in answer["alerted"]] or ["Nobody."])
    _section("Unless acknowledged, escalates to", answer["escalations"])
    policies = [f"{each['policy']}: {each['text']}" for each in answer["policies"]]
    _section("Policies", policies or ["None covers this."])
    _section("Notes", answer["notes"])
    results = [each["result"] for each in answer["alerted"]]
    raise SystemExit(int(not results or any(each.startswith("failed") for each in results)))


def _alert(sent: dict[str, Any]) -> str:
    kind = "page" if sent["is_page"] else "notice"
    return f"{sent['channel']} ({kind}, {sent['result']}): {sent['title']}"


def _section(title: str, lines: list[str]) -> None:
    if lines:
        click.echo("\n  ".join([f"{title}:", *lines]))
