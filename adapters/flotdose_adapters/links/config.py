"""The part of a config section that is the same for every protocol."""

import hashlib
import itertools
import os
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from flotdose.settings.section import Section
from flotdose.settings.tags import Tag
from flotdose_adapters.paths import ConfigPath

HOST = re.compile(r"[\w:%-]{1,63}(\.[\w-]{1,63})*\.?")
NO_CREDENTIAL = "flotdose-found-no-file"
"""systemd passes this in place of a secret whose file is missing."""


def credential_name(path: Path) -> str:
    """The file's name or, where systemd would refuse that as a credential's, a digest of it."""
    is_valid = path.name.isascii() and path.name.isprintable() and not {*path.name} & {":", "\\"}
    return path.name if is_valid else hashlib.sha256(os.fsencode(path.name)).hexdigest()


def _credential_first(path: Path) -> Path:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    credential = Path(folder or "", credential_name(path))
    is_there = folder and credential.exists() and credential.read_bytes() != NO_CREDENTIAL.encode()
    return credential if is_there else path


SecretPath = Annotated[ConfigPath, AfterValidator(_credential_first)]
"""A systemd credential with the file's name stands in for it, so one config serves everywhere."""


class Wire(Section):
    """A wire says where one tag lives. A bare string stands for the key named `bare`."""

    bare: ClassVar[str]

    scale: float = 1
    """Our value is the plant's times `scale`, plus `offset`. Writes undo both."""
    offset: float = 0
    """See `scale`."""

    @abstractmethod
    def reaches(self, other: Self, its_tag: Tag) -> bool:
        """Whether what is written here arrives there."""

    def misfit(self, tag: Tag) -> str | None:
        """Why this is no place for such a tag, where the config alone shows that."""
        return None

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_string(cls, given: Any) -> Any:
        return {cls.bare: given} if isinstance(given, str | int) else given

    @model_serializer(mode="wrap")
    def _write_as_people_do(self, dump: SerializerFunctionWrapHandler) -> Any:
        keys = dump(self)
        return keys[self.bare] if len(keys) == 1 else {self.bare: keys[self.bare], **keys}

    @field_validator("scale")
    @classmethod
    def _check_scale(cls, scale: float) -> float:
        if scale == 0:
            raise ValueError("must not be 0; leave it out for no scaling")
        return scale


class LinkConfig(Section):
    """One server or broker, and the tags that live on it."""

    default_ports: ClassVar[Mapping[str, int]]
    """By the URL's scheme."""
    url_has_path: ClassVar[bool] = False
    under_hint: ClassVar[str]
    """What to tell somebody whose `browse --under` has found nothing."""

    url: str
    plain_text: bool = False
    """Go without encryption and without proof of who answers. Anyone on the network can dose."""
    timeout_s: float = Field(default=3, ge=0.1, le=30)
    """How long the peer may take to answer before the connection is given up and made again."""
    tags: Mapping[str, Wire] = {}

    @classmethod
    def defaults_for(cls, name: str) -> dict[str, Any]:
        """The defaults that differ for a named link, as two links cannot share them."""
        return {}

    def wire(self, name: str) -> Wire:
        """A tag's wire, with what it leaves to the section filled in."""
        return self.tags[name]

    def problems(
        self, tags: Sequence[Tag], beside: Sequence[tuple[Tag, Wire]] = ()
    ) -> Iterator[str]:
        """Misfits, and tags that our writes would land on: ours, or other links' `beside` us."""
        own = [(tag, self.wire(tag.name)) for tag in tags]
        yield from (f"{tag.name}: {why}" for tag, wire in own if (why := wire.misfit(tag)))
        for (tag, wire), (other, its_wire) in itertools.product(own, [*own, *beside]):
            if tag.direction == "write" and tag != other and wire.reaches(its_wire, other):
                yield f"{tag.name}: writing it would change {other.name}. Give each its own place"

    def as_visitor(self) -> Self:
        """The settings for a second connection, which must not disturb the service's."""
        return self

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        """No complaint quotes the url, as a mistyped one may hold a password."""
        if "@" in url:
            raise ValueError("holds a login. Move it to username and password_file")
        with suppress(ValueError):
            parts = urlsplit(url.strip())
            surplus = parts.query or (parts.path.strip("/") and not cls.url_has_path)
            is_known = parts.scheme in cls.default_ports and HOST.fullmatch(parts.hostname or "")
            if is_known and not surplus:
                port = "" if parts.port is not None else f":{cls.default_ports[parts.scheme]}"
                return parts._replace(netloc=parts.netloc + port).geturl()
        scheme, default_port = next(iter(cls.default_ports.items()))
        raise ValueError(f"write it like {scheme}://host:{default_port}, without a login")


class LoginConfig(LinkConfig):
    """The section of a link whose peer may ask for a login."""

    username: str | None = None
    """The user to log in as."""
    password_file: SecretPath | None = None
    """A file that holds the password. A systemd credential of the same name is used first."""

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.password_file and self.username is None:
            raise ValueError("password_file needs a username")
        return self
