"""The options of the commands that run someone's code in a child process."""

import click

from shapecheck.isolation import Limits

data_option = click.option(
    "--data",
    multiple=True,
    metavar="PATH",
    help="A file or folder that the code may read, besides its own folder. May be repeated.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, help="Chooses all random and made-up inputs."
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=Limits().seconds,
    show_default=True,
    metavar="SECONDS",
    help="The time for one top-level statement, or one call, of the checked code.",
)
