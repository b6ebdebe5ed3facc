import click

from headwater.errors import CannotDo
from headwater.sdk.delivery import sender


@click.command("flush")
def flush() -> None:
    """Send the events that the SDK and `headwater run` kept while the server was down."""
    try:
        stored = sender().send_waiting()
    except OSError as error:
        raise CannotDo(f"Cannot use {error.filename}: {error.strerror}.") from error
    click.echo(f"Sent {stored:,} waiting event{'' if stored == 1 else 's'}.")
