from collections.abc import Iterable, Iterator
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress

from headwater.commands.sheets import SHEET_SUFFIXES, import_sheet
from headwater.connection import Connection
from headwater.dbt.sending import read_upload
from headwater.dbt.targets import split_off_targets
from headwater.errors import CannotDo
from headwater.event_files import SUFFIXES, Found, Problem, read_events
from headwater.files import find_files
from headwater.limits import MAX_EVENT_BYTES, MEGABYTE

BATCH_BYTES = 3 * MEGABYTE
PROBLEMS_SHOWN = 20


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--namespace", default="", help="Of the tables in dbt's artifacts and check results.")
@click.option("--revision", default="", help="Of the dbt project. By default, git is asked.")
@click.option("--dry-run", is_flag=True, help="Show what a spreadsheet would change, and stop.")
def import_files(paths: tuple[Path, ...], namespace: str, revision: str, dry_run: bool) -> None:
    """Send events, dbt's target/, check results or spreadsheets; wait until they are applied.

    An OpenLineage file holds one event, an array, JSON Lines or a saved page of Marquez events,
    and may be gzipped. Folders are searched. Sending anything again changes nothing.
    """
    sheets = [path for path in paths if path.suffix.lower() in SHEET_SUFFIXES and not path.is_dir()]
    others = [path for path in paths if path not in sheets]
    if dry_run and others:
        raise CannotDo("--dry-run is for spreadsheets (.csv, .tsv, .xlsx) only.")
    targets, files = split_off_targets(find_files(others, SUFFIXES))
    server = Connection.from_environment()
    started_at = server.backlog()["now"]
    problems: list[Problem] = []
    accepted = 0
    for target in targets:
        try:
            click.echo(read_upload(target, namespace, revision).send(server))
        except CannotDo as error:
            problems.append(Problem(str(target.folder), error.message))

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Sending", total=sum(file.stat().st_size for file in files))
        found = (
            item
            for file in files
            for item in read_events(file, lambda size: progress.advance(bar, size), namespace)
        )
        for batch in _batches(found, problems):
            refused = server.send_events([item.event for item in batch])
            problems += [Problem(batch[index].place, why) for index, why in refused.items()]
            accepted += len(batch) - len(refused)
        progress.add_task("Applying", total=None)
        server.wait_until_applied()

    for sheet in sheets:  # Last, since it may describe datasets that the other files bring.
        import_sheet(server, sheet, dry_run)
    if files:
        click.echo(f"Imported {_count(accepted, 'event')} from {_count(len(files), 'file')}.")
    report = [f"{problem.place}: {problem.reason}" for problem in problems[:PROBLEMS_SHOWN]]
    if len(problems) > PROBLEMS_SHOWN:
        report.append(f"... and {len(problems) - PROBLEMS_SHOWN:,} more.")
    if set_aside := server.backlog(received_after=started_at)["failed"]:
        report.append(f"{_count(set_aside, 'event')} set aside; see {server.url}/ingestion/")
    if report:
        raise CannotDo("\n".join(["Not everything could be imported.", *report]))


def _batches(items: Iterable[Found | Problem], problems: list[Problem]) -> Iterator[list[Found]]:
    batch: list[Found] = []
    size = 0
    for item in items:
        if isinstance(item, Problem):
            problems.append(item)
        elif len(item.event) > MAX_EVENT_BYTES:
            problems.append(Problem(item.place, f"over {MAX_EVENT_BYTES // MEGABYTE} MB"))
        else:
            batch.append(item)
            size += max(len(item.event), 500)  # Also bounds the number of tiny events.
            if size >= BATCH_BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
