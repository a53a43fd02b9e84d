"""`%shapecheck`, and a picture under each ShapeError and GradientError in a kernel."""

from __future__ import annotations

from typing import Any

from IPython.core.error import UsageError as MagicUsageError
from IPython.display import display

from shapecheck.findings import CheckError, UsageError

Shell = Any  # IPython's InteractiveShell, whose methods have no annotations


def register(shell: Shell) -> None:
    def shapecheck(line: str) -> None:
        """Check the network that is defined so far, and change no variable.

        %shapecheck         the functions and classes of this notebook
        %shapecheck NAME    the network object, class or module in that variable
        """
        from shapecheck.api import check

        try:
            report = check(_target(line, shell.user_ns))
        except UsageError as error:
            raise MagicUsageError(str(error)) from None
        _display(report)  # and not returned, which would set `_` and `Out`

    unregister(shell)
    shell.register_magic_function(shapecheck, "line")
    shell.events.register("post_run_cell", _picture_of_error)


def unregister(shell: Shell) -> None:
    shell.magics_manager.magics["line"].pop("shapecheck", None)
    if _picture_of_error in shell.events.callbacks["post_run_cell"]:
        shell.events.unregister("post_run_cell", _picture_of_error)


def _target(line: str, variables: dict[str, Any]) -> object:
    name = line.partition("#")[0].strip()
    if not name:
        return variables
    if name not in variables:
        raise UsageError(
            f"{name!r} is not a variable. Write %shapecheck alone to check this notebook, or "
            'shapecheck.check("path") to check a file.'
        )
    return variables[name]


def _picture_of_error(result: Any) -> None:
    """The traceback stays as it is, with the text. A terminal shows nothing for HTML alone."""
    error = getattr(result, "error_in_exec", None)
    if isinstance(error, CheckError):
        _display({"text/html": error._repr_html_()}, raw=True)


def _display(value: object, raw: bool = False) -> None:
    display(value, raw=raw)  # type: ignore[no-untyped-call]
