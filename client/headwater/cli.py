"""The `headwater` command. Each subcommand is imported only when called, to start quickly."""

from importlib.metadata import EntryPoint, entry_points

import click

GROUP = "headwater.commands"
CLIENT_COMMANDS = {
    "apply": "headwater.commands.apply:apply",
    "contract": "headwater.commands.contract:contract",
    "drill": "headwater.commands.policies:drill",
    "simulate": "headwater.commands.policies:simulate",
    "gate": "headwater.commands.gate:gate",
    "flush": "headwater.commands.flush:flush",
    "import": "headwater.commands.import_files:import_files",
    "run": "headwater.commands.run:run",
    "scan": "headwater.commands.scan:scan",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*CLIENT_COMMANDS, *entry_points(group=GROUP).names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in CLIENT_COMMANDS:
            found = [EntryPoint(cmd_name, CLIENT_COMMANDS[cmd_name], GROUP)]
        else:
            found = list(entry_points(group=GROUP, name=cmd_name))
        return found[0].load() if found else None


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Headwater tells you whether your data is on time and right, why not, and who is affected.

    Exit status: 0 fine, 1 the answer is no, 2 could not be done.
    """
