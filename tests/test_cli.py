from pathlib import Path

import pytest
import typer

from cj_plugin.cli import build_app

# Python names become commands and options, so a rename could remove one that users depend on.
RELEASED_COMMANDS = Path(__file__).with_name("commands-0.1.0.txt").read_text().splitlines()


@pytest.mark.parametrize("line", RELEASED_COMMANDS, ids=lambda line: line.split()[0])
def test_released_command_keeps_its_options(line):
    name, *options = line.split()
    command = typer.main.get_command(build_app()).commands[name]
    assert set(options) <= {option for parameter in command.params for option in parameter.opts}
