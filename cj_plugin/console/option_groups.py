"""Groups of command-line options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any


def expand_option_group(command: Callable[..., None]) -> Callable[..., None]:
    """Expose the fields of `command`'s first parameter, a dataclass, as typer parameters."""
    group_parameter, *own_parameters = inspect.signature(command).parameters.values()
    group_fields = inspect.signature(group_parameter.annotation).parameters
    first, *rest = group_fields.values()
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for parameter in (first, *own_parameters, *rest)
    ]

    @wraps(command)
    def invoke_command(**values: Any) -> None:
        command(
            group_parameter.annotation(**{name: values.pop(name) for name in group_fields}),
            **values,
        )

    vars(invoke_command)["__signature__"] = inspect.Signature(parameters)
    invoke_command.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return invoke_command
