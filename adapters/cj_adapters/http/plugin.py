"""The HTTP service's commands. They import lazily, so that other commands start quickly."""

from pathlib import Path
from typing import Annotated

import typer

from cj_plugin.hookspecs import hookimpl


@hookimpl
def cj_register_commands(app: typer.Typer) -> None:
    app.command("serve-http")(run_http_service)
    app.command("backup")(back_up_database)


def run_http_service() -> None:
    """Run the service in one process, over HTTP and on an SQLite file."""
    from cj_adapters.http.settings import ApiSettings
    from cj_plugin.runtime.settings import load_settings

    settings = load_settings(ApiSettings)
    token = settings.read_token()

    from cj_adapters.http.server import run_server

    run_server(settings, token)


def back_up_database(
    output: Annotated[Path, typer.Argument(help="The file to create.")],
) -> None:
    """Copy the database of serve-http, which may be running."""
    from cj_adapters.http.settings import ApiSettings
    from cj_adapters.sqlite.database import write_backup
    from cj_plugin.runtime.settings import load_settings

    write_backup(load_settings(ApiSettings).database, output)
