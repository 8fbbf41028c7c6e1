"""The HTML that a notebook displays."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined
)


def render_template(name: str, **values: object) -> str:
    """Return the template `name` of this package, filled with `values`, which it escapes."""
    return _ENVIRONMENT.get_template(name).render(values)
