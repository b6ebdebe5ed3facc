import sys

import click

from headwater import gating

EXIT_STATUSES = {"yes": 0, "no": 1, "unknown": 2}


@click.command()
@click.argument("dataset")
@click.option("--partition", default="", help="Only this one, such as dt=2026-01-20.")
@click.option("--wait", is_flag=True, help="Wait for the events sent so far, and their checks.")
@click.option("--timeout", default=300.0, show_default=True, help="Seconds to wait.")
def gate(dataset: str, partition: str, wait: bool, timeout: float) -> None:
    """Say whether a dataset may be read, and why not.

    Exit status: 0 yes, 1 no, 2 it cannot be told.
    """
    verdict = gating.gate(dataset, partition=partition, wait=wait, timeout=timeout)
    click.echo(verdict, err=verdict.answer == "unknown")
    sys.exit(EXIT_STATUSES[verdict.answer])
