"""A page is one HTML file that needs no network. Its template lies beside this module."""

import math

import jinja2

from flotdose_adapters.times import duration, local
from flotdose_adapters.translation import language, term, tr


def render(template: str, **context: object) -> str:
    """Fill in a template of this package. Every value is escaped, except a figure's SVG."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell, "local": local, "duration": duration}
    environment.globals |= {"tr": tr, "term": term}
    return environment.get_template(template).render(context, language=language())


def cell(value: object) -> str:
    """A table's text for a value: four significant digits, and a dash where there is none."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "–"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return str(value)
