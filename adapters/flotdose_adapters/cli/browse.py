"""`flotdose browse`: what a server or broker offers, as lines to paste into a config."""

import asyncio
import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args

import click
import tomlkit
from pydantic import ValidationError

from flotdose.errors import ConfigError, InputError
from flotdose_adapters.cli.ranges import Between
from flotdose_adapters.config.document import read_document
from flotdose_adapters.config.load import load_section
from flotdose_adapters.config.schema import Config
from flotdose_adapters.links.base import MAX_FOUND, Found
from flotdose_adapters.links.config import LinkConfig
from flotdose_adapters.links.trouble import LinkError

SECTIONS = {
    name: kind
    for name, field in Config.model_fields.items()
    for kind in get_args(field.annotation)
    if isinstance(kind, type) and issubclass(kind, LinkConfig)
}


@click.command()
@click.argument("source", metavar="CONFIG|URL")
@click.option("--plain-text", is_flag=True, help="With a URL: connect without encryption.")
@click.option("--link", "only", type=click.Choice(list(SECTIONS)), help="Only this section.")
@click.option("--under", metavar="PLACE", help="Start at this node id, or use this topic filter.")
@click.option("--match", metavar="TEXT", default="", help="Only lines with this text, in any case.")
@click.option(
    "--listen",
    "listen_s",
    metavar="SECONDS",
    type=Between(0, 86400),
    default=5,
    show_default=True,
    help="How long to listen to a broker.",
)
def command(
    source: str, plain_text: bool, only: str | None, under: str | None, match: str, listen_s: float
) -> None:
    """List a server's nodes or a broker's topics, with live values, as config lines.

    Paste the lines that you need, and rename each to the tag that it is, such as feed_flow.
    A login or a certificate needs a CONFIG, of which only that section is read.
    """
    sections = _from_url(source, plain_text) if "://" in source else _from_file(Path(source), only)
    if under and len(sections) > 1:
        raise click.UsageError("--under needs --link, as this config has several")
    for name, section in sections.items():
        link = section.as_visitor().link([])
        try:
            found = asyncio.run(link.browse(under, listen_s))
        except Exception as error:
            is_our_input = isinstance(error, InputError) and not isinstance(error, LinkError)
            raise error if is_our_input else LinkError(link.explain(error)) from None
        lines = [line for line in _lines(found) if match.casefold() in line.casefold()]
        click.echo("\n".join([f"[{name}.tags]", *(lines or ["# Nothing was found."])]))
        if len(found) >= MAX_FOUND:
            click.echo(f"# Stopped at about {MAX_FOUND}. Narrow it with --under.")


def _from_url(url: str, plain_text: bool) -> dict[str, LinkConfig]:
    for name, kind in SECTIONS.items():
        if url.partition("://")[0] in kind.default_ports:
            try:
                return {name: kind(url=url, plain_text=plain_text)}
            except ValidationError as invalid:
                problem = invalid.errors()[0]["msg"].removeprefix("Value error, ")
                problem = problem.replace("set plain_text = true", "add --plain-text")
                raise click.BadParameter(problem, param_hint="URL") from None
    schemes = ", ".join(f"{s}://" for kind in SECTIONS.values() for s in kind.default_ports)
    raise click.BadParameter(f"begin it with one of {schemes}", param_hint="URL")


def _from_file(path: Path, only: str | None) -> dict[str, LinkConfig]:
    document = read_document(path)
    names = [only] if only else [name for name in SECTIONS if name in document]
    if not names:
        tables = " or ".join(f"[{name}]" for name in SECTIONS)
        raise ConfigError(f"{path}: nothing to browse. Add {tables}, with a url")
    return {name: load_section(path, name, SECTIONS[name]) for name in names}


def _lines(found: Iterable[Found]) -> Iterator[str]:
    taken: Counter[str] = Counter()
    for label, wire, value, remark in found:
        name = re.sub(r"\W+", "_", re.split(r"[./]", label)[-1]).strip("_") or "tag"
        taken[name] += 1
        key = tomlkit.key(name if taken[name] == 1 else f"{name}-{taken[name]}").as_string()
        pairs = {part: _quoted(text) for part, text in wire.items()}
        table = "{ " + ", ".join(f"{part} = {text}" for part, text in pairs.items()) + " }"
        place = table if len(pairs) > 1 else next(iter(pairs.values()))
        yield f"{key} = {place}  # {_shown(value)}{f' ({remark})' if remark else ''}"


def _quoted(text: str) -> str:
    """Siemens ids are full of double quotes, and read best between single ones."""
    return tomlkit.string(text, literal=text.isprintable() and "'" not in text).as_string()


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    return value.isoformat() if hasattr(value, "isoformat") else reprlib.repr(value)
