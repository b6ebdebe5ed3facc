import shlex
import signal
import time
from contextlib import suppress
from pathlib import Path

import click

from headwater.redaction import redact
from headwater.sdk.delivery import flush
from headwater.sdk.facets import facet
from headwater.sdk.git import checkout_of
from headwater.sdk.guard import guarded
from headwater.sdk.masking import mask_output
from headwater.sdk.runs import Run
from headwater.wrapping import Command, exit_as

ASKED_TO_STOP = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SIGNAL_NAMES = {each.value: each.name for each in signal.Signals}
NOT_FOUND, NOT_EXECUTABLE = 127, 126  # As a shell has them.


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--job", required=True, metavar="NAME", help="The job that this is a run of.")
@click.option("--reads", multiple=True, metavar="DATASET", help="An input. Repeat for more.")
@click.option("--writes", multiple=True, metavar="DATASET", help="An output. Repeat for more.")
@click.option("--namespace", metavar="NS", help="Of bare dataset names. [$HEADWATER_NAMESPACE]")
@click.option("--owner", metavar="NAME", help="Who answers for the job. [$HEADWATER_OWNER]")
@click.option(
    "--lines",
    type=click.IntRange(min=0),
    default=40,
    show_default=True,
    help="How many last lines of output to report.",
)
@click.argument("arguments", metavar="-- COMMAND...", nargs=-1, required=True)
def run(
    job: str,
    reads: tuple[str, ...],
    writes: tuple[str, ...],
    namespace: str | None,
    owner: str | None,
    lines: int,
    arguments: tuple[str, ...],
) -> None:
    """Run any command as a reported run.

    Input, output, signals and the exit status pass through, and the command runs whether or not
    the server is up. A DATASET is an address (postgres://db:5432/shop.public.orders,
    s3://bucket/path), a file (./orders.csv), or a bare name in --namespace.
    """
    if not job.strip():
        raise click.BadParameter("it is empty", param_hint="--job")
    command = Command(arguments)
    reported = Run(
        job, reads=reads, writes=writes, namespace=namespace, owner=owner, source=_source(arguments)
    )
    began_at = time.time()
    reported.start()
    try:
        status = command.run(reported.child_environment())
    except OSError as error:
        status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
        failure: str | None = f"Cannot run {arguments[0]}: {error.strerror}."
        click.echo(failure, err=True)
    else:
        failure = _headline(arguments[0], status) if status else None

    with guarded("The command's output"):
        tails = {
            name: text for name, relay in command.relays.items() if (text := relay.tail(lines))
        }
        failure = failure and _with_output(failure, tails)
        reported.add_facets(
            facet(
                "headwater_process",
                command=mask_output(shlex.join(map(mask_output, redact(list(arguments))))),
                exitCode=status if status >= 0 else None,
                signal=_signal_name(-status) if status < 0 else None,
                lastLines=tails,
            )
        )
    # First, so that the failure of a model is known to be what this run's failure is about.
    if Path(arguments[0]).name == "dbt":
        from headwater.dbt.wrapped import send_what_it_wrote  # Others need not wait for it to load.

        with guarded("dbt's artifacts"):
            send_what_it_wrote(arguments, began_at, namespace or "", reported.id, bool(status))
    reported.end(failure, aborted=-status in ASKED_TO_STOP)
    flush()
    exit_as(status)


def _source(arguments: tuple[str, ...]) -> Path:
    """The script, alone or after its interpreter, since cron starts in no checkout."""
    for script in map(Path, reversed(arguments[:2])):
        with suppress(OSError):
            if script.is_file() and checkout_of(script):
                return script
    return Path()


def _signal_name(number: int) -> str:
    return SIGNAL_NAMES.get(number, f"signal {number}")


def _headline(program: str, status: int) -> str:
    ending = f"was ended by {_signal_name(-status)}" if status < 0 else f"exited with {status}"
    return f"{Path(program).name} {ending}."


def _with_output(headline: str, tails: dict[str, str]) -> str:
    """Lists show only how an error begins, so the likeliest cause comes first."""
    if not tails:
        return headline
    streams = list(reversed(tails.items()))
    last_line = streams[0][1].splitlines()[-1].strip()
    shown = [f"Last lines of {name}:\n{text}" for name, text in streams if text != last_line]
    return "\n\n".join([f"{headline} {last_line}", *shown])
