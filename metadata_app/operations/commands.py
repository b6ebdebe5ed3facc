"""The server's commands, added to `headwater` through entry points.

Each imports what it needs when it runs: Django's models cannot be imported before it is set up.
"""

import os
import re
import signal
import sys
import time
from contextlib import suppress

import click

from accounts.roles import Role
from headwater.home import SERVER_FILE, Home

PROBLEMS_SHOWN = 100


@click.command()
@click.option("--demo", is_flag=True, help="Run an example shop, in a data folder of its own.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
def up(demo: bool, host: str, port: int) -> None:
    """Start Headwater and its database. Ctrl-C stops it."""
    from metadata_app.demo import feeding
    from metadata_app.operations.supervisor import Part, Supervisor

    home = Home.configured()
    home.create()
    if demo:
        home = home.demo
        feeding.begin(home)
    _stop_on_signals()
    supervisor = Supervisor(home, host, port)
    with suppress(KeyboardInterrupt), supervisor.running() as link:
        if demo:
            click.echo("Sending the demo shop's history...", err=True)
            feeding.open_shop(home, while_waiting=supervisor.start_scan_worker_if_wanted)
            feeder = Part("demo shop", [feeding.__name__])
            supervisor.parts.append(feeder)
            feeder.start()
        lines = [f"Headwater is ready at {_base_url(home)}", f"Its data is in {home.path}"]
        if link:
            lines.append(f"Sign in, once and within 15 minutes: {_base_url(home)}{link}")
        click.echo("\n".join(lines))
        while True:
            time.sleep(0.25)
            supervisor.restart_the_dead()
            supervisor.start_scan_worker_if_wanted()


@click.command()
@click.argument("part", type=click.Choice(["web", "worker", "beat"]))
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
def serve(part: str, host: str, port: int) -> None:
    """Run one part of Headwater, on the database in DATABASE_URL."""
    from metadata_app.operations.supervisor import Supervisor

    home = Home.configured()
    home.create()
    _stop_on_signals()
    supervisor = Supervisor(home, host, port)
    with suppress(KeyboardInterrupt), supervisor.running_only(part):
        click.echo(f"Headwater's {supervisor.parts[0].name} has started.")
        while True:
            time.sleep(0.25)
            supervisor.restart_the_dead()
            if part == "worker":
                supervisor.start_scan_worker_if_wanted()


@click.command("login-link")
def login_link() -> None:
    """Print a link that signs an admin in, once and within 15 minutes."""
    from metadata_app.operations.manage import django_ready

    with django_ready() as home:
        from accounts.links import create_admin_link

        click.echo(_base_url(home) + create_admin_link())


@click.command()
@click.argument("name")
@click.option("--role", required=True, type=click.Choice([role.value for role in Role]))
@click.option("--days", type=click.IntRange(1, 3_650), help="It expires after this many days.")
@click.option(
    "--namespace",
    "namespaces",
    multiple=True,
    help="An ingest token may name only these, for jobs and datasets. * is any text.",
)
def token(name: str, role: str, days: int | None, namespaces: tuple[str, ...]) -> None:
    """Print a new API token. It can be revoked under Settings."""
    from metadata_app.operations.manage import django_ready

    with django_ready():
        from accounts.actors import OPERATOR
        from accounts.forms import TokenForm
        from accounts.tokens import create_token

        lines = "\n".join(namespaces)
        form = TokenForm({"name": name, "role": role, "days": days, "namespaces": lines})
        for field, errors in form.errors.items():
            raise click.BadParameter(str(errors[0]), param_hint=field)
        click.echo(create_token(actor=OPERATOR, **form.cleaned_data))


@click.command()
def replay() -> None:
    """Apply the whole event log again, in place. Ids stay, and nobody is alerted."""
    from rich.console import Console
    from rich.progress import Progress

    from metadata_app.operations.manage import django_ready

    console = Console(stderr=True)
    with django_ready(), Progress(console=console, disable=not console.is_terminal) as progress:
        from catalog.ingest.applying import replay_log
        from catalog.models import Event
        from incidents.judging import judge_until_done

        bar = progress.add_task("Replaying", total=Event.objects.count())
        applied = set_aside = 0
        for batch in replay_log():
            applied, set_aside = applied + batch.applied, set_aside + batch.set_aside
            progress.update(bar, completed=applied + set_aside)
        judge_until_done()
    click.echo(f"Replayed {applied:,} events; {set_aside:,} set aside.")
    sys.exit(2 if set_aside else 0)


@click.command()
@click.option("--head", default="", metavar="HASH", help="A head that an earlier run printed.")
def verify(head: str) -> None:
    """Check that no row of the audit log or of datasets' history was edited or removed."""
    from metadata_app.operations.manage import django_ready

    head = head.strip().lower()
    if head and not re.fullmatch("[0-9a-f]{64}", head):
        raise click.BadParameter("give the 64 characters after `Head:`.", param_hint="--head")
    with django_ready():
        from accounts.chain import verifying

        verdict = verifying.verify(head)
    for purge in verdict.purges:
        click.echo(f"{purge.actor} purged {purge.subject} on {purge.happened_at:%F %R} UTC.")
    for problem in verdict.problems[:PROBLEMS_SHOWN]:
        click.echo(problem)
    if verdict.problems:
        click.echo(f"Verification failed. Problems: {len(verdict.problems):,}.")
        sys.exit(1)
    click.echo(f"Intact. Links: {verdict.link_count:,}.\nHead: {verdict.head}")


def _stop_on_signals() -> None:
    for each_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each_signal, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Respects nohup.
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _base_url(home: Home) -> str:
    public_url = os.environ.get("HEADWATER_PUBLIC_URL", "").rstrip("/")
    return public_url or home.read(SERVER_FILE).get("url", "http://127.0.0.1:8000")
