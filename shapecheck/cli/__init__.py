"""The `shapecheck` command. Each subcommand is the `command` of the module with its name."""

from importlib import import_module

import click

from shapecheck.findings import UsageError

COMMANDS = ("check", "run", "grade", "gradescope", "dims", "explain")


class _WrongCall(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports a subcommand only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"shapecheck.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise _WrongCall(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pytest-shapecheck")
def main() -> None:
    """Find wrong dimensions and wrong gradients in networks written by hand in NumPy.

    Exit status: 0 pass, 1 fail, 2 wrong call or unreadable input, 3 unchecked.
    """
