"""Those who may enter assays are in a file, one a line: a name, a colon and a password's hash."""

import os
import time
import unicodedata
from collections.abc import Mapping
from pathlib import Path

import structlog
from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from flotdose.errors import ConfigError, InputError
from flotdose_adapters.translation import tr

MAX_NAME, MIN_PASSWORD = 64, 8
TRIES, LOCKED_S = 5, 60.0

# The cost is small in memory, since the dashboard shares its computer with the dosing.
_HASHER = PasswordHasher(time_cost=3, memory_cost=19 * 1024, parallelism=1)

log = structlog.get_logger()


class Denied(InputError):
    """The login is not accepted."""


class LockedOut(Denied):
    """A login that is refused after too many wrong passwords from one computer."""


def read_users(path: Path) -> tuple[dict[str, str], list[str]]:
    """Each user's hash, and a complaint for each line that is none. That shuts nobody out."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. `flotdose user` makes the file") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8. Save it as UTF-8") from None
    users, complaints = {}, []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not _is_comment(line):
            name, _, digest = line.rpartition(":")
            if name and digest.startswith("$argon2"):
                users[name.strip()] = digest
            else:
                complaints.append(
                    f"{path}: line {number} is no user. Remove it, and add users by `flotdose user`"
                )
    return users, complaints


def set_user(path: Path, name: str, password: str | None) -> None:
    """Without a password, the user is removed."""
    users, complaints = read_users(path) if path.exists() else ({}, [])
    if complaints:  # The file is rewritten, which would lose that line.
        raise ConfigError(complaints[0])
    name = _known_as(name, users) or name.strip()
    if password is None:
        if users.pop(name, None) is None:
            raise InputError(f"{path} has no {name}. It has: {', '.join(users) or 'nobody'}")
    elif not (0 < len(name) <= MAX_NAME and name.isprintable() and not _is_comment(name)):
        raise InputError(f"a name is 1 to {MAX_NAME} printable characters, and starts with no #")
    elif len(password) < MIN_PASSWORD:
        raise InputError(f"a password needs {MIN_PASSWORD} characters or more")
    else:
        users[name] = _HASHER.hash(_narrow(password))
    path.touch(0o640)
    # The file is replaced in one step, and whoever could read it still can.
    new, old = path.with_name(f"{path.name}.new"), path.stat()
    new.touch(0o600)
    lines = [line for line in path.read_text("utf-8-sig").splitlines() if _is_comment(line)]
    lines += [f"{name}:{digest}" for name, digest in users.items()]
    new.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    os.chown(new, old.st_uid, old.st_gid)
    new.chmod(old.st_mode)
    new.replace(path)


class Logins:
    """The check of logins against the file as it is now. Call `check` from one thread."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._failures: dict[tuple[str, str], tuple[int, float]] = {}
        """By address and name, as many share a screen or a proxy: how many, and the last's time."""
        self._nobody = _HASHER.hash(os.urandom(16))
        self._complaints: list[str] = []
        if path:
            users, complaints = read_users(path)
            if complaints and not users:  # It is some other file.
                raise ConfigError(complaints[0])

    def obstacle(self) -> str:
        """Why nobody can log in, if nobody can."""
        if self._users():
            return ""
        if self._complaints:
            return tr(
                "Nobody can log in, as the list of users is faulty. The dashboard's log says how."
            )
        return tr("No login is configured, so this page is read-only.")

    def check(self, name: str, password: str, address: str) -> str:
        """Returns the name as the file spells it."""
        if not (users := self._users()):
            raise Denied(self.obstacle())
        now, guesser = time.monotonic(), (address, _folded(name))
        self._failures = {a: f for a, f in self._failures.items() if now - f[1] < LOCKED_S}
        failures, _ = self._failures.get(guesser, (0, now))
        if failures >= TRIES:
            raise LockedOut(tr("Too many wrong passwords. Wait a minute."))
        name = _known_as(name, users)
        try:
            # An unknown name takes as long as a known one.
            _HASHER.verify(users.get(name, self._nobody), _narrow(password))
        except (VerificationError, InvalidHashError):
            self._failures[guesser] = failures + 1, now
            raise Denied(tr("The name or the password is wrong.")) from None
        return name

    def _users(self) -> dict[str, str]:
        """A file that has become unreadable lets nobody in, and the screens go on."""
        try:
            users, complaints = read_users(self._path) if self._path else ({}, [])
        except ConfigError as error:
            users, complaints = {}, [str(error)]
        for complaint in complaints:
            if complaint not in self._complaints:
                log.warning("users_faulty", why=complaint)
        self._complaints = complaints
        return users


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _known_as(name: str, users: Mapping[str, str]) -> str:
    return next((known for known in users if _folded(known) == _folded(name)), "")


def _folded(name: str) -> str:
    """A phone capitalises a name, and ends it with a space."""
    return _narrow(name).strip().casefold()


def _narrow(text: str) -> str:
    return unicodedata.normalize("NFKC", text)
