import click


class CannotDo(click.ClickException):
    """A command could not be done. Its message is shown as it is, without a trace."""

    exit_code = 2


class Refused(CannotDo):
    """The server will not take this, however often it is sent."""
