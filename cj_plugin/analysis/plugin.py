"""Registers the commands that need no broker."""

import typer

from cj_plugin.analysis import commands
from cj_plugin.hookspecs import hookimpl


@hookimpl
def cj_register_commands(app: typer.Typer) -> None:
    for name, command in commands.COMMANDS.items():
        app.command(name)(command)
