import click


class CannotDo(click.ClickException):
    """A command could not be done. Its message is shown as it is, without a trace."""

    exit_code = 2
