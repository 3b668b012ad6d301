"""Numbers on the command line."""

import math
from typing import Any

import click


class Between(click.FloatRange):
    """A range that also refuses NaN, which no comparison does."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number
