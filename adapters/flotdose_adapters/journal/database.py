"""Records go in and out of the SQLite file here, and a damaged file is set aside.

It keeps SQLite's default rollback journal. Unlike a write-ahead log, that leaves one file, which
can be read from a full disk and by people who may not write beside it.
"""

import math
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from flotdose.errors import InputError
from flotdose.intake.window import Row
from flotdose.settings.schema import Settings
from flotdose_adapters.journal.records import (
    JSON_FIELDS,
    TABLES,
    Alarmed,
    Assayed,
    Configured,
    Decided,
    Estimated,
    Modelled,
    ReasonCoded,
    Record,
)

JOURNAL = "journal.sqlite"
APPLICATION_ID = int.from_bytes(b"FLOT")
VERSION = 1
MANUAL = "manual AND settled"
_PAGE_RECORDS = 5000
_TYPES: dict[type, TypeAdapter[Record]] = {kind: TypeAdapter(kind) for kind in TABLES}
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")

Kind = TypeVar("Kind", bound=Record)


class Unusable(InputError):
    """The file cannot be used now, but may be sound."""


class Damaged(Unusable):
    """The file will never be usable again."""


class Garbled(Exception):
    """The file has damage that SQLite itself does not object to."""


class Database:
    """One open journal."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            marks = ", ".join("?" * len(record))
            self._execute(f"REPLACE INTO {TABLES[type(record)]} VALUES ({marks})", _encode(record))

    def read(
        self, kind: type[Kind], start: float = -math.inf, end: float = math.inf, where: str = "1"
    ) -> Iterator[Kind]:
        """Oldest first, a page at a time, so that a slow reader never locks the service out."""
        query = f"""SELECT rowid, * FROM {TABLES[kind]}
            WHERE (time, rowid) > (?, ?) AND time < ? AND {where} ORDER BY time, rowid LIMIT ?"""
        rowid = 0
        while page := self._execute(query, (start, rowid, end, _PAGE_RECORDS)).fetchall():
            yield from (_decode(kind, cells[1:]) for cells in page)
            rowid, start = page[-1][:2]

    def newest_first(self, kind: type[Kind]) -> Iterator[Kind]:
        """In the order written, backwards, and as few at a time as its reader may need."""
        query = f"SELECT rowid, * FROM {TABLES[kind]} WHERE rowid < ? ORDER BY rowid DESC LIMIT ?"
        rowid, count = math.inf, 1
        while page := self._execute(query, (rowid, count)).fetchall():
            yield from (_decode(kind, cells[1:]) for cells in page)
            rowid, count = page[-1][0], min(4 * count, _PAGE_RECORDS)

    def has(self, kind: type[Record]) -> bool:
        return bool(self.select("SELECT 1 FROM sqlite_master WHERE name = ?", TABLES[kind]))

    def select(self, query: str, *parameters: object) -> list[Any]:
        """The service cannot write meanwhile, so ask for little at a time."""
        return self._execute(query, parameters).fetchall()

    def nth_newest(
        self, kind: type[Record], n: int, end: float = math.inf, where: str = "1"
    ) -> float:
        """Its time, or minus infinity if there are fewer."""
        query = f"""SELECT time FROM {TABLES[kind]}
            WHERE time < ? AND {where} ORDER BY time DESC LIMIT 1 OFFSET ?"""
        found = self._execute(query, (end, n - 1)).fetchone()
        return float(found[0]) if found else -math.inf

    def span(self) -> tuple[float, float]:
        """From the first row or decision to the last thing that happened."""
        first, last = self._execute(
            """SELECT min(time), (SELECT time FROM memory) FROM
            (SELECT min(time) AS time FROM rows UNION SELECT min(time) FROM decisions)"""
        ).fetchone()
        return (math.inf, -math.inf) if last is None else (first, last)

    def delete(self, kind: type[Record], end: float, where: str = "1") -> None:
        self._execute(f"DELETE FROM {TABLES[kind]} WHERE time < ? AND {where}", (end,))

    def verify(self) -> None:
        """Read every page."""
        (verdict,) = self._execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise Garbled(verdict)


@contextmanager
def opened(
    path: Path, *, create: bool = False, scripts: Sequence[str] = ("schema.sql", "additions.sql")
) -> Iterator[Database]:
    """What the block writes is one transaction.

    The first of the `scripts` makes a new file, and the others add what an older one lacks.
    """
    try:
        with _connected(path, create) as connection, connection:
            _check_format(connection, path, scripts if create else ())
            yield Database(connection)
    except (Garbled, UnicodeDecodeError) as error:
        raise Damaged(f"{path} is damaged: {error}") from error
    except sqlite3.Error as error:
        # An error without a name is Python's own, about text that is not UTF-8.
        if getattr(error, "sqlite_errorname", _DAMAGE[0]).startswith(_DAMAGE):
            raise Damaged(f"{path} is damaged: {error}") from error
        raise Unusable(f"{path}: {error}") from error


@contextmanager
def _connected(path: Path, create: bool) -> Iterator[sqlite3.Connection]:
    """A crash leaves a write to roll back. A reader who may not do that to the file gets a copy."""
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    with ExitStack() as stack:
        connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
        try:
            connection.execute("PRAGMA schema_version")
        except sqlite3.OperationalError:
            if (
                create
                or all(os.access(p, os.W_OK) for p in (path, path.parent))
                or not _rollback_of(path).exists()
            ):
                raise
            copy = _copied(path, Path(stack.enter_context(TemporaryDirectory())))
            connection = stack.enter_context(closing(sqlite3.connect(copy)))
        yield connection


def _copied(path: Path, folder: Path) -> Path:
    try:
        rollback = _rollback_of(path).read_bytes()
        copy = Path(shutil.copyfile(path, folder / path.name))
        _rollback_of(copy).write_bytes(rollback)
        if _rollback_of(path).read_bytes() == rollback:
            return copy
    except FileNotFoundError:
        pass
    except OSError as error:
        raise Unusable(f"{error.filename or folder}: {error.strerror}") from None
    raise Unusable(f"{path} was written while it was being read. Try again")


def _rollback_of(path: Path) -> Path:
    return Path(f"{path}-journal")


def _check_format(connection: sqlite3.Connection, path: Path, scripts: Sequence[str]) -> None:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if is_new := not (application or version or tables):
        if not scripts:
            raise Unusable(f"{path} is empty")
    elif application != APPLICATION_ID:
        raise Unusable(f"{path} is another program's database. Move it away")
    elif version != VERSION:
        raise Unusable(
            f"{path} is in format {version}, and this release knows {VERSION}. "
            "Upgrade flotdose, or move the file away"
        )
    for script in scripts[0 if is_new else 1 :]:
        connection.executescript((files(__package__) / script).read_text("utf-8"))


def set_aside(path: Path) -> None:
    aside = path.with_name(f"{path.name}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")
    path.rename(aside)
    if (rollback := _rollback_of(path)).exists():
        rollback.rename(_rollback_of(aside))


def set_aside_before(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.name}.damaged-*"))


def _encode(record: Record) -> list[object]:
    return [
        to_json(value, inf_nan_mode="null").decode() if field in JSON_FIELDS else value
        for field, value in zip(record._fields, record, strict=True)
    ]


def _decode(kind: type[Kind], cells: Iterable[Any]) -> Kind:
    try:
        fields = zip(kind._fields, cells, strict=True)
        values = [from_json(cell) if name in JSON_FIELDS else cell for name, cell in fields]
        return cast(Kind, _TYPES[kind].validate_python(values))
    except (ValueError, TypeError) as error:
        raise Garbled(f"one of its {TABLES[kind]} cannot be read") from error


def prune(database: Database, settings: Settings, retention_days: float) -> None:
    """Delete what is past retention, except what a restart needs."""
    retention_s = retention_days * 86400
    # Old by the count of rows as well as by the calendar: a wrong clock must not empty the file.
    horizon = min(
        database.nth_newest(Row, 1) - retention_s,
        database.nth_newest(Row, math.ceil(retention_s / settings.control.row_s)),
    )
    window = settings.learning.window_rows
    for kind in (Decided, Alarmed, Modelled, Estimated, ReasonCoded):
        database.delete(kind, min(horizon, database.nth_newest(kind, 1)))
    database.delete(Configured, database.nth_newest(Configured, 1, horizon))  # That one still held.
    database.delete(Assayed, min(horizon, database.nth_newest(Assayed, window)))
    horizon = min(horizon, database.nth_newest(Row, window))
    database.delete(Row, horizon, f"NOT ({MANUAL})")
    database.delete(Row, min(horizon, database.nth_newest(Row, window, where=MANUAL)))
